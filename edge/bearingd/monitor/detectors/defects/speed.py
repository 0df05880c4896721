"""The shaft's speed in a record, chosen together with the defect that it would imply."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.bearings import Orders
from bearingd.monitor.detectors.defects.spectra import NOISE_HEIGHT, Spectra
from bearingd.monitor.operation.lines import MAINS_DRIFT, MAINS_HZ
from bearingd.samples import Floats

Doubles = NDArray[np.floating[Any]]

MULTIPLES = np.arange(1, 9)
WEIGHTS = MULTIPLES**-0.75
TALLEST = 5.0  # a line counts no more for being taller, so that one tone cannot outvote a family
HUM_WEIGHT = 0.5  # of a line at a multiple of the mains frequency
TONE_LEAD = 0.9  # 4 dB
RESOLVING_TURNS = 7  # fewer cannot tell a shaft harmonic from its neighbours
PEAK_ERROR = 0.15  # cells of resolution by which noise moves a tall line
CANDIDATES = 6  # the best speeds by the shaft's lines alone, among which the defects choose
CREDIBLE = 6.0  # the score of two clear lines
FAINT = 3.0  # and of one
PLAIN_STRIKES = 4.5  # the score of a defect's family that noise cannot make
AMPLE = 16.0  # a score levels off here, since a defect's own family is often richer than the shaft's

ANY_HZ = (2.0, 200.0)  # searched when no speed is given
COMMON_HZ = (10.0, 62.0)  # where motors on the mains run
UNCOMMON_COST = 7.0  # for each octave outside those, when no speed is given
NAMEPLATE_ERROR = 0.04  # a nameplate gives the speed at full load or the synchronous one
NAMEPLATE_BONUS = 4.0  # under the score of two lines, so that the shaft's own overrule it
TRACKER_ERROR, TRACKER_BONUS = 0.01, 3.0  # it sees the shaft's displacement, but can be out by a simple ratio
SIGNAL_ERROR = 0.04  # a drive reports its output frequency, without the motor's slip
DEFECT_WEIGHT = 0.45  # low, so that a defect breaks ties between speeds but cannot overrule the shaft's lines
STRONGEST_BONUS = 2.0  # more, if that defect accounts for the strongest strikes
ORDER_ERROR = 0.015  # of a defect's order, when it is to vouch for a speed


class Speed(NamedTuple):
    hz: float
    credible: bool  # measured, shown by the shaft's lines, or given as a narrow range
    score: float  # of the shaft's lines


class _Implied(NamedTuple):
    place: int  # among the speeds that are searched
    score: float  # of the shaft's lines there, or the cage's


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
    low_hz, high_hz = (rpm_range[0] / 60, rpm_range[1] / 60) if rpm_range else ANY_HZ
    expected_hz = nominal_rpm and nominal_rpm / 60
    if spectra.measured and spectra.tracked_hz:
        expected_hz = spectra.tracked_hz
        low_hz = high_hz = expected_hz
    given = high_hz <= low_hz * (1 + 2 * NAMEPLATE_ERROR)
    low_hz = max(low_hz * (1 - SIGNAL_ERROR), RESOLVING_TURNS / spectra.seconds)
    high_hz *= 1 + SIGNAL_ERROR
    if low_hz >= (expected_hz or high_hz):
        return Speed(expected_hz, given, 0.0) if expected_hz else None

    speeds_hz = np.arange(low_hz, high_hz, min(spectra.bin_hz / len(MULTIPLES), low_hz / 200))
    envelope = _earned(spectra.tallest[:, 0] - 1)
    shaft = _shaft_scores(spectra, speeds_hz, strikes_above_hz=np.inf if expected_hz else COMMON_HZ[1])
    as_expected = np.abs(speeds_hz / (expected_hz or np.inf) - 1) <= NAMEPLATE_ERROR
    preference = _preference(speeds_hz, expected_hz, spectra.tracked_hz)
    implied = _implied_speeds(spectra, speeds_hz, shaft, preference, bearings)
    for index, lines in implied:
        shaft[index] = lines
    scores = _levelled(shaft) + preference
    near = int(np.where(as_expected, scores, -np.inf).argmax())
    candidates = [near, *_tallest_peaks(speeds_hz, scores), *(each.place for each in implied)]
    vouched = [_defect_score(spectra, envelope, speeds_hz[index], bearings) for index in candidates]
    support = np.where(as_expected[candidates], 1, np.minimum(shaft[candidates] / CREDIBLE, 1))
    bonus = DEFECT_WEIGHT * np.array(vouched) + STRONGEST_BONUS * np.isin(candidates, [each.place for each in implied])
    best = candidates[int((scores[candidates] + support * bonus).argmax())]
    if shaft[best] < CREDIBLE:
        strikes_fit = vouched[0] >= max(vouched) or any(as_expected[each.place] for each in implied)
        if implied and not (as_expected[near] and (shaft[near] >= FAINT or strikes_fit)):
            best = max(implied, key=lambda each: each.score).place
        elif expected_hz:
            best = near
        else:
            return None
    speed_hz = _refined_hz(spectra, float(speeds_hz[best]))
    return Speed(speed_hz, given or bool(shaft[best] >= CREDIBLE), float(shaft[best]))


def strongest_strikes_hz(spectra: Spectra, lowest_hz: float) -> float | None:
    """The rate of the plainest family in the whitened envelopes, whatever makes it."""
    rates_hz = np.arange(lowest_hz, len(spectra.raw) * spectra.bin_hz / 2, spectra.bin_hz / 3)
    scores = WEIGHTS[:3] @ _earned(spectra.tallest[:, 0] - 1)[spectra.bins(MULTIPLES[:3, None] * rates_hz)]
    scores[mains_distance(spectra, rates_hz) < 0.5] = 0
    return float(rates_hz[scores.argmax()]) if scores.max(initial=0) >= PLAIN_STRIKES else None


def _implied_speeds(
    spectra: Spectra, speeds_hz: Doubles, shaft: Doubles, preference: Doubles, bearings: Sequence[Orders]
) -> list[_Implied]:
    """The speeds at which the strongest strikes would be one of the defects.

    A damaged inner race shows the shaft's speed as it passes through the load, and a damaged element the cage's.
    Only an outer race may show neither.
    """
    rate_hz = strongest_strikes_hz(spectra, 2 * speeds_hz[0]) if bearings else None
    if rate_hz is None:
        return []
    implied = []
    for orders in bearings:
        for order in _strike_orders(orders):
            near = np.flatnonzero(np.abs(speeds_hz * order / rate_hz - 1) < ORDER_ERROR)
            if not len(near):
                continue
            lines = shaft[near]
            if order == 2 * orders.bsf:
                lines = np.maximum(lines, _shaft_scores(spectra, orders.ftf * speeds_hz[near]))
            shown = lines.max() >= FAINT
            best = (_levelled(lines) + preference[near]).argmax() if shown else len(near) // 2
            if shown or order == orders.bpfo:
                implied.append(_Implied(int(near[best]), float(lines[best])))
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


def _shaft_scores(
    spectra: Spectra, speeds_hz: Doubles, hum_weight: float = HUM_WEIGHT, strikes_above_hz: float = np.inf
) -> Doubles:
    """A higher harmonic counts for no more than the first two do, or any family would pass for a shaft's.

    Over `strikes_above_hz` those two must be tones: taller in the spectrum than in the envelope.
    """
    bins = spectra.bins(MULTIPLES[:, None] * speeds_hz)
    top = int(bins.max()) + 1
    lines = _earned(spectra.raw[:top] - 0.5) + _earned(np.maximum(*spectra.tallest[:top].T) - 0.8)
    lines[mains_distance(spectra, np.arange(top) * spectra.bin_hz) < 0.7] *= hum_weight
    found = lines[bins]
    is_tone = spectra.raw[bins[:2]] > spectra.tallest[bins[:2]].max(axis=2) + TONE_LEAD
    first, second = found[:2] * (is_tone | (bins[:2] * spectra.bin_hz < strikes_above_hz))
    np.minimum(found, np.maximum(first, second / 2), out=found)
    return np.asarray(WEIGHTS @ found)


def _earned(heights: Floats) -> Floats:
    """Levels off smoothly, so that a tall line still has a peak to place the speed by."""
    return np.asarray(TALLEST * np.tanh(np.maximum(heights - NOISE_HEIGHT, 0) / TALLEST))


def _levelled(scores: Doubles) -> Doubles:
    return np.asarray(AMPLE * np.tanh(scores / AMPLE))


def _preference(speeds_hz: Doubles, expected_hz: float | None, tracked_hz: float | None) -> Doubles:
    if expected_hz:
        bonus = NAMEPLATE_BONUS / (1 + ((speeds_hz / expected_hz - 1) / NAMEPLATE_ERROR) ** 2)
    else:
        bonus = -UNCOMMON_COST * np.abs(np.log2(speeds_hz / np.clip(speeds_hz, *COMMON_HZ)))
    if tracked_hz:
        bonus += TRACKER_BONUS / (1 + ((speeds_hz / tracked_hz - 1) / TRACKER_ERROR) ** 2)
    return np.asarray(bonus)


def _tallest_peaks(speeds_hz: Doubles, scores: Doubles) -> list[int]:
    left = scores.copy()
    peaks: list[int] = []
    while len(peaks) < CANDIDATES and left.max() > -np.inf:
        peaks.append(int(left.argmax()))
        first, last = speeds_hz.searchsorted(speeds_hz[peaks[-1]] * np.array([0.95, 1.05]))
        left[first:last] = -np.inf
    return peaks


def _strike_orders(orders: Orders) -> tuple[float, float, float]:
    return orders.bpfo, orders.bpfi, 2 * orders.bsf


def _defect_score(spectra: Spectra, envelope: Floats, speed_hz: float, bearings: Sequence[Orders]) -> float:
    """The best family of three harmonics at any defect's order, without the lines that the shaft already counts."""
    if not bearings:
        return 0.0
    orders = np.ravel([_strike_orders(each) for each in bearings])
    steps = 3 + int(6 * ORDER_ERROR * orders.max() * speed_hz / spectra.bin_hz)
    rates_hz: Doubles = speed_hz * np.outer(orders, np.linspace(1 - ORDER_ERROR, 1 + ORDER_ERROR, steps))
    lines_hz: Doubles = rates_hz * MULTIPLES[:3, None, None]
    apart = distance_hz(lines_hz, speed_hz) * spectra.seconds > 1
    return float((envelope[spectra.bins(lines_hz)] * apart).sum(axis=0).max())
