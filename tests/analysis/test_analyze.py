import json
import os
import pty
import subprocess
import sys
import termios

import numpy as np
import pytest
from click.testing import CliRunner

from bearingd import simulator
from bearingd.analysis import batch
from bearingd.bearings import Bearing, catalogue_orders
from bearingd.cli import main
from bearingd.recordings import open_recording
from bearingd.storage.captures import Capture, write_capture
from tests.support.daemon import BEARINGD
from tests.support.recordings import RATE, noise, pulse_train, write_csv, write_sound

MACHINE = ["--rate", RATE, "--rpm", 1800, "--bearing", "6205"]


def analyze(*arguments, piped=None):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], piped, catch_exceptions=False)


def messages(*arguments, piped=None):
    result = analyze(*arguments, "--jsonl", piped=piped)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    """12 s of a sound bearing, then 12.5 s of a bad outer race."""
    sensor = simulator.Simulator(simulator.Machine(rate_hz=RATE), seed=3)
    parts = sensor.read(12 * RATE, simulator.Damage()), sensor.read(25 * RATE // 2, simulator.Damage("outer_race", 0.9))
    np.save(path := tmp_path_factory.mktemp("recordings") / "pump.npy", np.concatenate(parts))
    return path


def test_a_message_for_each_second_and_one_for_the_rest(failing):
    found = messages(failing, *MACHINE, "--learn-seconds", 6)
    assert [message["seq"] for message in found] == list(range(1, 26))
    assert [message["sample"] for message in found[-2:]] == [24 * RATE, 24.5 * RATE]
    first, sound, last = found[0], found[11], found[-1]
    assert (first["asset"], first["time"], first["clock_synced"]) == ("pump", "1970-01-01T00:00:01.000Z", False)
    assert (first["condition"], sound["condition"], last["fault"]) == ("learning", "ok", "outer_race")


def test_no_message_depends_on_what_comes_after_it_or_on_the_format(failing, tmp_path):
    write_sound(tmp_path / "pump.wav", np.load(failing)[: 15 * RATE], RATE)
    options = [*MACHINE, "--learn-seconds", 6]
    assert messages(tmp_path / "pump.wav", *options) == messages(failing, *options)[:15]


@pytest.mark.parametrize("seconds", [3, 95])
def test_standard_input_reads_as_the_same_samples_in_a_file(tmp_path, seconds):
    samples = noise(seconds * 4000)
    np.save(tmp_path / "stdin.npy", samples)
    piped = messages("-", "--rate", 4000, "--channels", "ch1,ch2,ch3", piped=samples.tobytes())
    assert piped == messages(tmp_path / "stdin.npy", "--rate", 4000)


def test_standard_input_may_carry_a_tachometer_and_says_what_is_left_over():
    piped = np.column_stack([noise(RATE, 1), pulse_train(RATE, 512)]).astype("<f4").tobytes() + b"\0" * 5
    result = analyze("-", "--rate", RATE, "--channels", "x,key", "--tachometer", "key", piped=piped)
    assert "1,500 rpm" in result.stdout
    assert "last 5 bytes" in result.stderr


@pytest.mark.parametrize(
    ("options", "piped", "cause"),
    [
        ([], noise().tobytes(), "give --rate"),
        (["--rate", RATE], b"", "no samples"),
        (["--rate", RATE], b"0.25,0.5\n" * 9000, "not little-endian float32"),
        (["--rate", RATE], np.random.default_rng(0).normal(size=9000).tobytes(), "not little-endian float32"),
        (["--rate", RATE, "--channels", 3], noise().tobytes(), "--channels x,y,z"),
    ],
    ids=["no rate", "empty", "text", "float64", "a count of channels"],
)
def test_what_standard_input_cannot_be_is_refused(options, piped, cause):
    result = analyze("-", *options, piped=piped)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_message_for_each_snapshot_with_the_interval_as_running_time(tmp_path):
    np.save(tmp_path / "run.npy", noise(80 * 1280).reshape(80, 1280, 3))
    found = messages(tmp_path / "run.npy", "--rate", RATE, "--interval", 10)
    assert [found[n]["condition"] for n in (0, 50, 70)] == ["learning", "learning", "ok"]
    assert (len(found), found[-1]["time"]) == (80, "1970-01-01T00:13:10.100Z")


def test_a_dated_recording_has_real_times(tmp_path):
    write_csv(tmp_path / "20270104T080000Z.csv", noise(RATE), RATE)
    [message] = messages(tmp_path / "20270104T080000Z.csv")
    assert (message["time"], message["clock_synced"]) == ("2027-01-04T08:00:01.000Z", True)
    assert list(message["channels"]) == ["x", "y", "z"]


def test_a_sound_file_recorded_at_a_low_gain_is_not_taken_for_a_stopped_machine(failing, tmp_path):
    write_sound(tmp_path / "a.flac", np.load(failing)[12 * RATE :] / 10000, RATE)
    assert "Outer-race defect" in analyze(tmp_path / "a.flac", *MACHINE).stdout


def test_one_bad_file_or_row_is_reported_and_the_rest_are_done(tmp_path):
    for name in ("de/a.npy", "fe/a.npy"):
        (tmp_path / name).parent.mkdir()
        np.save(tmp_path / name, noise(RATE))
    (tmp_path / "m.csv").write_text("file,rpm\nde/a.npy,900\nlost.npy,\nde/a.npy,slow\nfe/a.npy,\n")
    result = analyze("--manifest", tmp_path / "m.csv", *MACHINE, "--jsonl", "--report", tmp_path / "r.html")
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(message["asset"], round(message["rpm"] / 900)) for message in found] == [("de-a", 1), ("fe-a", 2)]
    assert result.exit_code == 1
    assert all(words in result.stderr for words in ("lost.npy: No such file", "row 4 (de/a.npy): rpm 'slow'", "2 of 4"))
    assert "lost.npy" in (tmp_path / "r.html").read_text()


