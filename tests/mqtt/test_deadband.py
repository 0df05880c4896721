"""Publish by exception."""

import pytest
from msgspec.structs import replace

from bearingd.messages import ChannelReading, iso_time
from bearingd.mqtt.deadband import Deadband
from tests.support.messages import START_S, diagnostics, finding, health


def published(messages):
    deadband = Deadband(60)
    return [message.seq for message in messages if deadband.wanted(message)]


def test_a_steady_machine_sends_only_its_heartbeat():
    assert published(health(seq, rms_g=0.3 + 0.02 * (seq % 2)) for seq in range(200)) == [0, 60, 120, 180]


@pytest.mark.parametrize(
    "change",
    [
        {"condition": "warning"},
        {"status": "stopped"},
        {"fault": "outer_race"},
        {"velocity_condition": "alarm"},
        {"maintenance": True},
        {"stage": 1},
        {"doubling_days": 12.0},
        {"findings": (finding("sensor", "warning"),)},
        {"rpm_source": "signal"},
        {"temperature_c": 40.0},
        {"hi": 0.06},
        {"hi": None},
        {"rpm": 1400.0},
        {"rms_g": 0.4},
        {"channels": dict.fromkeys("vha", ChannelReading(0.11, 0.3, 1.2, 3.0, 1.1, "clipped"))},
        {"time_s": START_S - 3600},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_is_sent_at_once(change):
    assert published([health(1), health(2), health(3, **change)]) == [1, 3]


def test_a_finding_is_sent_when_it_is_acknowledged_or_worsens_but_not_for_its_figures():
    states = [{}, {"reason": "15 dB"}, {"acknowledged": True}, {"acknowledged": True}, {"severity": "alarm"}]
    findings = (replace(finding(severity="warning"), **state) for state in states)
    assert published(health(seq, findings=(found,)) for seq, found in enumerate(findings)) == [0, 2, 4]


def test_temperature_and_order_levels_have_their_deadbands():
    def message(seq, celsius, once_mm_s):
        reading = ChannelReading(0.11, 0.3, 1.2, 3.0, 5.0, "good", velocity_1x_mm_s=once_mm_s)
        return health(seq, temperature_c=celsius, channels={"v": reading})

    assert published([message(1, 60, 2), message(2, 60.9, 2.3), message(3, 61, 2), message(4, 61, 2.5)]) == [1, 3, 4]


def test_a_slow_drift_is_sent_as_it_adds_up():
    assert published(health(seq, hi=0.0015 * seq) for seq in range(30)) == [0, 14, 28]


def test_each_asset_is_compared_with_itself():
    assert published([health(1), health(2, asset="fan"), health(3), health(4, asset="fan")]) == [1, 2]


def test_diagnostics_wait_for_the_heartbeat_unless_there_is_new_trouble():
    deadband = Deadband(60)
    steps = [(0, None), (10, None), (20, "disk full"), (30, "disk full"), (80, "disk full")]
    reports = [replace(diagnostics(), time=iso_time(START_S + at), store_problem=problem) for at, problem in steps]
    assert [deadband.wanted_diagnostics(report) for report in reports] == [True, False, True, False, True]


def test_it_is_off_by_default(broker, gateway):
    everything, sparing = gateway(broker, "a").uplink, gateway(broker, "b", by_exception=True).uplink
    assert [everything.wanted(health(seq)) for seq in (1, 2)] == [True, True]
    assert [sparing.wanted(health(seq)) for seq in (1, 2)] == [True, False]
