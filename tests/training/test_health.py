"""The health network: trained from the command line, served, and validated."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from bearingd.dsp.bands import BANDS
from bearingd.errors import ConfigError
from bearingd.monitor.detectors.health_network import SCALE_DB, NetworkWeigher, rises_db
from bearingd.monitor.network import ModelInfo, Network, load_models
from bearingd_training.cli import main
from bearingd_training.dbn import Dbn
from bearingd_training.export import export
from bearingd_training.health_examples import excerpts, varied_evidence
from tests.support.bench import RATE_HZ, Bench, commissioned, machine, noise, shipped_models


def train(recording, folder, *options):
    return CliRunner().invoke(main, ["health", str(recording), "-o", str(folder), *map(str, options)])


def assert_is_near_the_mean_rise(network):
    source = machine(structure=77)
    (excerpt,) = excerpts((source(), RATE_HZ) for _ in range(2))
    evidence = varied_evidence(excerpt, 300, np.random.default_rng(1))
    means_db = np.minimum(rises_db(evidence).mean(axis=1), SCALE_DB[-1])
    assert np.sqrt(np.mean((NetworkWeigher(network)(evidence) - means_db) ** 2)) < 2


def test_the_shipped_network_narrows_to_one_output_that_follows_the_rise_of_a_machine_that_it_has_not_seen():
    network = shipped_models().health
    weights = [tuple(part.dims) for part in onnx.load(network.path).graph.initializer if len(part.dims) == 2]
    assert weights == [(16, 8), (8, 4), (4, 2), (2, 1)]
    assert_is_near_the_mean_rise(network)


def test_a_network_from_three_seconds_of_a_sound_machine_takes_over_the_wear(tmp_path):
    source = machine()
    np.save(tmp_path / "sound.npy", np.concatenate([source() for _ in range(3)], axis=1).T)
    result = train(tmp_path / "sound.npy", tmp_path, "--rate", RATE_HZ, "--seed", 1)
    assert result.exit_code == 0, result.output
    assert_is_near_the_mean_rise(Network(tmp_path / "health.onnx"))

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


def test_a_sites_network_of_release_2_still_weighs_the_onset():
    models = load_models(Path(__file__).with_name("release-2"))
    assert models.onset_reader.info.features == "evidence"
    bench = Bench(saved=commissioned().saved, models=models)
    assert bench.run(machine(), 40)[-1].condition == "ok"
    assert bench.run(machine(added=noise(0.3, highpass_hz=3000)), 4 * 3600, every_s=600)[-1].condition == "warning"


def test_a_recording_without_vibration_is_refused(tmp_path):
    np.save(tmp_path / "flat.npy", np.zeros((20000, 1), np.float32))
    result = train(tmp_path / "flat.npy", tmp_path, "--rate", 10000)
    assert (result.exit_code, "no usable vibration" in result.output) == (1, True)


def test_a_network_that_does_not_rise_with_vibration_is_refused(tmp_path):
    zeros = np.zeros(BANDS, np.float32)
    first_less_second = np.eye(BANDS, 1, dtype=np.float32) - np.eye(BANDS, 1, -1, dtype=np.float32)
    deaf = Dbn(zeros, zeros + 1, [(first_less_second, zeros[:1])], "linear")
    export(deaf, ModelInfo(features="rises", inputs=BANDS), tmp_path / "health.onnx", np.eye(BANDS, dtype=np.float32))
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
    assert rows["The mean of its inputs in place of the DBN"][2:4] == rows["Half the rate"][2:4] == ["0", "1 of 1"]
