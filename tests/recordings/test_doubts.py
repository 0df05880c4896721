"""What the reader has not understood, it refuses or says."""

import re

import numpy as np
import pyarrow
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet
from scipy.io import savemat

from bearingd.errors import UserError
from bearingd.recordings import ReadOptions, open_recording
from bearingd.recordings.formats import text
from tests.recordings.test_instruments import SAMPLES, TEXTS, G, rows
from tests.support.recordings import RATE, noise, read, write_tdms

X = SAMPLES[:, :1]


def folded(separator=" "):
    pairs = np.column_stack([np.arange(2000) / RATE * 1e3, X]).reshape(4, 500, 2).swapaxes(0, 1).reshape(500, 8)
    return "".join(separator.join(f"{value:.10f}" for value in row) + "\n" for row in pairs)


def in_two_parts(second_header, first_header="t,a (g),b (g)"):
    first, second = (rows("{t},{x},{y}", 1, part) for part in (slice(1000), slice(1000, None)))
    return f"{first_header}\n{first}{second_header}\n{second}"


# The text, the channels that it must give, their samples, and what must be said of it.
SAID = {
    "one channel folded into pairs of columns": (
        f"Amplitude: Acceleration in G-s\n{'Time (mS) Amplitude ' * 4}\n{'--------- ' * 8}\n{folded()}",
        ("Amplitude",),
        X,
        "4 pairs of columns.*read in g, a unit found elsewhere",
    ),
    "names and units above rows of details": (
        "Time 1\ta\tShaft\ns\tm/s²\tNm\nT0 =1.2.20\tT0 =1.2.20\tT0 =1.2.20\n-\tBessel\tBessel\n\n"
        + rows("{t}\t{x}\t{y}", G),
        ("a",),
        X,
        r"Shaft \(torque, in Nm\)",
    ),
    "units under a foreign label": ("Einheit;m/s²;Nm\nZeit;a;b\n" + rows("{t};{x};{y}", G), ("a",), X, "elsewhere.*Nm"),
    "a table of channels": ("1,a,m/s2\n2,b,kN\n\nt,a,b\n" + rows("{t},{x},{y}", G), ("a",), X, "force, in kN"),
    "one unit for all": ("Unit,m/s2\nt,a,b\n" + rows("{t},{x},{y}", G), ("a", "b"), SAMPLES, "a, b: read in m/s2"),
    "two units": ("t,a (g)\ns,m/s2\n" + rows("{t},{x}"), ("a",), X, "read in g, though the file also says m/s2"),
    "a unit after each value": ("t a u b u\n" + rows("{t} {x} m/s2 {y} Nm", G), ("a",), X, "torque"),
    "a unit at the end of each line": (
        f"fs={RATE}\n" + rows("a: {x} \tb: {y} \tm/s^2", G),
        ("a", "b"),
        SAMPLES,
        "a: read in m/s2",
    ),
    "labelled values": (f"fs={RATE}\n" + rows("a:{x},temp:{y}"), ("a",), X, "not read: temp"),
    "a sensitivity": ("Sensitivity,100 mV/g\nt,a\n" + rows("{t},{x}"), ("a",), X, "Sensitivity of 100 mV/g is not"),
    "a front end's rate": ("SampleRate,51200\nt,a\n" + rows("{t},{x}"), ("a",), X, "time column.*states 51200 Hz"),
    "two rates": (f"Sample rate,{RATE}\ndt,0.001\na\n" + rows("{x}"), ("a",), X, "also states 1000 Hz"),
    "a rate for each channel": (
        f"Delta_X\t{1 / RATE}\t0.001\nX_Value\ta\tb\n" + rows("\t{x}\t{y}"),
        ("a", "b"),
        SAMPLES,
        "also states 1000 Hz",
    ),
    "a time that counts rows": (f"fs,{RATE}\ntime,a\n" + rows("{n},{x}"), ("a",), X, "time column does not confirm"),
    "an unnamed time": (rows("{n},{t},{x}"), ("ch1",), X, r"column 2 climbs.*column 1 \(taken for a counter"),
    "an unnamed column of words": ("t,a,\n" + rows("{t},{x},w{n}"), ("a",), X, "not read: column 3"),
    "details in the first row": (rows("{t};{x}").replace("\n", ";0.89;0.91\n", 1), ("ch1",), X, "0.89, 0.91"),
    "a unit in a remark": (
        "Calibrated to m/s2\nt,a\n" + rows("{t},{x}"),
        ("a",),
        X,
        "in g, though the header mentions m/s2",
    ),
    "a summary": ("t,a max\n" + rows("{t},{x}"), ("a max",), X, "a summary of many samples"),
    "a footer": ("t,a\n" + rows("{t},{x}") + "Unit: mg\n", ("a",), X, "at its end, from line 2002"),
    "samples wrapped in lines": (
        f"fs={RATE}\nPoints: 4000\n" + rows("{x} {y}"),
        ("ch1", "ch2"),
        SAMPLES,
        "all its values as one record",
    ),
    "segments": (in_two_parts("t,A (g),B (g)"), ("a", "b"), SAMPLES, "header comes again"),
}


