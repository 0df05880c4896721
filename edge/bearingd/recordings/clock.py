"""Time and index columns: telling them from sensors, and reading the rate and the gaps from them."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.errors import UserError
from bearingd.recordings.contents import Column, Table
from bearingd.recordings.units import DURATIONS_S, QUANTITIES, RATES_HZ

Times = NDArray[np.float64]

EARLIEST_DATE_S, LATEST_DATE_S = 6e8, 4e9  # 1989 to 2096: a time in between is a Unix time
GAP_STEPS = 2.5  # rounding can make a step twice the usual one, but no more
SHORTEST_RUN_ROWS = 500  # between gaps, on average: with more gaps than that, it is the clock that is wrong
CRYSTAL_TOLERANCE = 1e-4  # no converter's clock is better
LOOSEST_ROUNDING = 1e-3  # of a measured rate: a tenth of what a cage slips
RATE_TOLERANCE = 0.01  # two rates this near are the same
COARSEST_TICK_S = 1.5  # of a clock that repeats itself from row to row
FIRST_TIMES = 5  # enough to outvote a wrong one

_TIME_NAME = re.compile(r"t|ts|(rel|relative|elapsed|unix|date)?time(stamp)?|elapsed|epoch|zeit|temps|tiempo")
_INDEX_NAME = re.compile(r"idx|row|counter|(sample)?(no|nr|number|index)|sample|sequence|unnamed|date|hour|minute")
_FREQUENCY_NAME = re.compile(r"f|freq\w*|orders?|hz|cpm")
_UNIT_NAMES = {
    "seconds": "s",
    "second": "s",
    "sec": "s",
    "s": "s",
    "ms": "ms",
    "millis": "ms",
    "us": "us",
    "micros": "us",
}
_TIME_OF_DAY_S = np.array([3600, 60, 1, 1e-6])


class Clock(NamedTuple):
    """A row's time in seconds is the sum of these columns, weighted."""

    columns: list[int]
    weights: Times
    unit_is_stated: bool = True
    is_named: bool = True  # as a time; else it is known only by its climb

    def times(self, table: Table) -> Times:
        times: Times = table[:, self.columns[0]] * self.weights[0]
        for column, weight in zip(self.columns[1:], self.weights[1:], strict=True):
            times += table[:, column] * weight
        times[np.isinf(times)] = math.nan
        return times


class Pace(NamedTuple):
    rate_hz: float
    is_even: bool


class Counters(NamedTuple):
    """The columns that count time or rows."""

    places: set[int]
    clocks: list[Clock]  # best first: one named as a time, then the finest
    unexplained: list[int]  # those that either their names or their values alone put here


def find_counters(columns: Sequence[Column], head: Table) -> Counters:
    if len(columns) > 4 and _is_time_of_day(head[:, :4]):
        return Counters({0, 1, 2, 3}, [Clock([0, 1, 2, 3], _TIME_OF_DAY_S)], [])
    found = Counters(set(), [], [])
    is_spectrum = False
    for number, column in enumerate(columns):
        values = head[:, number].astype(np.float64)
        word = re.sub("[^a-z]", "", column.name.lower())
        unit = column.unit if column.unit in DURATIONS_S else _UNIT_NAMES.get(column.name.lower())
        is_time = bool(unit or _TIME_NAME.fullmatch(word))
        is_index = bool(_INDEX_NAME.fullmatch(word))
        is_named = is_time or is_index
        rises = climbs(values)
        # A short name may be a sensor's: T is also the tangential direction.
        if not rises and not (is_named and (len(word) > 2 or not _wavers(values))):
            continue
        if not is_time and len(found.places) == number and not word.endswith(("rpm", "speed")):
            is_spectrum |= bool(_FREQUENCY_NAME.fullmatch(word)) or column.unit in RATES_HZ
        if not (is_time or is_spectrum) and (column.unit == "rpm" or word.endswith(("rpm", "speed"))):  # a run-up
            continue
        found.places.add(number)
        if not is_named or (_wavers(values) and not is_time):
            found.unexplained.append(number)
        scale = DURATIONS_S[unit] if unit else _unix_scale(values[0])
        may_be_time = rises and not is_index and column.unit not in QUANTITIES
        if is_time or (may_be_time and (scale != 1 or (values != values.round()).any())):
            found.clocks.append(Clock([number], np.array([scale]), bool(unit) or scale != 1, is_time))
    if is_spectrum and not any(clock.is_named for clock in found.clocks):
        raise UserError("it is a spectrum, with a column of frequencies: export the time waveform instead")
    found.clocks.sort(key=lambda clock: (not clock.is_named, np.mean(np.diff(head[:, clock.columns[0]]) == 0)))
    return found


def clocks_of(channels: Sequence[int], counters: Counters, width: int) -> list[Clock]:
    """The best of the file's; or, where each channel stands after a time column of its own, those of these channels."""
    alike = {clock.columns[0]: clock for clock in counters.clocks if clock.is_named == counters.clocks[0].is_named}
    sensors = set(range(width)) - counters.places
    if not alike or not min(alike) < min(sensors) < max(alike) < max(sensors):
        return counters.clocks[:1]
    return [alike[place] for place in sorted({max(at for at in alike if at < channel) for channel in channels})]


