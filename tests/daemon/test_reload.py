"""A changed config, applied to a real daemon while it runs."""

import signal
import socket
from urllib.request import urlopen

import pytest

from bearingd.errors import UserError
from tests.support import free_port, wait_for
from tests.support.bearing import FAILING, Bearing, plugged
from tests.support.broker import Mosquitto, Subscriber, password_file
from tests.support.daemon import Daemon, assert_no_hole, asset, serial_source


def test_an_alarm_and_its_seq_outlive_each_kind_of_change(tmp_path):
    bearing = Bearing()
    with (
        Mosquitto(tmp_path) as broker,
        Subscriber(broker.port) as scada,
        plugged(bearing, speed=8) as sensor,
        plugged(Bearing(channels=1), speed=2) as other,
        Daemon(
            tmp_path,
            serial_source(sensor.device, "xyz", 10000) + asset(extra='channels = ["x", "y", "z"]'),
            broker.port,
        ) as daemon,
    ):
        daemon.health(lambda h: h.condition == "ok" and h.seq > 15)
        bearing.damage = FAILING
        worn = daemon.health(lambda h: h.condition == "alarm" and h.fault == "outer_race" and h.hi > 0.7)

        def still_worn(name="pump"):
            seq = daemon.health(name=name).seq
            health = daemon.health(lambda h: h.seq > seq and h.status == "running", name)
            assert (health.condition, health.fault, health.hi > 0.7) == ("alarm", "outer_race", True)
            assert health.findings[0].since <= worn.findings[0].since

        daemon.edit("rpm = 1800", "rpm = 1800\nwarning_hi = 0.3")
        daemon.process.send_signal(signal.SIGHUP)
        assert "warning_hi = 0.3 (was 0.25)" in scada.wait("/event", lambda body: body["to"] == "reloaded")["reason"]
        still_worn()
        gateway = daemon.status()[0]
        assert (gateway.sources[0].reopened, gateway.broker.connects) == (0, 1)
        assert [message.payload for message in scada.on("/availability")] == [b"online"]

        fan = serial_source(other.device, "f", 10000) + asset("fan", 'channels = ["f"]')
        daemon.edit("[[source]]", f"{fan}[[source]]")
        assert "2 asset(s)" in daemon.cli("reload").stdout
        scada.wait("/fan/health", lambda body: body["status"] == "running")
        still_worn()

        daemon.edit(fan, "")
        daemon.edit('name = "pump"', 'name = "pump-7"\nrenamed_from = "pump"')
        daemon.reload()
        still_worn("pump-7")
        cleared = {"bearingd/test/fan/health", "bearingd/test/pump/health"}
        wait_for(lambda: {message.topic for message in scada.on("/health") if not message.payload} == cleared)
        assert wait_for(lambda: daemon.events("fan", "gateway")[1:])[-1].after == "stopped"
        assert_no_hole(scada, daemon, "pump", "pump-7")

        daemon.edit('name = "pump-7"\nrenamed_from = "pump"', 'name = "pump"')
        daemon.reload()
        still_worn()


def test_a_refused_config_is_explained_and_the_old_one_carries_on(tmp_path):
    page = f"[web]\nport = {(port := free_port())}\n"
    with (
        Mosquitto(tmp_path) as broker,
        Subscriber(broker.port) as scada,
        socket.create_server(("127.0.0.1", 0)) as taken,
        Daemon(tmp_path, page + serial_source(tmp_path / "absent") + asset(), broker.port) as daemon,
    ):
        good = daemon.config.read_text()
        for old, new, said in (
            ("rpm", "rmp", "did you mean 'rpm'"),
            ("rpm", 'model = "nowhere"\nrpm', "neither health.onnx"),
            ("[mqtt]", '[mqtt]\nusername = "u"\npassword_file = "absent"', "password_file cannot be read"),
            ('state_dir = "state"', 'state_dir = "other"', "needs a restart"),
            (page, f"[web]\nport = {taken.getsockname()[1]}\n", "the page cannot listen"),
        ):
            daemon.edit(old, new)
            with pytest.raises(UserError, match=f"the old one is still in use: .*{said}"):
                daemon.reload()
            assert scada.wait("/event", lambda body: said in body["reason"])["to"] == "refused"  # noqa: B023
            daemon.config.write_text(good)
        daemon.edit("[mqtt]", "[mqtt")
        refused = daemon.cli("reload")
        assert (refused.returncode, "the old one is still in use" in refused.stderr) == (1, True)
        assert daemon.cli("status").returncode == 0
        assert b"pump" in wait_for(lambda: daemon.status()[1] and urlopen(f"http://127.0.0.1:{port}/").read())
        assert [message.payload for message in scada.on("/availability")] == [b"online"]
        assert_no_hole(scada, daemon, "pump")


def test_a_new_password_and_a_new_broker_get_all_that_was_queued(tmp_path):
    secret = tmp_path / "password"
    secret.write_text("old")
    logins = password_file(tmp_path, gateway="new", scada="s")
    with Mosquitto(tmp_path, logins) as broker, Subscriber(broker.port, login=("scada", "s")) as scada:
        login = 'username = "gateway"\npassword_file = "password"'
        with Daemon(tmp_path, serial_source(tmp_path / "absent") + asset(), port := free_port(), login) as daemon:
            daemon.health()
            daemon.edit(f"port = {port}", f"port = {broker.port}")
            daemon.reload()
            wait_for(lambda: "refused the login" in (daemon.status()[0].broker.problem or ""))
            secret.write_text("new")
            daemon.reload()
            assert_no_hole(scada, daemon, "pump")
