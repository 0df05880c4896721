"""The time-domain figures of a window, and the marks that a bad sensor or link leaves in it."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bearingd.dsp.jit import kernel
from bearingd.samples import Floats

BLOCK = 128  # short enough for float32 sums to stay exact, and for a frozen stretch to fill whole blocks
RING_SAMPLES = 8  # a structure that was struck is still ringing this many readings later
LONGEST_HOLD = 32.0  # samples: a value that lasts longer is silence, not a slow sensor
ALL_BUT_SIGN = 0x7FFFFFFF


class Survey(Struct, frozen=True):
    """One channel. Everything but `mean_g` and `rail_g` is computed after removing the mean."""

    mean_g: float
    rms_g: float
    peak_g: float
    kurtosis: float
    roughness: float  # power of the first difference over twice the power: 1 for white noise
    rail_g: float  # the largest raw value, in size
    at_rails: float  # how many samples equal the highest or the lowest
    frozen_share: float  # of the window, in which the value did not change
    drift_g: float  # from the first quarter's mean to the last's; 0 unless every quarter moves the same way
    cliff: float  # how many times smaller the signal is just after its loudest stretch ends
    hold: float  # samples for which a value between the rails lasts: over 1 if polled faster than the sensor updates


@kernel
def _total(x: Floats) -> float:
    total = np.float32(0)
    for i in range(len(x)):
        total += x[i]
    return float(total)


@kernel
def _ordered(bits: np.int32) -> np.int32:
    """A float's bits as an integer that sorts as the float does, and back again. Only integers' extremes vectorise."""
    return np.int32(bits ^ np.int32(bits >> 31) & ALL_BUT_SIGN)


@kernel
def _extremes(x: Floats) -> tuple[np.float32, np.float32]:
    bits = x.view(np.int32)
    low = high = _ordered(bits[0])
    for i in range(len(bits)):
        low = min(low, _ordered(bits[i]))
        high = max(high, _ordered(bits[i]))
    return np.int32(_ordered(low)).view(np.float32), np.int32(_ordered(high)).view(np.float32)


@kernel
def _cliff(x: Floats, mean: float, peak: float, start: int, ring: int) -> float:
    last, i = -1, start
    while i < len(x) and (last < 0 or i < start + BLOCK or i <= last + ring):
        if abs(x[i] - mean) > peak / 4:
            last = i
        i += 1
    if last < 0 or last + ring >= len(x):
        return 1.0
    after = 1e-9
    for i in range(last + 1, last + 1 + ring):
        after = max(after, abs(x[i] - mean))
    return float(abs(x[last] - mean) / after)


@kernel
def _survey(samples: Floats, table: NDArray[np.float64]) -> None:
    n = samples.shape[1]
    quarter = n // 4
    for channel in range(len(samples)):
        x = samples[channel]
        low, high = _extremes(x)
        a, b = _total(x[:quarter]), _total(x[quarter : 2 * quarter])
        c, d = _total(x[2 * quarter : 3 * quarter]), _total(x[3 * quarter : 4 * quarter])
        mean = np.float32((a + b + c + d + _total(x[4 * quarter :])) / n)
        squares = fourths = steps = loudest = 0.0
        rails = frozen = repeats = 0
        loudest_at = n - 1
        for start in range(0, n - 1, BLOCK):
            now, then = x[start : min(start + BLOCK, n - 1)], x[start + 1 :]
            square = fourth = step = count = same = np.float32(0)
            for i in range(len(now)):
                power, change = (now[i] - mean) * (now[i] - mean), then[i] - now[i]
                square += power
                fourth += power * power
                step += change * change
                at_rail = (now[i] == low) | (now[i] == high)
                count += np.float32(at_rail)
                same += np.float32((change == 0) & ~at_rail)
            squares += float(square)
            fourths += float(fourth)
            steps += float(step)
            rails += int(count)
            repeats += int(same)
            frozen += len(now) if step == 0 else 0
            if fourth > loudest:
                loudest, loudest_at = float(fourth), start
        peak, row = float(max(high - mean, mean - low)), table[channel]
        row[0], row[1], row[2] = mean, np.sqrt(squares / (n - 1)), peak
        row[3], row[4] = (n - 1) * fourths / (squares * squares), steps / (2 * squares)
        row[5], row[6], row[7] = max(high, -low), rails, frozen / (n - 1)
        row[8] = abs(d - a) / quarter if (a < b < c < d) or (a > b > c > d) else 0.0
        hold = min((n - rails) / (n - rails - repeats), LONGEST_HOLD)
        row[9], row[10] = _cliff(x, float(mean), peak, loudest_at, int(RING_SAMPLES * hold)), hold


def survey(samples: Floats) -> list[Survey]:
    """For samples shaped (channels, samples)."""
    table = np.empty((len(samples), len(Survey.__struct_fields__)))
    _survey(samples, table)
    return [Survey(*row) for row in table.tolist()]
