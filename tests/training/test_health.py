"""The health network: trained from the command line, served, and validated."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from bearingd.errors import ConfigError
from bearingd.monitor.baseline.usual import EVIDENCE
from bearingd.monitor.detectors.health_network import SCALE_DB, NetworkWeigher, plain_rule
from bearingd.monitor.network import ModelInfo, Network, load_models
from bearingd_training.cli import main
from bearingd_training.dbn import Dbn
from bearingd_training.export import export
from bearingd_training.health_examples import excerpts, varied_evidence
from tests.support.bench import RATE_HZ, Bench, commissioned, machine, shipped_models


def train(recording, folder, *options):
    return CliRunner().invoke(main, ["health", str(recording), "-o", str(folder), *map(str, options)])


def assert_follows_the_rule(network, within_db):
    source = machine(structure=77)
    (excerpt,) = excerpts((source(), RATE_HZ) for _ in range(2))
    evidence = varied_evidence(excerpt, 300, np.random.default_rng(1))
    expected_db = np.clip(plain_rule(evidence), SCALE_DB[0], SCALE_DB[-1])
    assert np.sqrt(np.mean((NetworkWeigher(network)(evidence) - expected_db) ** 2)) < within_db


def test_the_shipped_network_is_deep_and_follows_the_rule_on_a_machine_that_it_has_not_seen():
    network = shipped_models().health
    weights = [tuple(part.dims) for part in onnx.load(network.path).graph.initializer if len(part.dims) == 2]
    assert weights == [(20, 32), (32, 16), (16, 8), (8, len(SCALE_DB))]
    assert_follows_the_rule(network, 0.7)


def test_a_network_from_three_seconds_of_a_sound_machine_takes_over_the_wear(tmp_path):
    source = machine()
    np.save(tmp_path / "sound.npy", np.concatenate([source() for _ in range(3)], axis=1).T)
    result = train(tmp_path / "sound.npy", tmp_path, "--rate", RATE_HZ, "--seed", 1, "--epochs", 200)
    assert result.exit_code == 0, result.output
    assert_follows_the_rule(Network(tmp_path / "health.onnx"), 1.2)

    old = commissioned()
    worn = old.run(machine(0.4), 70)[-1]
    new = Bench(saved=old.saved, models=load_models(tmp_path))
    assert new.run(machine(0.4), 70)[-1].rise_db == pytest.approx(worn.rise_db, abs=1)


def test_a_sites_network_of_the_first_format_still_reads_the_bands(tmp_path):
    shutil.copy(Path(__file__).with_name("format-1") / "health.onnx", tmp_path)
    models = load_models(tmp_path)
    assert models.band_reader.info.features == "bands"
    bench = Bench(saved=commissioned().saved, models=models)
    assert bench.run(machine(), 40)[-1].channels["vertical"].level < 0.03
    assert bench.run(machine(0.7), 70)[-1].hi > 0.9


def test_a_recording_without_vibration_is_refused(tmp_path):
    np.save(tmp_path / "flat.npy", np.zeros((20000, 1), np.float32))
    result = train(tmp_path / "flat.npy", tmp_path, "--rate", 10000)
    assert (result.exit_code, "no usable vibration" in result.output) == (1, True)


def test_a_network_that_does_not_rise_with_vibration_is_refused(tmp_path):
    zeros = np.zeros(EVIDENCE, np.float32)
    falling = Dbn(zeros, zeros + 1, [(-0.01 * np.outer(zeros + 1, SCALE_DB), 0 * SCALE_DB)], "softmax")
    probe = np.eye(EVIDENCE, dtype=np.float32)
    export(falling, ModelInfo(features="evidence", inputs=EVIDENCE), tmp_path / "health.onnx", probe)
    with pytest.raises(ConfigError, match="does not rise"):
        Bench(models=load_models(tmp_path))


def test_validate_prints_each_table(tmp_path):
    ages = [0.0] * 64 + list(np.linspace(0.2, 0.9, 14))
    sources = {age: machine(round(age, 1), channels=2) for age in ages}
    np.save(tmp_path / "run.npy", np.array([sources[age]()[:, :2560].T for age in ages]))
    (tmp_path / "runs.csv").write_text(f"file,rate,interval,quiet_until\nrun.npy,{RATE_HZ},60,64\n")
    result = CliRunner().invoke(main, ["validate", "health", str(tmp_path / "runs.csv")])
    assert result.exit_code == 0, result.output
    rows = {
        cells[0]: cells[1:]
        for line in result.stdout.splitlines()
        if (cells := [c.strip() for c in line.split("|")[1:-1]])
    }
    assert int(rows["run"][0]) >= int(rows["run"][1]) > 0
    assert rows["The plain rule in place of the DBN"][2:4] == rows["Half the rate"][2:4] == ["0", "1 of 1"]
