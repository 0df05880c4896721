"""Envelopes of a window's bands, from the spectrum that it already has."""

import numpy as np
from msgspec import Struct

from bearingd.dsp.fourier import fast_rows, ifft, rfft
from bearingd.dsp.jit import kernel
from bearingd.samples import Complexes, Floats

ENVELOPE_BANDS = 4


class Modulation(Struct, frozen=True):
    """The envelopes of all bands but the lowest, where the shaft's own tones beat. Bin 0 of each spectrum is empty."""

    envelopes: Floats  # (channels, points): each channel's bands, summed
    spectra: Complexes  # theirs
    pooled_spectrum: Complexes  # (1, bins): of all channels' bands together, each counting alike


@kernel
def _squared(values: Complexes, scale: float, squares: Floats) -> None:
    for i in range(len(values)):
        squares[i] = np.float32(scale) * (values[i].real * values[i].real + values[i].imag * values[i].imag)


def band_envelopes(spectrum: Complexes) -> Floats:
    """The squared envelope of each of the equal bands from 0 Hz to half the rate, as (channels, bands, points)."""
    points = (spectrum.shape[1] - 1) // ENVELOPE_BANDS
    shape = len(spectrum), ENVELOPE_BANDS, points
    analytic = ifft(spectrum[:, 1 : 1 + points * ENVELOPE_BANDS].reshape(shape))
    envelopes = np.empty(shape, np.float32)
    _squared(analytic.ravel(), 4.0 * points**2, envelopes.ravel())
    return envelopes


@kernel
def _sum_bands(envelopes: Floats, sums: Floats) -> None:
    """Into a row of zeros for each channel, and the next for all together."""
    channels, bands, points = envelopes.shape
    for channel in range(channels):
        for band in range(1, bands):
            total = np.float32(1e-30)
            for i in range(points):
                total += envelopes[channel, band, i]
            for i in range(points):
                sums[channel, i] += envelopes[channel, band, i]
                sums[channels, i] += envelopes[channel, band, i] / total


def modulation(envelopes: Floats) -> Modulation:
    channels, _, points = envelopes.shape
    sums = np.zeros((fast_rows(channels + 1), points), np.float32)
    _sum_bands(envelopes, sums)
    spectra = rfft(sums)
    spectra[:, 0] = 0
    return Modulation(sums[:channels], spectra[:channels], spectra[channels : channels + 1])
