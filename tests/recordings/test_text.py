import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bearingd.errors import UserError
from bearingd.recordings.formats import text
from tests.support.recordings import NAMES, RATE, noise, read, write_csv

SAMPLES = noise(1500)
BODY = "".join(f"{n / RATE:.7f},{x:.10f},{y:.10f},{z:.10f}\n" for n, (x, y, z) in enumerate(SAMPLES))
CLEAN = "time,x,y,z\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change, source=CLEAN):
    return "".join(change(line) + "\n" for line in source.splitlines())


def quoted(source, separator):
    return each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(separator)), source)


def with_line(number, line, source=CLEAN):
    lines = source.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode())
        return read(tmp_path / "a.csv", **options)

    return load


SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": each_line(lambda line: "".join(cell.rjust(16) for cell in line.split(","))),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": quoted(GERMAN, ";"),
    "quotes": quoted(CLEAN, ","),
    "a title": "Pump 7, drive end\n\nOperator,Ann\nSerial,1234\n\n" + CLEAN,
    "a padded title": "Pump 7;;;\nSpeed;1480;;\n;;;\n" + GERMAN,
    "details in numbers": "rate,rpm,load,temp\n12800,1480,50,21\n\n" + CLEAN,
    "LabVIEW's": "Samples,1500,1500,1500,\nY_Unit_Label,g,g,g,\nX0,0.0,0.0,0.0,\n***,,,,\nX_Value,x,y,z,Comment\n"
    + BODY,
    "a separator line": "sep=;\n" + GERMAN,
    "a comment for a header": "# time x y z\n" + BODY.replace(",", " "),
    "units between spaces": "time (s)  x (g)  y (g)  z (g)\n" + BODY.replace(",", " "),
    "a row of units": "time,x,y,z\ns,g,g,g\n" + BODY,
    "a row of groups": "Clock,Sensor,,\n" + CLEAN,
    "units in the header": "TIME [s] ,x (g),y_g,z / g\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n", 40).replace("\n\n", "\n,,,\n  \n", 5) + ",,,\n\n",
    "a trailing separator": each_line(lambda line: line + ","),
    "a column of words": each_line(lambda line: line + ",ok"),
    "columns of other signals": "time,x,y,z,rpm,Temp (°C)\n" + each_line(lambda line: line + ",1480,41.5", BODY),
    "thousands": "time,x,y,z,rpm\n" + each_line(lambda line: line + ',"1,480.5"', BODY),
    "an index from pandas": ",time,x,y,z\n" + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split())),
    "time last": each_line(lambda line: ",".join(np.roll(line.split(","), -1))),
    "a typographic minus": CLEAN.replace("-", "−"),
    "a repeated header": CLEAN.replace("\n0.0500000", "\ntime,x,y,z\n0.0500000"),
    "a footer": CLEAN + "Total,1,2,3\nEnd of data\n",
    "a last line cut short": CLEAN + "0.1171875,0.2",
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, how):
    recording, samples = load(SAVED[how])
    assert_array_equal(samples, SAMPLES)
    assert (recording.rate_hz, recording.channels) == (RATE, NAMES)


