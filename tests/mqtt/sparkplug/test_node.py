"""The edge node before a host that asserts the specification's rules on every message, on a real Mosquitto."""

import json
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from bearingd.diagnostics import OutboxState
from bearingd.errors import ConfigError
from bearingd.messages import ChannelReading, Evidence, RemainingLife, Strikes
from bearingd.mqtt.sparkplug import node
from tests.support import wait_for
from tests.support.messages import START_S, diagnostics, event, finding, health
from tests.support.sparkplug import NO_OVERLAP, Host


def test_births_declare_every_metric_with_its_value_unit_and_code(host, born):
    born(assets=("pump", "fan"))
    assert [(seen.verb, seen.device) for seen in host.seen()] == [
        ("NBIRTH", None),
        ("DBIRTH", "pump"),
        ("DBIRTH", "fan"),
    ]
    _, pump, fan = host.seen()
    expected = {"hi": 0.03, "condition": "ok", "condition_code": 1, "fault_code": 0, "maintenance": False}
    expected |= {"channels/v/rms_g": 0.3, "channels/a/quality_code": 0, "remaining_life/hours": None, "event/to": None}
    assert expected.items() <= pump.values.items()
    assert pump.values["time"].timestamp() == START_S + 1
    assert pump.properties["channels/v/velocity_mm_s"] == {"engUnit": "mm/s"}
    assert pump.properties["hi"] == {"engLow": 0, "engHigh": 1}
    assert fan.values.keys() == pump.values.keys()
    assert (fan.values["condition"], fan.properties["condition"]) == (None, {"Quality": 500})


def test_data_carries_only_what_changed_at_the_time_it_was_sampled(host, born):
    site, sampled_s = born(), int(time.time()) + 60
    line = Evidence("BPFO", "v", 88.4, 88.1, 21.0)
    site.report(
        time_s=sampled_s, hi=0.0, fault="pitting", evidence=(line,), remaining_life=RemainingLife(9.0, 5.0, 20.0)
    )
    data = host.wait("DDATA")
    assert {name.split("/")[0] for name in data.values} == {
        *("seq", "time", "sample", "assessed_at", "hi", "fault", "fault_code", "evidence", "remaining_life")
    }
    assert (data.values["hi"], data.values["fault_code"], data.values["remaining_life/hours"]) == (0, 99, 9)
    assert json.loads(data.values["evidence"])[0]["line"] == "BPFO"
    assert set(data.times.values()) == {sampled_s * 1000}
    wait_for(lambda: not site.waiting)


def test_each_kind_of_finding_has_metrics_for_an_alarm_tag(host, born):
    site = born()
    birth = host.wait("DBIRTH").values
    assert (birth["finding/gear/severity_code"], birth["finding/kind_code"], birth["findings"]) == (0, 0, "[]")
    assert not [name for name in birth for other in birth if other.startswith(f"{name}/")], "a tag cannot be a folder"

    seen = finding("unbalance", "warning", acknowledged=True, acknowledged_by="Ana", reason="1x is 9 mm/s")
    site.report(findings=(finding(), seen))
    data = host.wait("DDATA").values
    assert {name.removeprefix("finding/"): value for name, value in data.items() if "finding/" in name} == {
        "kind_code": 1,
        "bearing/severity_code": 3,
        "bearing/reason": finding().reason,
        "unbalance/severity_code": 2,
        "unbalance/reason": "1x is 9 mm/s",
        "unbalance/acknowledged": True,
        "unbalance/acknowledged_by": "Ana",
    }
    assert [found["kind"] for found in json.loads(data["findings"])] == ["bearing", "unbalance"]

    site.report(findings=(finding(), finding("sensor", "warning")), status="sensor_fault")
    data = host.wait("DDATA", 2)
    assert (data.values["finding/unbalance/severity_code"], data.values["finding/unbalance/reason"]) == (0, None)
    assert data.properties["finding/bearing/severity_code"] == {"Quality": 500}
    assert data.properties["finding/sensor/severity_code"] == {}

    site.report(findings=(finding("temperature"),), condition="alarm", status="sensor_fault")
    assert host.wait("DDATA", 3).properties["condition_code"] == {"Quality": 192}


