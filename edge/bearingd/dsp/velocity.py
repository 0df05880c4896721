"""Velocity RMS from a spectrum of acceleration, over the band of ISO 20816-3."""

import math

import numpy as np

from bearingd.dsp.jit import kernel
from bearingd.samples import Complexes, Floats

LOW_HZ, HIGH_HZ = 10.0, 1000.0
SLOW_RPM, SLOW_LOW_HZ = 600.0, 2.0  # the standard's band for slow machines
MM_S2_PER_G = 9806.65
HANN_BINS = 1.5  # a Hann window spreads a line's power over this many, and so this far past the band's edge


def low_edge_hz(rpm: float | None) -> float:
    return SLOW_LOW_HZ if rpm and rpm < SLOW_RPM else LOW_HZ


@kernel
def _integrate(real: Floats, imag: Floats, first: int, last: int, scale: float, rms: Floats) -> None:
    """Integrates, and only then applies a Hann window: in the other order, a line of few cycles reads too high.

    A part of a cycle leaves an offset in the acceleration, which would integrate to a ramp. The mean under the window
    hardly has it, so that is the one taken off, before integrating and again after.
    """
    for channel in range(len(rms)):
        offset = real[channel, 1]
        total = 0.0
        for i in range(first, last + 1):
            windowed_real = windowed_imag = 0.0
            for step in range(-1, 2):
                at = i + step if i + step else 1  # bin 0 cannot be integrated
                weight = (-0.5 if step else 1.0) / at
                windowed_real += weight * (real[channel, at] - offset)
                windowed_imag += weight * imag[channel, at]
            total += windowed_real * windowed_real + windowed_imag * windowed_imag
        rms[channel] = scale * math.sqrt(2 * total / HANN_BINS)


def velocity_mm_s(spectrum: Complexes, seconds: float, low_hz: float = LOW_HZ) -> Floats:
    """One figure a channel, for a real FFT in g shaped (channels, bins), scaled so that a sine reads half its peak."""
    first = max(math.ceil(low_hz * seconds - HANN_BINS), 1)
    last = min(int(HIGH_HZ * seconds + HANN_BINS), spectrum.shape[1] - 2)
    rms = np.empty(len(spectrum), np.float32)
    _integrate(spectrum.real, spectrum.imag, first, last, MM_S2_PER_G * seconds / (2 * math.pi), rms)
    return rms
