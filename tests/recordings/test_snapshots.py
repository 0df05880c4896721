import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat

from bearingd.errors import UserError
from bearingd.storage.captures import Capture, write_capture
from tests.support.recordings import RATE, noise, read, write_csv, write_sound

SNAPSHOTS = np.stack([noise(1280, seed=seed) for seed in range(12)])


def times(recording):
    return [round(recording.time_s, 3) for _ in recording.windows()]


def test_an_array_of_snapshots_gives_one_window_each(tmp_path):
    np.save(tmp_path / "run.npy", SNAPSHOTS)
    with pytest.raises(UserError, match="--interval"):
        read(tmp_path / "run.npy", rate_hz=RATE)
    recording, _ = read(tmp_path / "run.npy", rate_hz=RATE, interval_s=60)
    assert_array_equal([second.window.samples.T for second in recording.windows()], SNAPSHOTS)
    assert all(block.fresh for block in recording.blocks())
    assert (times(recording)[:2], recording.seconds) == ([0.1, 60.1], 720)


def test_a_folder_is_read_in_counting_order_without_its_other_files(tmp_path):
    for number, snapshot in enumerate(SNAPSHOTS):
        write_csv(tmp_path / f"{number}.csv", snapshot, RATE)
    for name in ("README.txt", ".DS_Store", "notes.csv"):
        (tmp_path / name).write_text("words")
    with pytest.raises(UserError, match="--interval"):
        read(tmp_path)
    recording, samples = read(tmp_path, interval_s=60)
    assert_array_equal(samples, np.concatenate(SNAPSHOTS))
    assert recording.notes == ["not read, being named unlike 0.csv: notes.csv, README.txt"]


def test_dates_in_names_give_the_interval_and_each_time(tmp_path):
    for minute, snapshot in zip((0, 5, 10, 50), SNAPSHOTS, strict=False):
        write_sound(tmp_path / f"pump_2027-01-04_08-{minute:02}-00.wav", snapshot, RATE)
    recording, _ = read(tmp_path)
    assert (recording.interval_s, recording.start_s) == (300, 1799049600)
    assert times(recording) == [1799049600.1 + 60 * minute for minute in (0, 5, 10, 50)]


def test_a_folder_of_captures_is_a_series(tmp_path):
    for day, reason in enumerate(("commissioning", "schedule", "alarm")):
        capture = Capture("p", 1.8e9 + day * 86400, reason, RATE, day * 740.0, "normal", ("a",), SNAPSHOTS[day].T[:1])
        path = write_capture(tmp_path, capture, 1e9)
    recording, _ = read(path.parent)
    assert (recording.interval_s, recording.rpm, times(recording)[-1]) == (86400, 740, 1.8e9 + 2 * 86400)