def test_speed_source_order_levels_temperature_and_strikes_are_metrics(host, born):
    site, loose = born(), ChannelReading(0.1, 0.3, 1.2, 3.0, 1.1, "loose", velocity_1x_mm_s=0.8, bpfo_g=0.02)
    assert host.wait("DBIRTH").properties["temperature_c"] == {"engUnit": "°C"}
    changes = {"rpm_source": "tachometer", "temperature_c": 61.5, "fault": "unidentified", "strikes": Strikes(71.0)}
    site.report(channels={"v": loose}, **changes)
    expected = {"rpm_source_code": 2, "temperature_c": 61.5, "fault_code": 6, "strikes/rate_hz": 71}
    expected |= {"channels/v/quality_code": 8, "channels/v/velocity_1x_mm_s": 0.8, "channels/v/bpfo_g": 0.02}
    assert expected.items() <= host.wait("DDATA").values.items()


@pytest.mark.parametrize(
    ("exact", "ids"),
    [
        (False, ("r_d", "hall_plant_example", "P-7 (50_)", "de_x")),
        (True, ("r&d", "hall.plant.example", "P-7 (50%)", "de.x")),
    ],
)
def test_names_are_made_fit_for_ignitions_tag_paths(broker, stack, gateway, exact, ids):
    group, node_id, device_id, folder = ids
    host = stack.enter_context(closing(Host(broker.port, node_id, group)))
    names = {"gateway": "hall.plant.example", "assets": ["P-7 (50%)"], "channels": ["de.x"]}
    site = gateway(broker, sparkplug={"group": "r&d", "exact_names": exact}, commands=True, **names).start()
    birth = host.wait("DBIRTH")
    assert birth.device == device_id
    assert exact or not set(".&%=@") & set("".join([*birth.values, *host.wait("NBIRTH").values]))
    site.submit(health(asset="P-7 (50%)", channels={"de.x": health().channels["v"]}))
    assert host.wait("DDATA").values[f"channels/{folder}/rms_g"] == 0.3
    host.write({"command/capture": True}, device_id)
    assert wait_for(lambda: site.commands)[0][0] == "P-7 (50%)"


def test_two_names_that_would_become_one_are_refused(broker, gateway):
    with pytest.raises(ConfigError, match=r"'p\.7' and 'p_7' would both be 'p_7'"):
        gateway(broker, sparkplug={}, assets=("p.7", "p_7"))


def test_a_removed_assets_backlog_is_sent_between_a_birth_and_a_death(broker, host, gateway, born):
    before = gateway(broker, assets=("pump", "fan"))
    before.submit(event(asset="fan"), *(health(seq, asset="fan", condition="alarm") for seq in (1, 2, 3)))
    before.close()
    site = born()
    wait_for(lambda: host.told("seq", historical=True) == [1, 2, 3] and host.verbs()[-1] == "DDEATH")
    wait_for(lambda: not site.waiting)
    assert host.told("event/id", historical=True) == ["e1"]
    assert host.told("channels/v/rms_g", historical=True) == [0.3] * 3
    assert host.told("condition", historical=False) == ["ok"], "only the pump is shown as current"


def test_data_stops_at_once_when_a_rebirth_is_asked_for(host, born, monkeypatch):
    monkeypatch.setattr(node, "BIRTH_GAP_S", 1.5)
    site = born(signals={"speed": {}})
    host.rebirth()
    host.write({"signals/speed": 1480})
    wait_for(lambda: site.signals.operating("pump").rpm)  # so the request before it has been heard
    site.report(2)
    site.uplink.publish_diagnostics(diagnostics())
    wait_for(lambda: set(host.told("seq")) == {1, 2, 3})
    assert host.verbs()[:4] == ["NBIRTH", "DBIRTH"] * 2


