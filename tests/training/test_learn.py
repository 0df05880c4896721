"""`bearingd-train learn` on made-up backups, and what its models do in a monitor."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from click.testing import CliRunner

from bearingd.config import AssetConfig
from bearingd.monitor.network import Harmless, load_models, shipped
from bearingd.simulator import Damage, Machine, Simulator
from bearingd_training.cli import main
from bearingd_training.general_cases import Case
from bearingd_training.learn import comparison
from bearingd_training.learn.comparison import Comparison, Result
from bearingd_training.learn.replay import Answer, Classifier, last_health
from tests.support.backups import made_backup

PUMP = Machine(rate_hz=12800, channels=1)
QUICK = ("--machines", "10", "--epochs", "10")


@pytest.fixture(autouse=True)
def in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield


def learn(folder, *words):
    return CliRunner().invoke(main, ["learn", *map(str, words), "-o", str(folder / "site"), *QUICK])


def life_of(machine, found, damage=Damage(), **told):  # noqa: B008
    simulator = Simulator(machine, 0)
    captures = [simulator.read(3 * round(machine.rate_hz), damage) for _ in range(2)]
    facts = {"rate_hz": machine.rate_hz, "rpm": machine.rpm, "orders": machine.orders}
    return {"found": found, "captures": captures, **facts} | told


def fault(machine, damage, harmless):
    case = Case(Simulator(machine, 5).read(8 * 12800, damage), 12800, machine.rpm, machine.orders, (), ())
    asset = AssetConfig(name="pump", rpm=machine.rpm, orders=machine.orders)
    return last_health((case, asset), Classifier(shipped("classifier").path, harmless)).fault


def test_strikes_at_the_bearings_own_order_are_taught_away_on_that_asset_alone(tmp_path):
    twin = replace(PUMP, neighbour=1.5, neighbour_order=PUMP.orders.bpfo)
    backup = made_backup(tmp_path, "hall", {"<b>pump": life_of(twin, "nothing")})
    assert learn(tmp_path, backup).exit_code == 0
    report = (tmp_path / "site.html").read_text()
    assert ("&lt;b&gt;pump" in report, "<b>pump" in report, "Better" in report) == (True, False, True)
    models = load_models(tmp_path / "site")
    assert models.general is shipped("classifier")
    assert models.for_asset("yard", "<b>pump").harmless == models.for_asset("hall", "fan").harmless == ()
    harmless = models.for_asset("hall", "renamed", "<b>pump").harmless
    assert fault(twin, Damage(), ()) == "outer_race"
    assert fault(twin, Damage(), harmless) in ("normal", "unknown")
    assert fault(twin, Damage("inner_race", 0.5), harmless) == "inner_race"
    assert fault(twin, Damage("outer_race", 0.7), harmless) == "outer_race"
    assert fault(replace(PUMP, rpm=1500), Damage("outer_race", 0.45), harmless) == "outer_race"

    (later := tmp_path / "later").mkdir()
    again = learn(later, made_backup(later, "hall", {"<b>pump": life_of(twin, "nothing")}, tmp_path / "site"))
    assert "both were fitted on" in again.stdout
    assert "cannot be shown to be better" in again.stderr


def test_unlike_assets_that_teach_nothing_give_a_report_and_no_model_unless_forced(tmp_path):
    fan = Machine(rate_hz=8000, channels=2, rpm=1480)
    assets = {
        "pump": life_of(PUMP, "inner_race", Damage("inner_race", 0.7)),
        "fan": life_of(fan, "outer_race", Damage("outer_race", 0.7), orders=None),
    }
    backup = made_backup(tmp_path, "hall", assets)
    refused = learn(tmp_path, backup)
    assert (refused.exit_code, "cannot be shown to be better" in refused.stderr) == (1, True)
    assert "Assets left out, damaged" in refused.stdout
    assert {path.name for path in tmp_path.glob("site*")} == {"site.html"}
    assert learn(tmp_path, backup, "--force").exit_code == 0
    assert "written with --force" in (tmp_path / "site/classifier.md").read_text()
    assert load_models(tmp_path / "site").health is not shipped("health")


def test_backups_that_cannot_teach_are_refused(tmp_path):
    backup = made_backup(tmp_path, "hall", {"pump": life_of(PUMP, None)})
    assert "inspected --found" in learn(tmp_path, backup).stderr
    assert "both of 'hall'" in learn(tmp_path, backup, backup).stderr
    backup.write_bytes(backup.read_bytes()[:5000])
    assert "not a whole bearingd backup" in learn(tmp_path, backup).stderr


def results(group, better=0, worse=0, same=0, captures=1):
    wrong, right = Answer("", "", 0, False), Answer("", "", 1, True)
    pairs = [(wrong, right)] * better + [(right, wrong)] * worse + [(right, right)] * same
    return [Result(group, f"{group} {number}", "", *pair) for number, pair in enumerate(pairs)] * captures


@pytest.mark.parametrize(
    ("said", "objection"),
    [
        (results(comparison.LEFT_OUT_DAMAGED, 4), None),
        (results(comparison.LEFT_OUT_DAMAGED, 3, captures=12), "cannot be shown"),
        (results(comparison.LEFT_OUT_DAMAGED, 9) + results(comparison.LEFT_OUT_SOUND, 0, 1), "worse"),
        (results(comparison.TAUGHT, 1) + results(comparison.SIMULATED_DAMAGED, 0, 1, 199), None),
        (results(comparison.TAUGHT, 1) + results(comparison.SIMULATED_DAMAGED, 0, 3, 197), "worse"),
        (results(comparison.TAUGHT, 1) + results(comparison.ADDED, 5, 1), "worse"),
        (results(comparison.KNOWN, 9) + results(comparison.SIMULATED_SOUND, 9), "cannot be shown"),
    ],
)
def test_a_candidate_must_win_on_what_it_has_not_seen_and_lose_nowhere(said, objection):
    given = Comparison(said).objection()
    assert objection in given if objection else given is None


def test_a_lesson_hides_nothing_at_another_rate():
    assert fault(PUMP, Damage("outer_race", 0.5), (Harmless(129.0, 100.0),)) == "outer_race"


def test_tao_s_statistics_say_nothing_at_a_speed_or_of_an_asset_that_they_were_not_fitted_on(tmp_path, real_data):
    records = real_data / "records"
    labels = {"N": "normal", "B": "rolling_element"}
    rows = "".join(f"{records}/uestc_{letter}_1000.npy,20000,1000,{label},rig\n" for letter, label in labels.items())
    (tmp_path / "manifest.csv").write_text(f"file,rate,rpm,label,asset\n{rows}")
    words = ["classifier", "--manifest", str(tmp_path / "manifest.csv"), "-o", str(tmp_path), "--epochs", "3"]
    assert "only near 1000 rpm, and only of rig" in CliRunner().invoke(main, words).stdout

    def said(name, rpm):
        case = Case(np.load(records / f"uestc_{name}.npy")[:100_000], 20000, rpm, None, (), ())
        return last_health((case, AssetConfig(name="rig", rpm=rpm)), Classifier(tmp_path / "classifier.onnx")).fault

    assert (said("B_1000", 1000), said("N_1000", 1000)) == ("rolling_element", "normal")
    assert {said(f"N_{rpm}", told) for rpm in (800, 1200, 1400) for told in (rpm, 1400)} <= {"normal", "unknown"}
    assert said("O_1000", 1000) == "unidentified"
    models = load_models(tmp_path)
    assert models.for_asset("hall", "rig").classifier is models.classifier
    assert models.for_asset("hall", "fan").classifier is shipped("classifier")
