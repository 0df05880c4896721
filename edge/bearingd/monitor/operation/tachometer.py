"""Shaft speed and angle from a channel of pulses."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from bearingd.monitor.measure.shaft import TURN_POINTS, Shaft
from bearingd.samples import Floats

SILENCE_S = 5.0  # two turns of the slowest shaft, with a margin
SILENT_INTERVALS = 3  # one pulse may be missed
FEWEST_PULSES = 4  # a slow shaft's speed is fitted over this many, however many windows they take
IRREGULARITY = 0.2  # the usual change from one interval to the next is less than this; in noise it is far more
FADED = 0.25  # of the height of the pulses last seen: less is pickup on the cable
STOPPED = Shaft(0.0, "tachometer")


class Pulses(NamedTuple):
    """A window of the tachometer's channel, in any unit and of either polarity."""

    samples: Floats  # (samples,), with their mean
    rate_hz: float
    per_turn: float  # not whole when the tachometer is on another shaft of the machine
    follows: bool


class Tachometer:
    def __init__(self) -> None:
        self._extremes: deque[tuple[float, float]] = deque(maxlen=round(SILENCE_S))
        self._swing = 0.0
        self._pulse_height = 0.0
        self._high = True
        self._edges_s: NDArray[np.float64] = np.empty(0)  # from the start of the next window
        self._listened_s = 0.0

    def update(self, pulses: Pulses) -> Shaft | None:
        """0 Hz once the pulses have ceased; None while it is too early to say."""
        seconds = len(pulses.samples) / pulses.rate_hz
        if not pulses.follows or not np.isfinite(pulses.samples).all():
            self._high = True
            self._edges_s = np.empty(0)
            self._listened_s = 0.0
        self._listened_s += seconds
        new_s = self._rising_edges(np.nan_to_num(pulses.samples)) / pulses.rate_hz
        edges_s = np.concatenate([self._edges_s, new_s])
        edges_s = edges_s[edges_s > -FEWEST_PULSES * SILENCE_S][-max(len(new_s) + 1, FEWEST_PULSES) :]
        self._edges_s = edges_s[-FEWEST_PULSES:] - seconds

        intervals_s = np.diff(edges_s)
        if len(intervals_s) < 2:
            quiet_s = seconds - edges_s[-1] if len(edges_s) else self._listened_s
            return STOPPED if quiet_s >= SILENCE_S else None
        interval_s = float(np.median(intervals_s))
        regular = np.median(np.abs(np.diff(intervals_s))) < IRREGULARITY * interval_s
        if seconds - edges_s[-1] > max(SILENT_INTERVALS * interval_s, seconds):
            self._edges_s = np.empty(0)
            return STOPPED
        if not regular:
            return STOPPED if not self._pulse_height and self._listened_s >= SILENCE_S else None
        self._pulse_height = self._swing
        turns = _fit_pulses(edges_s, seconds) / pulses.per_turn
        return Shaft(float(turns[-1]) / seconds, "tachometer", turns.tolist())

    def _rising_edges(self, samples: Floats) -> NDArray[np.intp]:
        """A Schmitt trigger, set between the extremes of the last few windows."""
        self._extremes.append((float(samples.min()), float(samples.max())))
        low = min(low for low, _ in self._extremes)
        swing = max(high for _, high in self._extremes) - low
        if swing > 2 * self._swing:  # the earlier edges were noise between two pulses
            self._edges_s = np.empty(0)
        self._swing = swing
        if swing <= FADED * self._pulse_height:
            return np.empty(0, np.intp)
        above, below = samples > low + 0.6 * swing, samples < low + 0.4 * swing
        decided = np.flatnonzero(above | below)
        states = np.concatenate([[self._high], above[decided]])
        self._high = bool(states[-1])
        return decided.compress(states[1:] & ~states[:-1])


def _fit_pulses(edges_s: NDArray[np.float64], seconds: float) -> NDArray[np.float64]:
    """The pulses counted since the window began. A smooth curve through the edges takes out their jitter."""
    intervals_s = np.diff(edges_s)
    neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(intervals_s, 2, mode="reflect"), 5)
    steps = np.rint(intervals_s / np.median(neighbours, axis=1))  # 2 across a missed pulse, 0 for a bounce
    degree = 2 if len(edges_s) > 2 * FEWEST_PULSES else 1
    curve = polynomial.polyfit(edges_s[1:], np.cumsum(steps), degree)
    counts = np.maximum.accumulate(polynomial.polyval(np.linspace(0, seconds, TURN_POINTS), curve))
    return np.asarray(counts - counts[0])
