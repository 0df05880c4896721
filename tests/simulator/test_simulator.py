"""The simulator against plain physics, with none of the product's own analysis."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert

from bearingd.bearings import check_orders
from bearingd.simulator import Damage, Machine, Simulator, life, random_machine

STEADY = Machine(rate_hz=12800, channels=1, slip=0, jitter=0.001, speed_wander=0)


def envelope_spectrum(machine, damage):
    """In bins of a quarter of a hertz."""
    samples = Simulator(machine, 1).read(4 * 12800, damage)[:, 0]
    envelope = np.abs(hilbert(samples))
    return np.abs(np.fft.rfft((envelope - envelope.mean()) * np.hanning(len(envelope))))


def height(spectrum, order):
    place = round(order * 30 * 4)
    return spectrum[place - 1 : place + 2].max() / np.median(spectrum[10:3000])


@pytest.mark.parametrize(
    ("fault", "order", "sidebands"),
    [("outer_race", 3.585, 0), ("inner_race", 5.415, 1), ("rolling_element", 4.713, 0.398), ("cage", 0.398, 0)],
)
def test_a_defect_strikes_at_its_order_and_swells_through_the_load(fault, order, sidebands):
    damaged, sound = envelope_spectrum(STEADY, Damage(fault, 0.6)), envelope_spectrum(STEADY, Damage())
    for line in (order, 2 * order, order - sidebands, order + sidebands):
        assert height(damaged, line) > 15 > height(sound, line)


def test_slip_lowers_bpfo_and_raises_bpfi():
    slipping = replace(STEADY, slip=-0.02)
    outer, inner = (envelope_spectrum(slipping, Damage(fault, 0.6)) for fault in ("outer_race", "inner_race"))
    assert height(outer, 3.513) > 10 * height(outer, 3.585)
    assert height(inner, 5.487) > 10 * height(inner, 5.415)


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=5))
@settings(max_examples=15)
def test_the_samples_do_not_depend_on_how_they_are_read(sizes):
    damage, simulator = Damage("inner_race", 0.5), Simulator(Machine(), 3)
    pieces = np.concatenate([simulator.read(size, damage) for size in sizes])
    assert np.array_equal(pieces, Simulator(Machine(), 3).read(sum(sizes), damage))


def test_a_life_runs_in_stays_quiet_and_fails():
    run_in, quiet, early, failed = (Simulator(Machine()).read(25600, life(x)).std(axis=0) for x in (0, 0.4, 0.6, 1))
    assert (run_in > 1.05 * quiet).all()
    assert early == pytest.approx(quiet, rel=0.1)
    assert (failed > 4 * quiet).all()
    assert len(set(quiet.round(2))) == 3  # each sensor is placed differently


def test_the_speed_may_change_between_reads():
    simulator = Simulator(replace(STEADY, unbalance=5))
    simulator.rpm = 1200
    assert np.abs(np.fft.rfft(simulator.read(12800)[:, 0])).argmax() == 20


@given(st.integers(0, 2**32), st.floats(0, 1), st.sampled_from(["inner_race", "rolling_element", "cage"]))
def test_any_random_machine_is_possible_and_finite(seed, fraction, fault):
    machine = random_machine(np.random.default_rng(seed))
    check_orders(machine.orders)
    samples = Simulator(machine, seed).read(4000, life(fraction, fault))
    assert (samples.shape, samples.dtype) == ((4000, machine.channels), np.float32)
    assert np.isfinite(samples).all()
    assert samples.std(axis=0).all()


@pytest.mark.parametrize("rpm", [60, 210, 900])
def test_a_slower_machine_runs_as_smoothly(rpm):
    def shaft_velocity(machine):
        return np.abs(np.fft.rfft(Simulator(machine).read(20 * 12800)[:, 0]))[round(machine.rpm / 3)] / machine.rpm

    assert shaft_velocity(STEADY.built_for(rpm)) == pytest.approx(shaft_velocity(STEADY), rel=0.3)
