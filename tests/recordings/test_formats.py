import subprocess
import sys

import h5py
import numpy as np
import pyarrow
import pytest
import soundfile
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from scipy.io import savemat

from bearingd.errors import UserError
from bearingd.recordings import contents
from bearingd.recordings.formats import arrays, text
from bearingd.storage.captures import Capture, write_capture
from tests.support.recordings import NAMES, RATE, WRITERS, noise, read, with_time, write_tdms, write_uff

SAMPLES = noise()


@pytest.mark.parametrize("in_small_chunks", [False, True])
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_samples_and_rate(tmp_path, monkeypatch, suffix, in_small_chunks):
    if in_small_chunks:
        monkeypatch.setattr(contents, "CHUNK_VALUES", 2999)
        monkeypatch.setattr(text, "CHUNK_CHARACTERS", 7999)
        monkeypatch.setattr(arrays, "LARGEST_IN_MEMORY_BYTES", 1000)
    WRITERS[suffix](tmp_path / f"pump{suffix}", SAMPLES, RATE)
    path = (tmp_path / f"pump{suffix}").rename(tmp_path / f"pump{suffix.upper()}")
    recording, samples = read(path, rate_hz=RATE if suffix == ".npy" else None)
    assert_array_equal(samples, SAMPLES)
    assert samples.dtype == np.float32
    assert (recording.name, recording.rate_hz, recording.interval_s, recording.start_s) == ("pump", RATE, None, None)
    assert recording.channels == (("ch1", "ch2", "ch3") if suffix in (".npy", ".wav", ".flac") else NAMES)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("content", [None, b"", bytes(range(256)) * 9])
def test_a_missing_empty_or_foreign_file_is_an_error_that_names_it(tmp_path, suffix, content):
    if content is not None:
        (tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(UserError, match=f"bad{suffix}"):
        read(tmp_path / f"bad{suffix}", rate_hz=RATE)


@pytest.mark.parametrize(
    "array",
    [
        SAMPLES.T,
        np.asfortranarray(SAMPLES),
        SAMPLES.astype(">f8"),
        with_time(SAMPLES, RATE),
        np.column_stack([np.arange(len(SAMPLES)), SAMPLES]),
        np.rec.fromarrays(with_time(SAMPLES, RATE).T, names="t,x,y,z"),
    ],
)
def test_an_array_reads_the_same_however_it_is_laid_out(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert_array_equal(read(tmp_path / "a.npy", rate_hz=RATE)[1], SAMPLES)


@pytest.mark.parametrize("array", [np.ones((300, 300)), np.ones((0, 3)), SAMPLES.astype(complex), np.ones((2,) * 4)])
def test_an_array_that_is_no_recording_is_refused_with_its_shape(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match="shaped"):
        read(tmp_path / "a.npy", rate_hz=RATE)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}] * 999))
    with pytest.raises(UserError, match="pickle"):
        read(tmp_path / "a.npz", rate_hz=RATE)


def test_a_capture_has_its_channels_rate_speed_and_date(tmp_path):
    capture = Capture("pump", 1.8e9, "alarm", RATE, 1480.0, "normal", ("speed side", "b", "c"), SAMPLES.T)
    recording, samples = read(write_capture(tmp_path, capture, 1e9))
    assert_array_equal(samples, SAMPLES)
    assert (recording.channels, recording.rate_hz, recording.rpm) == (capture.channels, RATE, 1480)
    assert recording.start_s == pytest.approx(1.8e9 - len(SAMPLES) / RATE, abs=1e-3)


def test_a_sound_file_says_that_it_is_uncalibrated_until_given_a_scale(tmp_path):
    soundfile.write(tmp_path / "a.wav", SAMPLES, RATE, "PCM_16")
    assert "--g-per-count" in read(tmp_path / "a.wav")[0].notes[0]
    recording, samples = read(tmp_path / "a.wav", g_per_count=50)
    assert_allclose(samples, 50 * SAMPLES)
    assert not recording.notes


