"""The indicator over long simulated times. Snapshots stand in for the stream where nothing happens fast."""

from itertools import dropwhile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bench import RATE_HZ, Bench, commissioned, conditions, kinds, machine, noise, tone

HOUR, DAY = 3600.0, 86400.0


def seconds_to_warning(motor, bench):
    messages = bench.run(motor(0.6), 90)
    return next(i for i, message in enumerate(messages) if message.condition != "ok")


def test_a_sound_year_is_silent_and_a_fault_after_it_is_flagged_as_fast_as_after_an_hour(motor):
    young = motor.commissioned()
    young.run(motor(), HOUR, every_s=60)
    young.run(motor(), 40)

    old, sound, still = motor.commissioned(), motor(), noise(0.001)
    for hour in range(0, 365 * 24, 7):
        drift_db = np.sin(2 * np.pi * hour / (365 * 24) * 3) + np.sin(2 * np.pi * hour / 24)
        health = old.step(still() if hour % 24 >= 16 else sound() * 10 ** (drift_db / 20), 7 * HOUR)
        assert health.condition == "ok"
        assert health.hi < 0.2
    old.run(sound, 60)
    assert old.health.baseline == "settled"
    assert abs(seconds_to_warning(motor, old) - seconds_to_warning(motor, young)) <= 5


def test_drift_from_its_lowest_at_commissioning_to_its_highest_stays_under_a_fifth(motor):
    bench = Bench()
    bench.run(motor(db=-2), 4 * DAY, every_s=HOUR)
    assert max(message.hi for message in bench.run(motor(db=2), 300)) < 0.2


@pytest.mark.parametrize("impacts", [True, False])
def test_wear_that_grows_over_six_months_is_flagged(motor, impacts):
    bench, sound, worn = motor.commissioned(), motor(), motor(0.7)
    for share in np.linspace(0, 1, 240):
        bench.step(sound() + share**2 * worn() if impacts else sound() * 10 ** (share * 19 / 20), 18 * HOUR)
    assert (bench.said("condition")[-1], kinds(bench.health)) == ("alarm", {"bearing": "alarm"})
    assert bench.said("stage")[-3:] == (["2", "3", "4"] if impacts else ["2", "3"])


def test_hammer_blows_change_nothing(any_motor):
    motor = any_motor
    bench, rng = motor.commissioned(), np.random.default_rng(0)
    ring = 30 * np.exp(-np.arange(600) / 80) * np.sin(np.arange(600) * 1.3)

    def blow():
        samples = np.zeros(round(RATE_HZ))
        samples[(at := rng.integers(len(samples) - 600)) : at + 600] = ring * (rng.random() < 0.4)
        return samples

    messages = bench.run(motor(added=blow), 300)
    assert max(message.channels["vertical"].peak_g for message in messages) > 20
    assert conditions(messages) == {"ok"}
    assert max(message.hi for message in messages) < 0.02


@pytest.mark.parametrize(
    ("added", "kind"),
    [(noise(0.15, highpass_hz=3000), "lubrication"), (noise(0.4), "vibration"), (tone(4321, 0.9), "vibration")],
    ids=["hiss", "flow", "carrier"],
)
def test_a_smooth_rise_must_outlast_a_hose_stops_at_warning_and_leaves_no_trace(motor, added, kind):
    bench, disturbed = Bench(learn_seconds=120, provisional_hours=0), motor(added=added, unbalance=1.5)
    bench.run(motor(unbalance=1.5), 130)
    assert conditions(bench.run(disturbed, 900, every_s=10)) == {"ok"}
    during = bench.run(disturbed, 3 * DAY, every_s=HOUR / 2)[-1]
    assert (kinds(during), during.hi, during.stage) == ({kind: "warning"}, 0, 0)
    assert bench.run(motor(unbalance=1.5), 150)[-1].findings == ()
    assert bench.said("condition") == ["ok", "warning", "ok"]
    assert seconds_to_warning(motor, bench) <= 35


