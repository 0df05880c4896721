"""Whether a channel's impacts come at random, as bubbles do, or keep time, as strikes do."""

import math

import numpy as np

from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Shaft

RANDOM_UP_TO_HZ = 60.0  # clouds of bubbles last for milliseconds
ROOMY_HZ = 15.0  # a slower shaft's strikes and their sidebands leave no room between their lines
NOT_RANDOM_DB = -99.0


def randomness_db(segment: Segment, row: int, shaft: Shaft) -> float:
    """The envelope's depth in 1 Hz between its lines."""
    bins = int(RANDOM_UP_TO_HZ * segment.seconds)
    if (shaft.hz or 0) < ROOMY_HZ or bins < RANDOM_UP_TO_HZ / 2:
        return NOT_RANDOM_DB
    modulation = segment.modulation
    spectrum = modulation.spectra[row, : bins + 2]
    tapered = np.sort(np.abs(spectrum[2:-1] - (spectrum[1:-2] + spectrum[3:]) / 2))  # a Hann window's
    depth = float(tapered[len(tapered) // 2] / modulation.envelopes[row].mean())
    return 10 * math.log10(2 * depth**2 * segment.seconds + 1e-12)
