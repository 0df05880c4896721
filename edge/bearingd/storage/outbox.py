"""Messages that the broker has not yet acknowledged, bounded by thinning."""

import shutil
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from bearingd.messages import Event, Health
from bearingd.storage.database import DamageError
from bearingd.storage.records import ONLY_READER, Entry, Taken

# Thinning takes the lowest rank first. A health message's rank is the number of trailing zero bits of its seq, so every
# second one goes, then every second of the rest: a long outage is kept end to end, at a falling rate.
TOP_HEALTH_RANK = 24
EVENT_RANK = TOP_HEALTH_RANK + 1
THIN_SHARE = 0.002  # of the limit at a time, so that thinning is rare but never long
LAST_FREE_BYTES = 16_000_000  # of the disk: state needs room, and so does the log that deletes sent messages
SPARE_PAGES = 100  # kept empty inside the file on such a disk, for the next commits
LEAST_LIMIT = 3600  # a backlog this short is not what fills a disk
NEWEST_READ = 256  # at a start, this many of the newest messages are read for their `seq`

# zlib's preset dictionary, which halves a stored message. It is part of the store's format: never change it.
COMMON_TEXT = (
    b'"kind":"bearing","severity":"warning","since":"","acknowledged":false,"acknowledged_by":null,"advice":"alarm'
    b'{"line":"BPFO","channel":"","expected_hz":,"found_hz":,"height_db":},outer_race inner_race stopped learning '
    b'{"schema":1,"asset":"","epoch":"","seq":,"historical":false,"time":"20","clock_synced":true,"sample":'
    b',"lost_samples":0,"status":"running","rpm":,"assessed_at":"20Z","condition":"ok","reason":" the baseline",'
    b'"hi":0.0,"rise_db":,"cause":null,"baseline":"settled","maintenance":false,"fault":"normal","confidence":0.9'
    b',"unknown_because":null,"evidence":[],"impact_g":null,"strongest_at":null,"velocity_condition":"ok",'
    b'"velocity_zone":null,"remaining_life":null,"channels":{"vertical":{"level":0.,"rms_g":0.,"peak_g":,"kurtosis":'
    b',"velocity_mm_s":,"quality":"good","velocity_1x_mm_s":0.,"velocity_2x_mm_s":0.,"impact_g":0.,"bpfo_g":0.00'
    b',"bpfi_g":0.00,"bsf_g":0.00,"ftf_g":0.00},"horizontal":{"axial":{}},"findings":[],"rpm_source":"vibration",'
    b'"operating_state":1,"bearing":null,"strikes":null,"temperature_c":null}'
)

# With a small window, since copying the default's 256 KiB would cost more than the compression.
_PACKER = zlib.compressobj(wbits=12, memLevel=4, zdict=COMMON_TEXT)
_encode = msgspec.json.Encoder().encode
_decode_health = msgspec.json.Decoder(Health).decode
_decode_event = msgspec.json.Decoder(Event).decode


def seq_counter(asset: str) -> str:
    return f"seq/{asset}"


def _rank(message: Health | Event) -> int:
    if isinstance(message, Event):
        return EVENT_RANK
    seq = message.seq | 1 << TOP_HEALTH_RANK
    return (seq & -seq).bit_length() - 1


def _pack(message: Health | Event) -> bytes:
    packer = _PACKER.copy()
    return packer.compress(_encode(message)) + packer.flush()


def _unpack(rank: int, body: bytes) -> Health | Event | None:
    """None if the disk has garbled it. A body of format 1 says that it needs no dictionary."""
    unpacker = zlib.decompressobj(zdict=COMMON_TEXT)
    try:
        text = unpacker.decompress(body)
        return (_decode_event if rank == EVENT_RANK else _decode_health)(text) if unpacker.eof else None
    except (zlib.error, TypeError, msgspec.DecodeError):
        return None


def read_pending(db: sqlite3.Connection, after_id: int, reader: int) -> Iterator[tuple[int, Health | Event | None]]:
    """Oldest first. The message is None where the disk has garbled it."""
    query = "SELECT id, rank, body FROM outbox WHERE id > ? AND taken_by IS NOT ? ORDER BY id"
    for number, rank, body in db.execute(query, (after_id, reader)):
        yield number, _unpack(rank, body)