def test_the_smaller_a_smooth_rise_the_longer_it_must_last(motor):
    def hours_to_warning(rms_g):
        messages = motor.commissioned().run(motor(added=noise(rms_g, highpass_hz=3000)), DAY, every_s=600)
        return sum(message.condition == "ok" for message in messages) / 6

    loud, slight, faint = map(hours_to_warning, (0.3, 0.05, 0.012))
    assert loud < 1.2 < slight < faint == 24


def test_a_load_that_drifts_is_silent(any_motor):
    bench, sound = any_motor.commissioned(provisional_hours=0), any_motor()
    messages = [bench.step(sound() * 10 ** (db / 20), HOUR) for db in 4.5 - 4.5 * np.cos(np.arange(200) / 15)]
    assert {(message.condition, message.hi) for message in messages} == {("ok", 0)}


def test_a_line_that_crosses_into_the_next_band_is_no_rise(motor):
    bench, other = Bench(learn_seconds=120), tone(4100, 0.5)()
    before, after = (tone(hz, 0.3)() + other for hz in (4390, 4420))
    bench.run(motor(added=lambda: before), 160)
    assert bench.run(motor(added=lambda: after), 60)[-1].hi < 0.05


def test_a_neighbours_strikes_are_withdrawn_after_a_whole_day_without_them(motor):
    bench = motor.commissioned()
    assert bench.run(motor(0.7), 120)[-1].cause == "bearing_like"
    assert conditions(bench.run(motor(), 23 * HOUR, every_s=HOUR / 2)) == {"alarm"}
    after = bench.run(motor(), 5 * HOUR, every_s=HOUR / 2)[-1]
    assert (after.findings, after.hi, after.stage) == ((), 0, 0)


def test_a_hose_on_a_damaged_bearing_does_not_advance_it(motor):
    bench = motor.commissioned(**motor.told)
    worn = bench.run(motor(0.36), DAY, every_s=2400)[-1]
    hosed = bench.run(motor(0.36, added=noise(0.3, highpass_hz=2000)), 600, every_s=5)[-1]
    assert (hosed.stage, hosed.fault) == (worn.stage, "outer_race")
    assert hosed.hi == pytest.approx(worn.hi, abs=0.05)


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from([0, 0.3, 0.5, 0.7]), st.integers(-10, 8)), min_size=2, max_size=6))
def test_once_a_bearing_is_blamed_neither_its_stage_nor_hi_goes_back_within_a_day(stretches):
    bench = commissioned()
    messages = [each for severity, db in stretches for each in bench.run(machine(severity, db=db), 1200, every_s=100)]
    course = [(each.stage, each.hi) for each in dropwhile(lambda each: each.stage < 2, messages)]
    assert all(list(each) == sorted(each) for each in zip(*course, strict=True))


def test_doubling_days_follows_steady_growth_and_is_null_without_it(motor):
    bench, sound, worn = motor.commissioned(**motor.told), motor(), motor(0.7)
    for day in np.arange(0, 12, 1 / 8):
        health = bench.step(sound() + 0.05 * 2 ** (day / 4) * (worn() - sound()), DAY / 8)
    assert health.doubling_days == pytest.approx(4, rel=0.3)
    assert motor.commissioned().run(motor(0.5), 10 * DAY, every_s=DAY / 8)[-1].doubling_days is None


def test_damage_does_not_heal_when_a_spall_wears_smooth(motor):
    bench = motor.commissioned()
    alarm = bench.run(motor(0.7), 120)[-1]
    smooth = bench.run(motor(db=5), 10 * DAY, every_s=7200)
    assert conditions([alarm, *smooth]) == {"alarm"}
    assert smooth[-1].hi == alarm.hi


def test_a_warning_that_keeps_coming_back_does_not_flap(motor):
    bench = motor.commissioned(provisional_hours=0)
    for _ in range(5):
        bench.run(motor(added=tone(47, 0.25)), 60, every_s=5)
        bench.run(motor(), 240, every_s=5)
    assert bench.said("condition") == ["ok", "warning", "ok", "warning"]


