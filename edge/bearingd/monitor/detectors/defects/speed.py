"""The tracker's speed, placed finely on a record's lines. Only a defect's strikes can put another in its place."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.bearings import Orders
from bearingd.monitor.detectors.defects.spectra import NOISE_HEIGHT, Spectra
from bearingd.monitor.measure.shaft import Settled
from bearingd.monitor.operation.lines import MAINS_DRIFT, MAINS_HZ
from bearingd.monitor.operation.search import COMMON_RPM, SLIP, WRONG_NAMEPLATE
from bearingd.samples import Floats

Doubles = NDArray[np.floating[Any]]

MULTIPLES = np.arange(1, 9)
WEIGHTS = MULTIPLES**-0.75
TALLEST = 5.0  # a line counts no more for being taller, so that one tone cannot outvote a family
HUM_WEIGHT = 0.5  # of a line at a multiple of the mains frequency
RESOLVING_TURNS = 7  # fewer cannot tell a shaft harmonic from its neighbours
PEAK_ERROR = 0.15  # cells of resolution by which noise moves a tall line
CREDIBLE = 6.0  # the score of two clear lines
FAINT = 3.0  # and of one
PLAIN_STRIKES = 4.5  # the score of a defect's family that noise cannot make
AMPLE = 16.0  # a score levels off here, since a defect's own family is often richer than the shaft's

ANY_HZ = (2.0, 200.0)  # where strikes may put the speed when none is given
COMMON_HZ = (COMMON_RPM[0] / 60, COMMON_RPM[1] / 60)
UNLIKELY_COST = 7.0  # for each octave outside the range that was given, or else the common one
NAMEPLATE_ERROR = SLIP
EXPECTED_BONUS = 4.0  # for the tracker's speed and for the nameplate's: under the score of two lines
STRIKES_BONUS = 6.0  # for a speed at which the strongest strikes are a defect's
ORDER_ERROR = 0.015  # of a defect's order, and of the tracker's speed


class Speed(NamedTuple):
    hz: float
    credible: bool  # measured, shown by the shaft's lines, or given as a narrow range
    score: float  # of the shaft's lines
    tracked_hz: float | None = None
    is_shown: bool = False  # the record has lines at the nameplate's speed that no single window showed
    is_implied: bool = False  # it was tried only because some strikes would be a defect's at this speed

    @property
    def stands_alone(self) -> bool:
        """Whether it is credible without a defect to vouch for it."""
        return self.credible and not self.is_implied

    def settled(self, is_named: bool) -> Settled | None:
        """What the tracker may take from this record, in which a defect `is_named` or not."""
        return Settled(self.hz, self.tracked_hz) if is_named or self.is_shown else None


def distance_hz(hz: Doubles, spacing_hz: float) -> Doubles:
    """To the nearest multiple of the spacing."""
    return np.asarray(np.abs(hz - np.maximum(np.rint(hz / spacing_hz), 1) * spacing_hz))


def mains_distance(spectra: Spectra, hz: Doubles) -> Doubles:
    """To the nearest multiple of a mains frequency, in cells of resolution, less what the mains may drift."""
    nearest_hz = np.minimum(*(distance_hz(hz, mains_hz) for mains_hz in MAINS_HZ))
    return np.asarray(np.maximum(nearest_hz - MAINS_DRIFT / 2 * hz, 0) * spectra.seconds)


def find_speed(
    spectra: Spectra, rpm_range: tuple[float, float] | None, nominal_rpm: float | None, bearings: Sequence[Orders]
) -> Speed | None:
    """None if nothing shows a speed and none was given."""
    tracked_hz, nominal_hz = spectra.tracked_hz, nominal_rpm and nominal_rpm / 60
    if tracked_hz and spectra.measured:
        return _placed(spectra, tracked_hz, SLIP)._replace(credible=True)
    if rpm_range and nominal_hz and not _differ(*rpm_range, 2 * SLIP):
        given = _placed(spectra, nominal_hz, 2 * SLIP)
        return given._replace(credible=True, is_shown=given.credible)

    expected = None
    if tracked_hz and not spectra.in_doubt:
        expected = _placed(spectra, tracked_hz, ORDER_ERROR)._replace(credible=True)
    elif nominal_hz:
        expected = _placed(spectra, nominal_hz, SLIP)
        expected = expected._replace(is_shown=expected.credible)
    likely_hz = (rpm_range[0] / 60, rpm_range[1] / 60) if rpm_range else COMMON_HZ
    possible_hz = (likely_hz[0] * (1 - SLIP), WRONG_NAMEPLATE * nominal_hz) if nominal_hz else ANY_HZ
    # Any strikes are some speed's defect, so lines must show that speed too. Only an outer race makes none.
    is_only_range = rpm_range and nominal_rpm == rpm_range[1] and not (expected and expected.credible)
    implied = [
        speed
        for part, speed in _implied_speeds(spectra, possible_hz, bearings)
        if speed.credible or (is_only_range and part == "outer_race" and likely_hz[0] <= speed.hz <= likely_hz[1])
    ]

    def worth(speed: Speed) -> float:
        expectations = sum(not _differ(speed.hz, hz) for hz in (tracked_hz, nominal_hz) if hz)
        octaves = abs(math.log2(speed.hz / min(max(speed.hz, likely_hz[0]), likely_hz[1])))
        return AMPLE * math.tanh(speed.score / AMPLE) + EXPECTED_BONUS * expectations - UNLIKELY_COST * octaves

    best = max(implied, key=worth, default=None)
    if best is None or (expected and worth(best) + STRIKES_BONUS < worth(expected)):
        return expected
    if expected and not _differ(best.hz, expected.hz):
        return expected if expected.credible else best
    return best._replace(is_implied=True)


def _differ(hz: float, other_hz: float, share: float = SLIP) -> bool:
    return abs(hz / other_hz - 1) > share


def _placed(spectra: Spectra, hz: float, reach: float, line_order: float = 1.0) -> Speed:
    """The speed within that share of `hz` that its lines fit best. They are the harmonics of `line_order`."""
    if hz * spectra.seconds < RESOLVING_TURNS:
        return Speed(hz, False, 0.0, spectra.tracked_hz)
    steps = math.ceil(reach * hz / min(spectra.bin_hz / len(MULTIPLES), hz / 200))
    offsets = np.arange(-steps, steps + 1) / steps
    speeds_hz = hz * (1 + reach * offsets)
    lines = _shaft_scores(spectra, speeds_hz)
    if line_order != 1:
        lines = np.maximum(lines, _shaft_scores(spectra, line_order * speeds_hz))
    best = int((lines + FAINT / 2 / (1 + offsets**2)).argmax())
    score = float(lines[best])
    return Speed(_refined_hz(spectra, float(speeds_hz[best])), score >= CREDIBLE, score, spectra.tracked_hz)


def strongest_strikes_hz(spectra: Spectra, lowest_hz: float) -> float | None:
    """The rate of the plainest family in the whitened envelopes, whatever makes it."""
    rates_hz = np.arange(lowest_hz, len(spectra.raw) * spectra.bin_hz / 2, spectra.bin_hz / 3)
    scores = WEIGHTS[:3] @ _earned(spectra.tallest[:, 0] - 1)[spectra.bins(MULTIPLES[:3, None] * rates_hz)]
    scores[mains_distance(spectra, rates_hz) < 0.5] = 0
    return float(rates_hz[scores.argmax()]) if scores.max(initial=0) >= PLAIN_STRIKES else None


def _implied_speeds(
    spectra: Spectra, range_hz: tuple[float, float], bearings: Sequence[Orders]
) -> list[tuple[str, Speed]]:
    """The speeds at which the strongest strikes would be each part's. An element's is shown by the cage's lines too."""
    lowest_hz = 2 * max(range_hz[0], RESOLVING_TURNS / spectra.seconds)
    rate_hz = strongest_strikes_hz(spectra, lowest_hz) if bearings else None
    if rate_hz is None:
        return []
    implied = []
    for orders in bearings:
        for part, order in orders.strikes().items():
            if range_hz[0] <= rate_hz / order <= range_hz[1]:
                line_order = orders.ftf if part == "rolling_element" else 1.0
                implied.append((part, _placed(spectra, rate_hz / order, ORDER_ERROR, line_order)))
    return implied


