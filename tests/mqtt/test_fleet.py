"""The manual's ACL on a real Mosquitto, and its historian on a real PostgreSQL."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from bearingd.mqtt import probe
from tests.support import wait_for
from tests.support.broker import password_file, program
from tests.support.messages import diagnostics, event, health

DOCS = Path(__file__).parents[2] / "docs"
HISTORIAN = DOCS.parent / "integrations/historian.py"
USERS = ("hall-3", "yard", "plc", "historian", "scada")
SPEED = {"speed": {"topic": "plc/speed", "timeout_seconds": 0}}


def login(user):
    return user, "password"


@pytest.fixture
def fleet(mosquitto, tmp_path):
    return mosquitto(f"{password_file(tmp_path, **dict(map(login, USERS)))}\nacl_file {DOCS / 'mosquitto.acl'}")


@pytest.fixture
def member(fleet, gateway, tmp_path):
    (secret := tmp_path / "password").write_text("password")
    return lambda name, **settings: gateway(fleet, name, gateway=name, username=name, password_file=secret, **settings)


def test_the_acl_lets_a_gateway_do_all_that_it_needs(fleet, member, subscribe):
    scada, site = subscribe(fleet, login=login("scada")), member("hall-3", commands=True, signals=SPEED).start()
    subscribe(fleet, login=login("plc")).publish("plc/speed", "1480", retain=True)
    site.report()
    site.happen()
    site.uplink.publish_diagnostics(diagnostics())
    for ending in ("/health", "/event", "/diagnostics"):
        scada.wait(ending)
    scada.publish("bearingd/hall-3/pump/command", {"id": "1", "command": "capture"})
    wait_for(lambda: site.commands)
    assert scada.on("/availability")[0].payload == b"online"
    assert probe(site.config).endswith("as hall-3; pump speed is 1480")
    assert (site.problem, site.uplink.state().connects) == ("", 1)


def test_the_acl_lets_a_sparkplug_node_do_all_that_it_needs(fleet, member, stack):
    from tests.support.sparkplug import Host

    host = stack.enter_context(closing(Host(fleet.port, "hall-3", login=login("scada"))))
    site = member("hall-3", commands=True, sparkplug={"primary_host": "scada"}).start()
    host.state(True, 1)
    host.wait("DBIRTH")
    host.write({"command/capture": True})
    site.uplink.publish_diagnostics(diagnostics())
    site.report(status="no_data")
    host.wait("DDEATH")
    host.rebirth()
    host.wait("NBIRTH", 2)
    wait_for(lambda: site.commands)
    site.close()
    host.wait("NDEATH")
    assert {"NDATA", "DDATA"} <= set(host.verbs())


def test_the_acl_keeps_each_user_to_its_own_topics(fleet, member, subscribe):
    scada, yard = (subscribe(fleet, login=login(user)) for user in ("scada", "yard"))
    site = member("hall-3", commands=True).start()
    scada.wait("/instance")
    for user in ("yard", "historian", "plc"):
        other = subscribe(fleet, login=login(user))
        other.publish("bearingd/hall-3/pump/command", {"id": user, "command": "replaced"})
        other.publish("bearingd/hall-3/pump/health", {"seq": -1})
    scada.publish("bearingd/hall-3/pump/command", {"id": "scada", "command": "capture"})
    site.report()
    assert scada.wait()["seq"] == 1
    assert [command.id for _, command in wait_for(lambda: site.commands)] == ["scada"]
    assert not yard.messages


@pytest.fixture
def postgres(stack):
    """A new cluster that listens only on a Unix socket in its own folder. Gives a connection to it."""
    psycopg = pytest.importorskip("psycopg")
    folders = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    initdb, pg_ctl = program("initdb", folders), program("pg_ctl", folders)
    folder, user = stack.enter_context(tempfile.TemporaryDirectory()), None
    if os.geteuid() == 0:  # which PostgreSQL refuses to run as
        shutil.chown(folder, user := "nobody")

    def run(*command):
        subprocess.run([*command, "-D", folder], user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run(initdb, "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale")
    run(pg_ctl, "start", "-l", "log", "-o", f"-c listen_addresses= -c fsync=off -k {folder} -p 5432")
    stack.callback(run, pg_ctl, "stop", "-m", "immediate")
    return stack.enter_context(psycopg.connect(host=folder, port=5432, user="postgres", autocommit=True))


def test_the_historian_stores_each_message_once_across_its_own_restart(fleet, member, postgres, subscribe, stack):
    settings = {"MQTT_HOST": "127.0.0.1", "MQTT_PORT": str(fleet.port), "MQTT_PASSWORD": "password"}
    settings |= {"PGHOST": postgres.info.host, "PGPORT": "5432", "PGUSER": "postgres"}

    def historian():
        process = subprocess.Popen([sys.executable, HISTORIAN], env=settings, stdout=subprocess.PIPE)
        stack.enter_context(process)
        stack.callback(process.kill)
        assert process.stdout.readline() == b"subscribed\n"
        return process

    def rows(query):
        return postgres.execute(query).fetchall()

    first, hall, yard = historian(), member("hall-3"), member("yard")
    hall.report(50)
    hall.start()
    wait_for(lambda: rows("SELECT 1 FROM health"))
    first.kill()
    subscribe(fleet, login=login("yard")).publish("bearingd/yard/pump/health", "not JSON")
    yard.start().submit(health(1, hi=None), event(reason="O'Brien's; DROP TABLE health"))
    hall.submit(health(50), health(51, condition="alarm"))
    wait_for(lambda: not hall.waiting and not yard.waiting)

    historian()
    wait_for(lambda: rows("SELECT count(*) FROM health") == [(52,)] and rows("SELECT 1 FROM event"))
    assert rows('SELECT gateway, "to", reason FROM event') == [("yard", "warning", "O'Brien's; DROP TABLE health")]
    newest = (DOCS / "mqtt.md").read_text().split("```sql\n")[1].split("```")[0].replace("vertical", "v")
    assert [(row[0], *row[3:]) for row in rows(newest)] == [("hall-3", "alarm", 0.03, 0.3), ("yard", "ok", None, 0.3)]
