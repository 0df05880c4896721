"""Whether a channel's samples can have come from a working accelerometer."""

import math

import numpy as np

from bearingd.dsp.survey import Survey, survey
from bearingd.messages import Quality
from bearingd.samples import Floats

ZERO_G = 0.01  # a constant this near zero is a dead input; any other is a frozen value
DEAD_G = 1e-6  # a hundredth of the best sensor's own noise
ALIVE_G = 0.02  # above this, even a coarse converter changes its value within a few samples
FROZEN_SHARE = 0.1
SETTLING_DRIFT = 1.5  # times the RMS: a pure ramp gives 2.6, and vibration next to none
LOWEST_RAIL_G = 1.5  # the narrowest sensors span ±2 g; below that, equal peaks are a clean sine's
RAIL_SAMPLES, RAIL_SHARE = 8, 5e-4  # noise reaches its own extremes only once or twice
IMPOSSIBLE_G = 1e4  # far past any monitoring sensor's range
UNIFORM_KURTOSIS = (1.6, 2.1)  # random bytes are uniform (1.8) and white; vibration this flat-topped is a tone
WHITE_ROUGHNESS = (0.85, 1.15)
GARBAGE_G = 1.0  # random bytes span the converter's range
CLIFF = 10.0  # wrong bytes stop dead; in 25,000 loud real windows, the ringing never fell by more than 7.2 times


def classify(figures: Survey, samples: int) -> Quality:
    """The quality of a window of that many samples."""
    if not math.isfinite(figures.mean_g + figures.peak_g):
        return "non_finite"
    if figures.rail_g > IMPOSSIBLE_G:
        return "garbled"
    if figures.frozen_share == 1 or figures.rms_g < DEAD_G:
        return "flat" if figures.rail_g < ZERO_G else "stuck"
    if figures.frozen_share > FROZEN_SHARE and figures.rms_g > ALIVE_G:
        return "stuck"
    if figures.drift_g > max(SETTLING_DRIFT * figures.rms_g, ZERO_G):
        return "settling"
    if figures.peak_g > GARBAGE_G and figures.cliff > CLIFF:
        return "garbled"
    uniform = UNIFORM_KURTOSIS[0] < figures.kurtosis < UNIFORM_KURTOSIS[1]
    white = WHITE_ROUGHNESS[0] < figures.roughness < WHITE_ROUGHNESS[1]
    if uniform and white and figures.rms_g > GARBAGE_G:
        return "garbled"
    too_many = max(RAIL_SAMPLES * figures.hold, RAIL_SHARE * samples)
    railed = figures.rail_g >= LOWEST_RAIL_G and figures.at_rails >= too_many
    return "clipped" if railed and figures.rms_g > ALIVE_G else "good"


def channel_quality(samples: Floats) -> Quality:
    """For a second or a few of one channel, in g."""
    return classify(survey(np.array(samples, np.float32, ndmin=2))[0], len(samples))
