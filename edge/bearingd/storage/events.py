"""The table of events, and which of them to keep when there is no room for all."""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from bearingd.messages import Event, Severity, unix_time

EVENTS_KEPT = 20_000  # for each asset
PRUNE_ABOVE = 22_000  # pruning reads them all, so it waits for a surplus

ROUTINE, NOTABLE, IMPORTANT = range(3)

_RAISED = get_args(Severity)
_decode = msgspec.json.Decoder(Event).decode


def importance(event: Event) -> int:
    """A machine that works in short runs starts and stops thousands of times a day."""
    if event.kind in ("status", "gateway") and event.after in ("running", "started", "stopped"):
        return ROUTINE
    raised_or_cleared = event.before in _RAISED or event.after in _RAISED
    names_a_defect = event.kind == "fault" and event.after not in ("normal", "unknown")
    obeyed = event.kind == "command" and event.after != "refused"
    is_important = raised_or_cleared or names_a_defect or obeyed or event.kind in ("store", "stage")
    return IMPORTANT if is_important else NOTABLE


def most_important(events: Sequence[Event], most: int) -> list[Event]:
    """At most so many, in their order. Among equals the newest are chosen."""
    ranked = sorted(range(len(events)), key=lambda index: (importance(events[index]), index), reverse=True)
    return [events[index] for index in sorted(ranked[:most])]


def write_events(db: sqlite3.Connection, events: Iterable[Event]) -> None:
    rows = [(event.asset, unix_time(event.time), event.id, msgspec.json.encode(event)) for event in events]
    db.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", rows)


def read_events(db: sqlite3.Connection, asset: str, start_s: float = -math.inf, end_s: float = math.inf) -> list[Event]:
    """Oldest first."""
    query = "SELECT rowid, body FROM events WHERE asset = ? AND time_s BETWEEN ? AND ? ORDER BY time_s, rowid"
    return [event for _, event in _decoded(asset, db.execute(query, (asset, start_s, end_s)))]


def has_event(db: sqlite3.Connection, asset: str, after: str) -> bool:
    """Whether one changed to that. Far quicker than decoding them."""
    query = "SELECT 1 FROM events WHERE asset = ? AND instr(body, ?)"
    return bool(db.execute(query, (asset, f'"to":"{after}"'.encode())).fetchone())


def last_event(db: sqlite3.Connection, asset: str, kind: str) -> Event | None:
    """The last that was written, whatever the clock said."""
    rows = db.execute("SELECT rowid, body FROM events WHERE asset = ? ORDER BY rowid DESC", (asset,))
    return next((event for _, event in _decoded(asset, rows) if event.kind == kind), None)


def prune_events(db: sqlite3.Connection, asset: str) -> None:
    if db.execute("SELECT count(*) FROM events WHERE asset = ?", (asset,)).fetchone()[0] > PRUNE_ABOVE:
        rows = db.execute("SELECT rowid, body FROM events WHERE asset = ?", (asset,))
        ranked = sorted((importance(event), rowid) for rowid, event in _decoded(asset, rows))
        db.executemany("DELETE FROM events WHERE rowid = ?", [(rowid,) for _, rowid in ranked[:-EVENTS_KEPT]])


def _decoded(asset: str, rows: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Event]]:
    """Under the asset's present name. A garbled one is left out."""
    for rowid, body in rows:
        with suppress(ValueError, TypeError, msgspec.DecodeError):
            event = _decode(body)
            yield rowid, event if event.asset == asset else replace(event, asset=asset)