def test_matlab_structs_are_searched_and_a_shaft_rate_is_not_the_sample_rate(tmp_path):
    savemat(tmp_path / "a.mat", {"bearing": {"gs": SAMPLES[:, :1], "sr": 24414, "rate": 25, "load": "270"}})
    recording, samples = read(tmp_path / "a.mat")
    assert_array_equal(samples, SAMPLES[:, :1])
    assert (recording.channels, recording.rate_hz) == (("bearing.gs",), 24414)


def test_matlab_7_3_is_read_as_hdf5(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["run/data"], file["Fs"] = SAMPLES.T, [[float(RATE)]]
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    recording, samples = read(tmp_path / "a.mat")
    assert_array_equal(samples, SAMPLES)
    assert recording.rate_hz == RATE


def test_parquet_timestamps_give_the_rate_and_the_date(tmp_path):
    times = np.datetime64("2027-01-04T08:00:00", "ns") + np.arange(len(SAMPLES)) * (10**9 // RATE)
    stamps = pyarrow.array(times, pyarrow.timestamp("ns", "Europe/Berlin"))
    columns = {"site": ["a"] * len(times), "x (m/s²)": SAMPLES[:, 0] * 9.80665, "at": stamps}
    parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    recording, samples = read(tmp_path / "a.parquet")
    assert_allclose(samples, SAMPLES[:, :1], atol=1e-6)
    assert (recording.rate_hz, recording.start_s, recording.channels) == (RATE, 1799049600, ("x",))


def test_tdms_gives_its_unit_and_date(tmp_path):
    write_tdms(tmp_path / "a.tdms", SAMPLES / 10, RATE, "Volts", wf_start_time=np.datetime64("2027-01-04T08:00:00"))
    with pytest.raises(UserError, match="--sensitivity"):
        read(tmp_path / "a.tdms")
    recording, samples = read(tmp_path / "a.tdms", sensitivity_mv_per_g=100)
    assert_allclose(samples, SAMPLES, atol=1e-6)
    assert recording.start_s == 1799049600


def test_of_several_groups_the_largest_is_read_and_the_others_can_be_chosen(tmp_path):
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        for group, column in (("short", SAMPLES[:2000, 0]), ("long", SAMPLES[:, 1])):
            writer.write_segment([ChannelObject(group, "x", column.copy(), {"wf_increment": 1 / RATE})])
    recording, _ = read(tmp_path / "a.tdms")
    assert recording.channels == ("long.x",)
    assert "short.x" in recording.notes[0]
    assert_array_equal(read(tmp_path / "a.tdms", channels=("short.x",))[1], SAMPLES[:2000, :1])


def test_a_stray_array_is_not_read_in_place_of_a_signal_that_needs_an_option(tmp_path):
    np.savez(tmp_path / "a.npz", signal_mV=SAMPLES, window=SAMPLES[:2000, 0], fs=RATE)
    with pytest.raises(UserError, match="--sensitivity"):
        read(tmp_path / "a.npz")


def test_binary_uff_is_converted_from_its_unit(tmp_path):
    write_uff(tmp_path / "a.uff", SAMPLES * 9.80665, 12000, "m/s^2", binary=1)
    recording, samples = read(tmp_path / "a.uff")
    assert_allclose(samples, SAMPLES, atol=1e-6)
    assert recording.rate_hz == 12000


def test_a_uff_spectrum_is_not_taken_for_a_waveform(tmp_path):
    write_uff(tmp_path / "a.uff", SAMPLES, RATE, func_type=2)
    with pytest.raises(UserError, match="no time response"):
        read(tmp_path / "a.uff")


def test_text_and_numpy_need_no_extra_and_the_rest_name_theirs(tmp_path):
    for suffix in (".csv", ".npz", ".wav", ".mat"):
        WRITERS[suffix](tmp_path / f"a{suffix}", SAMPLES, RATE)
    script = """if True:
        import pathlib, sys
        from bearingd.recordings import open_recording, read_manifest
        assert "numpy" not in sys.modules
        sys.modules.update(dict.fromkeys(["scipy", "soundfile", "h5py", "nptdms", "python_calamine"]))
        for name in ("a.csv", "a.npz", "a.wav", "a.mat"):
            try:
                print(open_recording(pathlib.Path(name)).rate_hz)
            except Exception as error:
                print(error)
    """
    lines = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()
    assert lines[:2] == ["12800.0"] * 2
    assert ["[formats]" in line for line in lines[2:]] == [True, True]


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_mat_file_is_known_by_its_form_and_may_hold_pages_of_text(tmp_path, version):
    if version == "5":
        savemat(tmp_path / "a.mat", {"x": SAMPLES, "pages": np.full((2, 3), "word"), "fs": RATE})
    else:
        with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
            file["x"], file["fs"], file["pages"] = SAMPLES.T, [[RATE]], np.full((2, 4, 3), 65, np.uint16)
            file["pages"].attrs["MATLAB_class"] = np.bytes_("char")
        with (tmp_path / "a.mat").open("r+b") as file:
            file.write(b"Written by a logger".ljust(124) + b"\0\2IM")
    assert_array_equal(read(tmp_path / "a.mat")[1], SAMPLES)


def test_other_hdf5_is_refused_by_name(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = SAMPLES
    with pytest.raises(UserError, match="it is HDF5"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("calibration", "options", "full_scales_g"),
    [
        (b"333D01  000123    10001233300065000200101   ", {}, [855400 / 33000, 855400 / 65000]),
        (b"485B39 200012308388610419430200101", {"sensitivity_mv_per_g": 100}, [100, 200]),
        (b"333D01  000123    10001233300065000200101   ", {"g_per_count": 5}, [5, 5]),
        (b"another maker's ", {}, [1, 1]),
    ],
)
def test_a_digiducers_wav_holds_its_calibration(tmp_path, calibration, options, full_scales_g):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES[:, :2], RATE, "PCM_24")
    body = path.read_bytes()[8:] + b"CAL1" + len(calibration).to_bytes(4, "little") + calibration
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    recording, samples = read(path, **options)
    assert_allclose(samples, SAMPLES[:, :2] * full_scales_g, rtol=1e-5)
    assert any("is not applied" in note for note in recording.notes) == (full_scales_g == [1, 1])


def test_uff_records_of_one_point_on_several_dates_are_snapshots(tmp_path):
    for day in (20, 6, 13):
        write_uff(tmp_path / "a.uff", noise(seed=day), RATE, binary=1, id3=f"{day}-Jan-27 08:00:00", rsp_ent_name="DE")
    recording, samples = read((tmp_path / "a.uff").rename(tmp_path / "a.bunv"))
    assert (recording.channels, recording.interval_s) == (("DE X", "DE Y", "DE Z"), 7 * 86400)
    assert_array_equal(samples, np.concatenate([noise(seed=day) for day in (6, 13, 20)]))
    assert [int(recording.time_s) for _ in recording.windows()] == [1799049600 + 86400 * n for n in (2, 9, 16)]
    assert read(tmp_path / "a.bunv", channels=("y",))[0].channels == ("DE Y",)


def test_uff_records_of_other_points_on_other_dates_are_not_read_together(tmp_path):
    for day, name in ((6, "fan"), (13, "pump")):
        write_uff(tmp_path / "a.uff", noise(seed=day), RATE, id3=f"{day}-Jan-27 08:00:00", rsp_ent_name=name)
    recording, samples = read(tmp_path / "a.uff")
    assert_allclose(samples, noise(seed=13), atol=1e-6)
    assert "not read: fan X 6-Jan-27" in recording.notes[0]


def test_a_uff_unit_may_be_in_a_one_byte_encoding(tmp_path):
    write_uff(path := tmp_path / "a.uff", SAMPLES * 9.80665, RATE, "m/s2")
    path.write_bytes(path.read_bytes().replace(b"m/s2", "m/s²".encode("latin-1")))
    assert_allclose(read(path)[1], SAMPLES, atol=1e-6)
