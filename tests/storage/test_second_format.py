"""Every release must open store-2.zip whole, so it is never made again.

It is the state directory of `bearingd run`, less five captures, after 40 s of one simulated channel at 4 kHz with no
broker: a sound bearing, `replaced`, an outer-race defect, a restart under a new name, and then a kill.
"""

import zipfile
from pathlib import Path

import pytest

from bearingd.config import AssetConfig
from bearingd.messages import Event, Health, Stamp
from bearingd.monitor import Monitor, migrated
from bearingd.monitor.network import load_models
from bearingd.samples import Feed
from bearingd.storage import History, continuity
from bearingd.storage.database import MAIN
from tests.support.store import running_store


@pytest.fixture
def state_dir(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("store-2.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("lost", [None, MAIN, continuity.MARKER])
def test_the_state_and_seq_open_from_either_copy(state_dir, lost):
    if lost:
        (state_dir / lost).unlink()
    with running_store(state_dir) as store:
        assert (store.last_seq("pump"), store.claim("pump", "old", ["pump"])) == (40, [])
        parts = store.saved_parts("pump")
    asset = AssetConfig(name="pump", rpm=1800, bearing="6205")
    monitor = Monitor(asset, [Feed(("vertical",), 4000, (0.001,))], load_models(), parts | migrated(parts, asset))
    health, _ = monitor.step(Stamp("", 1, "2027-01-02T09:05:00.000Z", None), [None], 1.0)
    assert (health.condition, health.hi, health.fault, health.baseline) == ("alarm", 1.0, "outer_race", "provisional")


def test_the_outbox_opens(state_dir):
    with running_store(state_dir) as store:
        assert (list(store.commands), store.changes) == ([("pump", "cli-d217558f")], [])
        messages = [entry.message for entry in store.pending(0, 99)]
    healths = [message for message in messages if isinstance(message, Health)]
    assert [(health.asset, health.seq) for health in healths] == [
        ("old" if n < 36 else "pump", n) for n in range(1, 41)
    ]
    assert [finding.kind for finding in healths[-1].findings] == ["bearing", "vibration"]
    stored = History(state_dir).events("pump")
    assert {message.id for message in messages if isinstance(message, Event)} == {event.id for event in stored}


def test_its_rename_can_be_undone(state_dir):
    with running_store(state_dir) as store:
        parts = store.saved_parts("pump")
        store.claim("pump", "old", ["pump"])
        store.claim("old", None, ["old"])
        assert store.saved_parts("old") == parts


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_history_opens(state_dir, upgraded):
    if upgraded:
        with running_store(state_dir):
            pass
    history = History(state_dir)
    points = list(history.whole_trend("pump"))
    assert [point.condition for point in points] == ["learning", "ok", "warning", "alarm", "alarm"]
    assert (points[3].status, points[3].watched_share, points[3].hi) == ("running", 0.9, 1.0)
    assert (points[3].stage, points[3].doubling_days) == (None, None)
    levels = (0.127, 0.3996, 4.105, 3.092, 0.6849, 0.1678, 0.001558, 0.002304, 0.004353, 0.002269)
    assert points[1].channels == {"vertical": levels}
    assert history.lives("pump")[0].note.endswith("work order 4711")
    assert [(capture.reason, capture.phase) for capture in history.captures("pump")] == [("alarm", "after")]