def newest_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT ifnull(max(id), 0) FROM outbox").fetchone()[0])


def newest_seqs(db: sqlite3.Connection) -> dict[str, int]:
    """By counter. The writer leaves a `seq` out of the counters while its message is among the newest."""
    rows = db.execute("SELECT rank, body FROM outbox ORDER BY id DESC LIMIT ?", (NEWEST_READ,)).fetchall()
    messages = (_unpack(*row) for row in reversed(rows))
    return {seq_counter(message.asset): message.seq for message in messages if isinstance(message, Health)}


def _repack(db: sqlite3.Connection, first_id: int, last_id: int) -> None:
    """Thinning leaves pages half empty, and new rows go only at the end: the file would grow as if none had gone."""
    rows = db.execute("DELETE FROM outbox WHERE id BETWEEN ? AND ? RETURNING *", (first_id, last_id)).fetchall()
    db.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?, ?)", rows)


class Outbox:
    """The writer's side. Its figures follow the open transaction: after a failed commit, call `recount`."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._last_id = 0
        self.waiting = 0
        self._thinned_to = [0] * (EVENT_RANK + 1)  # so that each rank's sweep reads each row once, with no index

    def recount(self, db: sqlite3.Connection) -> None:
        (self.waiting,) = db.execute("SELECT count(*) FROM outbox").fetchone()
        self._last_id = max(self._last_id, newest_id(db))
        self._thinned_to = [0] * (EVENT_RANK + 1)

    def take(self, db: sqlite3.Connection, taken: Collection[Taken]) -> None:
        self._remove(db, [id_ for id_, reader in taken if reader == ONLY_READER])
        for id_, reader in taken:
            if reader != ONLY_READER:
                self.waiting -= db.execute("DELETE FROM outbox WHERE id = ? AND taken_by != ?", (id_, reader)).rowcount
                db.execute("UPDATE outbox SET taken_by = ? WHERE id = ?", (reader, id_))

    def _remove(self, db: sqlite3.Connection, ids: Collection[int]) -> None:
        self.waiting -= db.executemany("DELETE FROM outbox WHERE id = ?", zip(ids)).rowcount

    def add(self, db: sqlite3.Connection, messages: Sequence[Health | Event]) -> list[Entry]:
        entries = list(map(Entry._make, enumerate(messages, self._last_id + 1)))
        self._last_id += len(entries)
        self.waiting += len(entries)
        rows = [(number, _rank(message), _pack(message)) for number, message in entries]
        try:
            db.executemany("INSERT INTO outbox VALUES (?, ?, ?, NULL)", rows)
        except sqlite3.IntegrityError as error:
            raise DamageError("the outbox is out of order") from error
        return entries

    def thin(self, db: sqlite3.Connection, added: int, limit: int) -> int:
        """Holds the outbox to the limit, or on a full disk to its size; returns how many were dropped."""
        if self.waiting - added >= LEAST_LIMIT and self._disk_is_full(db):
            limit = min(limit, self.waiting - added)
        if self.waiting <= limit:
            return 0
        before = self.waiting
        target = limit - int(limit * THIN_SHARE)
        for rank, start in enumerate(self._thinned_to):
            query = "SELECT id FROM outbox WHERE id > ? AND rank = ? ORDER BY id LIMIT ?"
            ids = [row[0] for row in db.execute(query, (start, rank, self.waiting - target))]
            if ids:
                self._remove(db, ids)
                _repack(db, ids[0], ids[-1])
            if self.waiting <= target:
                self._thinned_to[rank] = ids[-1]
                break
            self._thinned_to[rank] = self._last_id
        return before - self.waiting

    def _disk_is_full(self, db: sqlite3.Connection) -> bool:
        (spare_pages,) = db.execute("PRAGMA freelist_count").fetchone()
        return spare_pages < SPARE_PAGES and shutil.disk_usage(self._state_dir).free < LAST_FREE_BYTES
