"""From the equipment list to the person who must act. Three of its 120 sensors are plugged in."""

import json
import subprocess
import zipfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import openpyxl
from click.testing import CliRunner

from bearingd.cli import main
from bearingd.storage.backup import backup
from tests.support import free_port, wait_for
from tests.support.bearing import FAILING, Bearing, plugged
from tests.support.broker import Mosquitto, Subscriber, program
from tests.support.daemon import START_S, Daemon, overview
from tests.support.recipients import TOKEN, Mailbox, Webhook
from tests.support.sparkplug import Host

HEADER = "Gateway,Machine,Tag,Point,Speed (rpm),Bearing,Device,Input,Rate,g per count,learn_seconds"
POINTS = ("nde", "de", "wet")
DASHBOARD = Path(__file__).parents[2] / "integrations/grafana.json"


def commission(folder, device, base):
    """pump-0 is on a gateway of its own, with the device. The other 39 share one."""
    book = openpyxl.Workbook()
    book.active.append(HEADER.split(","))
    for n in range(40):
        for place, point in enumerate(POINTS, 1):
            wiring = [str(folder / f"absent-{n}") if n else device, place, 10000, 0.001]
            book.active.append(["yard" if n else "hall", f"pump-{n}", f"P-{n}", point, 1800, 6205, *wiring, 5])
    book.save(folder / "list.xlsx")
    (folder / "base.toml").write_text(base)
    daemons = [Daemon(folder / name, "") for name in ("hall", "yard")]
    words = ["commission", folder / "list.xlsx", "-o", folder, "--base", folder / "base.toml", "--overwrite"]
    assert "120 measuring point(s)" in CliRunner().invoke(main, list(map(str, words))).output
    return daemons


def start_prometheus(stack, folder, target_port):
    """Gives a function that runs a query."""
    job = {
        "job_name": "bearingd",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    options = [
        "--config.file=prometheus.yml",
        "--log.level=error",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}",
    ]
    process = stack.enter_context(subprocess.Popen([program("prometheus"), *options], cwd=folder))
    stack.callback(process.kill)

    def query(expression):
        with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as reply:
            return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]

    def is_ready():
        with suppress(OSError):
            return query("vector(1)")

    wait_for(is_ready, 60)
    return query


def test_a_defect_is_one_mail_and_one_webhook_through_an_outage_and_a_kill_and_shows_everywhere(tmp_path):
    bearing = Bearing()
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        scada = stack.enter_context(Subscriber(broker.port, "bearingd/hall/#"))
        host = stack.enter_context(closing(Host(broker.port, "hall")))
        mailbox, hook, duty = (stack.enter_context(closing(each)) for each in (Mailbox(), Webhook(503), Webhook()))
        (tmp_path / "addresses").write_text(f"{mailbox.address}\n{hook.address}\n")
        (tmp_path / "duty").write_text(duty.address)
        sensor = stack.enter_context(plugged(bearing, speed=8))
        base = f"""state_dir = "state"
            mqtt = {{port = {broker.port}, by_exception = true, sparkplug = {{}}}}
            notify = {{addresses_file = "../addresses", gather_seconds = 1}}"""
        hall, yard = commission(tmp_path, sensor.device, base)
        page_port = free_port()
        hall.config.write_text(f"{hall.config.read_text()}\n[web]\nport = {page_port}\n")
        for daemon in (hall, yard):
            stack.callback(daemon.kill)
            daemon.start(wait=False)
        silences = '[notify]\naddresses_file = "duty"\ngather_seconds = 0\nsilent_seconds = 4\n'
        query = start_prometheus(stack, tmp_path, page_port)
        wait_for(hall.status, START_S)
        wait_for(lambda: len((yard.status() or (None, ()))[1]) == 117, START_S)

        def reach(condition):
            for point in POINTS:
                hall.health(condition, f"pump-0-{point}")

        reach(lambda health: health.condition == "ok")
        bearing.damage = FAILING
        reach(lambda health: health.condition == "alarm" and health.fault == "outer_race" and health.hi > 0.9)
        wait_for(lambda: any(post["severity"] == "alarm" for post in hook.tries))
        assert "notifications to" in wait_for(lambda: hall.status()[0].output_problem)
        hall.kill()
        hall.start()
        reach(lambda health: health.condition == "alarm" and health.status == "running")
        sensor.stop()  # or a further stage could come, and would rightly be another message
        reach(lambda health: health.status == "no_data")
        url = stack.enter_context(overview(tmp_path, broker.port, silences)).url
        mailbox.start()
        hook.status = 200
        wait_for(lambda: '"waiting":{}' in (hall.state_dir / "notify.json").read_text())

        wait_for(lambda: query('bearingd_condition{gateway="hall"}') == [3, 3, 3], 60)
        for panel in json.loads(DASHBOARD.read_text())["panels"]:
            found = query(panel["targets"][0]["expr"].replace("$gateway", ".*").replace("$asset", ".*"))
            assert found == {"Alarms": [3], "Warnings": [0], "Condition": [3, 3, 3]}.get(panel["title"], found)
        assert 3 in host.told("condition_code")
        wait_for(lambda: "3 Alarm" in urlopen(url).read().decode())
        assert scada.wait("/event", lambda body: body["to"] == "alarm")["tag"] == "P-0"

        yard.kill()
        assert wait_for(lambda: duty.posts)[0]["title"] == "Warning: yard: The gateway is offline"
        (mail,), (post,) = mailbox.mails, hook.posts
        assert mail["Subject"] == post["title"]
        assert (post["machine"], post["tag"], post["severity"], post["fault"]) == (
            "pump-0",
            "P-0",
            "alarm",
            "outer_race",
        )
        assert {each["asset"] for each in (post, *post["also"])} == {f"pump-0-{point}" for point in POINTS}

        backup(hall.config, tmp_path / "backup.zip")
        with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
            public = [archive.read(name) for name in archive.namelist()]
        public += [hall.log.encode(), urlopen(f"http://127.0.0.1:{page_port}/").read()]
        assert not any(TOKEN.encode() in text for text in (*public, *(each.payload for each in scada.messages)))