def _refined_hz(spectra: Spectra, speed_hz: float) -> float:
    """Keeps close to the peak of a tall line at the shaft's own speed.

    A motor's magnetic lines, and some defects', lie just beside the shaft's harmonics and pull a short record aside.
    """
    cell_hz = 1 / spectra.seconds
    first, last = spectra.bins([speed_hz - cell_hz, speed_hz + cell_hz])
    if last <= first:
        return speed_hz
    heights = spectra.raw[first : last + 1]
    peak = int(heights.argmax())
    if peak in (0, last - first) or heights[peak] < TALLEST:
        return speed_hz
    below, top, above = heights[peak - 1 : peak + 2]
    peak_hz = float(first + peak + 0.5 * (above - below) / (2 * top - below - above + 1e-6)) * spectra.bin_hz
    if abs(peak_hz - speed_hz) < PEAK_ERROR * cell_hz:
        return speed_hz
    speeds_hz = peak_hz + PEAK_ERROR * cell_hz * np.linspace(-1, 1, 9)
    return float(speeds_hz[_shaft_scores(spectra, speeds_hz, 1.0).argmax()])


def _shaft_scores(spectra: Spectra, speeds_hz: Doubles, hum_weight: float = HUM_WEIGHT) -> Doubles:
    """A higher harmonic counts for no more than the first two do, or any family would pass for a shaft's."""
    bins = spectra.bins(MULTIPLES[:, None] * speeds_hz)
    found = _earned(spectra.raw[bins] - 0.5) + _earned(spectra.tallest[bins].max(axis=2) - 0.8)
    found[mains_distance(spectra, bins * spectra.bin_hz) < 0.7] *= hum_weight
    np.minimum(found, np.maximum(found[0], found[1] / 2), out=found)
    return np.asarray(WEIGHTS @ found)


def _earned(heights: Floats) -> Floats:
    """Levels off smoothly, so that a tall line still has a peak to place the speed by."""
    return np.asarray(TALLEST * np.tanh(np.maximum(heights - NOISE_HEIGHT, 0) / TALLEST))