def test_events_and_diagnostics_are_metrics(host, born):
    site = born()
    site.submit(event(1), event(1, id="e2"))
    first, second = host.wait("DDATA"), host.wait("DDATA", 2)
    assert (second.values["event/id"], second.values["event/to"]) == ("e2", "warning")
    assert second.times["event/id"] > first.times["event/id"]
    site.uplink.publish_diagnostics(diagnostics())
    assert {"outbox/dropped": 7, "sources/1/status_code": 0}.items() <= host.wait("NDATA").values.items()
    site.uplink.publish_diagnostics(replace(diagnostics(), outbox=OutboxState(3, 7)))
    assert host.wait("NDATA", 2).values == {"outbox/waiting": 3}


def test_quality_follows_the_sensor(host, born):
    site = born()
    flat = dict.fromkeys("vha", ChannelReading(None, 0.0, 0.0, None, 0.0, "flat"))
    site.report(status="sensor_fault", channels=flat)
    qualities = {name: found.get("Quality") for name, found in host.wait("DDATA").properties.items()}
    assert [qualities[name] for name in ("hi", "channels/v/rms_g", "channels/v/quality_code", "status")] == [
        500,
        0,
        None,
        None,
    ]
    site.report(status="stopped")
    assert (
        host.wait("DDATA", 2).properties["hi"]
        == host.wait("DDATA", 2).properties["channels/v/rms_g"]
        == {"Quality": 192}
    )


def test_the_stage_and_its_growth_are_tags_that_go_stale_with_the_sensor(host, born):
    site = born()
    assert host.wait("DBIRTH").properties["doubling_days"] == {"engUnit": "d"}
    site.report(stage=3, doubling_days=4.5)
    assert {"stage": 3, "doubling_days": 4.5}.items() <= host.wait("DDATA").values.items()
    site.report(stage=3, doubling_days=4.5, status="sensor_fault")
    assert host.wait("DDATA", 2).properties["stage"] == {"Quality": 500}


def test_a_lost_sensor_is_a_device_death_and_its_events_still_arrive(host, born):
    site = born()
    site.report(status="no_data")
    host.wait("DDEATH")
    site.report(status="no_data")
    site.happen(kind="source")
    host.wait("DDEATH", 2)
    site.report()
    assert host.wait("DBIRTH", 3).values["status"] == "running"
    assert host.verbs()[2:] == ["DDATA", "DDEATH", "DBIRTH", "DDATA", "DDEATH", "DBIRTH"]
    assert host.told("event/kind") == ["source"]
    wait_for(lambda: not site.waiting)


def test_rebirth_repeats_the_births_with_the_same_bdseq_and_the_present_values(host, born):
    site = born()
    site.report(hi=0.5)
    host.wait("DDATA")
    host.rebirth(False)
    host.subscriber.publish("spBv1.0/bearingd/NCMD/hall", b"\xff nonsense")
    host.rebirth()
    assert host.wait("DBIRTH", 2).values["hi"] == 0.5
    assert [seen.values["bdSeq"] for seen in host.seen("NBIRTH")] == [0, 0]


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_bdseq_rises_with_each_connection_and_across_restarts(broker, host, link, born, version):
    cable = link(broker)
    site = born(cable, version=version)
    cable.cut()
    host.wait("NDEATH")
    cable.up = True
    last = host.wait("NBIRTH", 2).values["bdSeq"]
    assert last > 0  # an attempt while the link was down may have sent a CONNECT too
    site.close()
    host.wait("NDEATH", 2)
    born(version=version)
    assert host.bd_seq == last + 1
    assert len(host.seen("NDEATH")) == 2


