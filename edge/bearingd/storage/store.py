"""The store as the daemon sees it: values go in without waiting, and come out to be published once committed."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from bearingd.diagnostics import OutboxState
from bearingd.errors import UserError
from bearingd.messages import Change, Event, Health
from bearingd.storage import recovery
from bearingd.storage.captures import asset_folder
from bearingd.storage.database import MAIN, is_damage, reading
from bearingd.storage.names import NOTES, Names
from bearingd.storage.outbox import newest_id, read_pending, seq_counter
from bearingd.storage.parts import Parts, update_parts
from bearingd.storage.records import ONLY_READER, Entry, Taken
from bearingd.storage.writer import COMMANDS_KEPT, Batch, Writer

# Commits are spaced so that all assets share one a second. The spacing is a little under that, and unused time is
# carried over, so that a lone asset's message never waits.
COMMIT_SPACING_S = 0.95
COMMIT_CREDIT_S = 2.0
MOST_QUEUED = 20_000  # messages held for a stalled disk: five hours of one asset, about 60 MB
MOST_RETRIED = 1000  # events and commands held for a disk that refuses them


class Store:
    """The caller holds the state directory's lock. No method waits for SQLite, but `pending` and `close`."""

    def __init__(self, state_dir: Path, outbox_limit: int, assets: int = 1) -> None:
        """A new store is laid out for that many `assets`, and holds any number."""
        try:
            contents, self._recovery_report = recovery.load(state_dir)
        except sqlite3.Error as error:
            raise UserError(f"cannot read {state_dir / MAIN}: {error}") from error
        self.epoch = contents.epoch
        self.commands = deque(contents.commands, COMMANDS_KEPT)  # asset and id of those already obeyed
        self.problem: str | None = None  # why the last commit failed
        self._state_dir = state_dir
        self._outbox_limit = outbox_limit
        self._writer = Writer(state_dir, contents, assets)
        self._lock = threading.Lock()  # guards the next four
        self._parts = contents.parts
        self._counters = contents.counters
        self._batch = Batch()
        self._acknowledged: set[Taken] = set()
        self._taken_up_to: dict[int, int] = {}  # by reader, which is spared a walk through the other's backlog
        self._reporting: set[str] = set()  # the assets that have given readings
        self._refused = Batch()  # what the last commit failed to write
        self._damage: sqlite3.Error | None = None  # met by a reader, for the store's thread to repair
        self._wake: SimpleQueue[None] = SimpleQueue()  # holds one at most; an Event costs several times as much
        self._hurry = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="store", daemon=True)

    def saved_parts(self, asset: str) -> dict[str, bytes]:
        """The newest state that the asset's monitor has submitted."""
        with self._lock:
            return {name: body for (owner, name), body in self._parts.items() if owner == asset and name not in NOTES}

    def last_seq(self, asset: str) -> int:
        return self._counters.get(seq_counter(asset), 0)

    def published_assets(self) -> list[str]:
        prefix = seq_counter("")
        with self._lock:
            return [name.removeprefix(prefix) for name in self._counters if name.startswith(prefix)]

    def set_outbox_limit(self, messages: int) -> None:
        self._outbox_limit = messages

    def claim(self, name: str, renamed_from: str | None, configured: Collection[str]) -> list[Change]:
        """Brings to an asset the state, `seq`, history and captures of its bearing, from whichever name has them."""
        with self._lock:
            names = Names(self._parts, configured)
            changes = names.claim(name, renamed_from)
            self._set_parts(names.changed)
            moved = [change.before for change in changes if change.before]
            for old in moved:
                self._set_seq(name, max(self.last_seq(old), self.last_seq(name)))
                self.commands.extend([(name, id_) for asset, id_ in self.commands if asset == old])
            if renamed_from and names.holder(renamed_from) == name:
                moved.append(renamed_from)  # each time, since a store that went back may have undone it
            self._batch.renames += [(old, name) for old in moved]
        for old in moved:
            self._move_captures(old, name)
        return changes

    def start(self, offer: Callable[[list[Entry]], None], on_change: Callable[[Change], None]) -> None:
        """Both are called on the store's thread, and must not block."""
        self._offer = offer
        self._on_change = on_change
        if self._recovery_report:
            on_change(Change("store", "damaged", "restored", self._recovery_report))
        self._commit()
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def outbox_state(self) -> OutboxState:
        with self._lock:
            leaving = sum(reader == ONLY_READER for _, reader in self._acknowledged)
        waiting = max(self._writer.outbox.waiting - leaving, 0)
        return OutboxState(waiting, self._writer.dropped + self._batch.dropped)

    def submit(
        self,
        asset: str,
        messages: Sequence[Health | Event] = (),
        parts: Mapping[str, bytes] = {},
        reading: tuple[Health, float] | None = None,
        command_id: str | None = None,
        ended_life: tuple[str, Mapping[str, bytes]] | None = None,
    ) -> None:
        """All that one call gives is committed together, once `send` is called. An empty part is deleted."""
        with self._lock:
            batch = self._batch
            for message in messages:
                if isinstance(message, Health):
                    self._set_seq(asset, message.seq)
                else:
                    self._hurry.set()
                if len(batch.messages) < (MOST_QUEUED if isinstance(message, Health) else 2 * MOST_QUEUED):
                    batch.messages.append(message)
                else:
                    batch.dropped += 1
            if reading and len(batch.readings) < MOST_QUEUED:
                batch.readings.append(reading)
                self._reporting.add(asset)
            if parts:
                self._set_parts({(asset, name): body for name, body in parts.items()})
            if command_id:
                self.commands.append((asset, command_id))
            if command_id and len(batch.commands) < MOST_RETRIED:
                batch.commands.append((asset, command_id))
            if ended_life and len(batch.lives) < MOST_RETRIED:
                batch.lives.append((asset, *ended_life))

    def send(self) -> None:
        if self._wake.empty():
            self._wake.put(None)

    def pending(self, after_id: int, limit: int, reader: int = ONLY_READER) -> list[Entry]:
        with self._lock:
            acknowledged = set(self._acknowledged)
        entries: list[Entry] = []
        taken_up_to = self._taken_up_to.get(reader, 0)
        try:
            with reading(self._state_dir / MAIN) as db:
                last_id = newest_id(db)
                for number, message in read_pending(db, max(after_id, taken_up_to), reader):
                    if (number, reader) in acknowledged or (number, ONLY_READER) in acknowledged:
                        continue
                    if message is None:
                        self._drop_garbled(number)
                        continue
                    entries.append(Entry(number, message))
                    last_id = min(last_id, number - 1)
                    if len(entries) >= limit:
                        break
            if after_id <= taken_up_to < last_id and reader != ONLY_READER:
                self._taken_up_to[reader] = last_id
        except sqlite3.Error as error:
            if is_damage(error):
                self._damage = error
        return entries

    def acknowledge(self, ids: Iterable[int], reader: int = ONLY_READER) -> None:
        with self._lock:
            self._acknowledged.update((id_, reader) for id_ in ids)

    def close(self, seconds: float = 1.5) -> None:
        """Commits what is in hand, and marks the stop as clean."""
        self._closing = True
        self._hurry.set()
        self.send()
        if self.alive:
            self._thread.join(seconds)

    def _set_parts(self, changes: Parts) -> None:
        update_parts(self._parts, changes)
        self._batch.parts |= changes

    def _set_seq(self, asset: str, seq: int) -> None:
        self._counters[seq_counter(asset)] = seq
        self._batch.seqs[seq_counter(asset)] = seq

    def _drop_garbled(self, number: int) -> None:
        with self._lock:
            self._batch.dropped += 1
            self._acknowledged.add((number, ONLY_READER))

    def _move_captures(self, old: str, new: str) -> None:
        """What cannot be moved now is tried again at the next start."""
        folder = asset_folder(self._state_dir, new)
        with suppress(OSError):
            for path in list(asset_folder(self._state_dir, old).iterdir()):
                folder.mkdir(exist_ok=True)
                path.rename(folder / path.name)

    def _work(self) -> None:
        next_at = 0.0
        while not self._closing:
            self._wake.get()
            woken_at = time.monotonic()
            if woken_at < next_at:
                self._hurry.wait(next_at - woken_at)
            # If every asset had reported and nothing more came, the wait was of no use: the next is spared it.
            was_complete = len(self._batch.readings) >= len(self._reporting) > 0 and self._wake.empty()
            now = woken_at if was_complete else time.monotonic()
            next_at = min(max(next_at, now - COMMIT_CREDIT_S), now) + COMMIT_SPACING_S
            if not self._wake.empty():
                self._wake.get()
            if self._hurry.is_set():
                self._hurry.clear()
            self._commit()
        self._commit(last=True)
        if self.problem:  # the failure has rebuilt the store, or freed the room that its log took
            self._commit(last=True)
        self._writer.close()

    def _commit(self, *, last: bool = False) -> None:
        if self._damage:
            self._fail(self._damage)
        with self._lock:
            new = self._batch
            self._batch = Batch()
            acknowledged = list(self._acknowledged)
        batch = _with_retries(new, self._refused) if self.problem else new
        try:
            entries = self._writer.commit(batch, acknowledged, self._outbox_limit, last=last)
        except (sqlite3.Error, OSError) as error:
            self._refused = batch
            self._offer([Entry(None, message) for message in new.messages])
            self._fail(error)
            return
        with self._lock:
            self._acknowledged.difference_update(acknowledged)
        if entries:
            self._offer(entries)
        if self.problem:
            self.problem = None
            self._refused = Batch()
            self._on_change(Change("store", "failing", "ok", "the store is being written again"))
        try:
            self._writer.mirror()
        except OSError as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if is_damage(error):
            self._writer.close()
            try:
                _, report = recovery.rebuild(self._state_dir, str(error))
            except (sqlite3.Error, OSError) as further:
                error = further
            else:
                self._on_change(Change("store", "damaged", "restored", f"{report}; baselines and alarms are kept"))
                self.problem = str(error)
            self._damage = None  # only now, since a reader may have met the same damage meanwhile
        if not self.problem:
            reason = f"the store cannot be written ({error}); monitoring goes on, but nothing is saved"
            self._on_change(Change("store", "ok", "failing", reason))
        self.problem = str(error)


def _with_retries(new: Batch, refused: Batch) -> Batch:
    """Events are tried until the disk takes them; the writer has kept the state. Routine messages went out unstored."""
    return replace(
        new,
        messages=[*refused.events[-MOST_RETRIED:], *new.messages],
        commands=(refused.commands + new.commands)[-MOST_RETRIED:],
        lives=(refused.lives + new.lives)[-MOST_RETRIED:],
        renames=(refused.renames + new.renames)[-MOST_RETRIED:],
    )
