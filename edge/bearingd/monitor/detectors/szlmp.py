"""SZLMP, online: levels are Zeroed at the baseline, their Local Minimum is followed, and a Sigmoid maps its rise."""

import math

import numpy as np

from bearingd.dsp.jit import kernel
from bearingd.samples import Floats

MOST_SLOTS, FEWEST_SLOTS = 6, 3  # the floor spans the persistence time, and never fewer than three snapshots
MIDDLE_DB, SOFTNESS_DB = 4.8, 1.3  # of the mean rise of all bands: 3.5 dB reads 0.25, 6 dB 0.7 and 10 dB 0.98
ONSET_FACTOR = 2.0  # damage raises its three highest bands about twice as far as the mean of all
_AT_ZERO = 1 / (1 + math.exp(MIDDLE_DB / SOFTNESS_DB))


def to_hi(rise_db: float) -> float:
    return (1 / (1 + math.exp((MIDDLE_DB - max(rise_db, 0)) / SOFTNESS_DB)) - _AT_ZERO) / (1 - _AT_ZERO)


def to_rise_db(hi: float) -> float:
    return MIDDLE_DB - SOFTNESS_DB * math.log(1 / (_AT_ZERO + hi * (1 - _AT_ZERO)) - 1)


def to_onset_db(hi: float) -> float:
    """The rise of the highest bands that goes with it."""
    return ONSET_FACTOR * to_rise_db(hi)


@kernel
def _push(slot: Floats, ring: Floats, slots: int, found: Floats) -> None:
    """Adds a slot to the ring. `found` gets the lowest of the newest `slots`, the second highest, and the newest."""
    for column in range(len(slot)):
        lowest = np.inf
        highest = second = -np.inf
        for age in range(len(ring) - 1, -1, -1):
            value = ring[age, column] = ring[age - 1, column] if age else slot[column]
            lowest = min(lowest, value) if age < slots else lowest
            second = max(second, min(highest, value))
            highest = max(highest, value)
        found[0, column] = lowest
        found[1, column] = second
        found[2, column] = slot[column]


class Floor:
    """The local minimum of some measures over the persistence time. A knock cannot raise it; damage does."""

    def __init__(self, width: int, persistence_s: float) -> None:
        self._persistence_s = persistence_s
        self._ring = np.full((MOST_SLOTS, width), -np.inf, np.float32)
        self._filled = 0
        self._windows: list[list[float]] = []
        self._seconds = 0.0

    def add(self, values: list[float], seconds: float) -> tuple[Floats, float] | None:
        """Each time that a slot closes: the floor, the second highest slot and the newest, and its length."""
        self._windows.append(values)
        self._seconds += seconds
        if self._seconds * MOST_SLOTS < self._persistence_s - 1e-6:
            return None
        slot_s = self._seconds
        slots = min(max(math.ceil(self._persistence_s / slot_s - 1e-6), FEWEST_SLOTS), MOST_SLOTS)
        lower_quartile = np.sort(np.array(self._windows, np.float32), axis=0)[(len(self._windows) - 1) // 4]
        found = np.empty((3, len(lower_quartile)), np.float32)
        _push(lower_quartile, self._ring, slots, found)
        self._windows = []
        self._seconds = 0.0
        self._filled += 1
        return (found, slot_s) if self._filled >= slots else None
