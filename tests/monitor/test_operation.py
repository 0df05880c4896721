"""Stops, signals and operating states."""

import numpy as np
import pytest

from bearingd.config.asset import TachometerConfig
from bearingd.config.signals import SignalConfig
from tests.support.bench import RATE_HZ, Bench, conditions, kinds, noise, tone

SIGNAL = SignalConfig(topic="plc")
STILL = 0.001
HOUR, DAY = 3600.0, 86400.0


def ramp(bench, source, from_db, to_db, seconds):
    return [bench.step(source() * 10 ** (db / 20)) for db in np.linspace(from_db, to_db, seconds)]


def at_speed(motor, share, severity=0.0, db=0.0):
    """Its noise grows with the square of its speed."""
    return motor(severity, rpm=share * motor.like.rpm, unbalance=0.3, db=db + 40 * np.log10(share))


def test_figures_are_published_from_the_first_message(motor):
    health = Bench().step(motor()())
    assert (health.status, health.condition, health.hi, health.baseline) == ("running", "learning", None, "learning")
    assert None not in (health.channels["vertical"].level, health.channels["vertical"].velocity_mm_s)


@pytest.mark.parametrize(("every_s", "steps"), [(1, 600), (10, 60), (600, 10)])
def test_the_baseline_takes_learn_seconds_or_enough_snapshots(motor, every_s, steps):
    messages = Bench().run(motor(), steps * every_s, every_s)
    assert (messages[-2].hi, messages[-1].hi, messages[-1].condition) == (None, 0, "ok")


@pytest.mark.parametrize(("rms_g", "cutoff_hz"), [(STILL, None), (0.018, None), (0.03, 500)])
def test_neither_a_sensors_own_noise_nor_a_shaking_floor_is_learned(any_motor, rms_g, cutoff_hz):
    bench, hiss, hum = Bench(learn_seconds=20), noise(rms_g, cutoff_hz=cutoff_hz), tone(100, rms_g / 5)
    messages = bench.run(lambda: hiss() + hum(), 30)
    assert {(message.status, message.condition) for message in messages} == {("stopped", "learning")}
    assert messages[-1].channels["vertical"].rms_g == pytest.approx(rms_g, rel=0.1)
    assert conditions(bench.run(any_motor(db=6, added=hiss), 50)) == {"learning", "ok"}
    assert bench.run(hiss, 4)[-1].status == "stopped"


def test_a_neighbours_lines_in_the_floor_are_no_running_machine():
    parts = noise(0.03, cutoff_hz=500), tone(24.7, 0.002), tone(49.4, 0.002), tone(74.1, 0.002)
    messages = Bench(rpm=1480).run(lambda: sum(part() for part in parts), 8)
    assert {message.status for message in messages} == {"stopped"}


def test_a_quiet_machine_is_running_unless_the_floor_is_set_above_it(motor):
    quiet = motor(db=-20)
    assert quiet().std() < 0.006
    assert Bench().step(quiet()).status == "running"
    assert Bench(stopped_below_g=0.01).step(quiet()).status == "stopped"


def test_a_faint_signal_with_plain_strikes_is_not_a_standstill(any_motor):
    faint = any_motor(0.55, db=-40, unbalance=0.0, misalignment=0.0)
    assert faint().std() < 0.0025
    assert Bench(**any_motor.told).run(faint, 20)[-1].fault == "outer_race"


def test_a_dip_of_two_seconds_is_not_a_stop(motor):
    bench = motor.commissioned()
    messages = bench.run(noise(STILL), 2) + bench.run(motor(), 15)
    assert ({message.status for message in messages}, bench.said("status")) == ({"running"}, [])


def test_a_standby_pump_is_not_learned_from_its_partner(motor):
    bench = Bench(learn_seconds=20, run=SIGNAL)
    assert bench.run(motor(db=-12), 30, running=False)[-1].status == "stopped"
    unheard = bench.run(motor(db=-12), 30)[-1]
    assert (unheard.condition, "run signal" in unheard.reason) == ("learning", True)
    assert kinds(bench.run(motor(db=-12), 900, every_s=60)[-1]) == {"unwatched": "warning"}
    assert bench.run(motor(), 60, running=True)[-1].condition == "ok"


