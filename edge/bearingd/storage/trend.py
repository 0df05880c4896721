"""The trend's tables: points that are kept for years, at falling resolution."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import msgspec

from bearingd.messages import Health, unix_time
from bearingd.storage.records import ChannelLevels
from bearingd.storage.summary import Summary

STEPS_S = (10, 60, 600, 3600, 6 * 3600, 2 * 86400)
# At each step: 2 days of the finest, 2 years of hours. A count, not an age, so that a wrong clock erases nothing.
POINTS_KEPT = 20_000
CLOCK_SLACK_S = 5.0  # a message older than the last by more than this means that the clock went back
STRAY_S = 30 * 86400  # points this far beyond the rest, and beyond the clock, were dated by a wrong clock
LATEST_S = 2**37  # the year 6325: a point dated later is garbled

_COLUMNS = [column.name for column in fields(Summary) if column.name != "channels"]
_columns_of = attrgetter(*_COLUMNS)
_decode_levels = msgspec.json.Decoder(ChannelLevels).decode
# Format 1 has no `watched_s`: it counted all running time as watched.
_READ = f"""
    SELECT time_s, channel, body, {", ".join(_COLUMNS).replace("watched_s", "ifnull(watched_s, running_s)")}
    FROM trend LEFT JOIN levels USING (asset, length_s, time_s)
    WHERE asset = ? AND length_s = ? AND time_s >= ? AND time_s < ? ORDER BY time_s
"""


def read_summaries(
    db: sqlite3.Connection, asset: str, step_s: int, start_s: float, end_s: float
) -> Iterator[tuple[int, Summary]]:
    """The points that begin from `start_s` to before `end_s`, each with its time. A garbled one is left out."""
    rows = db.execute(_READ, (asset, step_s, max(start_s, -LATEST_S), min(end_s, LATEST_S)))
    for time_s, rows_of_point in groupby(rows, itemgetter(0)):
        with suppress(msgspec.DecodeError, TypeError):
            yield time_s, _to_summary(list(rows_of_point))


def _to_summary(rows: list[Any]) -> Summary:
    summary = msgspec.convert(dict(zip(_COLUMNS, rows[0][3:], strict=True)), Summary)
    summary.channels = {row[1]: _decode_levels(row[2]) for row in rows if row[1] is not None}
    return summary


def write_summary(db: sqlite3.Connection, asset: str, step_s: int, time_s: int, summary: Summary) -> None:
    key = (asset, step_s, time_s)
    db.execute(f"INSERT OR REPLACE INTO trend VALUES (?, ?, ?{', ?' * len(_COLUMNS)})", key + _columns_of(summary))
    channels = [(*key, name, msgspec.json.encode(levels)) for name, levels in summary.channels.items()]
    db.executemany("INSERT OR REPLACE INTO levels VALUES (?, ?, ?, ?, ?)", channels)


def _add_to_point(db: sqlite3.Connection, asset: str, step_s: int, time_s: float, summary: Summary) -> None:
    start_s = int(time_s // step_s * step_s)
    merged = dict(read_summaries(db, asset, step_s, start_s, start_s + 1)).get(start_s) or Summary()
    merged.merge(summary)
    write_summary(db, asset, step_s, start_s, merged)


def prune_trend(db: sqlite3.Connection, asset: str) -> None:
    for table in ("levels", "trend"):
        db.executemany(
            f"DELETE FROM {table} WHERE asset = ?1 AND length_s = ?2 AND time_s <= "
            "(SELECT time_s FROM trend WHERE asset = ?1 AND length_s = ?2 ORDER BY time_s DESC LIMIT 1 OFFSET ?3)",
            [(asset, step_s, POINTS_KEPT) for step_s in STEPS_S],
        )


def complete_since(db: sqlite3.Connection, asset: str, step_s: int) -> float:
    """From when this step has lost nothing to pruning."""
    query = "SELECT count(*), min(time_s) FROM trend WHERE asset = ? AND length_s = ?"
    count, oldest_s = db.execute(query, (asset, step_s)).fetchone()
    return float(oldest_s) if count >= POINTS_KEPT else -math.inf


def _end_of_trend(db: sqlite3.Connection, asset: str, clock_s: float) -> float:
    """Where the stretch of history around the clock ends; for a clock set before all history, where all of it does."""
    query = "SELECT ifnull(max(time_s + min(covered_s, length_s)), 0) FROM trend "
    query += "WHERE asset = ? AND length_s IN (10, 3600) AND time_s >= ? AND time_s < ?"

    def end_before(horizon_s: float, since_s: float = -math.inf) -> float:
        return float(db.execute(query, (asset, since_s, min(horizon_s, LATEST_S))).fetchone()[0])

    end_s = end_before(clock_s + STRAY_S) or end_before(math.inf)
    while (later_s := end_before(end_s + STRAY_S, since_s=end_s - STRAY_S)) > end_s:
        end_s = later_s
    return end_s


class TrendWriter:
    """One asset's open points. The finest is written as it closes; its channels and the other steps once a minute.

    Writing the channels as they come would add a fifth to the bytes that a gateway writes.
    """

    def __init__(self, asset: str) -> None:
        self._asset = asset
        self._fine = Summary()
        self._coarse = Summary()
        self._closed_channels: list[tuple[float, Summary]] = []
        self._time_s = 0.0  # where the last message was put in the trend
        self._clock_s = math.inf  # the time that it carried

    def add(self, db: sqlite3.Connection, health: Health, length_s: float) -> None:
        time_s = unix_time(health.time)
        went_back = time_s < self._clock_s - CLOCK_SLACK_S
        self._clock_s = time_s
        if went_back and not health.clock_synced:
            self.flush(db)
            self._time_s = _end_of_trend(db, self._asset, time_s)
        if not health.clock_synced and time_s < self._time_s - CLOCK_SLACK_S:
            time_s = self._time_s + length_s  # a gateway with no RTC boots in the past: carry on, do not write over it
        if time_s // STEPS_S[0] != self._time_s // STEPS_S[0]:
            self.flush(db, coarse=time_s // STEPS_S[1] != self._time_s // STEPS_S[1])
        self._time_s = time_s
        self._fine.add(health, length_s)

    def flush(self, db: sqlite3.Connection, *, coarse: bool = True) -> None:
        if self._fine.covered_s:
            _add_to_point(db, self._asset, STEPS_S[0], self._time_s, replace(self._fine, channels={}))
            self._closed_channels.append((self._time_s, Summary(channels=self._fine.channels)))
            self._coarse.merge(self._fine)
            self._fine = Summary()
        if coarse and self._coarse.covered_s:
            for time_s, channels in self._closed_channels:
                _add_to_point(db, self._asset, STEPS_S[0], time_s, channels)
            for step_s in STEPS_S[1:]:
                _add_to_point(db, self._asset, step_s, self._time_s, self._coarse)
            self._closed_channels = []
            self._coarse = Summary()
