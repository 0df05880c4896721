"""One file of any format, with its channels chosen and in g."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bearingd.errors import UserError
from bearingd.recordings import calibration, channels, clock, units
from bearingd.recordings.contents import Column, Contents, Table
from bearingd.recordings.formats import read_contents
from bearingd.recordings.options import STANDARD_INPUT, ReadOptions
from bearingd.samples import Block, Floats

HEAD_ROWS = 1 << 16  # what is looked at to tell the columns apart: over a second at any rate
LONGEST_GAP_S = 1e8  # three years: more is a clock being set
ROUNDED_RATE = (0.001, 0.05)  # a stated rate this far from the time column's is nominal, or from a rounded interval

_TIME_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)(?:\D?(\d\d))?")
_UNIX_TIME_IN_NAME = re.compile(r"(?<!\d)(1\d{9})(\d{3})?(?!\d)")


def time_in_name(path: Path) -> float | None:
    """As in 2004.02.12.10.32.39, 20270104T081502Z or 1798790400. Taken as UTC."""
    if match := _UNIX_TIME_IN_NAME.search(path.name):
        return float(f"{match[1]}.{match[2] or 0}")
    with suppress(ValueError):
        if match := _TIME_IN_NAME.search(path.name):
            year, month, day, hour, minute, second = map(int, match.groups("0"))
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    return None


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading a file becomes a UserError that names it."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{path}: {error}") from error
    except Exception as error:  # the formats' libraries share no narrower base
        cause = getattr(error, "strerror", None) or f"damaged, or not what its name says ({error})"
        raise UserError(f"{path}: {cause}") from error


class Plan(NamedTuple):
    """How a file's columns become channels. The snapshots of a folder share the first one's."""

    columns: list[Column]  # all of the file's
    clock: clock.Clock | None
    places: list[int]  # of the channels among the columns, and then of the speed's column if there is one
    factors: Table  # for each place
    names: tuple[str, ...]  # of the channels
    unit: str  # in words
    velocities: list[int]  # the channels that are yet to be differentiated
    speed: channels.SpeedColumn | None
    axial: list[int]
    left_out: list[str]


def _plan(path: Path, contents: Contents, head: Table, options: ReadOptions) -> Plan:
    counting, found_clock = clock.find_clock(contents.columns, head)
    places = [place for place in range(len(contents.columns)) if place not in counting]
    sensors = [contents.columns[place] for place in places]
    if len(counting) == 4 and sensors == [Column(), Column()] and path.name.startswith("acc_"):
        sensors = [Column("horizontal", "g"), Column("vertical", "g")]  # PRONOSTIA
    sensors = channels.name_all(sensors)
    values = [np.ascontiguousarray(head[:, place]) for place in places]
    chosen, speed, pulse_trains, left_out = channels.choose(sensors, values, options)
    gains = [
        calibration.Gain(1.0, "pulses as recorded")  # named on purpose, as for a replayed tachometer
        if n in pulse_trains and sensors[n].unit not in units.ACCELERATIONS_G
        else calibration.gain(sensors[n], values[n], options)
        for n in chosen
    ]
    unstated = [places[n] for n, gain in zip(chosen, gains, strict=True) if gain.words == calibration.UNSTATED]
    if unstated:
        calibration.require_possible_in_g(head[:, unstated])
    kept = [sensors[n] for n in chosen]
    return Plan(
        columns=list(contents.columns),
        clock=found_clock,
        places=[places[n] for n in chosen] + ([places[speed.number]] if speed else []),
        factors=np.array([gain.factor for gain in gains] + ([speed.rpm_each or 1.0] if speed else [])),
        names=tuple(column.name for column in kept),
        unit=" and ".join(dict.fromkeys(gain.words for gain in gains)),
        velocities=[n for n, gain in enumerate(gains) if gain.is_velocity],
        speed=speed,
        axial=[chosen.index(n) for n in channels.find(options.axial, sensors, "--axial") if n in chosen],
        left_out=left_out,
    )


def _named_like(plan: Plan, earlier: Plan) -> Plan:
    """A snapshot with an earlier one's channels, in another order or letter case, gives them as that one did."""
    own, wanted = ([name.casefold() for name in each.names] for each in (plan, earlier))
    if sorted(own) != sorted(set(wanted)):
        return plan
    order = [own.index(name) for name in wanted]
    with_speed = [*order, *range(len(order), len(plan.places))]
    return plan._replace(
        places=[plan.places[number] for number in with_speed],
        factors=plan.factors[with_speed],
        names=earlier.names,
        velocities=[order.index(number) for number in plan.velocities],
        axial=[order.index(number) for number in plan.axial],
    )


def _precedence(contents: Contents, path: Path) -> tuple[bool, int]:
    """A variable named as the file is, like X175_DE_time in 175.mat, comes before any other; then the largest."""
    own_name = re.compile(rf"(X0*)?{re.escape(path.stem)}(?![^\W_])", re.IGNORECASE)
    is_named = any(own_name.match(column.name) for column in contents.columns)
    return not is_named, -contents.rows * len(contents.columns)


