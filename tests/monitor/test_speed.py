"""The shaft's speed, from vibration, a tachometer or a signal."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from bearingd.bearings import Orders
from bearingd.config.signals import SignalConfig
from bearingd.monitor.operation.speed import SpeedTracker
from bearingd.monitor.operation.tachometer import Pulses, Tachometer
from tests.support.bench import RATE_HZ, Bench, kinds
from tests.support.shaft import SOUND, Rotation, segments, tracker


def follow(speed, rotation, seconds=1, **moment):
    return [speed.update(segments(rotation.second(**moment), rotation.rate_hz), 1.0) for _ in range(seconds)][-1]


def is_at(shaft, rpm, tolerance=0.002):
    return shaft.source == "vibration" and not shaft.held and 60 * shaft.hz == pytest.approx(rpm, rel=tolerance)


@settings(max_examples=30)
@given(st.floats(0.22, 1.18), st.sampled_from([1775, 2960, None]), st.integers(0, 99))
def test_one_second_gives_the_speed_anywhere_in_the_range(share, nameplate, seed):
    rpm = share * (nameplate or 9000) + 0.37
    shaft = follow(tracker(nameplate), Rotation(rpm, seed=seed))
    on_the_mains = any(
        abs(k * rpm / 60 % mains - mains * side) < 0.3 for k in (1, 2) for mains in (50, 60) for side in (0, 1)
    )
    assert is_at(shaft, rpm, 0.004) or on_the_mains


@pytest.mark.parametrize(
    "moment",
    [
        {"orders": {1: 1, 2: 8, 3: 0.5}},
        {"orders": SOUND | {7: 6, 14: 1}},
        {"tones": {50: 0.8, 100: 2, 150: 0.3, 200: 0.5, 300: 0.2}},
        {"tones": {50: 3, 150: 0.5}},
        {"knocks": (3.58, 5)},
        {"orders": {1: 9}},
    ],
    ids=["dominant 2x", "vanes", "hum", "earth loop", "bearing", "1x alone"],
)
@pytest.mark.parametrize("nameplate", [2960, None])
def test_other_lines_are_not_taken_for_the_shaft(moment, nameplate):
    assert is_at(follow(tracker(nameplate), Rotation(790), 4, **moment), 790)


def test_a_bearing_that_comes_to_outshout_the_shaft_does_not_take_over():
    speed, rotation = tracker(2960), Rotation(790)
    assert all(is_at(follow(speed, rotation, knocks=(3.58, peak_g)), 790, 0.02) for peak_g in range(0, 40, 2))


@pytest.mark.parametrize("nameplate, share", [(None, 1.0), (None, 0.4), (1.0, 0.4), (1.0, 0.3)])
def test_a_wreck_that_is_there_from_the_first_second_is_not_taken_for_the_shaft(any_motor, nameplate, share):
    rpm = any_motor.like.rpm
    speed, wreck = tracker(nameplate and rpm), any_motor(0.95, rpm=share * rpm)
    shafts = [speed.update(segments(wreck(), RATE_HZ), 1.0) for _ in range(8)]
    assert all(60 * shaft.hz == pytest.approx(share * rpm, rel=0.05) for shaft in shafts if shaft.credible)


def test_a_shaft_that_knocks_keeps_its_speed():
    assert is_at(follow(tracker(None), Rotation(790), 3, knocks=(1, 5)), 790)


@pytest.mark.parametrize("nameplate, first", [(1480, 0), (2200, 3)])
def test_half_orders_do_not_halve_the_speed(nameplate, first):
    speed, rotation = tracker(nameplate), Rotation(1470)
    loose = {0.5: 3, 1: 4, 1.5: 2, 2: 3, 2.5: 1.5, 3: 2, 4: 1}
    assert all(is_at(follow(speed, rotation, orders=SOUND if n < first else loose), 1470) for n in range(10))


@pytest.mark.parametrize("moment", [{}, {"tones": {50: 0.8, 100: 2, 150: 0.3}}, {"knocks": (3.58, 2)}])
def test_without_a_shaft_line_the_speed_is_the_nameplates_or_unknown(moment):
    told, untold, rotation = tracker(2960), tracker(None), Rotation(2900)
    for _ in range(20):
        windows = segments(rotation.second(orders={}, **moment), rotation.rate_hz)
        assert astuple(told.update(windows, 1.0))[:2] == (2960 / 60, "nominal")
        assert untold.update(windows, 1.0).hz is None or "knocks" in moment


def test_a_tenth_of_a_second_is_too_short_to_tell():
    assert tracker(1480).update(segments(Rotation(1470).second()[:, :1280], 12800), 10.0).source == "nominal"


def test_the_angle_follows_a_hunting_speed():
    speed, rotation = tracker(2960), Rotation(2300)
    errors = []
    for second in range(40):
        shaft = follow(speed, rotation, rpm=2300 + 300 * np.sin(second / 8))
        true = rotation.turns - rotation.turns[0]
        found = np.interp(np.arange(len(true)) / len(true), np.linspace(0, 1, len(shaft.turns)), shaft.turns)
        errors.append(np.abs(found - true).max() / true[-1])
    assert max(errors[3:]) < 0.002


@pytest.mark.parametrize("idle", [0.4, 0.5, 1 / 3])
def test_work_and_idle_are_told_apart_within_two_seconds(idle):
    speed, rotation = tracker(1775), Rotation(1760)
    for rpm in (1760, 1760 * idle) * 2:
        follow(speed, rotation, 2, rpm=rpm)
        assert all(is_at(follow(speed, rotation), rpm, 0.005) for _ in range(5))


def test_a_speed_is_held_briefly_when_its_lines_vanish_and_forgotten_at_a_stop():
    speed, rotation = tracker(1480), Rotation(1000)
    follow(speed, rotation, 3)
    assert follow(speed, rotation, orders={}).held
    assert follow(speed, rotation, 4, orders={}).source == "nominal"
    follow(speed, rotation, 3)
    speed.interrupt()
    assert follow(speed, rotation, orders={}).source == "nominal"


@pytest.mark.parametrize("rpm, nameplate", [(30, 30), (47, None), (200, 740)])
def test_slow_shafts(rpm, nameplate):
    assert is_at(follow(tracker(nameplate), Rotation(rpm, 4000, noise_g=0.003), 18), rpm, 0.005)


def test_known_orders_give_the_speed_of_a_shaft_that_shows_no_line_of_its_own():
    known = (57 / 23, 57.0)
    orders = {57 / 23: 1.0, 57: 1.0, 1: 0.1, 2: 0.05}
    assert is_at(follow(tracker(600, known), Rotation(590), 3, orders=orders), 590)


FAN = {0.37: 4, 0.74: 1.2, 1.11: 0.6, 0.19: 0.8}  # a belt-driven fan and its belt, in orders of the motor


def test_a_line_at_the_nameplate_wins_over_a_taller_family_at_any_speed_of_the_drive():
    speed, rotation = tracker(1760), Rotation(1755)
    assert all(is_at(follow(speed, rotation, orders=SOUND | FAN), 1755, 0.005) for _ in range(40))
    for rpm in np.linspace(1755, 1300, 30):
        follow(speed, rotation, rpm=rpm, orders=SOUND | FAN)
    assert is_at(follow(speed, rotation, 2, orders=SOUND | FAN), 1300, 0.005)
    speed.interrupt()
    assert is_at(follow(speed, Rotation(1500), 2, orders=SOUND | FAN), 1500, 0.005)


@pytest.mark.parametrize("other_hz", [11.3, 29.3], ids=["slower", "at the nameplate"])
def test_a_machine_that_keeps_its_lines_keeps_its_speed_when_a_neighbour_starts(other_hz):
    speed, rotation = tracker(1760), Rotation(1200)
    follow(speed, rotation, 40)
    shafts = [follow(speed, rotation, tones={other_hz: 4, 2 * other_hz: 1}) for _ in range(20)]
    assert [60 * shaft.tracked_hz for shaft in shafts] == pytest.approx([1200] * 20, rel=0.005)


def test_a_line_that_stays_at_the_nameplate_while_the_others_move_is_left():
    speed, rotation, twin = tracker(1760), Rotation(1400), {29.3: 0.4}
    follow(speed, rotation, 45, tones=twin)
    for rpm in [*np.linspace(1400, 1000, 30), *[1000] * 15]:
        shaft = follow(speed, rotation, rpm=rpm, tones=twin)
    assert 60 * shaft.tracked_hz == pytest.approx(1000, rel=0.005)


@pytest.mark.parametrize(("rpm", "orders"), [(1300, SOUND | FAN), (2900, SOUND)], ids=["two shafts", "out of range"])
def test_where_two_speeds_fit_neither_is_called_measured_and_nothing_is_normal(rpm, orders):
    bench, rotation = Bench(rpm=1760, bearing="6309"), Rotation(rpm)
    health = bench.run(lambda: rotation.second(orders=orders), 20)[-1]
    assert (health.rpm, health.rpm_source, health.fault) == (1760, "nominal", "unknown")
    assert health.rpm_found in (pytest.approx(rpm, rel=0.01), pytest.approx(0.37 * rpm, rel=0.01))


def test_a_frozen_signal_gives_way_after_minutes_and_is_believed_again_once_it_agrees():
    bench, rotation = Bench(rpm=1480, speed=SignalConfig(topic="plc")), Rotation(1470)
    assert bench.run(rotation.second, 10, rpm=1500)[-1].rpm == pytest.approx(1470, rel=0.002)
    early = bench.run(lambda: rotation.second(1100), 120, every_s=5, rpm=1500)[-1]
    assert (early.rpm_source, early.findings) == ("signal", ())
    late = bench.run(rotation.second, 180, every_s=5, rpm=1500)[-1]
    assert (late.rpm, late.rpm_source) == (pytest.approx(1100, rel=0.002), "vibration")
    assert (kinds(late), "frozen" in late.reason) == ({"sensor": "warning"}, True)
    mended = bench.run(rotation.second, 90, every_s=5, rpm=1110)[-1]
    assert (mended.rpm_source, mended.findings) == ("signal", ())


def test_a_fans_taller_lines_do_not_contradict_its_motors_signal():
    speed, rotation = tracker(1760), Rotation(1755)
    for rpm in [*np.linspace(1755, 1200, 40), *[1200] * 20]:
        shaft = speed.update(segments(rotation.second(rpm, SOUND | FAN), rotation.rate_hz), 20.0, 1.02 * rpm)
    assert (shaft.source, 60 * shaft.hz) == ("signal", pytest.approx(1200, rel=0.005))


def test_a_signal_wins_over_a_tachometer_and_that_over_the_vibration():
    speed, windows = SpeedTracker((300, 1800), 1500), segments(Rotation(1000).second(), 12800)
    pulses = Pulses((np.arange(1000) % 50 < 5).astype(np.float32), 1000, 1, False)
    assert astuple(speed.update(windows, 1.0, -900.0, pulses))[:2] == (15.0, "signal")
    assert astuple(speed.update(windows, 1.0, None, pulses))[:2] == (pytest.approx(20.0), "tachometer")


def count(rpms, per_turn=1, jitter=0.0, height=5.0, missed=()):
    """A tachometer's readings, a second at each speed, through noise and hum."""
    rng, rate_hz, tachometer = np.random.default_rng(0), 10000, Tachometer()
    cycles = 0.3 + np.cumsum(np.repeat(rpms, rate_hz)) / 60 / rate_hz * per_turn
    number = cycles.astype(int)
    phase = cycles % 1 - 0.5 - jitter * rng.standard_normal(number[-1] + 1)[number]
    high = (np.abs(phase) < 0.1) & ~np.isin(number, missed) & (np.repeat(rpms, rate_hz) > 0)
    volts = height * high + 0.05 * rng.standard_normal(len(high)) + 0.2 * np.sin(np.arange(len(high)) * np.pi / 100)
    return [
        tachometer.update(Pulses(x, rate_hz, per_turn, True)) for x in volts.astype(np.float32).reshape(-1, rate_hz)
    ]