def test_bdseq_wraps_and_skips_no_number_while_the_broker_is_down(broker, host, gateway, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / node.BD_SEQ_FILE).write_text("255")
    broker.stop()
    site = gateway(broker, sparkplug={"primary_host": "scada"}).start()
    wait_for(lambda: site.problem)
    broker.start()
    wait_for(lambda: host.subscriber.subscriptions == 2)
    host.state(True, 1)
    assert host.wait("NBIRTH").values["bdSeq"] == 0


def test_a_backlog_is_replayed_whole_as_history_while_seq_wraps(broker, host, gateway):
    site = gateway(broker, sparkplug=NO_OVERLAP, backlog_per_second=1000)
    site.report(300)
    site.start()
    wait_for(lambda: len(host.told("seq", historical=True)) == 299 and not site.waiting)
    assert host.told("seq") == [300, *range(1, 300)]
    oldest = host.seen("DDATA")[0]
    assert (oldest.values["channels/v/rms_g"], oldest.times["hi"]) == (0.3, (START_S + 1) * 1000)


def test_what_a_dying_link_swallowed_is_replayed_even_without_an_overlap(broker, host, link, born):
    cable = link(broker)
    site = born(cable)
    wait_for(lambda: not site.waiting)
    cable.swallowing = True
    for _ in range(3):
        site.report()
    cable.cut()
    cable.up = True
    wait_for(lambda: host.told("seq") == [1, 4, 2, 3])


def test_an_overlap_is_replayed_once_after_a_reconnect_and_after_a_restart(broker, host, link, born):
    cable = link(broker)
    site = born(cable, sparkplug={})
    for _ in range(3):
        site.report()
    host.wait("DDATA", 3)
    assert site.waiting == 4
    site.close()
    site = born(cable, sparkplug={})
    wait_for(lambda: host.told("seq", historical=True) == [1, 2, 3, 4])
    site.uplink.publish_diagnostics(diagnostics())
    host.wait("NDATA")
    host.rebirth()
    wait_for(lambda: site.waiting < 5)
    wait_for(lambda: host.told("seq", historical=True) == [1, 2, 3, 4] * 2)


def test_a_message_leaves_the_outbox_when_its_overlap_is_over(born):
    site = born(sparkplug={"overlap_seconds": 0.2})
    wait_for(lambda: site.uplink.publish_diagnostics(diagnostics()) or not site.waiting)


def test_the_primary_hosts_state_is_obeyed(broker, host, gateway):
    host.state(False, 100)
    site = gateway(broker, sparkplug={"primary_host": "scada"} | NO_OVERLAP).start()
    site.report(3)
    wait_for(lambda: "waiting for the primary host 'scada'" in site.problem)
    host.state(True, 200, host="another")
    host.subscriber.publish("spBv1.0/STATE/scada", "ONLINE")
    assert (host.verbs(), site.waiting) == ([], 3)

    host.state(True, 200)
    wait_for(lambda: host.told("seq") == [3, 1, 2] and not site.waiting)
    host.state(False, 100)  # the late will of its earlier session
    host.rebirth()
    host.wait("NBIRTH", 2)
    assert "NDEATH" not in host.verbs()

    host.state(False, 200)
    host.wait("NDEATH")
    site.report(2)
    wait_for(lambda: "waiting for" in site.problem)
    host.state(True, 150)  # older than the last, though the node has reconnected since
    wait_for(lambda: "its STATE is older" in site.problem)
    assert host.verbs()[-1] == "NDEATH"
    host.state(True, 300)
    wait_for(lambda: host.told("seq")[-2:] == [5, 4])
    assert host.bd_seq == 1


def test_a_clock_set_back_starts_a_new_session(host, born, monkeypatch):
    site = born()
    monkeypatch.setattr(node, "time", SimpleNamespace(time=lambda: time.time() - 100, monotonic=time.monotonic))
    site.report(time_s=time.time() - 100)
    assert host.wait("NBIRTH", 2).times["bdSeq"] < host.wait("NBIRTH").times["bdSeq"] - 50_000
