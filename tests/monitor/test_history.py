"""The long, slow record of a signal."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.monitor.operation.history import History

RATE = 5120
TIMES = np.arange(3 * RATE) / RATE
SIGNAL = np.array([1 + 0.4 * np.sin(2 * np.pi * 37 * TIMES), np.random.default_rng(0).normal(size=len(TIMES))], "f4")


def spectrum(cuts):
    history = History(2, RATE, 512, 1024)
    for part in np.hsplit(SIGNAL, sorted(cuts)):
        history.extend(np.ascontiguousarray(part))
    return history.spectrum(1024)


def test_a_sine_reads_half_its_peak_and_gravity_nothing():
    assert np.abs(spectrum([])[0, [0, 74]]) == pytest.approx([0, 0.2], abs=1e-3)


@given(st.lists(st.integers(0, 3 * RATE) | st.integers(3 * RATE - 100, 3 * RATE), max_size=12))
def test_it_does_not_depend_on_how_the_samples_are_cut(cuts):
    assert spectrum(cuts) == pytest.approx(spectrum([]), abs=1e-6)
