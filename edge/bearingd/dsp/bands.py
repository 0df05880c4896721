"""A window's spectrum as 16 equal bands, each with its power and its noise floor."""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct

from bearingd.dsp.jit import kernel
from bearingd.samples import Complexes, Floats

BANDS = 16
LINES = 64  # in each band: so many that a tone, which fills one or two, hardly moves their mean in dB
FEWEST_BINS = 3  # in a line; in a short window the lines overlap
LOWEST_DB = -130.0  # re 1 g²/Hz: below the best sensors' noise
DYNAMIC_RANGE = 1e-7  # lines further than this below the mean are rounding and leakage, not vibration
FACTORS = 16  # so many lines can be multiplied, to share one logarithm, without leaving a double's range


class Bands(Struct, frozen=True):
    """Densities in dB re 1 g²/Hz, but for `lines`."""

    floor_db: Floats  # (channels, BANDS): the mean of the lines in dB
    power_db: Floats  # (channels, BANDS): the mean density, which counts tones in full
    lines: Floats  # (channels, BANDS, LINES), in g²/Hz
    bias_db: float  # by which the mean of a noise's lines in dB reads under its density

    @property
    def lines_db(self) -> Floats:
        return np.asarray(10 * np.log10(self.lines) + self.bias_db, np.float32)


@lru_cache(maxsize=32)
def edges_hz(rate_hz: float) -> tuple[float, ...]:
    return tuple(edge * (rate_hz / 2 / BANDS) for edge in range(BANDS + 1))


@kernel
def _average(
    spectrum: Complexes,
    width: int,
    scale: float,
    bias_db: float,
    powers: Floats,
    floor_db: Floats,
    power_db: Floats,
    lines: Floats,
) -> None:
    """Fills the last four, of which `powers` is only room for one channel's bins. The bin at 0 Hz is left out."""
    bins = len(powers)
    count = BANDS * LINES
    for channel in range(len(spectrum)):
        for i in range(bins):
            value = spectrum[channel, i + 1]
            powers[i] = value.real * value.real + value.imag * value.imag
        whole = 0.0
        for line in range(count):
            within = powers[min(line * bins // count, bins - width) :]
            total = np.float32(0)
            for i in range(width):
                total += within[i]
            lines[channel, line] = total * scale / width
            whole += lines[channel, line]
        least = np.float32(DYNAMIC_RANGE * whole / count + 10 ** (LOWEST_DB / 10))
        for band in range(BANDS):
            power = logarithms = 0.0
            for first in range(band * LINES, (band + 1) * LINES, FACTORS):
                factors = lines[channel, first:]
                product = 1.0
                for i in range(FACTORS):
                    factors[i] += least
                    power += factors[i]
                    product *= factors[i]
                logarithms += math.log10(product)
            floor_db[channel, band] = 10 * logarithms / LINES + bias_db
            power_db[channel, band] = 10 * math.log10(power / LINES)


def bands(spectrum: Complexes, seconds: float) -> Bands:
    """For a real FFT shaped (channels, bins), scaled so that a sine reads half its peak."""
    channels, bins = spectrum.shape
    width = max(math.ceil((bins - 1) / (BANDS * LINES)), FEWEST_BINS)
    found = Bands(
        np.empty((channels, BANDS), np.float32),
        np.empty((channels, BANDS), np.float32),
        np.empty((channels, BANDS, LINES), np.float32),
        10 * (1 / (2 * width) + 1 / (12 * width**2)) / math.log(10),
    )
    powers = np.empty(bins - 1, np.float32)
    lines = found.lines.reshape(channels, -1)
    _average(spectrum, width, 2 * seconds, found.bias_db, powers, found.floor_db, found.power_db, lines)
    return found
