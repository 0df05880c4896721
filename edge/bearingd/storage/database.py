"""The SQLite files: their format, and how they are opened."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from bearingd.errors import ConfigError, UserError

FORMAT = 3
MAIN = "bearingd.db"
MIRROR = "baselines.db"  # a second copy of `parts`: what monitors have learned cannot be had again

PAGE_BYTES = 1024
MESSAGE_BYTES = 650  # a stored message of three channels, with a finding

TABLES = {
    "parts": "(asset TEXT, name TEXT, crc INTEGER, body BLOB, PRIMARY KEY (asset, name))",
    "counters": "(name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    "outbox": "(id INTEGER PRIMARY KEY, rank INTEGER, body BLOB, taken_by INTEGER)",
    "events": "(asset TEXT, time_s REAL, id TEXT, body BLOB, PRIMARY KEY (asset, time_s, id))",
    "trend": """(asset TEXT, length_s INTEGER, time_s INTEGER, covered_s REAL, running_s REAL, condition TEXT,
        fault TEXT, hi REAL, rpm REAL, rms_g REAL, peak_g REAL, velocity_mm_s REAL,
        watched_s REAL, unwatched TEXT, temperature_c REAL, stage INTEGER, doubling_days REAL,
        PRIMARY KEY (asset, length_s, time_s)) WITHOUT ROWID""",
    "levels": """(asset TEXT, length_s INTEGER, time_s INTEGER, channel TEXT, body BLOB,
        PRIMARY KEY (asset, length_s, time_s, channel)) WITHOUT ROWID""",
    "commands": "(asset TEXT, id TEXT)",
    "lives": "(asset TEXT, ended TEXT, name TEXT, body BLOB)",
}
_CREATE = "".join(f"CREATE TABLE IF NOT EXISTS {name} {columns};" for name, columns in TABLES.items())
# By format, the columns that it added. That rewrites no row, so it is quick and needs no room.
_ADDED = {
    2: {"trend": {"watched_s": "REAL", "unwatched": "TEXT", "temperature_c": "REAL"}},  # and the table of levels
    3: {"trend": {"stage": "INTEGER", "doubling_days": "REAL"}, "outbox": {"taken_by": "INTEGER"}},
}


class DamageError(sqlite3.DatabaseError):
    """Damage that SQLite itself does not notice."""


def is_damage(error: BaseException) -> bool:
    """Whether the file's content is at fault, rather than the disk's space, a lock or a permission."""
    return type(error) in (sqlite3.DatabaseError, DamageError)


def open_database(path: Path | str, **options: Any) -> sqlite3.Connection:
    """Garbled text is read as it is, for the reader to judge: by default it would end the whole query."""
    db: sqlite3.Connection = sqlite3.connect(path, **options)
    db.text_factory = lambda text: text.decode(errors="replace")
    return db


def open_to_read(path: Path) -> sqlite3.Connection:
    """SQLite makes a log beside a file even to read it. Where it cannot, and there is none, the file is whole."""
    is_frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return open_database(f"{path.absolute().as_uri()}?mode=ro&immutable={is_frozen:d}", uri=True)


def require_sound(db: sqlite3.Connection) -> None:
    """Finds what a plain read would not: a renamed column, or rows of state that have dropped out of their page."""
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(_CREATE)
        for table in TABLES:
            columns = f"SELECT name FROM pragma_table_info('{table}')"
            if db.execute(columns).fetchall() != model.execute(columns).fetchall():
                raise DamageError(f"the columns of {table} are garbled")
    for table in ("parts", "counters"):
        if db.execute(f"PRAGMA integrity_check({table})").fetchone() != ("ok",):
            raise DamageError(f"the table of {table} is garbled")


def quick_check(db: sqlite3.Connection) -> None:
    """Reads every page of the file."""
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise DamageError(" ".join(verdict.split()))


def page_bytes_for(assets: int) -> int:
    """A commit rewrites one whole page if a second's messages fit in it, and at least four if they do not."""
    fitting = (size for size in (PAGE_BYTES, 2 * PAGE_BYTES, 4 * PAGE_BYTES) if size >= assets * MESSAGE_BYTES)
    return next(fitting, 2 * PAGE_BYTES)


def connect(path: Path, page_bytes: int = PAGE_BYTES) -> sqlite3.Connection:
    """For the one writer. Creates or upgrades the file if need be."""
    db = open_database(path, check_same_thread=False)
    try:
        db.execute("PRAGMA cache_size = -512")
        if (version := _format(db, path)) < FORMAT:
            db.execute(f"PRAGMA page_size = {page_bytes}")  # a file that exists keeps its own
            db.executescript(f"BEGIN; {_upgrade(version)} {_CREATE} PRAGMA user_version = {FORMAT}; COMMIT")
        if path.name == MAIN:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8000000")
    except BaseException:
        db.close()
        raise
    return db


def prepare_to_read(db: sqlite3.Connection, path: Path) -> int:
    """Makes a file of an older format look like today's, without changing it. Returns its format, or 0 if empty."""
    version = _format(db, path)
    if lacking := _lacking(version):
        db.execute("PRAGMA temp_store = MEMORY")
    for table, columns in lacking.items():
        nulls = ", ".join(f"NULL AS {name}" for name in columns)
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {nulls} FROM main.{table}")
    if version == 1:
        db.execute(f"CREATE TEMP TABLE levels {TABLES['levels']}")
    return version


def _lacking(version: int) -> dict[str, dict[str, str]]:
    """By table, the columns that a file of this format lacks, with their types. An empty file has no tables."""
    lacking: dict[str, dict[str, str]] = {}
    for later in range(version + 1, FORMAT + 1) if version else ():
        for table, columns in _ADDED[later].items():
            lacking.setdefault(table, {}).update(columns)
    return lacking


def _upgrade(version: int) -> str:
    tables = _lacking(version).items()
    return "".join(f"ALTER TABLE {table} ADD {name} {kind};" for table, added in tables for name, kind in added.items())


def _format(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise ConfigError(f"{path} has format {version}, from a newer bearingd; this one reads {FORMAT}: upgrade")
    return version


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that cannot change the data, and may be used beside a running daemon."""
    with closing(open_to_read(path)) as db:
        prepare_to_read(db, path)
        yield db


@contextmanager
def reading_store(state_dir: Path) -> Iterator[sqlite3.Connection]:
    """`reading`, with failures in a user's words."""
    path = state_dir / MAIN
    if not path.exists():
        raise UserError(f"there is no store in {state_dir}: has the daemon run with this state_dir?")
    try:
        with reading(path) as db:
            yield db
    except sqlite3.Error as error:
        raise UserError(f"cannot read {path}: {error}") from error


def describe(state_dir: Path) -> str:
    """A line on the store for `bearingd check`. Changes nothing."""
    nearest = next(folder for folder in (state_dir, *state_dir.absolute().parents) if os.access(folder, os.F_OK))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"{nearest} is not a directory that this user can write: run as the service's user")
    free = f"{shutil.disk_usage(nearest).free / 1e9:.1f} GB free"
    if not (state_dir / MAIN).exists():
        return f"{state_dir}: no store yet, {free}"
    with reading_store(state_dir) as db:
        quick_check(db)
        version = _format(db, state_dir / MAIN)
        (assets,) = db.execute("SELECT count(DISTINCT asset) FROM parts WHERE name NOT LIKE '/%'").fetchone()
        (waiting,) = db.execute("SELECT count(*) FROM outbox").fetchone()
    return f"{state_dir}: format {version}, state of {assets} asset(s), {waiting} message(s) waiting, {free}"
