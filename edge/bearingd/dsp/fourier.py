"""NumPy's FFT, called in the way that it is fastest at.

It transforms four rows at once in less time than two in turn, but only if it has no zeros of its own to append. And it
keeps to single precision only if it is asked to scale the result.
"""

import numpy as np

from bearingd.dsp.jit import kernel
from bearingd.samples import Complexes, Floats

ROWS_AT_ONCE = 4


def fast_rows(rows: int) -> int:
    """How many rows to transform, the spare ones being zeros."""
    return rows if rows % ROWS_AT_ONCE == 1 else rows + -rows % ROWS_AT_ONCE


def rfft(rows: Floats) -> Complexes:
    """Of each row, divided by its length: a sine that fills a row reads half its peak."""
    return np.asarray(np.fft.rfft(rows, norm="forward"), np.complex64)


def ifft(rows: Complexes) -> Complexes:
    """Of each row, divided by its length."""
    return np.asarray(np.fft.ifft(rows), np.complex64)


def ramp(length: int) -> Floats:
    """The rising half of a Hann window."""
    return np.asarray(np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length) ** 2, np.float32)


def tapered_spectrum(samples: Floats, edge: Floats, size: int) -> tuple[Complexes, Floats]:
    """The `rfft` of each row less its mean, with an `edge` at each end and zeros up to `size`. Also the means."""
    means = np.empty(len(samples), np.float32)
    tapered = np.empty((fast_rows(len(samples)), size), np.float32)
    tapered[:, samples.shape[1] :] = 0
    tapered[len(samples) :] = 0
    _taper(samples, edge, means, tapered)
    return rfft(tapered)[: len(samples)], means


@kernel
def _taper(samples: Floats, edge: Floats, means: Floats, tapered: Floats) -> None:
    count = samples.shape[1]
    for row in range(len(samples)):
        total = 0.0
        for i in range(count):
            total += samples[row, i]
        mean = means[row] = np.float32(total / count)
        for i in range(count):
            tapered[row, i] = samples[row, i] - mean
        for i in range(min(len(edge), count)):
            tapered[row, i] *= edge[i]
            tapered[row, count - 1 - i] *= edge[i]