def with_tachometer(source, rpm=0):
    volts = 5.0 * (np.arange(RATE_HZ) / RATE_HZ * rpm / 60 % 1 < 0.2)
    return lambda: np.vstack([source(), volts])


def test_a_broken_tachometer_is_a_finding_and_the_machine_is_still_judged(motor):
    bench = Bench(
        ("vertical", "pulses"), learn_seconds=120, tachometer=TachometerConfig(channel="pulses"), **motor.told
    )
    assert bench.run(with_tachometer(motor(), 1800), 130)[-1].rpm_source == "tachometer"
    standby = bench.run(with_tachometer(motor(db=-10)), 40)[-1]
    assert (standby.status, standby.findings) == ("stopped", ())
    broken = bench.run(with_tachometer(motor()), 40)[-1]
    assert (broken.status, kinds(broken), "tachometer" in broken.reason) == ("running", {"sensor": "warning"}, True)
    assert kinds(bench.run(with_tachometer(motor(0.7)), 60)[-1])["bearing"] == "alarm"


def test_a_speed_signal_of_zero_is_believed_for_as_long_as_a_machine_may_coast(motor):
    bench = motor.commissioned(speed=SIGNAL, signals={"rpm": 1800})
    assert {message.status for message in bench.run(motor(), 290, every_s=10, rpm=0)} == {"stopped"}
    health = bench.run(motor(), 60, every_s=10, rpm=0)[-1]
    assert (health.status, kinds(health), "speed signal" in health.reason) == ("running", {"sensor": "warning"}, True)
    assert bench.step(motor()(), rpm=0, running=False).status == "stopped"


def test_a_long_coast_down_and_a_stop_do_not_clear_an_alarm(motor):
    bench, source = motor.commissioned(), motor(0.6)
    alarm = bench.run(source, 70)[-1]
    messages = ramp(bench, source, 0, -70, 420) + bench.run(noise(STILL), DAY, every_s=HOUR)
    assert conditions([alarm, *messages]) == {"alarm"}
    assert (messages[-1].status, messages[-1].hi >= alarm.hi) == ("stopped", True)
    assert messages[-1].assessed_at == messages[-20].assessed_at != messages[-1].time