def test_times_of_day_give_the_interval_past_midnight_and_a_wrong_clock(tmp_path):
    for number, snapshot in enumerate(SNAPSHOTS):
        clock_s = (86360.95 + 10 * number if number != 1 else 34726) + np.arange(len(snapshot)) / RATE
        fields = [clock_s // 3600 % 24, clock_s // 60 % 60, clock_s // 1 % 60, clock_s % 1 * 1e6]
        fields[number % 4][100 * number] = 7e6
        np.savetxt(tmp_path / f"acc_{number:05}.csv", np.column_stack([*fields, snapshot[:, :2]]), "%.5g", ";")
    recording, _ = read(tmp_path)
    assert (recording.rate_hz, recording.interval_s, recording.channels) == (RATE, 10, ("horizontal", "vertical"))
    assert times(recording) == [10 * number + 0.1 for number in range(12)]


@pytest.mark.parametrize("damaged", [0, 2, 3])
def test_an_unreadable_snapshot_is_named_and_passed_over(tmp_path, damaged):
    for number in range(4):
        write_sound(tmp_path / f"{number}.wav", SNAPSHOTS[number], RATE)
    (tmp_path / f"{damaged}.wav").write_bytes(b"")
    recording, samples = read(tmp_path, interval_s=1)
    assert len(samples) == 3 * 1280
    assert [f"{damaged}.wav" in note for note in recording.notes] == [True]


@pytest.mark.parametrize(("short", "rows"), [(0, 3), (2, 3), (2, 200)])
def test_a_snapshot_that_was_cut_short_is_named_and_passed_over(tmp_path, short, rows):
    for number in range(4):
        np.savetxt(tmp_path / f"{number}.csv", SNAPSHOTS[number, : rows if number == short else None], "%.6f", ",")
    recording, samples = read(tmp_path, interval_s=1, rate_hz=RATE)
    assert len(samples) == 3 * 1280
    assert [f"{short}.csv: {rows} samples are too few" in note for note in recording.notes] == [True]


def test_a_snapshot_saved_with_its_columns_in_another_order_and_case_reads_like_the_rest(tmp_path):
    x, y, _ = SNAPSHOTS[0].T
    for number in range(4):
        header, columns = ("Y (mg),X (g)", (1000 * y, x)) if number == 2 else ("x (g),y (g)", (x, y))
        np.savetxt(tmp_path / f"{number}.csv", np.transpose(columns), "%.7f", ",", header=header, comments="")
    recording, samples = read(tmp_path, interval_s=1, rate_hz=RATE)
    assert (recording.channels, recording.notes) == (("x", "y"), [])
    np.testing.assert_allclose(samples, np.tile(SNAPSHOTS[0, :, :2], (4, 1)), atol=1e-6)


@pytest.mark.parametrize(("channels", "rate", "cause"), [(2, RATE, "other channels"), (3, 8000, "8000 Hz")])
def test_snapshots_that_differ_are_refused(tmp_path, channels, rate, cause):
    write_sound(tmp_path / "1.wav", SNAPSHOTS[0], RATE)
    write_sound(tmp_path / "2.wav", SNAPSHOTS[1, :, :channels], rate)
    with pytest.raises(UserError, match=cause):
        read(tmp_path, interval_s=1)


def test_a_very_long_snapshot_is_cut_with_a_note(tmp_path):
    np.save(tmp_path / "run.npy", noise(2 * 31 * 4000, 1).reshape(2, -1, 1))
    recording, samples = read(tmp_path / "run.npy", rate_hz=4000, interval_s=60)
    assert (len(samples), recording.notes) == (2 * 30 * 4000, ["only the first 30 s of a snapshot is read"])


def test_a_folder_of_folders_says_to_go_inside(tmp_path):
    (tmp_path / "Bearing1_1").mkdir()
    with pytest.raises(UserError, match="such as Bearing1_1"):
        read(tmp_path)


@pytest.mark.parametrize(("folder", "separator"), [("pronostia_comma", ","), ("pronostia_semicolon", ";")])
def test_pronostia_opens_as_published(published_files, folder, separator):
    recording, samples = read(published_files / folder)
    assert (recording.rate_hz, recording.interval_s, recording.channels) == (25600, 10, ("horizontal", "vertical"))
    files = sorted((published_files / folder).glob("acc_*"))
    assert_array_equal(samples, np.concatenate([np.loadtxt(file, "f4", None, separator)[:, 4:] for file in files]))


def test_ims_opens_as_published(published_files):
    with pytest.raises(UserError, match="--rate 20480"):
        read(published_files / "ims")
    recording, samples = read(published_files / "ims", rate_hz=20480)
    assert (recording.interval_s, samples.shape, recording.bearing_a_channel) == (600, (40960, 4), True)
    assert read(published_files / "ims/2004.02.12.10.32.39", rate_hz=20480)[0].name == "2004.02.12.10.32.39"


@pytest.mark.parametrize(
    ("name", "drive_end", "channels", "rpm"),
    [("105", "X105_DE_time", 3, 1797), ("277", "X277_DE_time", 3, 1733), ("3001", "X056_DE_time", 1, None)],
)
def test_cwru_opens_as_published(published_files, name, drive_end, channels, rpm):
    path = published_files / f"cwru/{name}.mat"
    with pytest.raises(UserError, match="--rate 12000"):
        read(path)
    recording, _ = read(path, rate_hz=12000)
    assert (len(recording.channels), recording.rpm) == (channels, rpm)
    assert_array_equal(read(path, rate_hz=12000, channels=("de",))[1], loadmat(path)[drive_end].astype("f4"))


def write_timed(folder, clocks_s):
    for number, clock_s in clocks_s.items():
        times = clock_s + np.arange(1280) / RATE
        np.savetxt(folder / f"{number}.csv", np.column_stack([times, SNAPSHOTS[0]]), "%.7f", ",", header="t,x,y,z")


@pytest.mark.parametrize(
    "clocks_s",
    [
        {n: 10 * n for n in (1, 2, 3, 4, 9, 10, 11, 30)},
        dict(enumerate([10, 20, 30, 40, 90, 100, 110, 300])),
    ],
    ids=["missing numbers", "numbered afresh"],
)
@pytest.mark.parametrize("interval_s", [None, 10])
def test_missing_files_shift_no_later_time(tmp_path, clocks_s, interval_s):
    write_timed(tmp_path, clocks_s)
    assert times(read(tmp_path, interval_s=interval_s)[0]) == [0.1, 10.1, 20.1, 30.1, 80.1, 90.1, 100.1, 290.1]


@pytest.mark.parametrize("wrong", [(0,), (1, 2), (7, 8)])
@pytest.mark.parametrize("error_s", [-5000, 5000])
def test_a_few_wrong_clocks_shift_nothing(tmp_path, wrong, error_s):
    write_timed(tmp_path, {n: 9000 + 10 * n + error_s * (n in wrong) for n in range(12)})
    assert times(read(tmp_path)[0]) == [10 * n + 0.1 for n in range(12)]


def test_without_clocks_the_numbers_keep_the_time_and_all_that_is_absent_is_counted(tmp_path):
    for number in (1, 2, 3, 4, 5, 6, 9, 10):
        write_sound(tmp_path / f"{number}.wav", SNAPSHOTS[number], RATE)
    for number in (1, 2, 4, 5):
        (tmp_path / f"{number}.wav").write_bytes(b"")
    recording, _ = read(tmp_path, interval_s=60)
    assert times(recording) == [120.1, 300.1, 480.1, 540.1]
    missing, unreadable = recording.notes
    assert "lacks 2 of 10 files" in missing
    assert "passed over 4 of 8 files" in unreadable
    assert unreadable.endswith("also 2.wav, 4.wav, 5.wav")


def test_a_snapshot_saved_another_way_is_read_by_its_own_header(tmp_path):
    write_csv(tmp_path / "1.csv", SNAPSHOTS[0], RATE, "time,x (g),y (g),z (g)")
    write_csv(tmp_path / "2.csv", SNAPSHOTS[1] * 1000, RATE, "time,x (mg),y (mg),z (mg)", ";")
    np.testing.assert_allclose(read(tmp_path, interval_s=1)[1], np.concatenate(SNAPSHOTS[:2]), atol=1e-6)
