"""Signs that a channel's numbers are not the waveform that they are taken for."""

import numpy as np

from bearingd.recordings.contents import Table

HELD_SHARE = 0.2  # of a sensor's readings: noise that moves by many steps hardly ever repeats a value
COARSE_STEPS = 10  # a signal that moves by fewer of its converter's steps repeats values by chance


def hold(values: Table) -> float:
    """The samples for which each reading lasts: over 1 where a sensor was polled faster than it updates."""
    steps = np.diff(values.astype(np.float32))
    changes = np.flatnonzero(np.abs(steps) > 0)
    if not 1 < len(changes) < (1 - HELD_SHARE / 2) * len(steps):
        return 1.0
    jumps = np.abs(steps[changes])
    readings = values[changes[1:]]
    lengths = np.diff(changes)[(readings > readings.min()) & (readings < readings.max())]  # clipping repeats too
    if np.count_nonzero(lengths > 1) <= HELD_SHARE * len(lengths) or np.median(jumps) < COARSE_STEPS * jumps.min():
        return 1.0
    return float(np.minimum(lengths, 4 * np.median(lengths)).mean())  # a dropout is no reading


def is_rectified(values: Table) -> bool:
    """Whether they pile up just above zero, as magnitudes do. Vibration swings both ways round its mean."""
    lowest = values.min()
    return bool(lowest >= 0 and 10 * lowest < np.median(values) < values.max() / 3)
