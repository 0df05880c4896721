import signal
import socket
import sqlite3
from contextlib import closing
from itertools import product

from bearingd.daemon.control import SOCKET
from bearingd.storage import History
from bearingd.storage.database import MAIN
from tests.support import wait_for
from tests.support.bearing import FAILING, SOUND, Bearing, plugged
from tests.support.broker import Mosquitto, Subscriber
from tests.support.daemon import Daemon, asset, serial_source


def test_each_command_works_from_the_command_line_and_none_deletes_history(tmp_path):
    bearing = Bearing()
    with plugged(bearing, 10) as sensor, Daemon(tmp_path, serial_source(sensor.device, rate=10000) + asset()) as daemon:
        history = History(daemon.state_dir)

        def order(*words):
            done = daemon.cli("command", "pump", *words)
            assert done.returncode == 0, done.stderr
            seq = daemon.health().seq
            return daemon.health(lambda h: h.seq > seq)

        daemon.health(lambda h: h.condition == "ok" and h.seq > 15)
        bearing.damage = FAILING
        worn = daemon.health(lambda h: h.condition == "alarm")
        order("capture")
        wait_for(lambda: "command" in [capture.reason for capture in history.captures("pump")])
        kept = order("sensor_replaced", "--channel", "axial")
        assert (kept.condition, kept.hi >= worn.hi) == ("alarm", True)
        assert order("maintenance", "--minutes", "600").maintenance
        bearing.damage = SOUND
        assert not order("maintenance", "--minutes", "0").maintenance
        assert "0 bearing(s) replaced" in daemon.cli("command", "pump", "inspected", "--found", "cage").stderr
        order("replaced", "--note", "work order 4711", "--found", "nothing")
        assert wait_for(lambda: history.lives("pump"))[0].verdict == "false_warning"
        order("inspected", "--found", "outer_race", "--life", "1")
        wait_for(lambda: history.lives("pump")[0].verdict == "confirmed")
        assert daemon.health(lambda h: h.condition == "ok").hi < 0.1
        assert order("accept").condition in ("learning", "ok")
        for words, said in ((("pomp", "accept"), "'pump'"), (("pump", "sensor_replaced", "--channel", "z"), "'z'")):
            done = daemon.cli("command", *words)
            assert (done.returncode, said in done.stderr) == (1, True)
        daemon.stop()
    assert "no daemon is running" in daemon.cli("command", "pump", "accept").stderr
    events = daemon.cli("export", "events", "pump").stdout
    assert all(text in events for text in (",alarm,", "work order 4711", "refused"))
    assert max(point.hi or 0 for point in history.whole_trend("pump")) >= worn.hi
    with closing(sqlite3.connect(daemon.state_dir / MAIN)) as db:
        assert db.execute("SELECT count(DISTINCT ended) FROM lives").fetchone() == (1,)


def test_a_command_over_mqtt_is_obeyed_once_even_across_a_kill(tmp_path):
    command = {"id": "scada-1", "command": "maintenance", "seconds": 600}
    with Mosquitto(tmp_path) as broker, Subscriber(broker.port) as scada:
        daemon = Daemon(tmp_path, serial_source(tmp_path / "absent") + asset(), broker.port, "commands = true")
        for answer in ("maintenance", "refused"):
            with daemon:
                seq = daemon.health().seq
                scada.wait(where=lambda body: body["seq"] > seq)  # noqa: B023
                scada.publish("bearingd/test/pump/command", command)
                assert "scada-1" in scada.wait("/event", lambda body: body["to"] == answer)["reason"]  # noqa: B023
                daemon.health(lambda h: h.maintenance)


def test_a_burst_of_commands_to_many_assets_is_answered_in_full(tmp_path):
    names = [f"pump-{number}" for number in range(40)]
    tables = serial_source(tmp_path / "absent") + "".join(asset(name, 'channels = ["axial"]') for name in names)
    with (
        Mosquitto(tmp_path) as broker,
        Subscriber(broker.port) as scada,
        Daemon(tmp_path, tables, broker.port, "commands = true") as daemon,
    ):
        scada.wait()
        daemon.process.send_signal(signal.SIGSTOP)  # so that they all arrive at once
        for name, number in product(names, range(20)):
            scada.publish(f"bearingd/test/{name}/command", {"id": f"n{number}", "command": "maintenance", "seconds": 9})
        daemon.process.send_signal(signal.SIGCONT)
        history = History(daemon.state_dir)
        wait_for(lambda: all(sum(e.kind == "command" for e in history.events(name)) == 20 for name in names))


def test_the_socket_answers_rubbish_and_goes_on_serving(tmp_path, monkeypatch):
    with Daemon(tmp_path, serial_source(tmp_path / "absent") + asset()) as daemon:
        monkeypatch.chdir(daemon.state_dir)
        for line in (b"\xff\n", b'{"asset": 5}\n', b"[" * 8000 + b"\n", b"x" * 8193):
            with socket.socket(socket.AF_UNIX) as link:
                link.connect(SOCKET)
                link.sendall(line)
                assert b'"refused":true' in link.recv(999)
        assert daemon.status()
