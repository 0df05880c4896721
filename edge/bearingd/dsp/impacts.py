"""How impulsive a window is, and how high its impacts reach."""

import math

import numpy as np

from bearingd.dsp.jit import kernel
from bearingd.samples import Floats

PARTS = 16  # of an envelope, of which a knock and its ringing fill one or two
STRETCH_S = 0.1  # holds a turn of any shaft above 600 rpm


@kernel
def _impulsiveness(
    envelopes: Floats, left_out: int, means: Floats, squares: Floats, kurtosis_db: Floats, added_db: Floats
) -> None:
    """Fills the last four, of which `means` and `squares` are only room for one envelope's parts."""
    channels, bands, points = envelopes.shape
    for channel in range(channels):
        for band in range(bands):
            whole = 0.0
            for part in range(PARTS):
                values = envelopes[channel, band, part * points // PARTS : (part + 1) * points // PARTS]
                total = square = np.float32(0)
                for i in range(len(values)):
                    total += values[i]
                    square += values[i] * values[i]
                means[part] = total / max(len(values), 1)
                squares[part] = square / max(len(values), 1)
                whole += means[part] / PARTS
            for _ in range(left_out):
                loudest = 0
                for part in range(PARTS):
                    loudest = part if squares[part] > squares[loudest] else loudest
                means[loudest] = squares[loudest] = 0.0
            mean = mean_square = 0.0
            for part in range(PARTS):
                mean += means[part] / (PARTS - left_out)
                mean_square += squares[part] / (PARTS - left_out)
            if mean > 0:
                kurtosis = mean_square / (mean * mean)
                kurtosis_db[channel, band] = 10 * np.log10(max(kurtosis, 1.0) / 2)
                added_db[channel, band] = 10 * np.log10(whole / mean)


def impulsiveness(envelopes: Floats, left_out: int) -> tuple[Floats, Floats]:
    """The kurtosis of squared envelopes shaped (channels, bands, points), in dB over that of noise.

    The `left_out` loudest of each envelope's parts do not count. The second array is the power that they added, in dB.
    """
    kurtosis_db = np.zeros(envelopes.shape[:2], np.float32)
    added_db = np.zeros(envelopes.shape[:2], np.float32)
    _impulsiveness(envelopes, left_out, np.empty(PARTS, np.float32), np.empty(PARTS, np.float32), kurtosis_db, added_db)
    return kurtosis_db, added_db


@kernel
def _stretches(samples: Floats, means: Floats, peaks: Floats, rms: Floats) -> None:
    """The peak is found among the sizes' bits, which are ordered as the sizes are: only integers vectorise here."""
    length = samples.shape[1] // peaks.shape[1]
    for channel in range(len(samples)):
        mean = means[channel]
        for stretch in range(peaks.shape[1]):
            x = samples[channel, stretch * length : (stretch + 1) * length]
            highest = np.int32(0)
            squares = np.float32(0)
            for i in range(length):
                size = np.float32(abs(x[i] - mean))
                highest = max(highest, size.view(np.int32))
                squares += size * size
            peaks[channel, stretch] = np.int32(highest).view(np.float32)
            rms[channel, stretch] = math.sqrt(squares / length)


def stretches(samples: Floats, means: Floats, seconds: float) -> tuple[Floats, Floats]:
    """Each channel's peak and its RMS about its mean, in each tenth of a second, both in rising order."""
    shape = len(samples), max(round(seconds / STRETCH_S), 1)
    peaks = np.empty(shape, np.float32)
    rms = np.empty(shape, np.float32)
    _stretches(samples, means, peaks, rms)
    peaks.sort()
    rms.sort()
    return peaks, rms


def impact_g(peaks_g: Floats, rms_g: float, turns: float) -> float:
    """The peak that comes again and again, less that of a sine of the same RMS: a gear's whine is no impact.

    It is the median of the stretches' peaks, or on a slow shaft the one that is reached once a turn.
    """
    rank = max(min(int(turns), len(peaks_g) // 2), 1)
    return max(float(peaks_g.item(-rank)) - math.sqrt(2) * rms_g, 0.0)
