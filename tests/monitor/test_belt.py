"""A belt's joint knocks on each pulley, at a rate that a bearing's part may share."""

import numpy as np
import pytest

from bearingd.messages import Stamp
from bearingd.monitor import Monitor
from bearingd.monitor.machine import link_machines
from bearingd.monitor.network import load_models
from bearingd.samples import Feed, Window
from tests.support.shaft import EXAMPLES, load_example

RATE, SECONDS, SHAFT_HZ = 12000, 24, 1480 / 60
PULLEY_MM, BELT_MM = 125, 1000
BPFO = 3.037  # of the example's 6309, and near the fourth harmonic of the knocks


def vibration(knocks):
    """`knocks` are orders."""
    time_s = np.arange(RATE * SECONDS) / RATE
    samples = 0.05 * np.sin(2 * np.pi * SHAFT_HZ * time_s) + 0.02 * np.sin(4 * np.pi * SHAFT_HZ * time_s)
    for order in knocks:
        since_s = time_s % (1 / (order * SHAFT_HZ))
        samples += np.exp(-900 * since_s) * np.sin(2 * np.pi * 3100 * since_s)
    return (samples + np.random.default_rng(0).normal(0, 0.05, len(samples))).astype(np.float32)


@pytest.mark.parametrize(("defect", "faults"), [([], ("normal", "unknown")), ([BPFO], ("outer_race",))])
def test_a_described_belts_knocks_are_no_defect_and_hide_none(tmp_path, defect, faults):
    text = EXAMPLES[1].replace("belt_mm = 1250", f"belt_mm = {BELT_MM}")
    config = load_example(text, tmp_path)
    motor = config.assets[0]
    link = link_machines(config.machines, config.assets)[motor.name]
    monitor = Monitor(motor, [Feed(("a",), RATE, (1.0,))], load_models(), machine=link)
    for second in vibration([2 * np.pi * PULLEY_MM / BELT_MM, *defect]).reshape(SECONDS, 1, RATE):
        health, _ = monitor.step(Stamp("", 0, "", None), [Window(second, True)], 1.0)
    assert (health.fault in faults, health.rpm) == (True, pytest.approx(1480, rel=0.005))
    assert bool(health.findings) == bool(defect)
