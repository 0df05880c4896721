"""Envelopes show modulation, and nothing else."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.dsp.envelope import demodulate, fast_length
from bearingd.dsp.spectra import noise_floor, power_spectra


def swelling_noise(rate_hz, count, hz, depth=0.5):
    swell = 1 + depth * np.cos(2 * np.pi * hz * np.arange(count) / rate_hz)
    return (swell * np.random.default_rng(0).standard_normal(count)).astype(np.float32)


@given(st.integers(1, 10**6))
def test_a_fast_length_is_near_and_smooth(least):
    length = fast_length(least)
    assert least <= length <= 1.2 * least
    assert 30**20 % length == 0


@pytest.mark.parametrize("rate_hz", [4000, 12000, 17066.7, 26667, 51200])
def test_a_modulation_shows_at_its_frequency_at_any_rate(rate_hz):
    found = demodulate(swelling_noise(rate_hz, round(rate_hz), 107)[None], rate_hz, 1000)
    assert found.whitened.shape[2] == found.plain.shape[2] == 1000
    for envelopes in (found.whitened[0], found.plain[0]):
        power = power_spectra([envelopes], 1000).mean(axis=0)
        assert power.argmax() == 107
        assert np.sqrt(power[107]) == pytest.approx(0.8, abs=0.15)  # a swell of 0.5 in amplitude is 0.89 in power


def test_two_loud_tones_beat_only_in_the_plain_envelope():
    t = np.arange(25600) / 25600
    tones = 30 * (np.sin(2 * np.pi * 3000.3 * t) + np.sin(2 * np.pi * 3107.3 * t))
    samples = (tones + swelling_noise(25600, 25600, 0, 0)).astype(np.float32)
    found = demodulate(samples[None], 25600, 1000)
    assert power_spectra([found.plain[0]], 1000)[:, 107].max() > 0.8
    power = power_spectra([found.whitened[0]], 1000)
    assert (power / noise_floor(power, 50))[:, 105:110].max() < 20


def test_the_floor_follows_a_slope_and_ignores_lines():
    level = np.geomspace(1, 100, 4000)
    power = level * np.random.default_rng(0).exponential(size=(1, 4000))
    power[:, ::101] *= 1e4
    ratio = noise_floor(power.astype(np.float32), 400)[0] / level
    assert 0.35 < ratio.min() < ratio.max() < 0.8  # the geometric mean of noise's power is 0.56 of its mean