class SignalFile:
    """The rate and the times are the file's own, or None. `clock_s` is its first time, even if that is no date.

    Its chunks hold the channels, and then the speed's column if it has one.
    """

    plan: Plan
    contents: Contents
    _head: Table  # the first chunk, kept only if it is the whole file

    def __init__(self, path: Path, options: ReadOptions, like: "SignalFile | None" = None) -> None:
        """`like` is an earlier snapshot of the same series."""
        self.path = path
        self._given_hz = options.rate_hz
        with blamed_on(path):
            alike = like.contents.read_alike(path) if like and like.contents.read_alike else None
            found = [alike] if alike else sorted(read_contents(path, options), key=lambda each: _precedence(each, path))
            if path == STANDARD_INPUT:  # --channels has named all its columns, the speed's too
                vibration = (name for name in options.channels if name not in (options.tachometer, options.speed))
                options = replace(options, channels=tuple(vibration))
            self._choose(found, options, like.plan if like else None)
        contents, plan = self.contents, self.plan
        others = [column.name or "an array" for other in found if other is not contents for column in other.columns]
        self.left_out = [] if options.channels else [*plan.left_out, *contents.passed_over, *others]
        self._times = plan.clock.times(self._head[:HEAD_ROWS]) if plan.clock else np.empty(0)
        self.clock_s = clock.first_time(self._times)
        self.start_s = contents.start_s or clock.date_s(self.clock_s or 0) or time_in_name(path)
        if len(self._head) != contents.rows:
            self._head = self._head[:0].copy()

    def _choose(self, found: list[Contents], options: ReadOptions, earlier: Plan | None) -> None:
        """Takes the first set of columns that has the channels wanted."""
        refusals = []
        for contents in found:
            self.contents = contents
            self._head = next(contents.chunks(), np.empty((0, 0)))
            if not len(self._head):
                raise UserError("it holds no samples")
            try:
                if earlier and earlier.columns == list(contents.columns):
                    self.plan = earlier
                else:
                    self.plan = _plan(self.path, contents, self._head[:HEAD_ROWS], options)
                    self.plan = _named_like(self.plan, earlier) if earlier else self.plan
                return
            except channels.NotAmongThese as error:
                refusals.append(error)
        raise refusals[0] if refusals else UserError("it holds no signal")

    @cached_property
    def _clock_hz(self) -> float | None:
        return clock.measure_rate(self._times) if len(self._times) else None

    @property
    def rate_hz(self) -> float | None:
        stated_hz, clock_hz = self.contents.rate_hz, self._clock_hz
        if stated_hz and clock_hz and ROUNDED_RATE[0] < abs(stated_hz / clock_hz - 1) < ROUNDED_RATE[1]:
            return clock_hz
        return stated_hz or clock_hz

    def has_rate(self, rate_hz: float, tolerance: float) -> bool:
        """True also if it does not say. The first and last times mostly settle it, far sooner than a fit to all."""
        times = self._times
        if len(times) and math.isclose((times[-1] - times[0]) * rate_hz, len(times) - 1, rel_tol=tolerance):
            return True
        return math.isclose(self.rate_hz or rate_hz, rate_hz, rel_tol=tolerance)

    def _tables(self) -> Iterator[Table]:
        with blamed_on(self.path):
            yield from [self._head] if len(self._head) else self.contents.chunks()

    def _in_g(self, table: Table) -> Floats:
        plan = self.plan
        if plan.places == list(range(table.shape[1])) and (plan.factors == 1).all() and table.dtype == np.float32:
            return np.ascontiguousarray(table)
        samples = np.empty((len(table), len(plan.places)), np.float32)
        with np.errstate(over="ignore"):
            for number, (place, factor) in enumerate(zip(plan.places, plan.factors, strict=True)):
                np.multiply(table[:, place], factor, out=samples[:, number], casting="unsafe")
        for number in plan.velocities:
            samples[:, number] = calibration.derivative(samples[:, number], self._given_hz or self.rate_hz or math.nan)
        return samples

    def chunks(self) -> Iterator[Floats]:
        return map(self._in_g, self._tables())

    def blocks(self) -> Iterator[Block]:
        """The file as a stream, with a gap wherever a sound time column has one."""
        gaps = clock.Gaps(self._times)
        counter = 0
        fresh = True
        for table in self._tables():
            samples = self._in_g(table)
            start = 0
            found = gaps.find(self.plan.clock.times(table)) if self.plan.clock and self._clock_hz else []
            for row, step_s in [*found, (len(table), None)]:
                if row > start:
                    yield Block(counter, samples[start:row], fresh)
                    counter += row - start
                    start = row
                    fresh = False
                if step_s is not None and self._clock_hz:
                    fresh = fresh or not 0 < step_s < LONGEST_GAP_S
                    counter += 0 if fresh else round(step_s * self._clock_hz) - 1
