"""The papers' comparisons: their measures, their published figures, and the command."""

import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bearingd.recordings import read_manifest
from bearingd_training.cli import main
from bearingd_training.cli.compare import PAGE_BLOCKS, _relabelled
from bearingd_training.compare import classifiers, health, indicators
from bearingd_training.compare.lives import Life
from bearingd_training.compare.published import xu_mon
from bearingd_training.compare.revolutions import SPLITS, read_revolutions
from bearingd_training.compare.szlmp import monotonicity, running_mean, running_sum, szlmp
from bearingd_training.compare.tables import filled, markdown
from bearingd_training.dbn import XU, fit_classifier

PAPER_LENGTHS = {"1_3": 1802, "1_4": 1139, "2_3": 1202, "2_4": 612, "2_5": 2002, "3_3": 352}


def horizontal(real_data, bearing):
    return np.load(real_data / "runs" / f"pronostia_{bearing}.npy", mmap_mode="r")[: PAPER_LENGTHS[bearing], :, 0]


@pytest.mark.parametrize(
    ("bearing", "rms", "kurtosis"),
    [
        ("1_3", 0.0083, 0.0006),
        ("1_4", 0.0369, 0.0088),
        ("2_3", 0.0391, 0.0025),
        ("2_4", 0.0115, 0.0115),
        ("2_5", 0.0235, 0.0075),
        ("3_3", 0.0085, 0.0256),
    ],
)
def test_mon_of_rms_and_kurtosis_on_the_papers_bearings(real_data, bearing, rms, kurtosis):
    snapshots = horizontal(real_data, bearing)
    found = [abs(monotonicity(curve(snapshots))) for curve in (indicators.rms, indicators.peakedness)]
    assert found == pytest.approx([rms, kurtosis], abs=5e-5)


def test_the_papers_recipe_follows_amplitude_and_reaches_its_mon(real_data):
    snapshots = horizontal(real_data, "3_3")
    levels = indicators.dbn_levels(snapshots, XU, 0)
    assert np.corrcoef(levels, np.abs(snapshots).mean(axis=1))[0, 1] > 0.95
    assert np.ptp(levels) > 0.01
    assert monotonicity(szlmp(running_sum(levels))) >= xu_mon("DBN–SZLMP", "Bearing3_3")


def test_three_sensors_reach_taos_accuracy_under_his_split(real_data):
    data = read_revolutions(_relabelled(read_manifest(real_data / "records.csv"), "cwru_fan"))
    test = SPLITS["Same recordings"](data, 0, np.random.default_rng(0))
    x, y = data.features[~test], data.labels[~test]
    network = fit_classifier(x, y, classifiers.FUSED_LAYERS, classifiers.RECIPE, 0, weights=1 / np.bincount(y)[y])
    right = network.forward(data.features[test]).argmax(axis=1) == data.labels[test]
    assert (data.channels, len(data.classes)) == (3, 4)
    assert np.mean([right[data.labels[test] == label].mean() for label in range(4)]) >= 0.955


def test_szlmp_zeroes_the_run_in_and_joins_the_minima():
    wanted = np.array([0.6, 0.7, 0.5, 0.9, 0.6, 0.8, 0.9, 0.75, 0.95])
    np.testing.assert_allclose(szlmp(np.log(wanted / (1 - wanted))), [0, 0, 0, 0.3, 0.6, 0.65, 0.7, 0.75, 0.95])


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=300))
def test_the_sum_rises_whatever_the_bearing_does(levels):
    assert monotonicity(szlmp(running_sum(np.array(levels)))) == 1


def test_the_mean_falls_after_a_loud_run_in():
    assert monotonicity(szlmp(running_mean(np.linspace(1, 0.1, 100)))) == -1


def test_a_clock_earns_no_lead_and_a_knock_is_no_warning():
    life = Life("made", np.zeros((1000, 1)), np.zeros(1000), np.zeros(1000, bool), 1000, quiet_until=800)
    sensitive = np.random.default_rng(0).normal(size=1000) - 20 * (np.arange(1000) >= 848)
    sensitive[300:302] -= 50
    clock, detector = (health.first_warning(health.departs(curve)) for curve in (np.arange(1000.0), sensitive))
    assert (health.is_false(life, clock), health.lead(life, clock)) == (True, 0)
    assert (detector, health.lead(life, detector)) == (850, 0.75)


def test_names_stay_text_in_a_table():
    assert markdown(["a|b"], [["<i>\nx"]]).splitlines() == ["| a\\|b   |", "| ------ |", "| \\<i> x |"]


def test_the_manual_has_every_block():
    page = Path(__file__).parents[2] / "docs" / "papers.md"
    assert filled(page, dict.fromkeys(PAGE_BLOCKS, "BLOCK")).count("BLOCK") == len(PAGE_BLOCKS)


