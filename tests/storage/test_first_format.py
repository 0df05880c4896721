"""Every release must open store-1.zip whole, so it is never made again.

It is the state directory of `bearingd run` 1.0.0, less three captures, after 39 s of one simulated channel at 4 kHz
with no broker: a sound bearing, `replaced`, and then an outer-race defect.
"""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from bearingd.config import AssetConfig
from bearingd.messages import Event, Health, Stamp
from bearingd.monitor import Monitor, migrated
from bearingd.monitor.network import load_models
from bearingd.recordings import ReadOptions, open_recording
from bearingd.samples import Feed
from bearingd.storage import History, describe
from bearingd.storage.database import FORMAT, MAIN, reading_store
from tests.support.store import running_store


@pytest.fixture
def state_dir(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("store-1.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def verdict(parts):
    asset, feed = AssetConfig(name="pump", rpm=1800, bearing="6205"), Feed(("vertical",), 4000, (0.001,))
    health, _ = Monitor(asset, [feed], load_models(), parts | migrated(parts, asset)).step(
        Stamp("", 1, "", None), [None], 1.0
    )
    return health.condition, health.hi, health.fault, health.baseline


@pytest.mark.parametrize("copy", ["first", "second"])
def test_the_state_opens_from_either_copy(state_dir, copy):
    if copy == "second":
        (state_dir / MAIN).unlink()
    with running_store(state_dir) as store:
        assert verdict(store.saved_parts("pump")) == ("alarm", 0.999, "outer_race", "provisional")


def test_the_past_life_opens(state_dir):
    with reading_store(state_dir) as db:
        parts = dict(db.execute("SELECT name, body FROM lives WHERE ended = '2027-01-01T07:46:07.665Z'"))
    assert verdict(parts) == ("ok", 0.0, "normal", "provisional")


def test_seq_and_the_outbox_carry_on(state_dir):
    with running_store(state_dir) as store:
        assert (store.epoch, store.last_seq("pump"), list(store.commands)) == ("4707d840", 39, [("pump", "order-1")])
        messages = [entry.message for entry in store.pending(0, 99)]
        assert not store.changes
    assert [message.seq for message in messages if isinstance(message, Health)] == list(range(1, 40))
    assert [message for message in messages if isinstance(message, Event)] == History(state_dir).events("pump")
    last = messages[-1]
    assert (last.time, last.sample, last.condition) == ("2027-01-01T07:46:33.571Z", 158160, "alarm")
    assert (last.evidence[0].found_hz, last.channels["vertical"].rms_g) == (107.2, 2.392965)


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_trend_and_events_open(state_dir, upgraded):
    if upgraded:
        with running_store(state_dir):
            pass
    assert f"format {FORMAT if upgraded else 1}," in describe(state_dir)
    points, events = list(History(state_dir).whole_trend("pump")), History(state_dir).events("pump")
    assert [point.condition for point in points] == ["learning", "ok", "ok", "alarm", "alarm"]
    assert points[3][:10] == (1798789580, 10, 1.0, "alarm", "outer_race", 0.999, 1836.0, 2.371129, 13.35115, 8.5212)
    assert (points[3].status, points[3].watched_share, points[3].channels) == ("running", 1.0, {})
    assert History(state_dir).lives("pump")[0][:4] == (None, 1798789567.665, 0.0, "ok")
    assert [event.after for event in events if event.kind == "condition"] == ["ok", "learning", "ok", "alarm"]
    assert (len(events), events[3].id, events[3].time) == (11, "a012bd6f2bed8fe9", "2027-01-01T07:46:07.665Z")
    assert events[3].reason == "replaced (id order-1) done: work order 4711"


def test_the_capture_opens(state_dir):
    (capture,) = History(state_dir).captures("pump")
    assert capture[1:7] == ("pump", 1798789590.564, "alarm", 4000.0, 1836.0, "outer_race")
    recording = open_recording(capture.path, ReadOptions())
    samples = np.concatenate([block.samples for block in recording.blocks()])
    assert (recording.rate_hz, recording.channels, samples.shape) == (4000, ("vertical",), (16000, 1))
    assert samples[:3, 0] == pytest.approx([2.992, 4.481, -6.343])
