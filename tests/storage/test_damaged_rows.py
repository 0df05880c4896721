"""A card can garble a row in ways that SQLite does not notice."""

import io
import sqlite3
from contextlib import closing

import pytest

from bearingd.storage import History, continuity
from bearingd.storage import store as store_module
from bearingd.storage.database import MAIN, MIRROR, PAGE_BYTES, DamageError
from bearingd.storage.export import write_events_csv, write_history_csv
from bearingd.storage.outbox import Outbox
from bearingd.storage.store import Store
from tests.support.messages import event, health
from tests.support.store import commit, running_store

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

WORN = {"baseline": b"as commissioned", "wear": b"0.4"}
NOT_UTF8 = "CAST(x'70f56d70' AS TEXT)"


@pytest.fixture
def epoch(tmp_path, monkeypatch):
    """Of a store with a row in every table."""
    monkeypatch.setattr(store_module, "COMMIT_SPACING_S", 0.0)
    with running_store(tmp_path) as store:
        store.submit("pump", [health(1), event(1)], WORN, (health(1), 1.0), "first", ("then", WORN))
        store.submit("spare", [health(7, asset="spare")])
    return store.epoch


def garble(state_dir, statement):
    with closing(sqlite3.connect(state_dir / MAIN)) as db:
        db.executescript(f"PRAGMA writable_schema = ON; {statement}")


def empty_page(state_dir, table):
    """Sets its count of rows to 0."""
    with closing(sqlite3.connect(state_dir / MAIN)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    with (state_dir / MAIN).open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES + 3)
        file.write(bytes(2))


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE parts SET asset = {NOT_UTF8}",
        f"UPDATE commands SET id = {NOT_UTF8}",
        "UPDATE counters SET value = 'x' WHERE name = 'seq/pump'",
        "UPDATE counters SET value = NULL WHERE name = 'dropped'",
        "UPDATE outbox SET rank = 25 - rank",
        f"UPDATE outbox SET body = {NOT_UTF8} WHERE id = 1",
        "UPDATE events SET body = x'00'",
        "UPDATE trend SET condition = 'oj'",
        f"UPDATE trend SET fault = {NOT_UTF8}",
        "UPDATE trend SET hi = x'00'",
        "UPDATE trend SET covered_s = 1e300",
        "UPDATE trend SET time_s = 9e18",
        "UPDATE sqlite_master SET sql = replace(sql, 'ended', 'enddd')",
        f"UPDATE sqlite_master SET name = {NOT_UTF8} WHERE name = 'lives'",
    ],
)
def test_a_garbled_row_costs_no_more_than_itself(tmp_path, epoch, statement):
    garble(tmp_path, statement)
    with running_store(tmp_path) as store:
        assert store.saved_parts("pump") == WORN
        assert store.last_seq("pump") == 1 or store.epoch != epoch
        store.pending(0, 9)
        reading = (health(2, clock_synced=False), 1.0)
        store.submit("pump", [health(2), event(2)], {"wear": b"0.9"}, reading, "second", ("now", WORN))
    with running_store(tmp_path) as store:
        assert (store.saved_parts("pump")["wear"], store.last_seq("pump"), store.changes) == (b"0.9", 2, [])
        assert [entry.message for entry in store.pending(0, 9)][-2:] == [health(2), event(2)]
    for write in (write_history_csv, write_events_csv):
        write(History(tmp_path), "pump", text := io.StringIO())
        assert "pump,2027-01-15T08:00:0" in text.getvalue()


def test_state_that_has_vanished_from_its_page_comes_from_the_second_copy(tmp_path, epoch):
    empty_page(tmp_path, "parts")
    with running_store(tmp_path) as store:
        assert store.saved_parts("pump") == WORN


def test_the_epoch_changes_even_if_the_process_that_mended_the_store_got_no_further(tmp_path, epoch):
    garble(tmp_path, "UPDATE parts SET crc = 0")
    Store(tmp_path, 100)
    assert Store(tmp_path, 100).epoch != epoch


def fail_once(monkeypatch, state_dir):
    """The next commit finds damage, which has taken the counters."""
    real_take = Outbox.take

    def damaged(*_, **__):
        monkeypatch.setattr(Outbox, "take", real_take)
        garble(state_dir, "DELETE FROM counters")
        raise DamageError("a bad page")

    monkeypatch.setattr(Outbox, "take", damaged)


def test_a_store_rebuilt_while_running_keeps_the_seq_of_quiet_assets(tmp_path, epoch, monkeypatch):
    with running_store(tmp_path) as store:
        commit(store, [health(3, asset="fan")], asset="fan")
        fail_once(monkeypatch, tmp_path)
        commit(store, [health(2)])
    store = Store(tmp_path, 100)
    assert (store.epoch, *map(store.last_seq, ("pump", "fan", "spare"))) == (epoch, 2, 3, 7)


def test_damage_found_by_the_last_commit_loses_no_state(tmp_path, epoch, monkeypatch):
    store = Store(tmp_path, 100)
    store.start(print, print)
    store.close(60)
    store.submit("pump", parts={"wear": b"0.9"})
    fail_once(monkeypatch, tmp_path)
    store._work()  # a closed store makes only its last commit
    assert Store(tmp_path, 100).saved_parts("pump")["wear"] == b"0.9"


def test_no_room_for_the_marker_neither_fails_nor_repeats_a_commit(tmp_path, epoch, monkeypatch):
    def no_room(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(continuity, "write", no_room)
    with running_store(tmp_path) as store:
        commit(store, [event(2)])
        commit(store, [health(2)])
        assert [entry.message for entry in store.pending(3, 9)] == [event(2), health(2)]
        assert not store.changes
        assert not continuity.read(tmp_path).current


@pytest.mark.parametrize(("sound", "garbled"), [(b"body BLOB", b"bodz BLOB"), (b"KEY (", b"KEY\xa0(")])
def test_a_second_copy_with_a_garbled_schema_is_made_again(tmp_path, epoch, sound, garbled):
    mirror = tmp_path / MIRROR
    mirror.write_bytes(mirror.read_bytes().replace(sound, garbled))
    with running_store(tmp_path) as store:
        commit(store, [health(2)], {"wear": b"0.9"})
    (tmp_path / MAIN).unlink()
    assert Store(tmp_path, 100).saved_parts("pump")["wear"] == b"0.9"
