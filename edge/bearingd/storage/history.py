"""Reads what a gateway has recorded, beside a running daemon or without one."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bearingd.messages import Event
from bearingd.storage.database import MAIN, reading, reading_store
from bearingd.storage.events import has_event, last_event, read_events
from bearingd.storage.lives import Life, lives_of
from bearingd.storage.records import TrendPoint
from bearingd.storage.summary import Summary
from bearingd.storage.trend import STEPS_S, complete_since, read_summaries

if TYPE_CHECKING:
    from bearingd.storage.captures import CaptureInfo

MOST_POINTS = 2000  # more than a screen has pixels


class History:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def trend(self, asset: str, start_s: float, end_s: float) -> list[TrendPoint]:
        """At the finest step that still reaches back to the start, in at most MOST_POINTS and the gaps between."""
        count = "SELECT count(*) FROM trend WHERE asset = ? AND length_s = ? AND time_s > ? AND time_s <= ?"
        with reading_store(self._state_dir) as db:
            for step_s in STEPS_S:
                (points,) = db.execute(count, (asset, step_s, start_s - step_s, end_s)).fetchone()
                if points <= MOST_POINTS and complete_since(db, asset, step_s) <= start_s:
                    break
            return list(_with_gaps(_points(db, asset, step_s, start_s - step_s + 1, end_s)))

    def whole_trend(self, asset: str) -> Iterator[TrendPoint]:
        """All of it, oldest first, each period at the finest step that is kept for it."""
        with reading_store(self._state_dir) as db:
            periods = _finest_periods(db, asset)
            yield from _with_gaps(point for period in periods for point in _points(db, asset, *period))

    def assets(self) -> list[str]:
        """Those that have a trend, whether or not they are still configured."""
        if not (self._state_dir / MAIN).exists():
            return []
        with reading_store(self._state_dir) as db:
            return [name for (name,) in db.execute("SELECT DISTINCT asset FROM trend")]

    def channels(self, asset: str) -> list[str]:
        """Every channel that has levels in the trend. The newest may be only in the finest step."""
        query = "SELECT DISTINCT channel FROM levels WHERE asset = ? AND length_s IN (?, ?) ORDER BY channel"
        with reading_store(self._state_dir) as db:
            return [channel for (channel,) in db.execute(query, (asset, STEPS_S[0], STEPS_S[-1]))]

    def events(self, asset: str, start_s: float = -math.inf, end_s: float = math.inf) -> list[Event]:
        with reading_store(self._state_dir) as db:
            return read_events(db, asset, start_s, end_s)

    def last_event(self, asset: str, kind: str) -> Event | None:
        """None also where there is no store that can be read: the daemon starts without one."""
        try:
            with reading(self._state_dir / MAIN) as db:
                return last_event(db, asset, kind)
        except sqlite3.Error:
            return None

    def lives(self, asset: str) -> list[Life]:
        """The bearings that were `replaced`, oldest first."""
        with reading_store(self._state_dir) as db:
            if not has_event(db, asset, "replaced"):
                return []
            return lives_of(read_events(db, asset), partial(_hours_and_last_hi, db, asset, _finest_periods(db, asset)))

    def captures(self, asset: str) -> list[CaptureInfo]:
        from bearingd.storage.captures import list_captures  # NumPy, which only this needs

        return list_captures(self._state_dir, asset)


def _points(db: sqlite3.Connection, asset: str, step_s: int, start_s: float, end_s: float) -> Iterator[TrendPoint]:
    return (summary.point(time_s, step_s) for time_s, summary in read_summaries(db, asset, step_s, start_s, end_s))


def _with_gaps(points: Iterable[TrendPoint]) -> Iterator[TrendPoint]:
    """A running daemon writes every point, so a missing one is time that it was not running."""
    end_s = None
    for point in points:
        if end_s is not None and point.time_s > end_s:
            yield Summary(unwatched="offline").point(end_s, point.time_s - end_s)
        yield point
        end_s = point.time_s + point.length_s


def _finest_periods(db: sqlite3.Connection, asset: str) -> list[tuple[int, float, float]]:
    """(step, start, end), oldest first. Each step hands over to the next coarser one on that one's edge."""
    periods = []
    end_s = math.inf
    for step_s, coarser_s in zip(STEPS_S, (*STEPS_S[1:], None), strict=True):
        start_s = complete_since(db, asset, step_s) if coarser_s else -math.inf
        if coarser_s and start_s > -math.inf:
            start_s = math.ceil(start_s / coarser_s) * coarser_s
        periods.append((step_s, start_s, end_s))
        end_s = min(start_s, end_s)
    return periods[::-1]


def _hours_and_last_hi(
    db: sqlite3.Connection, asset: str, periods: list[tuple[int, float, float]], start_s: float | None, end_s: float
) -> tuple[float, float | None]:
    """Over the points that begin between these times."""
    points = "FROM trend WHERE asset = ? AND length_s = ? AND time_s >= ? AND time_s < ?"
    last_hi = f"SELECT hi {points} AND running_s > 0 AND typeof(hi) = 'real' ORDER BY time_s DESC LIMIT 1"
    running_s = 0.0
    hi = None
    for step_s, since_s, until_s in periods:
        span = (asset, step_s, max(start_s or -math.inf, since_s), min(end_s, until_s))
        running_s += db.execute(f"SELECT total(running_s) {points}", span).fetchone()[0]
        (hi,) = db.execute(last_hi, span).fetchone() or (hi,)
    return round(running_s / 3600, 2), hi