@pytest.mark.parametrize("layout", SAID)
def test_what_was_chosen_borrowed_or_dropped_is_said(tmp_path, layout):
    content, channels, expected, said = SAID[layout]
    (tmp_path / "a.txt").write_text(content)
    recording, samples = read(tmp_path / "a.txt")
    assert (recording.channels, recording.rate_hz) == (channels, RATE)
    assert_allclose(samples, expected, atol=1e-6)
    assert re.search(said, " ".join(recording.notes))


@pytest.mark.parametrize("layout", TEXTS)
def test_no_rate_is_doubted_in_a_file_that_agrees_with_itself(tmp_path, layout):
    content, options = TEXTS[layout]
    (tmp_path / "a.txt").write_text(content)
    assert not [note for note in read(tmp_path / "a.txt", **options)[0].notes if re.search("Hz|uneven|rate", note)]


REFUSED = {
    "a spectrum": ("Frequency (Hz),Amplitude (g)\n" + rows("{ms},{x}"), "it is a spectrum"),
    "a folded spectrum": (f"{'Freq Amp ' * 4}\n{folded()}", "it is a spectrum"),
    "a row for each channel in turn": (
        "t,axis,g\n" + rows("{t},x,{x}\n{t},y,{y}"),
        "its rows take turns between [xy], [xy]",
    ),
    "the same, by number": ("t,channel,a (g)\n" + rows("{t},1,{x}\n{t},2,{y}"), "take turns"),
    "the same, by label": (rows("x:{x}\ny:{y}"), "take turns"),
    "channels at two rates": ("time,a,time,b\n" + rows("{t},{x},{ms},{y}"), "time columns of their own"),
    "columns that change places": (in_two_parts("t,b (g),a (g)"), "line 1002: the header comes again"),
    "a unit that changes": (in_two_parts("Unit,mg\nt,a,b", "Unit,g\nt,a,b"), "line 1003: the header comes again"),
    "two units for the same samples": ("Scaled,g\nShown,mg\nt,a\n" + rows("{t},{x}"), "'g or mg', an unknown unit"),
    "a velocity, by a sentence": ("Velocity in mm/Sec\nt,a\n" + rows("{t},{x}"), "it is a velocity"),
    "a velocity, by its name": ("t,Velocity\n" + rows("{t},{x}"), "named as a velocity, and states no unit"),
    "volts, by a column of units": ("t,a,unit\n" + rows("{t},{x},V"), "--sensitivity"),
    "a displacement, by a sentence": ("Displacement in Microns\nt,a\n" + rows("{t},{x}"), "displacement, in um"),
    "slow and uneven times": (
        "time,a\n" + "".join(f"{n * 0.019 + n * n * 1e-6:.3f},{x}\n" for n, x in enumerate(X[:, 0])),
        "record it again",
    ),
}


@pytest.mark.parametrize("layout", REFUSED)
def test_what_cannot_be_settled_is_refused(tmp_path, layout):
    content, cause = REFUSED[layout]
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(UserError, match=cause):
        read(tmp_path / "a.txt")


