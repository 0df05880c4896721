"""Floors on real bearings, which an honest rebuild passes. The shipped classifier has seen all these rigs but one."""

from collections import Counter

import joblib
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from bearingd.messages import DEFECTS
from bearingd.monitor.network import load_models
from bearingd.recordings import read_manifest
from bearingd_training import fault_validation, general
from bearingd_training.cli import main
from bearingd_training.fault_validation import BLAMED, MISTAKES, outcomes


@pytest.fixture(autouse=True)
def in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.fixture(scope="module")
def rows(real_data):
    return [*read_manifest(real_data / "records.csv"), *read_manifest(real_data / "more_records.csv")]


def test_faults_are_named_on_every_rig_and_sound_bearings_are_left_alone(rows):
    groups = [row.cells.get("grade") or row.cells["set"] for row in rows]
    told = outcomes(rows)
    named = Counter(group for group, outcome in zip(groups, told, strict=True) if outcome == "Named")
    assert named >= Counter(clear=39, cwru_fan=28, adi=30, xjtu=8, hit_self=16, vbl=3)
    assert told.count("Wrong name") <= 6
    assert told.count("Called normal") <= 6
    assert told.count(BLAMED) <= 3


def test_deep_strikes_are_never_normal_at_a_wrong_speed(rows):
    (row,) = (row for row in rows if row.name == "cwru_130")
    assert not {"Called normal", "Wrong name"} & {*outcomes([replace(row, rpm=rpm) for rpm in (400, 1000, 1200, 6450)])}


@pytest.mark.parametrize("mistake", ["No speed", "A speed 10% low", "The wrong bearing", "Nothing"])
def test_a_plain_defect_is_reported_whatever_the_user_got_wrong(rows, mistake):
    plain = [row for row in rows if row.cells.get("grade") == "clear" and row.label in DEFECTS[:2]][::5]
    expected = "Named" if "speed" in mistake else "Unidentified"
    assert outcomes(list(map(MISTAKES[mistake], plain))).count(expected) >= len(plain) - 1


def test_the_command_scores_a_rig_by_a_model_that_was_fitted_without_it(real_data, tmp_path, monkeypatch):
    for name, value in {"BATCHES": 1, "CASES_A_BATCH": 30, "MEMBERS": 1}.items():
        monkeypatch.setattr(general, name, value)
    fitted_on = []

    def load(folder):
        fitted_on.append(load_models(folder).classifier.info.settings["rigs"])
        return load_models(folder)

    monkeypatch.setattr(fault_validation, "load_models", load)
    command = ["validate", "faults", str(real_data / "more_records.csv"), "--set"]
    printed = CliRunner().invoke(main, [*command, "gearbox"]).stdout
    table = {
        cells[0]: cells[1:] for line in printed.splitlines() if (cells := [x.strip() for x in line.split("|")[1:-1]])
    }
    assert table["gearbox"][6] == table["No speed"][6] == "8"
    assert all("adi" in rigs and "gearbox" not in rigs for rigs in fitted_on)
    assert "no row is in the set" in CliRunner().invoke(main, [*command, "x"]).stderr
