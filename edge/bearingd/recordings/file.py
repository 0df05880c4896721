"""One file of any format, with its channels chosen and in g."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from bearingd.errors import UserError
from bearingd.recordings import calibration, channels, clock
from bearingd.recordings.contents import Contents, Table
from bearingd.recordings.formats import read_contents
from bearingd.recordings.options import STANDARD_INPUT, ReadOptions
from bearingd.recordings.plan import Plan, make_plan, named_like
from bearingd.samples import Block, Floats

HEAD_ROWS = 1 << 16  # what is looked at to tell the columns apart: over a second at any rate
LONGEST_GAP_S = 1e8  # three years: more is a clock being set
SAME_RATE = 0.001  # a stated rate this near the time column's is the more exact
RATES_HZ = (1000, 200_000)  # that can be analysed: the least holds a shaft's first orders, as a handheld's 400 Hz span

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
        self._notes: dict[str, str] = {}  # from reading it, by their topics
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
                    self.plan = make_plan(self.path, contents, self._head[:HEAD_ROWS], options)
                    self.plan = named_like(self.plan, earlier) if earlier else self.plan
                return
            except channels.NotAmongThese as error:
                refusals.append(error)
        raise refusals[0] if refusals else UserError("it holds no signal")

    @property
    def notes(self) -> list[str]:
        return [*self.contents.notes, *self.plan.notes, *self._notes.values()]

    @cached_property
    def pace(self) -> clock.Pace | None:
        """Of its time column."""
        return clock.measure_pace(self._times) if len(self._times) else None

    @property
    def rate_hz(self) -> float | None:
        """A time column belongs to these very samples. A stated rate may be nominal, or that of a front end."""
        stated_hz = self.contents.settings.rate_hz
        if not (self.pace and self.plan.clock):
            return stated_hz
        clock_hz = self.pace.rate_hz
        are_seconds = self.plan.clock.unit_is_stated or RATES_HZ[0] / 2 < clock_hz <= RATES_HZ[1]
        if stated_hz and (not are_seconds or math.isclose(stated_hz, clock_hz, rel_tol=SAME_RATE)):
            return stated_hz
        return clock_hz

    def doubts_of_rate(self, rate_hz: float) -> Iterator[str]:
        """What in the file speaks against the rate that it gives."""
        by_clock = self.pace is not None and math.isclose(self.pace.rate_hz, rate_hz, rel_tol=clock.RATE_TOLERANCE)
        stated = self.contents.settings.rates_hz
        if others := [f"{hz:g}" for hz in stated if not math.isclose(hz, rate_hz, rel_tol=clock.RATE_TOLERANCE)]:
            source = ", as its time column has it" if by_clock else ""
            yield f"read at {rate_hz:g} Hz{source}, though it also states {' and '.join(others[:4])} Hz"
        if self.plan.clock and not by_clock:
            in_other_unit = self.pace and abs(math.remainder(math.log10(rate_hz / self.pace.rate_hz), 3)) < 0.005
            if not in_other_unit:
                yield f"read at the stated {rate_hz:g} Hz, which its time column does not confirm"

    def has_rate(self, rate_hz: float) -> bool:
        """True also if it does not say."""
        if len(self._times) and self.contents.settings.rate_hz is None:
            return not clock.has_another_rate(self._times, rate_hz)
        return math.isclose(self.rate_hz or rate_hz, rate_hz, rel_tol=clock.RATE_TOLERANCE)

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
            found = []
            if self.plan.clock and self.pace:
                times = self.plan.clock.times(table)
                found = gaps.find(times)
                self._note_changes(times, found, self.pace.rate_hz)
            for row, step_s in [*found, (len(table), None)]:
                if row > start:
                    yield Block(counter, samples[start:row], fresh)
                    counter += row - start
                    start = row
                    fresh = False
                if step_s is not None and self.pace:
                    fresh = fresh or not 0 < step_s < LONGEST_GAP_S
                    counter += 0 if fresh else round(step_s * self.pace.rate_hz) - 1

    def _note_changes(self, times: clock.Times, gaps: list[tuple[int, float]], rate_hz: float) -> None:
        if any(step_s < 0 for _, step_s in gaps):
            self._notes["back"] = "its times start again further down, and the parts are read end to end"
        if "rate" not in self._notes and clock.has_another_rate(times, rate_hz):
            self._notes["rate"] = "its times show another rate further down, but all of it is read at the first"
