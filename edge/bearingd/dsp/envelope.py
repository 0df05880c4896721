"""Envelopes of frequency bands: a defect's strikes ring the structure, and show as lines in the envelope's spectrum."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.dsp.fourier import fast_rows, ifft, ramp, tapered_spectrum
from bearingd.dsp.jit import kernel
from bearingd.dsp.spectra import TINY
from bearingd.samples import Complexes, Floats

# A band spans two of these steps. Resonances widen with frequency, and a band under 1.5 kHz only adds scatter.
EDGES_HZ = (300, 1000, 2000, 3000, 4500, 6000, 9000, 12000, 18000, 24000, 36000, 50000)
HIGHEST_START = 0.38  # of the rate: a band that starts higher lies mostly in the anti-alias filter's skirt
EDGE_SHARE = 0.02  # tapered at each end, or whitening would turn a strong tone's cut into a strike
SMOOTHING = np.bartlett(13).astype(np.float32)[1:-1]  # over bins: narrow enough to level single tones
HIGHEST_POWER = np.float32(25)  # times the mean: one knock may not drown a second of faint strikes

Cuts = NDArray[np.int64]  # a row for each envelope of a channel: its place, whether it is plain, first bin and end


class Demodulated(NamedTuple):
    """An envelope is a band's power over its mean, less 1. Its spectrum is therefore the depth of modulation."""

    whitened: Floats  # (channels, bands, points)
    plain: Floats  # the same without whitening, for every second band
    low: Floats  # (channels, points): the signal itself, below half the envelopes' rate
    power_g2: Floats  # (channels, bands), before whitening
    tonality_db: Floats  # (channels,): the mean of the power spectrum over its 90th percentile


class _Plan(NamedTuple):
    size: int  # of the samples' FFT
    edge: Floats
    points: int  # of an envelope that spans that size
    bands: NDArray[np.int64]  # each one's first bin and its end
    cuts: dict[int, Cuts]  # by how many times `points` the band's analytic signal needs


@lru_cache(maxsize=256)
def fast_length(least: int) -> int:
    """The next number with no prime factor above 5, which an FFT is quick at."""
    odd = (3**threes * 5**fives for threes in range(5) for fives in range(5))
    return int(min(factor << max(0, math.ceil(math.log2(least / factor))) for factor in odd))


def bands_hz(rate_hz: float) -> list[tuple[float, float]]:
    pairs = zip(EDGES_HZ, EDGES_HZ[2:], strict=False)
    return [(low, min(high, rate_hz / 2)) for low, high in pairs if low <= HIGHEST_START * rate_hz]


