import numpy as np
import pytest

from bearingd.dsp.quality import channel_quality


@pytest.mark.parametrize("hold", [1, 2.5, 4, 10, 20])
def test_a_sensor_polled_faster_than_it_updates_clips_only_if_it_reaches_its_range(hold):
    for seed in range(20):
        polled = np.random.default_rng(seed).normal(1, 0.5, 4000)[(np.arange(4000) / hold).astype(int)]
        assert channel_quality(polled) == "good"
        assert channel_quality(polled.clip(-1.6, 1.6)) == "clipped"
