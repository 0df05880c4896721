"""Nothing is forgotten: not by a restart, a changed setting or an upgrade, and only by the command that says so."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from bearingd.config.asset import AssetConfig
from bearingd.config.signals import SignalConfig
from bearingd.errors import UserError
from bearingd.monitor import StateError, migrated
from tests.support.bench import Bench, conditions, kinds, machine, noise

SLIGHT, ALARM = 0.36, 0.7  # severities
GEOMETRY = {"rpm": 1800, "bearing": "6205"}


def worn(motor, severity, channels=1, **settings):
    bench = motor.commissioned(channels, **settings)
    bench.run(motor(severity, channels=channels), 150 if severity == SLIGHT else 70)
    return bench


def fixture(name):
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def test_a_restart_from_what_was_saved_on_the_way_keeps_the_verdict_and_repeats_no_event(any_motor):
    bench = worn(any_motor, ALARM, **any_motor.told)
    bench.command("acknowledge", name="night shift")
    again = Bench(saved=bench.saved, **any_motor.told)
    health = again.step(any_motor(ALARM)())
    for name in ("condition", "hi", "cause", "fault", "baseline", "velocity_condition"):
        assert getattr(health, name) == getattr(bench.health, name)
    (finding,) = health.findings
    assert (finding.severity, finding.acknowledged_by) == ("alarm", "night shift")
    assert (finding.since, again.events) == (bench.health.findings[0].since, [])


def test_learning_goes_on_after_a_restart(motor):
    first = Bench(learn_seconds=200)
    first.run(motor(), 130)
    assert Bench(saved=first.monitor.all_parts(), learn_seconds=200).run(motor(), 70)[-1].condition == "ok"
    assert Bench(saved=first.saved, learn_seconds=200).run(motor(), 100)[-1].condition == "ok"


def test_a_steady_day_writes_little(motor):
    bench, sound, written = motor.commissioned(), motor(), 0
    for _ in range(720):
        before = bench.saved
        bench.step(sound(), 120)
        written += sum(len(part) for name, part in bench.saved.items() if part is not before.get(name))
    assert written < 400_000


CHANGES = {
    "nothing": ({}, {}),
    "sensitivity corrected": ({"gain": 3}, {"db": 9.5}),
    "sensitivity corrected downwards": ({"gain": 0.3}, {"db": -10.5}),
    "another sensitivity with its sensor": ({"gain": 10}, {}),
    "higher rate": ({"rate_hz": 25600.0}, {"rate_hz": 25600.0}),
    "lower rate": ({"rate_hz": 10240.0}, {"rate_hz": 10240.0}),
    "channel renamed": ({"channels": ("radial",)}, {}),
    "channel added": ({"channels": 2}, {"channels": 2}),
    "signal added": ({"load": SignalConfig()}, {}),
}


def resampled(source, rate_hz):
    hiss = np.random.default_rng(0).normal(0, 0.001, round(rate_hz))
    return lambda: np.fft.irfft(np.fft.rfft(source(), norm="forward"), round(rate_hz), norm="forward") + hiss


@pytest.mark.parametrize("severity", [0, SLIGHT, ALARM])
def test_a_changed_setting_keeps_the_wear_and_goes_on_watching(motor, severity):
    old = worn(motor, severity, **GEOMETRY)
    assert (old.health.hi > 0.05) == bool(severity)
    for change, (settings, signal) in CHANGES.items():

        def source(severity, signal=signal):
            if "rate_hz" in signal:
                return resampled(motor(severity), signal["rate_hz"])
            if "channels" in signal:
                one = motor(severity)
                return lambda: np.repeat(one(), 2, axis=0)
            return motor(severity, **signal)

        new = Bench(saved=old.saved, learn_seconds=120, **settings, **GEOMETRY)
        messages = new.run(source(severity), 3600, every_s=90, load=50)
        assert conditions(messages) == {old.health.condition}, change
        assert [m.rise_db for m in messages] == pytest.approx([old.health.rise_db] * len(messages), abs=2), change
        if severity == SLIGHT:
            assert new.run(source(ALARM), 100, every_s=10, load=50)[-1].condition == "alarm", change


def test_a_channel_that_is_missing_for_one_start_keeps_its_baseline(motor):
    without = Bench(saved=motor.commissioned(2).saved)
    sound, bad = motor(channels=2), motor(ALARM, channels=2)
    without.run(lambda: sound()[0], 1200, every_s=60)
    back = Bench(2, saved=without.saved | without.monitor.all_parts())
    assert back.run(lambda: np.stack([sound()[0], bad()[1]]), 70)[-1].condition == "alarm"


def test_a_removed_channel_leaves_its_alarm(motor):
    bench, sound, bad = motor.commissioned(2), motor(channels=2), motor(ALARM, channels=2)
    bench.run(lambda: np.stack([sound()[0], bad()[1]]), 70)
    new = Bench(saved=bench.saved)
    assert conditions(new.run(lambda: sound()[0], 7200, every_s=60)) == {"alarm"}
    new.command("accept")
    assert new.step(sound()[0]).condition == "ok"


def test_the_first_format_keeps_its_baseline_wear_and_fault():
    bench = Bench(saved=fixture("state-1.zip"), **GEOMETRY)
    for _ in range(2):  # and what it saved then opens too
        health = bench.step(None)
        assert (health.condition, health.fault, health.baseline) == ("warning", "outer_race", "provisional")
        assert (health.hi, kinds(health)) == (0.648, {"bearing": "warning"})
        baseline_db = bench.monitor.outlook().bands["vertical"].baseline_db
        assert sum(10 ** (db / 10) for db in baseline_db) ** 0.5 == pytest.approx(0.127, rel=0.05)
        assert not any(name.startswith(("baseline/", "waveform/")) for name in bench.saved)
        bench = Bench(saved=bench.saved, **GEOMETRY)
    assert bench.run(machine(), 10)[-1].channels["vertical"].level < 0.1
    assert bench.run(machine(0.8), 40)[-1].condition == "alarm"


def test_the_first_formats_speed_ranges_become_operating_states():
    bench = Bench(2, saved=fixture("state-1-two-speeds.zip"), speed=SignalConfig(topic="plc"))
    health = bench.step(None)
    assert (kinds(health), health.hi) == ({"bearing": "alarm", "vibration": "alarm"}, 0.994)
    assert (health.velocity_condition, [event.kind for event in bench.events]) == ("alarm", ["status"])
    for state, rpm, db in [(1, 900, 0), (2, 1800, 12)]:
        health = bench.run(machine(db=db, channels=2), 5, rpm=rpm)[-1]
        assert (health.operating_state, health.condition) == (state, "alarm")
        assert max(channel.level for channel in health.channels.values()) < 0.1


@pytest.mark.parametrize("name", ["state-2.zip", "state-3.zip"])
def test_the_later_formats_still_open_and_repeat_no_event(name):
    bench = Bench(saved=fixture(name), **GEOMETRY)
    health = bench.step(None)
    assert (health.stage, [event.kind for event in bench.events]) == (4, ["status"])
    assert not migrated(bench.saved, AssetConfig(name="pump"))
    assert (kinds(health), health.fault, health.hi > 0.9) == ({"bearing": "alarm"}, "outer_race", True)
    assert health.findings[0].acknowledged_by == "night shift"


@pytest.mark.parametrize(
    ("file", "name"),
    [
        *(("state-1.zip", name) for name in ("standing", "baseline/vertical", "waveform/vertical")),
        *(("state-2.zip", name) for name in ("standing", "state/1")),
    ],
)
@pytest.mark.parametrize(
    ("spoil", "words"), [(lambda b: b[:-9], "cannot be read"), (lambda b: b"\77" + b[1:], "newer")]
)
def test_a_part_that_cannot_be_decoded_is_refused(file, name, spoil, words):
    saved = fixture(file)
    with pytest.raises(StateError, match=words):
        Bench(saved=saved | {name: spoil(saved[name])})


def test_replaced_learns_a_new_life(motor):
    bench = worn(motor, ALARM, **GEOMETRY)
    bench.command("replaced")
    health = Bench(saved=bench.saved, **GEOMETRY).step(None)
    assert (health.condition, health.hi, health.fault, health.findings) == ("learning", None, "unknown", ())
    assert not any(name.startswith("state/") for name in bench.saved)
    assert bench.run(motor(db=5), 130)[-1].condition == "ok"


def test_a_bearing_changed_at_a_standstill_and_started_later_stays_ok(any_motor):
    bench, floor = worn(any_motor, ALARM), noise(0.03, cutoff_hz=600)
    bench.run(floor, 60, every_s=10)
    bench.command("replaced")
    assert {m.status for m in bench.run(floor, 900, every_s=10)} == {"stopped"}
    assert conditions(bench.run(any_motor(db=3), 200)) == {"learning", "ok"}


def test_sensor_replaced_relearns_one_channel_and_keeps_the_alarm(motor):
    bench = worn(motor, ALARM)
    before, source = bench.health, motor(ALARM)
    for db in range(0, -60, -3):
        bench.step(source() * 10 ** (db / 20))
    bench.command("sensor_replaced")
    messages = bench.run(motor(ALARM, db=-9), 2 * 3600, every_s=60)
    assert conditions([before, *messages]) == {"alarm"}
    assert (messages[0].baseline, messages[-1].baseline) == ("learning", "provisional")
    assert messages[-1].hi == pytest.approx(before.hi, abs=0.08)


def test_a_louder_new_sensor_on_a_sound_bearing_is_no_warning(motor):
    bench, sound = motor.commissioned(2), motor(channels=2)
    bench.command("sensor_replaced", channel="horizontal")
    assert conditions(bench.run(lambda: sound() * [[1], [5]], 200)) == {"ok"}


@pytest.mark.parametrize(("channel", "words"), [(None, "say which"), ("verticle", "did you mean 'vertical'")])
def test_sensor_replaced_needs_a_channel_that_exists(channel, words):
    with pytest.raises(UserError, match=words):
        Bench(2).command("sensor_replaced", channel=channel)


def test_accept_makes_a_worn_bearing_the_normal_at_once_and_still_watches(motor):
    bench = worn(motor, 0.45, **GEOMETRY)
    bench.command("accept")
    messages = bench.run(motor(0.45), 140)
    assert conditions(messages) == {"ok"}
    assert (messages[-1].hi < 0.05, messages[-1].fault) == (True, "outer_race")
    assert bench.run(motor(0.75), 45)[-1].condition == "alarm"


def test_maintenance_holds_judgement_for_its_time_even_across_a_restart(motor):
    bench = motor.commissioned()
    bench.command("maintenance", seconds=100)
    bench = Bench(saved=bench.saved)
    messages = bench.run(motor(ALARM), 70) + bench.run(noise(0.001), 30)
    assert {(message.condition, message.maintenance) for message in messages} == {("ok", True)}
    health = bench.run(motor(ALARM), 70)[-1]
    assert (health.condition, health.maintenance, bench.said("maintenance")) == ("alarm", False, ["off"])


def test_a_name_from_the_first_seconds_of_a_defect_outlives_a_restart(motor):
    bench, damaged = motor.commissioned(**GEOMETRY), motor(ALARM)
    next(health for _ in range(30) if (health := bench.step(damaged())).fault == "outer_race")
    assert Bench(saved=bench.saved, **GEOMETRY).step(None).fault == "outer_race"
