"""Absolute limits, and how findings set, clear and are acknowledged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.codes import STAGES
from bearingd.config.asset import AssetConfig
from bearingd.config.signals import SignalConfig
from bearingd.errors import UserError
from bearingd.monitor.alarms import Alarms, Moment
from bearingd.monitor.detectors.symptom import Symptom
from tests.support.bench import Bench, conditions, kinds, noise, tone


def shaking(motor, mm_s):
    return motor(added=tone(71, mm_s * 2 * np.pi * 71 / 9806.65))


def test_velocity_is_judged_on_iso_zones_before_there_is_a_baseline(motor):
    bench = Bench(iso_group=2, rpm=(1700, 1900))
    steps = [(1.0, 45, "A", "ok"), (9, 20, "A", "ok"), (1.0, 25, "A", "ok"), (3.5, 45, "C", "warning")]
    for mm_s, seconds, zone, condition in [*steps, (5, 45, "D", "alarm"), (4.6, 10, "D", "alarm"), (2, 250, "B", "ok")]:
        health = bench.run(shaking(motor, mm_s), seconds)[-1]
        assert (health.velocity_zone, health.velocity_condition) == (zone, condition)
        assert health.condition == ("learning" if condition == "ok" else condition)
    assert bench.said("velocity") == ["warning", "alarm", "ok"]


@pytest.mark.parametrize(
    ("settings", "mm_s", "condition"),
    [
        ({}, 6.5, "ok"),
        ({}, 8, "warning"),
        ({}, 12, "alarm"),
        ({"iso_group": "small"}, 2.2, "warning"),
        ({"velocity_alarm_mm_s": 6}, 6.5, "alarm"),
        ({"velocity_warning_mm_s": 15}, 12, "ok"),
    ],
)
def test_velocity_limits_by_default_by_class_and_of_the_users_own(motor, settings, mm_s, condition):
    assert Bench(**settings).run(shaking(motor, mm_s), 32)[-1].velocity_condition == condition


def test_a_bearing_that_was_already_bad_alarms_in_the_first_minute(any_motor):
    for told in (any_motor.told, {}):
        health = Bench(**told).run(any_motor(0.95, db=12), 50)[-1]
        assert (kinds(health)["bearing"], health.hi) == ("alarm", None)


def test_a_loud_gearbox_is_within_the_impact_limits_unless_they_are_tightened(motor):
    gearbox = motor(db=26, gear_mesh=1.7, gear_teeth=67, unbalance=0.01, misalignment=0.01, mains=0.0)
    assert gearbox().std() > 1.5
    settings = {"velocity_warning_mm_s": 30, "rpm": 1800}
    assert Bench(**settings).run(gearbox, 35)[-1].findings == ()
    assert "impacts reach" in Bench(impact_warning_g=1.5, **settings).run(gearbox, 35)[-1].reason


def test_impact_limits_scale_with_speed():
    limits = {rpm: Bench(rpm=rpm).monitor.outlook().impact_limits_g for rpm in (90, 900, 3600, 16000)}
    assert limits == {90: pytest.approx((1.78, 3.56), abs=0.01), 900: (10, 20), 3600: (10, 20), 16000: (20, 40)}


def test_a_severe_rise_is_reported_in_seconds_and_outlasts_the_seizure(any_motor):
    bench = any_motor.commissioned()
    assert bench.run(any_motor(0.9), 5)[-1].condition == "alarm"
    stopped = bench.run(noise(0.001), 86400, every_s=3600)[-1]
    assert (stopped.status, stopped.condition) == ("stopped", "alarm")


def test_a_wreck_whose_noise_half_hides_its_impacts_is_no_change_of_duty(motor):
    bench, louder = motor.commissioned(), motor(db=22)
    bursts = np.where(np.arange(12800) % 128 < 32, 2.5, 1.0)
    messages = bench.run(lambda: louder() * bursts, 8)
    assert (messages[-1].condition, bench.said("state")) == ("alarm", [])


def test_a_named_defect_warns_while_learning(motor):
    health = Bench(**motor.told).run(motor(0.45), 20)[-1]
    assert (kinds(health), health.hi, health.fault) == ({"bearing": "warning"}, None, "outer_race")
    assert (health.cause, health.reason) == ("bearing_like", health.findings[0].reason)


def test_fault_is_never_normal_beside_an_alarm(motor):
    bench = motor.commissioned(**motor.told)
    assert bench.health.fault == "normal"
    assert {m.fault for m in bench.run(shaking(motor, 14), 40) if m.condition == "alarm"} == {"unknown"}


def test_temperature_has_its_own_limits_and_a_lost_signal_clears_nothing(motor):
    bench, sound = Bench(temperature=SignalConfig(topic="plc")), motor()
    for celsius, seconds, expected in [(80, 40, None), (90, 30, "warning"), (None, 100, "warning"), (70, 60, None)]:
        health = bench.run(sound, seconds, every_s=10, temperature_c=celsius)[-1]
        assert (kinds(health).get("temperature"), health.temperature_c) == (expected, celsius)


def test_an_acknowledgement_lasts_until_the_finding_worsens_or_returns(motor):
    bench = Bench(rpm=(1700, 1900))
    with pytest.raises(UserError, match="has no finding"):
        bench.command("acknowledge", name="day shift")

    def seen_after(mm_s, seconds):
        return [finding.acknowledged for finding in bench.run(shaking(motor, mm_s), seconds, every_s=10)[-1].findings]

    assert seen_after(8, 40) == [False]
    bench.command("acknowledge", name="day shift", kind="vibration")
    assert (seen_after(8, 40), bench.health.condition) == ([True], "warning")
    assert seen_after(14, 40) == [False]
    bench.command("acknowledge", name="day shift")
    assert [seen_after(8, 300), seen_after(1, 100), seen_after(8, 40)] == [[True], [], [False]]


def test_lubricated_reports_the_level_before_and_after_and_the_finding_clears(motor):
    bench, hiss = motor.commissioned(), noise(0.1, highpass_hz=3500)
    health = bench.run(motor(added=hiss), 3 * 3600, every_s=120)[-1]
    assert (kinds(health), health.hi) == ({"lubrication": "warning"}, 0)
    bench.command("lubricated")
    assert bench.run(motor(), 125)[-1].condition == "ok"
    before, after = (event.reason for event in bench.events if event.kind == "lubrication")
    assert "is 0.1 g" in before
    assert int(after.split()[-2]) < -8


def test_thresholds_and_persistence_can_be_set(motor):
    hiss = motor(added=noise(0.03, highpass_hz=3500))
    for warning_hi, condition in [(0.25, "warning"), (0.69, "ok")]:
        assert motor.commissioned(warning_hi=warning_hi).run(hiss, 6 * 3600, every_s=600)[-1].condition == condition
    assert conditions(motor.commissioned(persistence_seconds=6).run(shaking(motor, 8), 8)) == {"ok", "warning"}


def test_each_stage_is_an_event_that_sets_the_advice_and_ends_an_acknowledgement(motor):
    bench, advice = motor.commissioned(**motor.told), {}
    assert bench.health.stage == 0
    for severity in np.arange(0.2, 0.8, 0.02):
        for health in bench.run(motor(round(severity, 2)), 60, every_s=10):
            if health.stage >= 2 and health.stage not in advice:
                (finding,) = health.findings
                assert (finding.acknowledged, finding.severity == "alarm") == (False, health.stage > 2)
                assert finding.since == health.time or health.stage == 4
                advice[health.stage] = finding.advice
                bench.command("acknowledge", name="day shift")
    assert advice == {stage: STAGES[stage].next_step for stage in (2, 3, 4)}
    assert bench.said("stage")[-3:] == ["2", "3", "4"]


@pytest.mark.parametrize(
    "settings",
    [
        {"warning_hi": 0.8},
        {"velocity_warning_mm_s": 5, "velocity_alarm_mm_s": 4},
        {"impact_warning_g": 5, "impact_alarm_g": 4},
        {"temperature_warning_c": 120},
    ],
)
def test_settings_that_contradict_are_refused(settings):
    with pytest.raises(ValueError, match="must be below"):
        AssetConfig(name="pump", **settings)


@given(st.lists(st.tuples(st.floats(-8, 8), st.integers(1, 90)), max_size=12))
def test_an_alarm_sets_only_after_its_on_delay_and_clears_only_below_its_deadband(stretches):
    alarms, over_s, under_s, was_set = Alarms(), 0, 0, False
    for over_db in (db for db, seconds in stretches for _ in range(seconds)):
        alarms.update({"": [Symptom("vibration", over_db, over_db - 4, "", "")]}, Moment("", 1.0, 1, ()), 30.0, True)
        over_s += over_db >= 0
        under_s = under_s + 1 if over_db < -1.5 else 0
        is_set = bool(alarms.findings())
        assert is_set == was_set or (over_db >= 0 and over_s >= 30 if is_set else over_db < -1.5)
        assert is_set or over_db < 0 or not was_set
        was_set = is_set


@pytest.mark.parametrize(("is_hidden", "left"), [(True, []), (False, ["flow"])])
def test_an_alarm_is_slow_to_clear_only_for_chatter_that_could_be_seen(is_hidden, left):
    bursts = Symptom("flow", 3, -99, "", "", has_lasted=True, explained_by=("bearing",))
    defect = Symptom("bearing", 3, -99, "", "", has_lasted=True)
    alarms = Alarms()
    for second in range(900):
        is_present = second < 700
        rise = [bursts] if is_present and second % 100 < 5 else []
        symptoms = {"rise": rise, "defects": [defect] if is_present and is_hidden else []}
        alarms.update(symptoms, Moment("", 1.0, 1, ()), 30.0, True)
    assert [finding.kind for finding in alarms.findings()] == left