@pytest.mark.parametrize(
    "rpm, options",
    [(1480, {"jitter": 0.01}), (1480, {"missed": (240, 280)}), (1480, {"per_turn": 60, "height": -5}), (31, {})],
)
def test_a_tachometer_is_steady(rpm, options):
    assert [60 * shaft.hz for shaft in count([rpm] * 14, **options)[9:]] == pytest.approx([rpm] * 5, rel=0.002)


def test_a_silent_tachometer_reads_zero_in_spite_of_hum_and_counts_again():
    rpms = [shaft and round(60 * shaft.hz) for shaft in count([1200] * 3 + [0] * 12 + [600] * 3)]
    assert rpms[2:] == [1200] + [0] * 12 + [600] * 3


def test_real_rigs_get_their_speed_or_none(real_data):
    right, wrong, unknown = [], [], []
    for name in ("records.csv", "more_records.csv"):
        for row in csv.DictReader((real_data / name).read_text().splitlines()):
            rate_hz, rpm = int(row["rate"]), float(row["rpm"])
            samples, speed = np.load(real_data / row["file"], mmap_mode="r")[: 2 * rate_hz].T, tracker(1.2 * rpm)
            for start in range(0, samples.shape[1] - rate_hz + 1, rate_hz):
                shaft = speed.update(segments(samples[:, start : start + rate_hz], rate_hz), 1.0)
            (unknown if not shaft.credible else right if abs(60 * shaft.hz / rpm - 1) < 0.09 else wrong).append(
                row["set"]
            )
    assert len(right) >= 230
    assert len(wrong) <= 5