def climbs(values: Times) -> bool:
    """Vibration falls as often as it rises. A counter falls only when it wraps or slips."""
    steps = np.diff(values)
    return bool(np.count_nonzero(steps > 0) > 20 * np.count_nonzero(steps < 0) + 2)


def _wavers(values: Times) -> bool:
    return bool(np.count_nonzero(np.diff(values) < 0) > len(values) / 20)


def _is_time_of_day(fields: Table) -> bool:
    """Hour, minute, second and microsecond, as PRONOSTIA has them."""
    hours, minutes, seconds, microseconds = fields.T.astype(np.float64)
    in_range = (hours <= 24) & (minutes <= 60) & (seconds <= 60) & (microseconds <= 1e6)
    whole = (fields[:, :3] == np.abs(np.round(fields[:, :3]))).all(axis=1)
    return bool(np.mean(in_range & whole) > 0.9 and climbs(microseconds))


def _unix_scale(value: float) -> float:
    """A Unix time shows its unit by its size. Any other is taken to be in seconds."""
    return next((scale for scale in (1e-9, 1e-6, 1e-3) if EARLIEST_DATE_S < value * scale < LATEST_DATE_S), 1.0)


def first_time(times: Times) -> float | None:
    """The first that agrees with its neighbours."""
    known = [time_s for time_s in times[:FIRST_TIMES].tolist() if math.isfinite(time_s)]
    return next((time_s for time_s in known if abs(time_s - statistics.median_low(known)) < COARSEST_TICK_S), None)


def date_s(time_s: float) -> float | None:
    return float(time_s) if EARLIEST_DATE_S < time_s < LATEST_DATE_S else None


def measure_pace(times: Times) -> Pace | None:
    """From a line through the longest unbroken stretch, since times are rounded and sometimes wrong. None if they
    are too few or too uneven, as when a computer stamps samples on their arrival."""
    breaks = [row for row, _ in Gaps(times).find(times)]
    if len(breaks) > 2 + len(times) / SHORTEST_RUN_ROWS:
        return None
    run = max(np.split(times, breaks), key=len)
    run = np.clip(run[1:-1], np.fmin(run[:-2], run[2:]), np.fmax(run[:-2], run[2:]))  # a median of three: no slips
    ticks = np.flatnonzero(np.diff(run) > 0) + 1  # a coarse clock is right only as it ticks
    if len(ticks) < 2:
        return None
    rows = ticks - ticks.mean()
    elapsed = run[ticks] - run[ticks[0]]
    step = (rows @ elapsed) / (rows @ rows)
    scatter = float(np.std(elapsed - step * rows))
    if scatter > np.diff(elapsed).max():  # more than rounding can make it
        return Pace(round_rate(np.ptp(ticks) / np.ptp(elapsed)), is_even=False)
    tolerance = min(max(2 * scatter / np.ptp(elapsed), CRYSTAL_TOLERANCE), LOOSEST_ROUNDING)
    return Pace(round_rate(1 / step, tolerance), is_even=True)


def has_another_rate(times: Times, rate_hz: float) -> bool:
    """The first and last times mostly settle it, far sooner than a fit to all."""
    if math.isclose((times[-1] - times[0]) * rate_hz, len(times) - 1, rel_tol=RATE_TOLERANCE):
        return False
    pace = measure_pace(times)
    return pace is not None and not math.isclose(pace.rate_hz, rate_hz, rel_tol=RATE_TOLERANCE)


def round_rate(rate_hz: float, tolerance: float = CRYSTAL_TOLERANCE) -> float:
    """The roundest rate within the relative tolerance."""
    candidates = (float(f"{rate_hz:.{digits}g}") for digits in range(2, 7))
    return next(rounded for rounded in candidates if abs(rounded / rate_hz - 1) <= tolerance)


class Gaps:
    """Follows a clock from chunk to chunk."""

    def __init__(self, head: Times) -> None:
        steps = np.diff(head)
        self._longest_step_s = GAP_STEPS * np.median(steps[steps > 0]) if (steps > 0).any() else math.inf
        self._before = np.full(2, math.nan)

    def find(self, times: Times) -> list[tuple[int, float]]:
        """Each row that does not follow the one before, and the time between them, negative if the clock went back."""
        times = np.concatenate([self._before, times])
        self._before = times[-2:]
        steps = np.diff(times)
        at = np.flatnonzero((steps[1:] < 0) | (steps[1:] > self._longest_step_s)) + 1
        step = steps[at]
        beside = steps.take([at - 1, at + 1], mode="clip")
        # Written to a fixed number of digits, a clock grows coarser as it runs, and repeats itself between ticks.
        ticked = (step > 0) & (step < COARSEST_TICK_S) & (beside == 0).any(axis=0)
        slipped = ((step * beside < 0) & (np.abs(step + beside) <= self._longest_step_s)).any(axis=0)  # for one row
        real = ~ticked & ~slipped
        return list(zip((at[real] - 1).tolist(), step[real].tolist(), strict=True))
