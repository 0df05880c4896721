"""After a kill, a card may truncate a file, lose it, or give back an older version of it."""

import random
import shutil
import time
from dataclasses import dataclass
from itertools import combinations

import pytest

from bearingd.storage import History, continuity, describe
from bearingd.storage import store as store_module
from bearingd.storage.backup import backup, restore
from bearingd.storage.database import MAIN, MIRROR
from bearingd.storage.store import Store
from tests.support.daemon import Daemon, asset, serial_source
from tests.support.messages import event, health
from tests.support.store import running_store

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

ASSETS = ("pump", "fan")
LOG = f"{MAIN}-wal"
FILES = (MAIN, LOG, f"{MAIN}-shm", MIRROR, continuity.MARKER)


@dataclass
class Moment:
    """What a kill would leave, and what had been published by then."""

    files: dict
    parts: dict
    pairs: set

    def put(self, folder):
        folder.mkdir()
        for name, data in self.files.items():
            (folder / name).write_bytes(data)


@pytest.fixture(autouse=True)
def copies_pass_for_originals(monkeypatch):
    """So that these tests do not pass merely because they copy files. A card changes no file's date."""
    monkeypatch.setattr(continuity, "COPIED_AFTER_S", float("inf"))
    monkeypatch.setattr(store_module, "COMMIT_SPACING_S", 0.0)


def random_life(folder, rng):
    """Commits of random kinds over two starts, ending with an alarm and a few routine messages."""
    folder.mkdir()
    moments, pairs = [], set()
    for start in range(2):
        with running_store(folder) as store:
            for step in range(20):
                for name in rng.sample(ASSETS, rng.randint(1, 2)):
                    message = health(store.last_seq(name) + 1, asset=name, epoch=store.epoch)
                    store.submit(name, [message], reading=(message, 1.0))
                    pairs.add((name, store.epoch, message.seq))
                    if step in (0, 15) or (step < 15 and rng.random() < 0.2):
                        part = rng.choice(["small", "large"])
                        body = rng.randbytes(rng.choice([0, 5000]) if part == "large" and step else 200)
                        store.submit(name, [event(100 * start + step, asset=name)], {part: body, "step": b"%d" % step})
                store.acknowledge(entry.id for entry in store.offered if rng.random() < 0.7)
                store._commit()
                files = {name: (folder / name).read_bytes() for name in FILES}
                moments.append(Moment(files, {name: store.saved_parts(name) for name in ASSETS}, set(pairs)))
    return moments


def harm(path, how, earlier, rng):
    if how == "delete":
        path.unlink()
    elif how == "roll back":
        path.write_bytes(rng.choice(earlier).files[path.name])
    else:
        path.write_bytes(path.read_bytes()[: 0 if how == "empty" else rng.randrange(path.stat().st_size)])


def restart(folder, moment):
    """Whether the state survived, whether the next messages reuse a pair, and what the events say."""
    with running_store(folder) as store:
        parts = {name: store.saved_parts(name) for name in ASSETS}
        reused = any((name, store.epoch, store.last_seq(name) + 1) in moment.pairs for name in ASSETS)
        said = " ".join(change.reason for change in store.changes)
        store.submit("pump", [health(store.last_seq("pump") + 1), event(999)], reading=(health(), 1.0))
    again, report = store_module.recovery.load(folder)
    assert (report, again.epoch, again.parts == store._parts) == (None, store.epoch, True)
    assert "format 3" in describe(folder)
    return parts == moment.parts, reused, said


@pytest.mark.parametrize("seed", range(2))
def test_no_harm_to_one_file_loses_the_state_or_reuses_a_pair(tmp_path, seed):
    rng = random.Random(seed)
    moments = random_life(tmp_path / "life", rng)
    for name in FILES:
        for how in ("empty", "truncate", "delete", "roll back"):
            killed_at = rng.randrange(21, len(moments))
            moments[killed_at].put(folder := tmp_path / f"{name} {how}")
            harm(folder / name, how, moments[:killed_at], rng)
            survived, reused, said = restart(folder, moments[killed_at])
            assert (survived, reused) == (True, False), (name, how, said)
            assert "forgotten" not in said


@pytest.mark.parametrize("seed", range(2))
def test_harm_to_two_files_loses_no_state_without_an_event(tmp_path, seed):
    rng = random.Random(seed)
    *earlier, last = random_life(tmp_path / "life", rng)
    for names in combinations(FILES, 2):
        last.put(folder := tmp_path / " ".join(names))
        for name in names:
            # An old marker beside an old store is what an earlier kill leaves: only its date gives it away.
            ways = ["truncate", "delete"] + ["roll back"] * (name != continuity.MARKER)
            harm(folder / name, rng.choice(ways), earlier, rng)
        survived, reused, said = restart(folder, last)
        assert (survived or "forgotten" in said, reused) == (True, False), (names, said)


def test_a_kill_alone_keeps_the_epoch_and_every_seq(tmp_path):
    for number, moment in enumerate(random_life(tmp_path / "life", random.Random(0))):
        moment.put(folder := tmp_path / str(number))
        store = Store(folder, 100)
        kept = {(name, store.epoch, seq) for name in ASSETS for seq in range(1, store.last_seq(name) + 1)}
        assert kept == moment.pairs


def test_an_emptied_log_is_reported_and_seq_still_rises(tmp_path):
    last = random_life(tmp_path / "life", random.Random(0))[-1]
    last.put(folder := tmp_path / "torn")
    (folder / LOG).write_bytes(b"")
    with running_store(folder) as store:
        assert "gone back to an earlier moment" in store.changes[0].reason
        assert store.last_seq("pump") == max(seq for name, _, seq in last.pairs if name == "pump")


def test_a_state_directory_put_back_by_hand_changes_the_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(continuity, "COPIED_AFTER_S", 0.02)
    (tmp_path / "state").mkdir()
    with running_store(tmp_path / "state") as store:
        store.submit("pump", [health()], {"wear": b"0.4"})
    time.sleep(0.05)
    assert Store(shutil.copytree(tmp_path / "state", tmp_path / "copy"), 100).epoch != store.epoch


@pytest.mark.parametrize("lost", [MAIN, MIRROR, None])
def test_a_restore_ignores_the_journals_and_newer_state_that_it_finds(tmp_path, lost):
    moments = random_life(tmp_path / "life", random.Random(1))
    gateway = Daemon(tmp_path, serial_source("absent") + asset())
    moments[10].put(gateway.state_dir)
    backup(gateway.config, tmp_path / "backup.zip")
    events = History(gateway.state_dir).events("pump")
    shutil.rmtree(gateway.state_dir)
    moments[-1].put(gateway.state_dir)
    if lost:
        (gateway.state_dir / lost).unlink()
    restore(gateway.config, tmp_path / "backup.zip")
    assert History(gateway.state_dir).events("pump") == events
    assert restart(gateway.state_dir, Moment({}, moments[10].parts, moments[-1].pairs)) == (True, False, "")


def test_a_backup_of_a_torn_store_holds_the_newest_state(tmp_path):
    last = random_life(tmp_path / "life", random.Random(1))[-1]
    gateway = Daemon(tmp_path, serial_source("absent") + asset())
    last.put(gateway.state_dir)
    (gateway.state_dir / LOG).write_bytes(b"")
    backup(gateway.config, tmp_path / "backup.zip")
    shutil.rmtree(gateway.state_dir)
    restore(gateway.config, tmp_path / "backup.zip")
    assert restart(gateway.state_dir, last)[:2] == (True, False)
