"""The last seconds of a signal at a low rate, for what one window is too short to resolve."""

from functools import lru_cache

import numpy as np

from bearingd.dsp.fourier import fast_rows, rfft
from bearingd.dsp.jit import kernel
from bearingd.samples import Complexes, Floats

SPAN = 4  # the filter's length, in output samples: what folds into the lowest quarter of the rate has lost 47 dB


class History:
    """Its spectrum is true up to a quarter of its rate."""

    def __init__(self, rows: int, rate_hz: float, least_rate_hz: float, size: int) -> None:
        self._factor = max(int(rate_hz / least_rate_hz), 1)
        self.rate_hz = rate_hz / self._factor
        self._taps = _taps(self._factor)
        self._rows = rows
        self._kept = np.zeros((fast_rows(rows), size), np.float32)
        self._tail = np.zeros((rows, 2 * len(self._taps)), np.float32)  # the samples left over, and room for more
        self._left_over = 0
        self.count = 0

    def clear(self) -> None:
        self._left_over = 0
        self.count = 0

    def extend(self, samples: Floats) -> None:
        waiting = self._left_over + samples.shape[1]
        added = max((waiting - len(self._taps)) // self._factor + 1, 0)
        _append(self._tail, self._left_over, samples, self._taps, self._factor, added, self._kept)
        self._left_over = waiting - added * self._factor
        self.count = min(self.count + added, self._kept.shape[1])

    def spectrum(self, count: int) -> Complexes:
        """Of the newest samples less their mean, scaled as a segment's is, with the filter's droop undone."""
        return rfft(self._kept[:, -count:])[: self._rows, : count // 3] * _correction(self._factor, count)


@lru_cache(maxsize=32)
def _taps(factor: int) -> Floats:
    if factor == 1:
        return np.ones(1, np.float32)
    taps = np.sin(np.pi * (np.arange(SPAN * factor) + 0.5) / (SPAN * factor)) ** 4
    return np.asarray(taps / taps.sum(), np.float32)


@lru_cache(maxsize=32)
def _correction(factor: int, count: int) -> Complexes:
    cycles = np.arange(count // 3) / count * SPAN * (factor > 1)  # in the filter's length
    response = np.sinc(cycles) + sum(
        share * (np.sinc(cycles - shift) + np.sinc(cycles + shift)) for shift, share in ((1, 2 / 3), (2, 1 / 6))
    )
    return np.asarray((np.arange(count // 3) > 0) / response, np.complex64)


@kernel
def _append(tail: Floats, left_over: int, samples: Floats, taps: Floats, factor: int, added: int, kept: Floats) -> None:
    """Filters the samples left over and then the new ones. Those that are left over this time go into `tail`."""
    size = kept.shape[1]
    for row in range(len(samples)):
        before, x, out = tail[row], samples[row], kept[row]
        for i in range(min(len(taps), len(x))):
            before[left_over + i] = x[i]
        newer = out[added:]
        for i in range(len(newer)):
            out[i] = newer[i]
        for i in range(max(added - size, 0), added):
            start = i * factor
            span = before[start:] if start < left_over else x[start - left_over :]
            total = np.float32(0)
            for j in range(len(taps)):
                total += span[j] * taps[j]
            out[size - added + i] = total
        for i, at in enumerate(range(added * factor, left_over + len(x))):
            before[i] = before[at] if at < left_over else x[at - left_over]
