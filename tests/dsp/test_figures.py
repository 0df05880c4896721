"""The figures of a window, against what they are by definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from bearingd.dsp.bands import bands
from bearingd.dsp.impacts import impact_g, impulsiveness, stretches
from bearingd.dsp.quality import channel_quality
from bearingd.dsp.survey import survey
from bearingd.dsp.velocity import low_edge_hz, velocity_mm_s
from bearingd.monitor.measure.segment import segment
from bearingd.samples import Feed, Window

RATES = st.floats(4000, 52000)


def sine_mm_s(hz, mm_s, rate_hz, seconds=1.0, phase=1.0, rpm=None):
    """The velocity that is measured of a sine on top of gravity."""
    amplitude_g = np.sqrt(2) * mm_s * 2 * np.pi * hz / 9806.65
    times = np.arange(round(seconds * rate_hz)) / rate_hz
    part = transformed(1 + amplitude_g * np.sin(2 * np.pi * hz * times + phase), rate_hz)
    return velocity_mm_s(part.spectrum, part.seconds, low_edge_hz(rpm))[0]


@given(RATES, st.floats(10, 1000), st.floats(0, 6))
def test_velocity_is_within_two_percent_of_a_sine(rate_hz, hz, phase):
    assert sine_mm_s(hz, 4.5, rate_hz, phase=phase) == pytest.approx(4.5, rel=0.02)


@given(RATES, st.floats(30, 1000), st.floats(0, 6))
def test_and_in_a_tenth_of_a_second_from_30_hz(rate_hz, hz, phase):
    assert sine_mm_s(hz, 4.5, rate_hz, 0.1, phase) == pytest.approx(4.5, rel=0.02)


@given(st.floats(1050, 12700) | st.floats(1, 6))
def test_velocity_leaves_out_what_is_outside_its_band(hz):
    assert sine_mm_s(hz, 1, 25600) < 0.2


def test_a_slow_machines_band_begins_at_2_hz():
    assert sine_mm_s(4.3, 2, 25600, rpm=258) == pytest.approx(2, rel=0.02)


@given(st.integers(400, 60000), st.floats(-10, 10))
def test_the_survey_removes_the_mean(count, offset_g):
    samples = (np.random.default_rng(count).laplace(size=(2, count)) + offset_g).astype(np.float32)
    for x, figures in zip(samples.astype(float), survey(samples), strict=True):
        expected = x.std(), abs(x - x.mean()).max(), stats.kurtosis(x, fisher=False)
        assert (figures.rms_g, figures.peak_g, figures.kurtosis) == pytest.approx(expected, rel=0.03)


def transformed(samples, rate_hz=25600.0):
    rows = np.array(samples, np.float32, ndmin=2)
    return segment(Feed(("",) * len(rows), rate_hz, ()), Window(rows, True))


@pytest.mark.parametrize("count", [1280, 2560, 5000, 25600, 256000])
def test_a_noises_bands_read_its_density_whatever_the_length(count):
    part = transformed(np.random.default_rng(0).normal(1, 0.3, (8, count)))
    found, density_db = bands(part.spectrum, part.seconds), 10 * np.log10(0.09 / 12800)
    assert found.floor_db.mean() == pytest.approx(density_db, abs=0.3)
    assert 10 * np.log10(np.mean(10 ** (found.power_db / 10))) == pytest.approx(density_db, abs=0.3)


@given(st.integers(100, 25400))
def test_a_strike_anywhere_in_the_second_is_measured(at):
    samples = np.random.default_rng(0).normal(0, 0.01, 25600)
    samples[at : at + 60] += 3 * np.exp(-np.arange(60) / 9) * np.sin(np.arange(60) * 2)
    part = transformed(samples)
    assert bands(part.spectrum, part.seconds).floor_db.max() > 10 * np.log10(1e-4 / 12800) + 10


@pytest.mark.parametrize("count", [2560, 25600])
def test_impacts_are_found_under_a_loud_tone_and_a_lone_knock_can_be_left_out(count):
    rng, ring = np.random.default_rng(0), np.exp(-np.arange(60) / 9) * np.sin(np.arange(60) * 2)
    usual = signal.lfilter([1], [1, -0.98], rng.normal(0, 0.01, count)) + 3 * np.sin(np.arange(count) / 47.3)
    struck = usual + 0.15 * np.convolve(np.arange(count) % 230 == 0, ring)[:count]
    knocked = usual + 3 * np.convolve(np.arange(count) == 1000, ring)[:count]
    assert stats.kurtosis(struck, fisher=False) < 2
    envelopes = transformed([usual, struck, knocked]).envelopes
    assert (impulsiveness(envelopes, 0)[0][:, 2] > 3).tolist() == [False, True, True]
    assert (impulsiveness(envelopes, 2)[0][:, 2] > 3).tolist() == [False, True, False]


def test_the_impact_level_is_the_peak_that_repeats_and_a_tone_has_none():
    whine = 5 * np.sin(np.arange(25600) * 0.7)
    rows = np.array([whine, 4.0 * (np.arange(25600) % 900 == 0), 40.0 * (np.arange(25600) == 5)], np.float32)
    peaks_g, _ = stretches(rows + 1, rows.mean(axis=1) + 1, 1.0)
    levels_g = [impact_g(peaks, x.std(), 25) for peaks, x in zip(peaks_g, rows, strict=True)]
    assert levels_g == pytest.approx([0, 4, 0], abs=0.25)


def test_honest_signals_are_good():
    rng, ring = np.random.default_rng(0), np.exp(-np.arange(80) / 8) * np.sin(np.arange(80) * 2.9)
    noise = rng.normal(size=25600)
    coarse, struck = np.round(noise * 0.4) * 0.0024 + 1, noise * 0.05 + 40 * np.pad(ring, (9000, 16520))
    for samples in (noise * 5, coarse, struck, np.sin(np.arange(25600) * np.pi / 128)):
        assert channel_quality(samples) == "good"
