"""What a host or another node writes to the edge node: signals and commands."""

import json

import pytest

from bearingd.messages import Command, Operating
from tests.support import wait_for
from tests.support.sparkplug import DataType, encode, metric


def test_speed_and_run_are_written_by_dcmd_and_come_back(host, born):
    host.write({"signals/run": False}, retain=True)
    site = born(signals={"speed": {"scale": 30}, "run": {}})
    assert host.wait("DBIRTH").values["signals/speed"] is None
    host.write({"signals/speed": -50})
    assert host.wait("DDATA").values == {"signals/speed": -50}
    assert site.signals.operating("pump") == Operating(1500)
    host.write(encode(metric("signals/speed", 0.0), metric("signals/run", False), datatypes=False))
    assert host.wait("DDATA", 2).values == {"signals/speed": 0, "signals/run": False}
    assert site.signals.operating("pump") == Operating(0, False)

    host.write({"command/replaced": True})
    assert "commands over MQTT are off" in wait_for(lambda: site.reasons("command"))[0]
    assert not site.commands


def test_commands_are_written_by_dcmd(host, born):
    site, pressed = born(commands=True), encode(metric("command/replaced", True))
    assert host.wait("DBIRTH").values["command/replaced"] is False
    for payload in (pressed, pressed, {"command/replaced": False}, {"command/maintenance": 600}):
        host.write(payload)
    host.write({"command/sensor_replaced": "v"})
    host.write({"command/json": '{"id": "wo-1", "command": "accept", "note": "new impeller"}'})
    wait_for(lambda: len(site.commands) == 5)
    first, repeat, maintenance, sensor, accept = (command for _, command in site.commands)
    assert (first.command, first.id) == ("replaced", repeat.id)  # by which the daemon refuses the repeat
    assert (maintenance.seconds, sensor.channel, accept) == (600, "v", Command("wo-1", "accept", note="new impeller"))
    assert not site.changes


def test_what_the_fitter_found_is_written_by_dcmd(host, born):
    site = born(commands=True)
    for payload in ({"command/replaced_found": "cage"}, {"command/inspected": "nothing"}, {"command/inspected": "?"}):
        host.write(payload)
    assert "malformed" in wait_for(lambda: site.reasons("command"))[0]
    wait_for(lambda: len(site.commands) == 2)
    assert [(each.command, each.found) for _, each in site.commands] == [("replaced", "cage"), ("inspected", "nothing")]


def test_findings_are_acknowledged_and_greasing_is_reported_by_dcmd(host, born):
    site = born(commands=True)
    whole = {"id": "1", "command": "acknowledge", "name": "Cy", "kind": "gear", "note": "on order"}
    host.write({"command/acknowledge": "Ana"})
    host.write({"finding/unbalance/acknowledged_by": "Bo"})
    host.write({"command/json": json.dumps(whole)})
    host.write({"command/lubricated": True})
    wait_for(lambda: len(site.commands) == 4)
    assert [(command.command, command.name, command.kind, command.note) for _, command in site.commands] == [
        ("acknowledge", "Ana", None, None),
        ("acknowledge", "Bo", "unbalance", None),
        ("acknowledge", "Cy", "gear", "on order"),
        ("lubricated", None, None, None),
    ]


@pytest.mark.parametrize(
    ("payload", "retain", "cause"),
    [
        ({"command/replaced": True}, True, "retained"),
        ({"hi": 0.0}, False, "not a metric that can be written"),
        ({"command/replaced": "yes"}, False, "takes a boolean"),
        ({"command/maintenance": -5}, False, "malformed"),
        ({"command/accept": True, "command/replaced": True}, False, "one command"),
        ({"command/json": "x" * 9000}, False, "8192 bytes"),
        (b"\xff nonsense", False, "not Sparkplug B"),
        (bytes(300_000), False, "larger than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_dcmd_is_answered_and_not_passed_on(host, born, payload, retain, cause):
    site = born(commands=True)
    host.write(payload, retain=retain)
    host.write({"command/capture": True})
    assert [command.command for _, command in wait_for(lambda: site.commands)] == ["capture"]
    (reason,) = site.reasons("command")
    assert cause in reason


def test_a_speed_is_followed_on_another_sparkplug_node(broker, subscribe, gateway):
    signal = {"topic": "spBv1.0/plant/DDATA/plc/drive", "field": "Motor/Speed", "timeout_seconds": 0}
    plc, site = subscribe(broker), gateway(broker, signals={"speed": signal}).start()
    plc.wait("/instance")

    def speed_after(verb, *metrics):
        before, topic = site.signals.operating("pump"), f"spBv1.0/plant/{verb}/plc" + "/drive" * verb.startswith("D")
        plc.publish(topic, encode(*metrics, datatypes=verb == "DBIRTH"))
        wait_for(lambda: site.signals.operating("pump") != before)
        return site.signals.operating("pump").rpm

    assert (
        speed_after("DBIRTH", metric("Motor/Speed", 1480, DataType.INT16, alias=0), metric("Amps", 9, alias=1)) == 1480
    )
    old = metric(None, 5, DataType.INT16, alias=0, is_historical=True)
    assert speed_after("DDATA", metric(None, -900, DataType.INT16, alias=0), metric(None, 7, alias=1), old) == 900
    assert speed_after("NDEATH") is None
