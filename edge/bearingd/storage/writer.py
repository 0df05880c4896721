"""The one transaction in which messages, their `seq`, events and monitors' state reach the disk together."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bearingd.messages import Event, Health
from bearingd.storage import continuity
from bearingd.storage.continuity import Counters
from bearingd.storage.database import MAIN, MIRROR, connect, is_damage, page_bytes_for
from bearingd.storage.events import prune_events, write_events
from bearingd.storage.outbox import NEWEST_READ, Outbox, seq_counter
from bearingd.storage.parts import REVISION, Parts, archive_life, update_parts, write_parts
from bearingd.storage.records import Entry, Taken
from bearingd.storage.recovery import Contents, set_aside
from bearingd.storage.trend import TrendWriter, prune_trend

COMMANDS_KEPT = 10_000
PRUNE_EVERY_S = 3600.0
DROPPED = "dropped"  # the counter of messages that will never be sent
HISTORY_TABLES = ("trend", "levels", "events", "commands", "lives")


@dataclass(slots=True)
class Batch:
    """What one commit is to write."""

    messages: list[Health | Event] = field(default_factory=list)  # to be published, in order
    readings: list[tuple[Health, float]] = field(default_factory=list)  # for the trend, published or not
    parts: Parts = field(default_factory=dict)
    seqs: Counters = field(default_factory=dict)
    commands: list[tuple[str, str]] = field(default_factory=list)
    lives: list[tuple[str, str, Mapping[str, bytes]]] = field(default_factory=list)
    renames: list[tuple[str, str]] = field(default_factory=list)  # from, to
    dropped: int = 0  # messages that did not reach the outbox, or could not be read from it

    @property
    def events(self) -> list[Event]:
        return [message for message in self.messages if isinstance(message, Event)]


class Writer:
    """Used by one thread. It holds all the state and counters, and writes them whole whenever it opens a file."""

    def __init__(self, state_dir: Path, contents: Contents, assets: int = 1) -> None:
        self.outbox = Outbox(state_dir)
        self._state_dir = state_dir
        self._page_bytes = page_bytes_for(assets)
        self._epoch = contents.epoch
        self._parts = dict(contents.parts)
        self._counters = {DROPPED: 0, REVISION: 0} | contents.counters
        self._saved_counters: Counters = {}
        self._db: sqlite3.Connection | None = None
        self._syncing: bool | None = None
        self._unmirrored: set[tuple[str, str]] | None = None  # the parts that the mirror lacks; None: any might
        self._trends: dict[str, TrendWriter] = {}
        self._to_prune: list[str] = []
        self._prune_at = 0.0

    @property
    def dropped(self) -> int:
        return self._counters[DROPPED]

    def commit(self, batch: Batch, acknowledged: list[Taken], outbox_limit: int, *, last: bool) -> list[Entry]:
        events = batch.events
        opening = self._db is None
        state_changed = opening or bool(batch.parts)
        update_parts(self._parts, batch.parts)
        self._counters |= batch.seqs
        self._counters[DROPPED] += batch.dropped
        self._counters[REVISION] += state_changed
        # Routine messages are not worth a sync of the card each second; state and events are.
        sync = state_changed or bool(events) or last
        try:
            db = self._db or self._open()
            if sync != self._syncing:
                db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                self._syncing = sync
            with db:
                self.outbox.take(db, acknowledged)
                entries = self.outbox.add(db, batch.messages)
                thinned = self.outbox.thin(db, len(entries), outbox_limit)
                counters = self._counters | {DROPPED: self.dropped + thinned}
                self._write_counters(db, counters, [] if sync else batch.messages)
                if state_changed:
                    write_parts(db, self._parts, counters[REVISION], None if opening else batch.parts)
                self._write_history(db, batch, events, last)
        except (sqlite3.Error, OSError):
            continuity.remove(self._state_dir)
            self.close()
            raise
        self._counters = counters
        self._unmirrored = None if opening or self._unmirrored is None else self._unmirrored.union(batch.parts)
        try:
            continuity.write(self._state_dir, counters, closed=last, sync=state_changed or last)
        except OSError:  # the commit stands, and must not be made again; at worst the epoch changes
            continuity.remove(self._state_dir)
        return entries

    def mirror(self) -> None:
        """Brings the second copy of the state up to the store's. After a failure, the next call tries again."""
        if self._unmirrored == set():
            return
        changed = self._unmirrored if (self._state_dir / MIRROR).exists() else None
        self._unmirrored = None
        try:
            with closing(connect(self._state_dir / MIRROR)) as mirror, mirror:
                write_parts(mirror, self._parts, self._counters[REVISION], changed)
            self._unmirrored = set()
        except sqlite3.Error as error:
            if is_damage(error):
                set_aside(self._state_dir / MIRROR, "damaged")

    def close(self) -> None:
        """Also empties the log into the file, which on a full disk frees the room for the next commits."""
        if self._db is not None:
            with suppress(sqlite3.Error):
                self._db.close()
        self._db = None

    def _open(self) -> sqlite3.Connection:
        db = self._db = connect(self._state_dir / MAIN, self._page_bytes)
        self._syncing = None
        self._saved_counters = {}
        self.outbox.recount(db)
        return db

    def _write_counters(self, db: sqlite3.Connection, counters: Counters, routine: list[Health | Event]) -> None:
        """Skipped if this commit's messages say it all, since the next start reads them. That saves a page a second."""
        unsaved = {name: value for name, value in counters.items() if value != self._saved_counters.get(name)}
        in_outbox = {seq_counter(message.asset) for message in routine} if len(routine) <= NEWEST_READ else set()
        if not unsaved.keys() <= in_outbox:
            db.executemany("INSERT OR REPLACE INTO counters VALUES (?, ?)", [*unsaved.items(), ("epoch", self._epoch)])
            self._saved_counters = dict(counters)

    def _write_history(self, db: sqlite3.Connection, batch: Batch, events: list[Event], last: bool) -> None:
        for health, length_s in batch.readings:
            if health.asset not in self._trends:
                self._trends[health.asset] = TrendWriter(health.asset)
            self._trends[health.asset].add(db, health, length_s)
        if last or batch.renames:
            for trend in self._trends.values():
                trend.flush(db)
        if events:
            write_events(db, events)
        if batch.commands:
            db.executemany("INSERT INTO commands VALUES (?, ?)", batch.commands)
        for life in batch.lives:
            archive_life(db, *life)
        for old, new in batch.renames:
            for table in HISTORY_TABLES:
                db.execute(f"UPDATE OR REPLACE {table} SET asset = ? WHERE asset = ?", (new, old))
        self._prune(db)

    def _prune(self, db: sqlite3.Connection) -> None:
        """Each hour, and one asset a commit, so that no message waits long."""
        if self._trends and time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + PRUNE_EVERY_S
            self._to_prune = list(self._trends)
            db.execute("DELETE FROM commands WHERE rowid <= (SELECT max(rowid) FROM commands) - ?", (COMMANDS_KEPT,))
        if self._to_prune:
            asset = self._to_prune.pop()
            self._trends[asset].flush(db)  # the last points of an asset that has been removed are still open
            prune_trend(db, asset)
            prune_events(db, asset)
