import shutil
from pathlib import Path

import numpy as np
import pytest

from bearingd.bearings import Bearing, Orders, resolve_bearings
from bearingd.recordings import ReadOptions, open_recording, read_manifest
from bearingd.storage import History
from bearingd.storage.captures import Capture, CaptureWriter, asset_folder, list_captures, write_capture
from bearingd.storage.export import export_captures
from tests.support.messages import START_S, event
from tests.support.store import commit, running_store

SAMPLES = np.random.default_rng(0).standard_normal((2, 12000), np.float32)  # 96 kB


def save(state_dir, reason, at_s=0, asset="pump", quota_bytes=330_000):
    capture = Capture(asset, START_S + at_s, reason, 12000.0, 1480.0, "normal", ("v", "h"), SAMPLES)
    return write_capture(state_dir, capture, quota_bytes)


def test_the_quota_gives_up_routine_captures_first_and_never_for_a_lesser_one(tmp_path):
    for at_s, reason in enumerate(["commissioning", "schedule", "schedule", "alarm", "schedule", "alarm"]):
        save(tmp_path, reason, at_s)
    assert [capture.reason for capture in list_captures(tmp_path, "pump")] == ["commissioning", "alarm", "alarm"]
    with pytest.raises(OSError, match="no room"):
        save(tmp_path, "schedule", 9)
    assert len(list_captures(tmp_path, "pump")) == 3


def test_captures_leave_the_last_of_the_disk_to_the_store(small_disk):
    with pytest.raises(OSError, match="no room"):
        save(small_disk, "alarm")


def test_a_commanded_capture_that_finds_no_room_is_answered(tmp_path):
    answers = []
    writer = CaptureWriter(tmp_path, 0.01, lambda asset, change: answers.append((asset, change.after)))
    for reason in ("schedule", "command"):
        writer.save(Capture("pump", START_S, reason, 12000.0, None, "normal", ("v", "h"), SAMPLES))
    writer.close(60)
    assert answers == [("pump", "refused")]


def test_any_name_stays_inside_the_folder_and_apart_from_others(tmp_path):
    paths = [save(tmp_path, "alarm", asset=name, quota_bytes=1e9) for name in ("..", "._", "泵" * 64, "..")]
    assert {path.parents[1] for path in paths} == {tmp_path / "captures"}
    assert (len({path.parent for path in paths}), len(set(paths))) == (3, 4)


def test_exported_captures_read_back_through_their_manifest_with_a_specimen_for_each_bearing(tmp_path):
    with running_store(tmp_path) as store:
        commit(store, [event(5, kind="command", after="replaced")])
    save(tmp_path, "alarm", 0)
    save(tmp_path, "commissioning", 10)
    orders = Orders(3.585, 5.415, 2.357, 0.398)
    assert export_captures(History(tmp_path), {"pump": orders}, tmp_path / "out") == 2
    rows = read_manifest(tmp_path / "out/manifest.csv")
    assert [(row.specimen, row.rpm, row.orders) for row in rows] == [
        (f"pump bearing {n}", 1480, orders) for n in (1, 2)
    ]
    recording = open_recording(rows[0].path, rows[0].options)
    assert (recording.rate_hz, recording.channels) == (12000, ("v", "h"))
    assert np.array_equal(np.concatenate([block.samples for block in recording.blocks()]), SAMPLES.T)


def test_a_capture_carries_its_orders_and_phase_and_format_2_still_opens(tmp_path):
    bearings = (Bearing("6205", Orders(3.585, 5.415, 2.357, 0.398), ""), Bearing("unheard of", None, ""))
    capture = Capture("pump", START_S, "alarm", 4000.0, 1480.0, "outer_race", ("v",), SAMPLES[:1, :800])
    written = write_capture(tmp_path, capture._replace(phase="before", rpm_source="signal", bearings=bearings), 1e9)
    assert written.name == "20270115T080000Z_1_before_alarm.npz"
    fixture = shutil.copy(Path(__file__).with_name("capture-2.npz"), asset_folder(tmp_path, "pump"))
    assert [(each.phase, each.reason) for each in list_captures(tmp_path, "pump")] == [("before", "alarm")] * 2
    for path in (written, fixture):
        with np.load(path) as file:
            assert (file["bearings"].tolist(), file["orders"].tolist()) == (["6205"], [[3.585, 5.415, 2.357, 0.398]])
        recording = open_recording(Path(path), ReadOptions())
        assert (recording.rpm, recording.rate_hz, recording.channels) == (1480, 4000, ("v",))


def test_a_capture_carries_the_nameplates_range_and_estimated_bearings_and_format_3_still_opens(tmp_path):
    capture = Capture("pump", START_S, "alarm", 4000.0, 496.0, "outer_race", ("v",), SAMPLES[:1, :800])
    capture = capture._replace(nominal_rpm=1755.0, rpm_range=(351.0, 2106.0), bearings=resolve_bearings("NU 311"))
    written = write_capture(tmp_path, capture, 1e9)
    fixture = shutil.copy(Path(__file__).with_name("capture-3.npz"), asset_folder(tmp_path, "pump"))
    assert len(list_captures(tmp_path, "pump")) == 2
    for path in (written, fixture):
        with np.load(path) as file:
            assert (file["format"], file["nominal_rpm"], file["rpm_range"].tolist()) == (3, 1755, [351, 2106])
            assert file["designations"].tolist() == ["NU 311"]
        assert open_recording(Path(path), ReadOptions()).channels == ("v",)
