"""Loads the newest state that is intact, from the store or its mirror, and rebuilds a damaged store."""

import os
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bearingd.storage import continuity
from bearingd.storage.continuity import Counters
from bearingd.storage.database import (
    MAIN,
    MIRROR,
    TABLES,
    DamageError,
    connect,
    is_damage,
    open_database,
    open_to_read,
    prepare_to_read,
    quick_check,
    reading,
    require_sound,
)
from bearingd.storage.outbox import newest_seqs
from bearingd.storage.parts import CHECKSUM, REVISION, Parts, read_parts

# After an unclean stop, a store up to this size has every page checked: seconds on an SD card. In a larger one, damage
# outside the state is repaired when it is met.
MOST_CHECKED_BYTES = 200_000_000

_GARBLED_COUNTERS = "FROM counters WHERE typeof(value) != iif(name = 'epoch', 'text', 'integer')"


@dataclass(frozen=True)
class Contents:
    """What the daemon needs from a store at its start."""

    epoch: str = ""
    parts: Parts = field(default_factory=dict)
    counters: Counters = field(default_factory=dict)  # each asset's `seq`, the parts' revision, messages dropped
    commands: list[tuple[str, str]] = field(default_factory=list)  # asset and id of those already obeyed

    @property
    def revision(self) -> int:
        return self.counters.get(REVISION, 0)


def load(state_dir: Path) -> tuple[Contents, str | None]:
    """What to start from, and a sentence on what was lost, if anything was."""
    marker = continuity.read(state_dir)
    mirror = _read_mirror(state_dir)
    writable = os.access(state_dir, os.W_OK)
    harm = None
    try:
        stored = _read(state_dir / MAIN, thorough=not marker.closed)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        unmended = (Contents(), f"the store is damaged ({error}), and cannot be repaired on a read-only disk")
        stored, harm = rebuild(state_dir, str(error)) if writable else unmended

    mirror_is_newer = mirror.revision > stored.revision
    use_mirror = mirror_is_newer or not stored.parts or (harm and mirror.revision == stored.revision)
    newest = mirror if mirror.parts and use_mirror else stored
    counters = dict(stored.counters)
    for name, value in (*mirror.counters.items(), *(marker.counters or {}).items()):
        counters[name] = max(value, counters.get(name, 0))
    best_revision = counters.get(REVISION, 0)

    if not harm and not stored.epoch and (counters or mirror.parts):
        harm = "the store was missing or empty, so its trend, events and unsent messages are lost"
    # That a power cut takes the last routine messages is no fault of the store.
    went_back = best_revision > stored.revision or (marker.current and counters != stored.counters)
    if not harm and went_back:
        harm = "the store had gone back to an earlier moment, so its newest trend, events and unsent messages are lost"

    # What is published from a read-only disk leaves no trace, so the next start must not count from the same `seq`.
    vouched_for = writable and marker.current and (marker.counters is not None or not stored.revision)
    epoch = stored.epoch if stored.epoch and vouched_for and not harm else secrets.token_hex(4)
    report = f"{harm}; {_describe_state(newest, best_revision)}" if harm else None
    return Contents(epoch, newest.parts, counters, stored.commands), report


def _describe_state(newest: Contents, best_revision: int) -> str:
    if not newest.parts:
        return "no copy of the baselines could be read, so wear and alarms are forgotten: check each machine"
    if newest.revision < best_revision:
        return "only an older copy of the baselines could be read, so recent wear and alarms may be forgotten"
    return "the last good baselines are in use, with their wear and alarms"


def rebuild(state_dir: Path, damage: str) -> tuple[Contents, str]:
    """Sets the store aside, and makes a new one of whatever can still be read. Also says so in a sentence."""
    continuity.remove(state_dir)  # a salvaged `seq` may be behind, and this process may get no further
    aside = set_aside(state_dir / MAIN, "damaged")
    salvaged = Contents()
    with suppress(sqlite3.OperationalError):  # on a full disk, the mirror's state is still enough to go on
        with closing(connect(state_dir / MAIN)) as db, db:
            for table in TABLES:
                _salvage(aside, db, table)
            db.execute(f"DELETE {_GARBLED_COUNTERS}")
            try:
                read_parts(db)
            except sqlite3.DatabaseError:
                db.execute("DELETE FROM parts")
                db.execute("DELETE FROM counters WHERE name = ?", (CHECKSUM,))
        salvaged = _read(state_dir / MAIN)
    return salvaged, f"the store was damaged ({damage}) and is set aside as {aside.name}, so history may have gaps"


def aside_name(path: Path, why: str) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return path.with_stem(f"{path.stem}.{why}-{stamp}-{secrets.token_hex(2)}")


def set_aside(path: Path, why: str) -> Path:
    """Renames a database and its journals, whichever exist: SQLite would play an old journal into a new file."""
    aside = aside_name(path, why)
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def _read(path: Path, *, thorough: bool = False, locking: str = "NORMAL") -> Contents:
    if not path.exists():
        return Contents()
    try:
        with closing(open_database(path) if os.access(path.parent, os.W_OK) else open_to_read(path)) as db:
            db.execute(f"PRAGMA locking_mode = {locking}")
            if not prepare_to_read(db, path):
                return Contents()
            require_sound(db)
            if thorough and path.stat().st_size <= MOST_CHECKED_BYTES:
                quick_check(db)
            return _contents(db)
    except UnicodeDecodeError as error:  # SQLite's complaint quotes the garbled name
        raise DamageError("its schema is garbled") from error
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # our own queries fail only on a garbled schema
            raise DamageError(str(error)) from error
        if locking == "EXCLUSIVE":
            raise
        # This needs no shared-memory file, for which a full disk has no room.
        return _read(path, thorough=thorough, locking="EXCLUSIVE")


def _contents(db: sqlite3.Connection) -> Contents:
    if db.execute(f"SELECT 1 {_GARBLED_COUNTERS}").fetchone():
        raise DamageError("a counter is garbled")
    counters = dict(db.execute("SELECT * FROM counters WHERE name != ?", (CHECKSUM,)))
    epoch = counters.pop("epoch", "")
    for name, seq in newest_seqs(db).items():
        counters[name] = max(seq, counters.get(name, 0))
    return Contents(epoch, read_parts(db), counters, db.execute("SELECT * FROM commands ORDER BY rowid").fetchall())


def _read_mirror(state_dir: Path) -> Contents:
    """A damaged one is set aside, and the first commit makes it again."""
    try:
        return _read(state_dir / MIRROR, thorough=True)
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            with suppress(OSError):
                set_aside(state_dir / MIRROR, "damaged")
        elif not (state_dir / MAIN).exists():  # the only copy: do not start without it
            raise
        return Contents()


def _salvage(damaged: Path, db: sqlite3.Connection, table: str) -> None:
    """Reads up to the damage; the outbox from both ends, since its newest messages matter as much as its oldest."""
    for order in ("", "ORDER BY id DESC") if table == "outbox" else ("",):
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError), reading(damaged) as source:
            rows = source.execute(f"SELECT * FROM {table} {order}")
            db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(rows.description))})", rows)