@pytest.mark.parametrize(("run_up_s", "run_s", "coast_s"), [(8, 67, 15), (0, 12, 0)])
def test_evidence_adds_up_across_short_runs(any_motor, run_up_s, run_s, coast_s):
    bench = Bench(learn_seconds=120)

    def cycles(source, seconds):
        for _ in range(seconds // run_s):
            ramp(bench, source, -25, 12, run_up_s)  # through a resonance
            bench.run(source, run_s)
            ramp(bench, source, 0, -40, coast_s)
            bench.run(noise(STILL), 600, every_s=200)

    cycles(any_motor(), 280)
    assert bench.said("condition") == ["ok"]
    cycles(any_motor(0.7), 70)
    assert bench.health.condition == "alarm"


def test_work_is_compared_with_work_and_idling_with_idling(any_motor):
    bench, idle = Bench(learn_seconds=120, **any_motor.told), any_motor(db=-10, unbalance=0.6)

    def cycles(work, count):
        for _ in range(count):
            bench.run(work, 14)
            bench.run(idle, 12)

    cycles(any_motor(), 8)
    assert bench.said("condition") == ["ok"]
    cycles(any_motor(0.7), 5)
    assert kinds(bench.health)["bearing"] == "alarm"


def test_a_sound_drive_changes_speed_in_silence_and_is_still_watched(any_motor):
    bench = Bench(learn_seconds=120, **any_motor.told)
    for share, seconds in [(0.5, 130), (1.0, 60), (0.75, 60)]:
        health = bench.run(at_speed(any_motor, share, db=6), seconds)[-1]
        assert (health.rpm, health.rpm_source) == (pytest.approx(share * any_motor.like.rpm, rel=0.02), "vibration")
    assert bench.said("condition") == ["ok"]
    assert kinds(bench.run(at_speed(any_motor, 0.75, 0.7, db=6), 70)[-1])["bearing"] == "alarm"


def test_ten_times_the_speed_is_neither_a_fault_nor_a_bad_cable(motor):
    bench = Bench(learn_seconds=60, speed=SIGNAL)
    bench.run(motor(rpm=300, db=-20), 70, rpm=300)
    messages = bench.run(motor(rpm=3000, db=20), 60, rpm=3000)
    assert {(m.status, m.condition, m.channels["vertical"].quality) for m in messages} == {("running", "ok", "good")}


def test_a_minute_of_noise_during_a_move_to_a_new_speed_leaves_no_lasting_warning(any_motor):
    bench = any_motor.commissioned(**any_motor.told)
    bench.run(at_speed(any_motor, 0.8, db=14), 60)
    after = bench.run(at_speed(any_motor, 0.8), 320, every_s=2)[-1]
    assert (after.condition, after.hi < 0.05) == ("ok", True)
    assert bench.run(at_speed(any_motor, 0.8, 0.7), 70)[-1].condition == "alarm"


def test_a_step_in_the_first_days_is_one_more_state(any_motor):
    bench = any_motor.commissioned()
    messages = bench.run(any_motor(db=9), 130) + bench.run(any_motor(), 5)
    assert (conditions(messages), bench.said("state")) == ({"ok"}, ["learning", "learned"])
    assert (messages[-6].operating_state, messages[-1].operating_state) == (2, 1)


@pytest.mark.parametrize("db", [9, 18, 30])
def test_a_step_that_takes_the_shafts_lines_along_is_a_change_of_duty_at_any_age(any_motor, db):
    bench = Bench(learn_seconds=120, provisional_hours=0, velocity_warning_mm_s=30)
    bench.run(any_motor(db=-12, unbalance=0.8), 130)
    assert conditions(bench.run(any_motor(db=db - 12, unbalance=0.8), DAY, every_s=HOUR / 2)) == {"ok"}
    assert bench.said("state") == ["learning", "learned"]


def shaken(source, share, cutoff_hz=1500):
    """As a twin's vibration comes through the base, which passes less of the high bands."""
    base = share / (1 + 1j * np.fft.rfftfreq(12800, 1 / RATE_HZ) / cutoff_hz)
    return lambda: np.fft.irfft(np.fft.rfft(source()) * base)


def test_a_start_is_a_change_of_duty_however_little_of_the_high_bands_the_base_passed(any_motor):
    bench, own = Bench(provisional_hours=0, **any_motor.told), any_motor(db=10)
    bench.run(shaken(own, 0.45, cutoff_hz=600), 6 * HOUR, every_s=HOUR / 2)
    assert conditions(bench.run(own, 12 * HOUR, every_s=HOUR / 2)) == {"ok"}


@pytest.mark.parametrize("stands_by_first", [True, False])
def test_a_standby_pump_changes_over_in_silence_and_keeps_an_alarm_while_it_stands_by(any_motor, stands_by_first):
    bench, own = Bench(provisional_hours=0, **any_motor.told), any_motor(db=10)
    partner = shaken(own, 0.2)
    for source in (partner, own, partner, own)[not stands_by_first :]:
        bench.run(source, 12 * HOUR, every_s=HOUR / 2)
    assert bench.said("condition") == ["ok"]
    bench.run(any_motor(0.7, db=10), 6 * HOUR, every_s=HOUR / 2)
    standing_by = bench.run(partner, 7 * DAY, every_s=4 * HOUR)
    assert {(message.condition, message.fault) for message in standing_by} == {("alarm", "outer_race")}


@pytest.mark.parametrize("seconds", [50, 150])
def test_a_ramp_of_noise_is_not_learned_as_a_stair_of_harmless_steps(motor, seconds):
    bench, quiet, flow = Bench(learn_seconds=120, **motor.told), motor(db=-20, unbalance=12.0), noise(0.02)
    for db in [*[0] * 130, *np.linspace(0, 30, seconds)]:
        bench.step(quiet() + flow() * 10 ** (db / 20))
    bench.run(lambda: quiet() + 32 * flow(), 4 * HOUR, every_s=600)
    assert kinds(bench.health) == {"vibration": "warning"}


def test_a_later_step_of_noise_alone_is_a_finding_that_ends_with_its_cause_until_it_is_accepted(any_motor):
    bench, sound = Bench(learn_seconds=120, provisional_hours=0, velocity_warning_mm_s=30), any_motor(unbalance=2.0)
    bench.run(sound, 130)
    louder = any_motor(db=18, unbalance=0.25, misalignment=0.0)
    health = bench.run(louder, 4 * HOUR, every_s=600)[-1]
    assert (kinds(health), health.hi, health.cause) == ({"vibration": "warning"}, 0, "broadband")
    assert bench.run(sound, 75)[-1].findings == ()
    bench.run(louder, 4 * HOUR, every_s=600)
    bench.command("accept")
    for source in (louder, sound, louder):
        assert conditions(bench.run(source, 4 * HOUR, every_s=600)) == {"ok"}


def test_a_passing_disturbance_does_not_hide_later_damage(motor):
    bench = motor.commissioned()
    bench.run(motor(db=9), 60)
    bench.run(motor(), 60)
    assert bench.run(motor(0.55), 45)[-1].operating_state == 1


def test_between_learned_speeds_the_baseline_is_interpolated(motor):
    bench = Bench(learn_seconds=20, speed=SIGNAL)
    for rpm, db in [(900, 0), (1800, 14)]:  # 46 dB a decade
        bench.run(motor(db=db, rpm=rpm), 30, rpm=rpm)
    between = bench.step(motor(db=7, rpm=1273)(), rpm=1273)
    assert (between.operating_state, between.channels["vertical"].level < 0.05) == (None, True)


def test_each_signalled_speed_has_its_own_baseline(motor):
    bench = Bench(learn_seconds=120, speed=SIGNAL, provisional_hours=0)
    bench.run(motor(rpm=900), 130, rpm=900)
    for rpm, db, state in [(1200, 5, 2), (1800, 12, 3), (900, 0, 1), (1790, 12, 3), (1230, 5, 2)]:
        messages = bench.run(motor(db=db, rpm=rpm), 130, every_s=5, rpm=rpm)
        assert (conditions(messages), messages[-1].rpm_source) == ({"ok"}, "signal")
        assert messages[-1].operating_state == state
    timed_out = bench.run(motor(db=12), 50, every_s=5)[-1]
    assert (timed_out.condition, "speed signal is silent" in timed_out.reason) == ("ok", True)


def test_a_crawl_is_a_new_state_and_not_a_dead_sensor(motor):
    bench = motor.commissioned(speed=SIGNAL, signals={"rpm": 1800})
    health = bench.run(motor(db=-24), 40, rpm=200)[-1]
    assert (health.status, health.condition, health.operating_state) == ("running", "ok", 2)


def test_silence_from_a_machine_that_runs_is_a_sensor_fault(motor):
    bench = motor.commissioned(run=SIGNAL, signals={"running": True})
    bench.run(noise(0.005), 10, running=True)
    assert (bench.step(noise(0.005)(), running=False).status, bench.said("status")) == ("stopped", ["stopped"])
    health = bench.run(noise(0.005), 31, running=True)[-1]
    assert (health.status, health.channels["vertical"].quality) == ("sensor_fault", "flat")


def test_damage_at_a_new_load_is_not_learned(motor):
    bench = motor.commissioned(load=SIGNAL, signals={"load": 60})
    assert bench.run(motor(0.6), 45, load=80)[-1].condition in ("warning", "alarm")
    assert bench.run(motor(0.6), 7200, every_s=120, load=80)[-1].condition == "alarm"


def test_damage_seen_is_not_forgotten_at_a_new_speed(motor):
    bench = motor.commissioned(**motor.told)
    before = bench.run(motor(0.4), 90)[-1]
    after = bench.run(at_speed(motor, 0.6, 0.4), 3 * HOUR, every_s=120)[-1]
    assert before.condition == after.condition != "ok"
    assert after.hi == pytest.approx(before.hi, abs=0.15)


def test_the_number_of_states_is_bounded(motor):
    bench, sound = Bench(learn_seconds=10, load=SIGNAL), motor()
    for load in range(0, 1400, 20):
        bench.run(sound, 4, load=load)
    assert sum(name.startswith("state/") for name in bench.saved) == 48