def test_a_channel_with_its_own_time_column_has_its_own_rate(tmp_path):
    (tmp_path / "a.csv").write_text(
        "t (ms),a,t (s),b\n" + "".join(f"{n / 5},{x},{n / 8000},{x}\n" for n, [x] in enumerate(X))
    )
    assert [read(tmp_path / "a.csv", channels=(name,))[0].rate_hz for name in "ab"] == [5000, 8000]


def test_a_short_exponent_is_a_number(tmp_path):
    (tmp_path / "a.txt").write_text(rows("{t} {x}") + f"{2000 / RATE} -5.9-5\n")
    assert read(tmp_path / "a.txt")[1][-1] == np.float32(-5.9e-5)


def test_an_uneven_pace_is_said_and_its_mean_is_not_rounded(tmp_path):
    times = np.cumsum(np.repeat([180e-6, 250e-6, 214e-6], 2000))
    np.savetxt(tmp_path / "a.csv", np.column_stack([times, noise(6000, 1)]), "%.6f", ",", header="t,a")
    recording, _ = read(tmp_path / "a.csv")
    assert recording.rate_hz == pytest.approx(6000 / times[-1], rel=1e-3)
    assert "uneven" in recording.notes[0]


@pytest.mark.parametrize(("later_s", "step_s", "said"), [(4, 2e-4, "another rate"), (0, 1e-4, "again")])
def test_times_that_change_their_pace_or_start_again_are_said(tmp_path, monkeypatch, later_s, step_s, said):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 100_000)
    times = np.concatenate([np.arange(40000) * 1e-4, later_s + np.arange(20000) * step_s])
    np.savetxt(tmp_path / "a.csv", np.column_stack([times, noise(60000, 1)]), "%.4f", ",", header="t,a")
    assert said in read(tmp_path / "a.csv")[0].notes[0]


@pytest.mark.parametrize(("hold", "shaft_only"), [(1.5, False), (4, True)])
def test_a_sensor_polled_faster_than_it_updates_is_judged_by_its_own_rate(tmp_path, hold, shaft_only):
    np.save(tmp_path / "a.npy", noise()[(np.arange(4000) / hold).astype(int)])
    recording = open_recording(tmp_path / "a.npy", ReadOptions(RATE), accept_shaft_only=True)
    assert recording.shaft_only == shaft_only
    assert int(re.search(r"about (\d+) new", recording.notes[0])[1]) == pytest.approx(RATE / hold, rel=0.02)


def test_a_coarse_converter_clipping_and_a_dropout_are_not_taken_for_that(tmp_path):
    x = noise(4000, 1)
    for samples in (np.round(x * 8) / 64 + 1, x.clip(-0.1, 0.1), np.where(np.arange(4000)[:, None] % 2000 < 900, 0, x)):
        np.save(tmp_path / "a.npy", samples)
        assert not read(tmp_path / "a.npy", rate_hz=RATE)[0].notes


def test_magnitudes_are_not_taken_for_a_waveform_in_silence(tmp_path):
    np.save(tmp_path / "a.npy", np.abs(np.fft.rfft(noise(4000, 1), axis=0)))
    assert "never below zero" in read(tmp_path / "a.npy", rate_hz=RATE)[0].notes[0]


def test_other_formats_say_their_doubts_too(tmp_path):
    write_tdms(tmp_path / "a.tdms", noise(), RATE, **{"Sample Rate": 10000})
    assert "also states 10000 Hz" in read(tmp_path / "a.tdms")[0].notes[0]
    assert "x, y, z: read in the given mg, though it says g" in read(tmp_path / "a.tdms", unit="mg")[0].notes
    savemat(tmp_path / "a.mat", {"x": X, "gain": 20, "fs": RATE, "runs": np.zeros((300, 40))})
    assert re.search(r"gain of 20 is not applied.*not read: runs", " ".join(read(tmp_path / "a.mat")[0].notes))
    parquet.write_table(pyarrow.table({"axis": ["x", "y"] * 2000, "value": SAMPLES.ravel()}), tmp_path / "a.parquet")
    with pytest.raises(UserError, match="take turns"):
        read(tmp_path / "a.parquet", rate_hz=RATE)
