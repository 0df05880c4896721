"""`bearingd-train classifier`, its models in the detector, and the build of the general one."""

import csv
import re
from dataclasses import replace

import joblib
import numpy as np
import pytest
from click.testing import CliRunner

from bearingd.monitor.detectors.defects.odds import CLASSES
from bearingd.monitor.network import Network, shipped
from bearingd.samples import Window
from bearingd.simulator import Damage, Simulator
from bearingd_training import general
from bearingd_training.cli import main
from bearingd_training.general_cases import SCORE_ONLY
from bearingd_training.general_examples import probe_features
from tests.support.defects import MOTOR, Rig

DAMAGES = {"normal": Damage(), "outer_race": Damage("outer_race", 0.6), "dry": Damage(roughness=9)}


@pytest.fixture(autouse=True)
def in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder, listed = tmp_path_factory.mktemp("site"), []
    for label, damage in DAMAGES.items():
        for number in range(2):
            path = folder / f"{label}{number}.npy"
            np.save(path, Simulator(replace(MOTOR, structure=number), number).read(3 * 12800, damage))
            known = {"rpm": 1800, "bearing": "6205", "label": label, "specimen": path.stem}
            listed.append({"file": path, "rate": 12800, **known})
    return listed


def listed(folder, rows, without=()):
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name not in without], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return folder / "manifest.csv"


def train(folder, rows, *options, without=()):
    return CliRunner().invoke(
        main, ["classifier", "--manifest", str(listed(folder, rows, without)), "-o", folder, *options]
    )


def accuracy(result):
    return float(re.search(r"balanced accuracy ([\d.]+)%", result.output)[1])


def test_a_site_model_is_scored_on_other_specimens_and_serves_its_own_labels(tmp_path, rows):
    result = train(tmp_path, rows, "--epochs", "3")
    assert "Split by specimen" in result.stdout
    assert accuracy(result) > 80
    assert (tmp_path / "classifier.md").read_text() in result.stdout
    network = Network(tmp_path / "classifier.onnx")
    assert (network.info.features, network.info.channels, network.info.rate_hz) == ("tao+orders", 2, 12800)
    for label, damage in DAMAGES.items():
        assert Rig(model=tmp_path).run(8, damage)[-1] == label

    never_had = Rig(model=tmp_path)
    assert never_had.run(8, Damage("inner_race", 0.6))[-1] == "inner_race"
    assert never_had.diagnosis.evidence[0].line == "BPFI"

    elsewhere = Rig(model=tmp_path)
    assert elsewhere.step(Window(elsewhere.window(DAMAGES["dry"]).samples * 1000, True)).fault != "dry"


def test_files_and_labels_alone_give_tao_s_network_and_a_weaker_claim(tmp_path, rows):
    result = train(tmp_path, rows, "--epochs", "3", without=("rpm", "bearing", "specimen"))
    assert all(words in result.stdout for words in ("28-12-12-3", "Split by recording", "for want of `rpm`"))
    for label, damage in DAMAGES.items():
        assert Rig(model=tmp_path, rpm=None, orders=None).run(10, damage)[-1] == label


def test_one_recording_a_label_is_split_by_time_and_sizes_can_be_searched(tmp_path, rows):
    result = train(tmp_path, rows[:3], "--epochs", "2", "--tao-only", "--search-sizes")
    assert "Split by time" in result.stdout
    assert Network(tmp_path / "classifier.onnx").info.features == "tao"


def test_a_manifest_that_cannot_teach_is_refused(tmp_path, rows):
    np.save(tmp_path / "short.npy", np.ones((2000, 2), np.float32))
    assert "needs a `label`" in train(tmp_path, rows, without=("label",)).stderr
    assert "needs two labels" in train(tmp_path, rows[:2]).stderr
    assert "short.npy is too short" in train(tmp_path, [rows[0] | {"file": tmp_path / "short.npy"}, *rows]).stderr
    assert not (tmp_path / "classifier.onnx").exists()


def test_the_general_model_is_built_from_the_recordings_and_the_seed(tmp_path, monkeypatch, rows):
    for name, value in {"BATCHES": 1, "CASES_A_BATCH": 10, "MEMBERS": 2}.items():
        monkeypatch.setattr(general, name, value)
    manifest = str(listed(tmp_path, [row | {"set": "wind" if row["label"] == "dry" else "shop_1"} for row in rows]))
    for name in "ab":
        CliRunner().invoke(main, ["shipped", manifest, "--only", "classifier", "-o", tmp_path / name])
    assert (tmp_path / "a/classifier.onnx").read_bytes() == (tmp_path / "b/classifier.onnx").read_bytes()
    assert "| shop " in (tmp_path / "a/classifier.md").read_text()
    info = Network(tmp_path / "a/classifier.onnx").info
    assert (info.inputs, info.settings["rigs"]) == (shipped("classifier").info.inputs, ["shop", "simulator"])


def test_the_features_are_those_that_the_shipped_model_was_fitted_on():
    """If this fails, run `make models`."""
    info = shipped("classifier").info
    assert probe_features() == pytest.approx(np.array(info.settings["probe"]), abs=0.02)
    assert info.labels == CLASSES
    assert not set(SCORE_ONLY) & set(info.settings["rigs"])


def test_cwru_with_whole_specimens_held_out(tmp_path, real_data):
    """The class is the drive-end bearing's, which is sound in the fan-end recordings."""
    with (real_data / "records.csv").open() as file:
        listed = [row for row in csv.DictReader(file) if row["channels"] == "3"]
    for row in listed:
        row |= {"file": real_data / row["file"], "label": row["label"] if row["set"] == "cwru_drive" else "normal"}
    assert accuracy(train(tmp_path, listed, "--bearing", "6205", without=("orders",))) >= 78