@pytest.fixture
def records(tmp_path):
    """Two classes that only the second sensor tells apart, at two speeds, on two specimens each."""
    rng, lines = np.random.default_rng(0), ["file,rate,rpm,label,specimen"]
    for number, (label, specimen, rpm) in enumerate(np.ndindex(2, 2, 2)):
        np.save(tmp_path / f"{number}.npy", rng.normal(size=(8000, 2)) * [1, 1 + label])
        lines.append(f"{number}.npy,8000,{1800 + 30 * rpm},{('normal', 'cage')[label]},b{label}{specimen}")
    np.save(tmp_path / "odd.npy", rng.normal(size=(8000, 1)))
    (tmp_path / "records.csv").write_text("\n".join([*lines, "odd.npy,8000,1800,normal,b9"]))
    return tmp_path / "records.csv"


def test_a_split_keeps_its_promise(records):
    data = read_revolutions(read_manifest(records))
    same, load, specimen = (split(data, 0, np.random.default_rng(0)) for split in SPLITS.values())
    assert data.left_out == 1
    assert set(data.recordings[same]) == set(data.recordings[~same])
    assert set(data.rpm[load]).isdisjoint(data.rpm[~load])
    assert set(data.specimens[specimen]).isdisjoint(data.specimens[~specimen])
    assert set(data.labels[specimen]) == set(data.labels[~specimen]) == {0, 1}


def row(text, name, table=0):
    return [cell.strip() for cell in re.findall(rf"^\| {re.escape(name)} +\|(.*)\|$", text, re.M)[table].split("|")]


def test_splits_that_the_manifest_cannot_give_are_left_out(records):
    records.write_text("file,rate,rpm,label\n0.npy,8000,1800,normal\n4.npy,8000,1800,cage\n")
    result = CliRunner().invoke(main, ["compare", "classifier", "--manifest", str(records), "--repeats", "1"])
    assert row(result.stdout, "SVM")[2:] == ["100.0", "–", "–"]
    assert "Other specimens: " in result.stdout


@pytest.mark.timeout(600)
def test_one_command_fills_a_page(records, tmp_path):
    growth = 0.3 * np.maximum(1, np.arange(90) - 69)[:, None, None]
    bursts = np.where(np.arange(90)[:, None] > 70, 2 * (np.arange(2560) % 256 < 64), 1)[:, :, None]  # of the same RMS
    np.save(tmp_path / "Bearing1_4.npy", np.random.default_rng(0).normal(size=(90, 2560, 1)) * growth * bursts)
    runs, page = tmp_path / "runs.csv", tmp_path / "page.md"
    runs.write_text("file,rate,interval,paper_length,quiet_until,last_running\nBearing1_4.npy,25600,10,80,70,84\n")
    page.write_text("".join(f"Prose\n<!-- {name} -->\nstale\n<!-- end -->\n" for name in PAGE_BLOCKS))
    options = ["--runs", runs, "--records", records, "--epochs", "5", "--repeats", "1"]
    with joblib.parallel_config(backend="sequential"):  # each worker would spend ten seconds importing antropy
        result = CliRunner().invoke(main, ["compare", "page", str(page), *map(str, options)], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr

    text = page.read_text()
    assert (text.count("Prose"), text.count("stale")) == (len(PAGE_BLOCKS), 0)
    assert row(text, "DBN–SZLMP") == ["1.0000 (0.9672)", "1.0000"]
    assert row(text, "*Length*")[0] == "85"
    assert row(text, "RMS", table=2) == ["73", "–"]
    assert row(text, health.ONLINE, table=1)[1:] == ["0 of 1", "0 of 1", "–", "silent"]
    blind, seeing = (float(row(text, name)[-1].split()[0]) for name in ("Sensor 1", "Sensor 2"))
    assert blind < 70 < 95 < seeing
    for plot in ("example", "bearings", "classifiers"):
        with Image.open(tmp_path / "page" / f"{plot}.png") as image:
            assert len(image.getcolors()) > 3


@pytest.mark.parametrize(
    ("kind", "manifest", "cause"),
    [
        ("health", "file,rate\n0.npy,8000", "a comparison needs 70"),
        ("health", "file,rate,quiet_until\n0.npy,8000,soon", "quiet_until must be a number"),
        ("classifier", "file,rate,label\n0.npy,8000,cage", "needs a label and an rpm"),
        ("classifier", "file,rate,rpm,label\n0.npy,8000,1800,cage", "is labelled cage"),
        ("classifier", "file,rate,rpm,label\n0.npy,8000,60,cage\n1.npy,8000,60,normal", "too few whole revolutions"),
    ],
)
def test_bad_input_is_named(records, kind, manifest, cause):
    records.write_text(manifest)
    result = CliRunner().invoke(main, ["compare", kind, "--manifest", str(records)])
    assert result.exit_code == 1
    assert cause in result.stderr