@lru_cache(maxsize=32)
def _plan(count: int, rate_hz: float, envelope_hz: float) -> _Plan:
    size = fast_length(count)
    points = round(envelope_hz * size / rate_hz)
    bands = [[min(round(hz * size / rate_hz), size // 2) for hz in band] for band in bands_hz(rate_hz)]
    cuts: dict[int, list[tuple[int, ...]]] = {}
    for place, (first, end) in enumerate([*bands, *bands[::2]]):
        factor = fast_length(math.ceil((end - first) / points))
        cuts.setdefault(factor, []).append((place, place >= len(bands), first, end))
    edge = ramp(math.ceil(EDGE_SHARE * count))
    return _Plan(size, edge, points, np.array(bands), {factor: np.array(rows) for factor, rows in cuts.items()})


def demodulate(samples: Floats, rate_hz: float, envelope_hz: float) -> Demodulated:
    """Overlapping bands of (channels, n) samples. `envelope_hz` is at most a quarter of the rate.

    Whitening levels tones, so that they hardly beat with one another, and makes a faint resonance count as much as a
    loud one. It also levels strikes that are so regular that they form tones, which only the plain envelope shows.
    """
    channels, count = samples.shape
    plan = _plan(count, rate_hz, envelope_hz)
    size, points = plan.size, plan.points
    spectrum, _ = tapered_spectrum(np.ascontiguousarray(samples), plan.edge, size)
    density = np.empty((channels, size // 2), np.float32)
    whitened = np.empty(density.shape, np.complex64)
    _whiten(spectrum, density, whitened)

    kept = round(envelope_hz * count / rate_hz)
    envelopes = np.empty((channels, sum(map(len, plan.cuts.values())), kept), np.float32)
    for factor, cuts in plan.cuts.items():
        analytic = np.zeros((fast_rows(channels * len(cuts)), factor * points), np.complex64)
        _cut_bands(whitened, spectrum, cuts, analytic)
        _fill_envelopes(ifft(analytic), factor, cuts, envelopes)
    powers = np.empty((channels, len(plan.bands)), np.float32)
    tonality_db = np.empty(channels, np.float32)
    _sum_density(density, np.sort(density[:, :: max(1, size // 512)]), plan.bands, powers, tonality_db)
    return Demodulated(
        whitened=envelopes[:, : len(plan.bands)],
        plain=envelopes[:, len(plan.bands) :],
        low=np.asarray(np.fft.irfft(spectrum[:, : points // 2 + 1], points)[:, :kept] * points, np.float32),
        power_g2=powers * np.float32(2 * size / count),
        tonality_db=tonality_db,
    )


@kernel
def _whiten(spectrum: Complexes, density: Floats, whitened: Complexes) -> None:
    """Fills `density` with each bin's power, and `whitened` with the bin over the level of those around it."""
    bins = density.shape[1]
    reach = len(SMOOTHING) // 2
    extended = np.zeros(bins + 2 * reach, np.float32)
    power = extended[reach:]
    for row in range(len(density)):
        for i in range(bins):
            value = spectrum[row, i]
            density[row, i] = power[i] = value.real * value.real + value.imag * value.imag
        for i in range(bins):
            smoothed = TINY
            for tap in range(len(SMOOTHING)):
                smoothed += SMOOTHING[tap] * extended[i + tap]
            whitened[row, i] = spectrum[row, i] * (np.float32(1) / np.sqrt(smoothed))


@kernel
def _sum_density(
    density: Floats, ranked: Floats, bands: NDArray[np.int64], powers: Floats, tonality_db: Floats
) -> None:
    """Fills the last two. `ranked` is a sample of the densities, in rising order."""
    for channel in range(len(density)):
        for band in range(len(bands)):
            within = density[channel, bands[band, 0] : bands[band, 1]]
            powers[channel, band] = _mean(within) * len(within)
        high = ranked[channel, ranked.shape[1] * 9 // 10]
        tonality_db[channel] = 10 * math.log10((_mean(density[channel]) + TINY) / (high + TINY))


@kernel
def _cut_bands(whitened: Complexes, plain: Complexes, cuts: Cuts, rows: Complexes) -> None:
    """Each cut of each channel in turn, to the start of a row of zeros."""
    for channel in range(len(plain)):
        for number in range(len(cuts)):
            _, is_plain, first, end = cuts[number]
            bins = plain[channel, first:end] if is_plain else whitened[channel, first:end]
            row = rows[channel * len(cuts) + number]
            for i in range(len(bins)):
                row[i] = bins[i]


@kernel
def _fill_envelopes(analytic: Complexes, factor: int, cuts: Cuts, envelopes: Floats) -> None:
    """Each point is the power of `factor` of the analytic signal's. The tapered ends are set to 0."""
    kept = envelopes.shape[2]
    blank = math.ceil(EDGE_SHARE * kept)
    powers = np.empty(analytic.shape[1], np.float32)
    for channel in range(len(envelopes)):
        for number in range(len(cuts)):
            values = analytic[channel * len(cuts) + number]
            for i in range(len(values)):
                powers[i] = values[i].real * values[i].real + values[i].imag * values[i].imag
            envelope = envelopes[channel, cuts[number, 0]]
            envelope.fill(0)
            inner = envelope[blank : kept - blank]
            for phase in range(factor):
                strided = powers[blank * factor + phase :: factor]
                for i in range(len(inner)):
                    inner[i] += strided[i]
            scale = np.float32(1) / (_mean(inner) + TINY)
            for i in range(len(inner)):
                inner[i] = min(inner[i] * scale, HIGHEST_POWER)
            mean = _mean(inner)
            for i in range(len(inner)):
                inner[i] -= mean


@kernel
def _mean(values: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i]
    return np.float32(total / len(values))