def test_each_channel_can_be_a_bearing_and_the_strongest_is_named(failing, tmp_path):
    damaged = np.load(failing)[12 * RATE :, 0]
    np.save(tmp_path / "rig.npy", np.column_stack([damaged / 4, damaged, noise(len(damaged), 1)]))
    last = messages(tmp_path / "rig.npy", *MACHINE, "--each-channel")[-3:]
    assert [message["asset"] for message in last] == ["rig.ch1", "rig.ch2", "rig.ch3"]
    assert [message["strongest_at"] for message in last] == ["rig.ch2", "rig.ch2", None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "give --rate"),
        (["--rate", 100], "outside the 1000"),
        (["--rate", RATE, "--rpm", "1800-600"], "lowest speed and then the highest"),
        ([*MACHINE, "--velocity-warning", 9, "--velocity-alarm", 8], "must be below"),
        ([*MACHINE, "--pulses", 60], "name it with --tachometer"),
        ([*MACHINE, "--axial", "z"], "--axial: 'z' is none"),
        ([*MACHINE, "--catalogue", "nowhere.csv"], "nowhere.csv: No such file"),
        (["--rate", RATE, "--rpm", 1e6], "more than 60000"),
        (["--rate", "nan"], "not a number above 0"),
        (["--rate", RATE, "--orders", "3.585,5.415,4.714,0.398"], "BSF"),
        ([*MACHINE, "--orders", "3.585,5.415,2.357,0.398"], "only one"),
        ([*MACHINE, "--model", "nowhere"], "health.onnx"),
        ([*MACHINE, "--report", "nowhere/r.html"], "no folder"),
        ([*MACHINE, "--report", __file__], "would be overwritten"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_printed(failing, options, cause):
    result = analyze(failing, *options)
    assert (bool(result.exit_code), result.stdout) == (True, "")
    assert cause in result.stderr


@pytest.mark.parametrize("rate", [4000, 17066.67, 96000, 200000])
def test_any_rate_in_range_is_judged(tmp_path, rate):
    np.save(tmp_path / "a.npy", noise(12 * round(rate), 1))
    last = messages(tmp_path / "a.npy", *MACHINE, "--rate", rate, "--learn-seconds", 3)[-1]
    assert (last["seq"], last["condition"]) == (12, "ok")
    assert last["channels"]["ch1"]["rms_g"] == pytest.approx(0.2, rel=0.05)


def test_a_terminal_shows_progress_and_standard_output_stays_clean(failing):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [*BEARINGD, "analyze", failing, "--rate", str(RATE), "--jsonl"]
    lines = subprocess.check_output(command, stderr=terminal).splitlines()
    shown = os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    assert len(list(map(json.loads, lines))) == 25
    assert b"pump   0%|" in shown


def test_one_command_takes_a_cwru_file_to_its_fault_and_a_report(published_files, tmp_path):
    path, report = published_files / "cwru/105.mat", tmp_path / "r.html"
    assert "Inner-race defect" in analyze(path, "--rate", 12000, "--bearing", "6205", "--report", report).stdout
    assert "Inner-race defect" in report.read_text()


def test_one_command_takes_a_pronostia_run_to_its_alarm_and_a_report(real_data, tmp_path):
    """Every eighth snapshot of bearing 1_4, written in the published layout."""
    (folder := tmp_path / "Bearing1_4").mkdir()
    for number, snapshot in enumerate(np.load(real_data / "runs/pronostia_1_4.npy")[::8]):
        minutes, seconds = divmod(80 * number, 60)
        clock = f"{8 + minutes // 60};{minutes % 60};{seconds}"
        rows = (f"{clock};{425040 + n * 39.0625:.5g};{h:.3f};{v:.3f}\n" for n, (h, v) in enumerate(snapshot.tolist()))
        (folder / f"acc_{number:05}.csv").write_text("".join(rows))
    assert analyze(folder, "--report", tmp_path / "r.html").stdout.startswith("Bearing1_4: ALARM")
    assert "one every 1 min 20 s" in (tmp_path / "r.html").read_text()


def test_ims_bearings_judged_as_one_are_pointed_out(published_files):
    result = analyze(published_files / "ims", "--rate", 20480, "--jsonl")
    assert len(result.stdout.splitlines()) == 2
    assert "--each-channel" in result.stderr


@pytest.fixture(scope="module")
def damaged(failing):
    return np.load(failing)[12 * RATE : 20 * RATE]


def test_a_range_of_speeds_and_a_list_of_bearings_of_which_one_is_unknown(damaged, tmp_path):
    np.save(tmp_path / "a.npy", damaged)
    result = analyze(tmp_path / "a.npy", "--rate", RATE, "--rpm", "1200-2400", "--bearing", "XY 9,6205", "--jsonl")
    last = json.loads(result.stdout.splitlines()[-1])
    assert (last["fault"], last["rpm"]) == ("outer_race", pytest.approx(1800, rel=0.02))
    assert "the geometry of XY 9 is unknown" in result.stderr


def test_a_capture_needs_no_options_and_another_speed_is_pointed_out(damaged, tmp_path):
    bearings = (Bearing("site's own", catalogue_orders("6205"), ""),)
    capture = Capture("p", 1.8e9, "alarm", RATE, 1800.0, "normal", ("a", "b", "c"), damaged.T, bearings=bearings)
    path = write_capture(tmp_path, capture, 1e9)
    assert messages(path)[-1]["fault"] == "outer_race"
    assert "the given 1500 rpm is used, though it says 1800 rpm" in analyze(path, "--rpm", 1500, "--jsonl").stderr
    assert "Note" not in analyze(path, "--rpm", 1790, "--jsonl").stderr


@pytest.mark.parametrize(
    ("source", "nominal_rpm", "rpm_range", "judged_at"),
    [
        ("vibration", 1800, (360, 2160), (1800, None)),
        ("vibration", 1800, (600, 1800), (1800, (600, 1800))),
        ("tachometer", 1800, (360, 2160), (496, None)),
        ("vibration", 0, (), (496, None)),
    ],
)
def test_a_capture_is_judged_by_its_nameplate_unless_its_speed_was_measured_apart(
    tmp_path, source, nominal_rpm, rpm_range, judged_at
):
    speeds = {"nominal_rpm": nominal_rpm, "rpm": 496.0, "rpm_source": source, "rpm_range": np.array(rpm_range, float)}
    np.savez(tmp_path / "a.npz", samples=noise(), rate_hz=RATE, channels=list("abc"), designations=["NU 311"], **speeds)
    recording = open_recording(tmp_path / "a.npz")
    assert (recording.rpm, recording.rpm_range) == judged_at
    assert [(bearing.name, bearing.is_known) for bearing in recording.bearings] == [("NU 311", True)]


def test_a_very_low_speed_asks_whether_hertz_were_meant(tmp_path):
    np.save(tmp_path / "a.npy", noise(RATE))
    assert "30 Hz meant? If so, give --rpm 1800" in analyze(tmp_path / "a.npy", "--rate", RATE, "--rpm", 30).stderr


@pytest.mark.parametrize(
    ("heading", "pulses", "options", "source"),
    [("key", 1, [], "tachometer"), ("key", 20, ["--pulses", 20], "tachometer"), ("Speed (Hz)", 0, [], "signal")],
)
def test_a_column_gives_the_speed_and_is_no_channel(damaged, tmp_path, heading, pulses, options, source):
    rows = 4 * RATE
    column = pulse_train(rows, RATE / 30 / pulses) if pulses else np.full(rows, 30.0)
    np.savez(tmp_path / "a.npz", fs=RATE, x=damaged[:rows, 0], **{heading: column})
    last = messages(tmp_path / "a.npz", *options)[-1]
    assert (list(last["channels"]), last["rpm_source"], last["rpm"]) == (["x"], source, pytest.approx(1800, abs=3))


def test_shaking_along_the_shaft_is_misalignment_only_if_that_channel_is_called_axial(tmp_path):
    turns = 2 * np.pi * 25 * np.arange(8 * RATE) / RATE
    along = 0.18 * np.sin(turns) + 0.1 * np.sin(2 * turns)
    np.save(tmp_path / "a.npy", np.column_stack([along / 8, along]) + noise(8 * RATE, 2) / 4)
    options = [tmp_path / "a.npy", "--rate", RATE, "--rpm", 1500]
    kinds = [messages(*options, *axial)[-1]["findings"][0]["kind"] for axial in ([], ["--axial", 2])]
    assert kinds == ["unbalance", "misalignment"]


def test_an_encoder_is_not_taken_for_one_pulse_a_turn(damaged, tmp_path):
    np.savez(tmp_path / "a.npz", fs=RATE, x=damaged[:, 0], key=pulse_train(len(damaged), RATE / 30 / 20))
    result = analyze(tmp_path / "a.npz", "--rpm", 1800, "--jsonl")
    assert json.loads(result.stdout.splitlines()[-1])["rpm"] == pytest.approx(1800, rel=0.02)
    assert "give its --pulses" in result.stderr


@pytest.mark.parametrize("unit", ["mm/s", "g"])
def test_a_handhelds_recording_is_judged_for_the_shaft_alone(tmp_path, unit):
    in_unit = 1 if unit == "mm/s" else 2 * np.pi * 25 / 9806.65
    shaking = 6 * 2**0.5 * in_unit * np.sin(2 * np.pi * 25 * np.arange(16384) / 2560)
    write_csv(tmp_path / "a.csv", shaking[:, None] + noise(16384, 1) * in_unit / 2, 2560, f"t,x ({unit})")
    last = messages(tmp_path / "a.csv", "--rpm", 1500, "--bearing", 6205, "--iso-group", 2)[-1]
    assert last["channels"]["x"]["velocity_mm_s"] == pytest.approx(6, rel=0.05)
    assert (last["condition"], last["fault"], last["hi"]) == ("alarm", "unknown", None)
    assert "not judged" in " ".join(analyze(tmp_path / "a.csv", "--rpm", 1500).output.split())


@pytest.mark.parametrize("rows", ["file\nlost.npy\n", "name\nlost.npy\n"])
def test_if_nothing_can_be_read_no_old_report_is_left(tmp_path, rows):
    (tmp_path / "m.csv").write_text(rows)
    (report := tmp_path / "r.html").write_text("all is well")
    assert analyze("--manifest", tmp_path / "m.csv", "--report", report).exit_code == 1
    assert "all is well" not in report.read_text()


@pytest.fixture
def route(tmp_path):
    for number in range(5):
        np.save(tmp_path / f"{number}.npy", noise((5 - number) * RATE, seed=number))
    (tmp_path / "m.csv").write_text(f"file\n0.npy\n1.npy\n{'x' * 5000}.npy\n2.npy\n3.npy\n4.npy\n")
    return ["--manifest", tmp_path / "m.csv", *MACHINE, "--jsonl"]


def test_several_processes_give_what_one_gives_in_the_same_order(route, monkeypatch):
    alone = analyze(*route, "--jobs", 1)
    assert (len(alone.stdout.splitlines()), alone.exit_code) == (15, 1)
    assert "File name too long" in alone.stderr
    monkeypatch.setattr(batch, "ROUND_A_WORKER", 2)
    shared = analyze(*route, "--jobs", 2)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)


def test_a_dask_cluster_gives_the_same(route):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as c:
        assert analyze(*route, "--scheduler", c.scheduler_address).stdout == analyze(*route).stdout


def test_without_joblib_much_work_is_done_in_turn(route, monkeypatch):
    monkeypatch.setattr(batch, "WORTH_SHARING_S", 0)
    monkeypatch.setitem(sys.modules, "joblib", None)
    assert len(analyze(*route).stdout.splitlines()) == 15