@given(st.sampled_from(list(SAVED)), st.integers(7_000, 30_000))
def test_the_size_of_the_chunks_changes_nothing(tmp_path_factory, how, characters):
    path = tmp_path_factory.getbasetemp() / "chunked.csv"
    path.write_bytes(SAVED[how].encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK_CHARACTERS", characters)
        assert_array_equal(read(path)[1], SAMPLES)


@pytest.mark.parametrize("header", ["", "0,1,2,3\n", "time,1,2,3\n", "s,g,g,g\n", "Pump 7\n"])
def test_without_names_the_time_column_is_still_no_sensor(load, header):
    recording, samples = load(header + BODY)
    assert_array_equal(samples, SAMPLES)
    assert (recording.rate_hz, recording.channels) == (RATE, ("ch1", "ch2", "ch3"))


@pytest.mark.parametrize("header", ["", "x\n", "Pump 7\nx (g)\n"])
@pytest.mark.parametrize("mark", ".,")
def test_a_single_column_is_one_channel_with_either_decimal_mark(load, header, mark):
    content = header + "".join(f"{x:.10f}\n".replace(".", mark) for x in SAMPLES[:, 0])
    assert_array_equal(load(content, rate_hz=RATE)[1], SAMPLES[:, :1])


@pytest.mark.parametrize("line", ["Sample rate: 12.8 kHz", "# fs = 12800", 'Sampling Frequency (Hz),"12,800"'])
def test_a_rate_may_be_stated_above_the_table(load, line):
    assert load(f"{line}\n" + each_line(lambda row: row.partition(",")[2]))[0].rate_hz == RATE


def test_an_index_gives_no_rate(load):
    with pytest.raises(UserError, match="no sample rate or sample interval was found in it; give --rate"):
        load("sample,x\n" + "".join(f"{n},{x}\n" for n, x in enumerate(SAMPLES[:, 0])))


@pytest.mark.parametrize(
    ("heading", "stamp", "start_s"),
    [
        ("t_ms", lambda s: f"{s * 1e3:.4f}", None),
        ("Zeit (µs)", lambda s: f"{s * 1e6:.0f}", None),
        ("time", lambda s: f"{s:.3f}", None),
        ("timestamp", lambda s: f"{1799049600 + s:.6f}", 1799049600),
        ("timestamp", lambda s: f"{1799049600 * 10**9 + round(s * 1e9)}", 1799049600),
        ("when", lambda s: f"{datetime(2027, 1, 4, 9) + timedelta(seconds=s):%Y-%m-%dT%H:%M:%S.%f}+01:00", 1799049600),
        ("when", lambda s: f"{datetime(2027, 1, 4, 8) + timedelta(seconds=s)}", 1799049600),
        ("taken", lambda s: f"{1799049600 * 10**6 + round(s * 1e6)}", 1799049600),
        ("when", lambda s: f"04/01/2027 08:00:{s:09.6f}", None),
    ],
)
def test_times_in_any_form_give_the_rate(load, heading, stamp, start_s):
    rows = (f"{stamp(n / RATE)},{x:.10f}\n" for n, x in enumerate(noise(9000)[:, 0]))
    recording, samples = load(f"{heading},x\n" + "".join(rows))
    assert (recording.rate_hz, samples.shape) == (RATE, (9000, 1))
    assert recording.start_s == (start_s and pytest.approx(start_s, abs=1e-3))


def test_times_with_no_unit_that_cannot_be_seconds_are_not_guessed_at(load):
    content = "time,x\n" + "".join(f"{n / 12.8},{x}\n" for n, x in enumerate(SAMPLES[:, 0]))
    with pytest.raises(UserError, match="if its times are in ms, give --rate 12800"):
        load(content)
    assert len(load(content, rate_hz=RATE)[1]) == len(SAMPLES)


def test_times_of_arrival_give_neither_a_rate_nor_gaps(load):
    content = "time,x\n" + "".join(f"{n // 64 / 200 + n % 64 * 1e-5:.6f},{x}\n" for n, x in enumerate(SAMPLES[:, 0]))
    with pytest.raises(UserError, match=r"too uneven.*--rate"):
        load(content)
    assert len(list(load(content, rate_hz=RATE)[0].blocks())) == 1


def test_a_given_rate_wins_and_says_so(load):
    recording, _ = load(CLEAN, rate_hz=10000)
    assert (recording.rate_hz, recording.notes) == (10000, ["read at the given 10000 Hz, though it says 12800 Hz"])


def test_no_window_spans_a_gap_in_the_times(tmp_path):
    write_csv(tmp_path / "a.csv", noise(2 * RATE), RATE)
    lines = (tmp_path / "a.csv").read_text().splitlines(keepends=True)
    (tmp_path / "a.csv").write_text("".join(lines[:3001] + lines[3501:]))
    recording, _ = read(tmp_path / "a.csv")
    assert [second.window.samples.shape[1] for second in recording.windows()] == [RATE - 3500, RATE]
    assert recording.lost_samples == 500


@pytest.mark.parametrize("wrong", ["0.0", "77.0", ""])
def test_one_wrong_time_is_no_gap(load, wrong):
    recording, _ = load(with_line(700, f"{wrong},0.1,0.2,0.3"))
    assert (recording.rate_hz, len(list(recording.blocks()))) == (RATE, 1)


def test_times_that_lose_digits_as_they_grow_make_no_gaps(tmp_path):
    write_csv(tmp_path / "a.csv", noise(11 * RATE, 1), RATE, "time,x", digits="%.5g")
    recording, _ = read(tmp_path / "a.csv")
    assert (recording.rate_hz, len(list(recording.windows())), recording.lost_samples) == (RATE, 11, 0)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#N/A"])
@pytest.mark.parametrize("line", [2, 900])
def test_a_missing_value_keeps_its_place(load, cell, line):
    _, samples = load(with_line(line, f"{(line - 2) / RATE:.7f},0.5,{cell},0.25"))
    assert_array_equal(samples[line - 2], [0.5, np.nan, 0.25])


@pytest.mark.parametrize("cells", ["0.1,#DIV/0!,0.3", '0.1,"1,200",0.3', "0.1,(0.2),0.3", "0.1,0,2,0.3", "0.1,0.2"])
@pytest.mark.parametrize("line", [2, 900])
def test_a_bad_row_is_an_error_that_gives_its_line(load, cells, line):
    with pytest.raises(UserError, match=f"a.csv: line {line}: "):
        load(with_line(line, f"0.07,{cells}"))


@pytest.mark.parametrize(
    ("unit", "options", "g"),
    [
        ("m/s²", {}, 1 / 9.80665),
        ("M/S^2", {}, 1 / 9.80665),
        ("mg", {}, 0.001),
        ("mV", {"sensitivity_mv_per_g": 100}, 0.01),
        ("V", {"sensitivity_mv_per_g": 100}, 10),
        ("g", {"unit": "m/s2"}, 1 / 9.80665),
        ("counts", {"g_per_count": 0.004}, 0.004),
    ],
)
def test_units_are_converted_to_g(load, unit, options, g):
    assert_allclose(load(f"t,x ({unit}),y ({unit}),z ({unit})\n" + BODY, **options)[1], SAMPLES * g, rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "options", "remedy"),
    [
        ("t,x (mV),y (mV),z (mV)\n" + BODY, {}, "--sensitivity"),
        ("t,x (mm/s),y (mm/s),z (mm/s)\n" + BODY, {}, "it is a velocity"),
        (CLEAN, {"sensitivity_mv_per_g": 100}, "--unit mV"),
        (CLEAN, {"unit": "m/s22"}, "did you mean 'm/s2'"),
        (CLEAN, {"channels": ("time",)}, "x, y, z"),
        (CLEAN, {"channels": ("4",)}, "3 channels"),
        (CLEAN, {"channels": ("x", "1")}, "twice"),
        ("t,de x,de y,z\n" + BODY, {"channels": ("de",)}, "de x or de y"),
        ("".join(f"{x * 1024:.0f}\n" for x in SAMPLES[:, 0]), {"rate_hz": RATE}, "--g-per-count"),
        (CLEAN[:3000], {}, "too few"),
        ("time,x,y,z\n", {}, "no samples"),
        (("0.25," * 2000 + "\n") * 40, {}, "one row for each sample"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_unclear_is_refused_with_its_remedy(load, content, options, remedy):
    with pytest.raises(UserError, match=re.escape(remedy)):
        load(content, **options)


@pytest.mark.parametrize(
    ("scale", "steady", "advice"),
    [(9.80665, 1, "give --unit m/s2"), (9806.65, 1, "give --unit mm/s2"), (1000.5, 0, "mg or mm/s2")],
)
def test_what_cannot_be_in_g_is_refused_with_the_unit_that_fits(tmp_path, scale, steady, advice):
    write_csv(tmp_path / "a.csv", scale * (SAMPLES + steady * np.array([0, 0.6, 0.8])), RATE)
    with pytest.raises(UserError, match=advice):
        read(tmp_path / "a.csv")
    assert not read(tmp_path / "a.csv", unit="g")[0].notes


def test_a_thousands_comma_among_decimal_points_is_not_taken_for_one(load):
    with pytest.raises(UserError, match="line 900: '1,200'"):
        load(with_line(900, "0.07\t0.1\t1,200\t0.3", CLEAN.replace(",", "\t")))


def test_channels_are_chosen_by_name_or_number_in_the_order_given(load):
    recording, samples = load(CLEAN, channels=("Z", "1"))
    assert recording.channels == ("z", "x")
    assert_array_equal(samples, SAMPLES[:, [2, 0]])


@pytest.mark.parametrize("names", ["motor_H,motor_V,T", "H,V,D", "1X,1y,2X", "Accel (vertical),load side,X105_DE_time"])
def test_names_are_not_taken_for_units_times_or_numbers(load, names):
    assert load(f"time,{names}\n" + BODY)[0].channels == tuple(names.split(","))


def test_a_first_row_with_a_word_before_its_time_is_no_part_of_the_header(load):
    with pytest.raises(UserError, match="line 2: "):
        load(with_line(2, "about 0.0000,0.1,0.2,0.3"))
