"""Power spectra of long records, and the floor between their lines."""

import math

import numpy as np

from bearingd.dsp.fourier import ROWS_AT_ONCE, fast_rows, rfft
from bearingd.dsp.jit import kernel
from bearingd.samples import Complexes, Floats

CACHED_POINTS = 16384  # with ROWS_AT_ONCE rows of this many, a transform stays in the cache
TINY = np.float32(1e-30)


def power_spectra(segments: list[Floats], size: int) -> Floats:
    """The mean, by length, of (rows, samples) segments, as (rows, size // 2). A tone gives its amplitude squared."""
    samples = sum(segment.shape[1] for segment in segments)
    rows = len(segments[0])
    total = np.zeros((rows, size // 2), np.float32)
    at_once = ROWS_AT_ONCE * max(CACHED_POINTS // size, 1)
    padded = np.zeros((min(at_once, fast_rows(rows)), size), np.float32)
    for segment in segments:
        length = segment.shape[1]
        window = np.sin(np.arange(0.5, length, dtype=np.float32) * np.float32(np.pi / length))
        window *= 2 * size * math.sqrt(length / samples) / float(window.sum())
        padded[:, length:] = 0
        for first in range(0, rows, at_once):
            count = min(at_once, rows - first)
            np.multiply(segment[first : first + count], window, out=padded[:count, :length])
            _add_power(rfft(padded[: fast_rows(count)]), total[first : first + count])
    return total


@kernel
def _add_power(spectra: Complexes, total: Floats) -> None:
    for row in range(len(total)):
        for i in range(total.shape[1]):
            value = spectra[row, i]
            total[row, i] += value.real * value.real + value.imag * value.imag


def noise_floor(power: Floats, block: int) -> Floats:
    """The level between the lines of (rows, bins): a geometric mean over blocks, taken again without the peaks."""
    rows, bins = power.shape
    block = min(block, bins)
    logarithms = power[:, : bins // block * block].reshape(rows, -1, block)[:, :, ::2] + TINY
    np.log(logarithms, out=logarithms)
    np.minimum(logarithms, logarithms.mean(axis=2, keepdims=True) + 1, out=logarithms)
    levels = np.exp(logarithms.mean(axis=2))
    del logarithms  # the floor takes its memory
    floor = np.empty((rows, bins), np.float32)
    _interpolate(levels, block, floor)
    return floor


@kernel
def _interpolate(levels: Floats, block: int, floor: Floats) -> None:
    """Straight from the middle of each block to the next's, and level beyond the first and the last."""
    steps = np.empty(block, np.float32)
    for i in range(block):
        steps[i] = i
    for row in range(len(levels)):
        start = block - block // 2
        floor[row, :start].fill(levels[row, 0])
        for number in range(levels.shape[1] - 1):
            between = floor[row, start : start + block]
            level = levels[row, number]
            slope = np.float32((levels[row, number + 1] - level) / block)
            for i in range(block):
                between[i] = level + slope * steps[i]
            start += block
        floor[row, start:].fill(levels[row, -1])