@pytest.mark.parametrize(("gain", "offset_g"), [(0.1, 0), (4, 0), (1, 1)])
def test_gain_and_offset_leave_hi_nearly_unchanged(motor, gain, offset_g):
    def curve(gain, offset_g):
        bench = Bench(learn_seconds=20)
        sources = [motor(severity) for severity in (0, 0, 0.3, 0.4, 0.5, 0.7)]
        return [bench.step(source() * gain + offset_g).hi or 0 for source in sources for _ in range(15)]

    plain = curve(1, 0)
    assert plain[-1] > 0.9
    assert curve(gain, offset_g) == pytest.approx(plain, abs=0.02)


def test_a_stream_and_snapshots_agree(motor):
    ends = []
    for every_s in (1, 10, 600):
        bench = Bench(learn_seconds=120)
        bench.run(motor(), 130 * every_s, every_s)
        ends.append(bench.run(motor(0.52), 60 * every_s, every_s)[-1].hi)
    assert min(ends) > 0.3
    assert np.ptp(ends) < 0.1


def test_run_in_is_silent_and_the_baseline_then_settles(motor):
    bench = Bench(rpm=(1790, 1810))
    assert bench.run(motor(db=6), HOUR, every_s=60)[-1].baseline == "provisional"
    run_in = [bench.step(motor(db=db)(), HOUR) for db in np.linspace(6, 0, 24)]
    assert conditions(run_in + bench.run(motor(), 3 * DAY, every_s=HOUR)) == {"ok"}
    assert bench.said("baseline") == ["provisional", "settled"]


def test_quiet_nights_in_the_first_days_do_not_make_the_days_a_warning(motor):
    bench = motor.commissioned()
    for _ in range(4):
        bench.run(motor(db=-10), 16 * HOUR, every_s=3600)
        assert conditions(bench.run(motor(), 8 * HOUR, every_s=3600)) == {"ok"}


def test_growth_in_the_first_days_is_not_learned(motor):
    bench, sound = motor.commissioned(), motor()
    for db in np.linspace(0, 18, 200):
        bench.step(sound() * 10 ** (db / 20), 1200)
    assert (bench.health.baseline, bench.said("state"), bench.health.condition) == ("provisional", [], "warning")


def test_remaining_life_is_off_by_default_and_null_without_a_trend(motor):
    off, on, sound, worn = motor.commissioned(), motor.commissioned(remaining_life=True), motor(), motor(0.7)
    steady = motor.commissioned(remaining_life=True).run(motor(0.4), 100 * HOUR, every_s=HOUR)
    assert all(message.remaining_life is None for message in steady)
    lives = []
    for hour in range(110):
        samples = sound() + 0.03 * 2 ** (hour / 24) * (worn() - sound())
        assert off.step(samples, HOUR).remaining_life is None
        lives.append(on.step(samples, HOUR).remaining_life)
    earlier, later = lives[88], lives[109]
    assert later.low_hours < later.hours < later.high_hours
    assert earlier.hours - later.hours == pytest.approx(21, rel=0.5)


def test_a_speed_that_is_first_met_late_does_not_learn_the_growth_so_far(motor):
    bench = Bench(learn_seconds=120, rpm=1800)
    bench.run(motor(unbalance=0.3), 130)
    hiss = noise(0.012, highpass_hz=3000)
    before = bench.run(motor(unbalance=0.3, added=hiss), 3 * DAY, every_s=HOUR)[-1]
    after = bench.run(motor(unbalance=0.3, added=hiss, rpm=1500), 20 * HOUR, every_s=HOUR)[-1]
    assert (before.condition, after.operating_state) == ("ok", 2)
    assert after.channels["vertical"].level == pytest.approx(before.channels["vertical"].level, rel=0.4)