def last_message(real_data, name, rate_hz, **told):
    samples = np.load(real_data / f"records/{name}.npy").T
    bench = Bench(len(samples), rate_hz, **told)
    return [bench.step(samples[:, at : at + rate_hz]) for at in range(0, samples.shape[1] - rate_hz + 1, rate_hz)][-1]


@pytest.mark.parametrize("nameplate", [1000, 1200])
def test_a_named_defect_settles_a_speed_that_was_given_too_low(real_data, nameplate):
    health = last_message(real_data, "cwru_130", 12000, rpm=nameplate, bearing="6205")
    assert (health.fault, health.rpm) == ("outer_race", pytest.approx(1796, rel=0.01))


def test_a_wreck_that_buries_the_shafts_line_gets_no_other_lines_speed(real_data):
    assert last_message(real_data, "cwru_3007", 12000, rpm=1750).rpm == pytest.approx(1750, rel=0.02)


@pytest.mark.parametrize("name", ["hit_self_IR5_600", "hit_self_OR5_600"])
def test_plain_strikes_are_never_a_standstill(real_data, name):
    assert last_message(real_data, name, 51200, rpm=600).status == "running"


def test_a_belts_lines_never_stand_for_a_shaft_that_shows_none(real_data):
    bench = Bench(1, 20480, rpm=2000, orders=Orders(7.0921, 8.9079, 4.1975, 0.4433))
    messages = [bench.step(each.T, 600, False) for each in np.load(real_data / "runs/ims_2_1.npy")[400:800]]
    assert [message.rpm for message in messages] == pytest.approx([2000] * 400, rel=0.03)
    assert (messages[100].rpm_source, messages[100].rpm_found) == ("nominal", pytest.approx(1780, rel=0.02))
    assert (messages[-1].rpm_source, messages[-1].fault) == ("vibration", "outer_race")
