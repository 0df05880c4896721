"""Evidence for the health network to learn from, made from any vibration without labels.

A few windows of one channel give a baseline. Later ones are changed at random, as run-in, a change of level, added
noise or strikes would change them, so that a sound machine's recording covers all that the network will meet.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from bearingd.dsp.bands import BANDS
from bearingd.dsp.quality import classify
from bearingd.dsp.survey import survey
from bearingd.monitor.baseline.usual import Baseline, Expectation, joined
from bearingd.monitor.measure.envelope import band_envelopes
from bearingd.monitor.measure.levels import measure_levels
from bearingd.monitor.measure.segment import Segment, segment
from bearingd.samples import Complexes, Feed, Floats, Window

WINDOWS = 20  # in an excerpt: the first half gives the baseline
WINDOW_S = 0.1
HIGHEST_DB = 48.0
MOST_STRIKES = 400  # a second

Doubles = NDArray[np.float64]


class Excerpt(NamedTuple):
    """Windows of one channel, in the order of their time."""

    samples: Floats  # (WINDOWS, samples)
    rate_hz: float


def excerpts(windows: Iterable[tuple[Floats, float]]) -> Iterator[Excerpt]:
    """From (samples, rate) windows of any length. Those in which a sensor was faulty are left out."""
    kept: dict[tuple[int, float], list[Floats]] = {}
    for samples, rate_hz in windows:
        length = round(WINDOW_S * rate_hz)
        for channel, figures in enumerate(survey(samples)):
            if classify(figures, samples.shape[1]) == "good":
                pieces = kept.setdefault((channel, rate_hz), [])
                pieces.extend(samples[channel, : samples.shape[1] // length * length].reshape(-1, length).copy())
                if len(pieces) >= WINDOWS:
                    yield Excerpt(np.array(pieces[:WINDOWS]), rate_hz)
                    pieces.clear()


def varied_evidence(excerpt: Excerpt, count: int, rng: np.random.Generator) -> Floats:
    own = segment(Feed(("",) * WINDOWS, excerpt.rate_hz, ()), Window(excerpt.samples, bool(rng.integers(2))))
    vectors = _vectors(own, own.spectrum[: WINDOWS // 2])
    baseline = Baseline.starting_at(vectors[0])
    for vector in vectors:
        baseline.learn(vector, 1.0, len(vectors))
    usual = _band_powers(own.spectrum).mean(axis=0)
    spectra = np.array([_changed(own, usual, rng) for _ in range(count)], np.complex64)
    unchanged = Expectation(np.zeros(BANDS, np.float32), 0.0)
    return np.array([baseline.deviation(vector, unchanged).evidence for vector in _vectors(own, spectra)])


def _vectors(like: Segment, spectra: Complexes) -> list[Floats]:
    ones = np.ones(len(spectra), np.float32)
    part = replace(like, channels=("",) * len(spectra), spectrum=spectra, envelopes=band_envelopes(spectra))
    return [joined(levels, None) for levels in measure_levels(part, ones[:, None], ones)]


def _changed(own: Segment, usual: Doubles, rng: np.random.Generator) -> Complexes:
    """The spectrum of one of the later windows, changed at random."""
    place = np.linspace(0, 1, own.spectrum.shape[1])
    gain_db = _run_in_db(place, rng) * rng.integers(2)
    if rng.random() < 0.4:
        gain_db += rng.triangular(-10, 0, HIGHEST_DB)
    spectrum = own.spectrum[rng.integers(WINDOWS // 2, WINDOWS)] * 10 ** (gain_db / 20)
    if rng.random() < 0.6:
        count = own.samples.shape[1]
        force = rng.standard_normal(count) if rng.random() < 0.3 else _strikes(count, rng)
        added = np.fft.rfft(force).astype(np.complex64) * _ringing(place, rng)
        over_db = rng.triangular(-15, 0, HIGHEST_DB)
        spectrum += added * 10 ** (over_db / 20) / np.sqrt((_band_powers(added) / usual).max())
    return np.asarray(spectrum, np.complex64)


def _run_in_db(place: Doubles, rng: np.random.Generator) -> Doubles:
    """Run-in and warmth move energy between bands, and take more away than they add."""
    knots_db = rng.normal(0, rng.uniform(0, 5), rng.integers(4, BANDS))
    knots_db -= knots_db.mean()
    knots_db[knots_db < 0] *= rng.uniform(1, 4)
    return np.interp(place, np.linspace(0, 1, len(knots_db)), knots_db)


def _ringing(place: Doubles, rng: np.random.Generator) -> Complexes:
    """A structure's response: a few resonances, from sharp to nearly flat."""
    response = np.zeros(len(place), complex)
    for _ in range(rng.integers(1, 4)):
        ratio = place / rng.uniform(0.05, 1.0)
        damping = 1j * ratio / np.exp(rng.uniform(np.log(0.7), np.log(20)))
        response += rng.uniform(0.3, 1) * damping / (1 - ratio**2 + damping)
    return response.astype(np.complex64)


def _strikes(count: int, rng: np.random.Generator) -> Doubles:
    """A train of them, a little uneven in time and size."""
    strikes = round(np.exp(rng.uniform(0, np.log(MOST_STRIKES * WINDOW_S))))
    at = (np.arange(strikes) + rng.random() + rng.normal(0, 0.02, strikes)) / strikes % 1
    return np.asarray(np.bincount((at * count).astype(int), rng.lognormal(0, 0.3, strikes), count), float)


def _band_powers(spectrum: Complexes) -> Doubles:
    width = (spectrum.shape[-1] - 1) // BANDS
    power = np.abs(spectrum[..., 1 : 1 + width * BANDS]).astype(np.float64) ** 2
    return np.asarray(power.reshape(*spectrum.shape[:-1], BANDS, width).mean(axis=-1) + 1e-30)
