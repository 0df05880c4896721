"""When the detector looks, what it learns of a machine, and what it remembers."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.bearings import catalogue_orders
from bearingd.errors import ConfigError
from bearingd.monitor.detectors.defects.belief import Belief, choose_fault
from bearingd.monitor.detectors.defects.detector import LONGEST_SKIP_S, STALE_S
from bearingd.monitor.detectors.defects.site import SiteClassifier
from bearingd.monitor.detectors.defects.usual import LEAST_RECORDS
from bearingd.monitor.network import Network
from bearingd.samples import Window
from bearingd.simulator import Damage, Simulator
from tests.support.defects import MOTOR, SOUND, Rig

OUTER = Damage("outer_race", 0.6)
FAINT = Damage("inner_race", 0.2)
FIRST_FORMAT = Path(__file__).parent / "format-1"
SECOND_FORMAT = Path(__file__).parent / "format-2"


def records(rig, count, damage=SOUND, **known):
    """The fault after each of some whole records, taken as snapshots so far apart that none is passed over."""
    return [rig.step(rig.window(damage, 8, follows=False), LONGEST_SKIP_S, **known).fault for _ in range(count)]


def learned(machine=MOTOR, **told):
    rig = Rig(machine, **told)
    records(rig, LEAST_RECORDS, state=1, learning=True)
    return rig


@pytest.mark.parametrize(("changes", "seconds"), [({"rpm": 120}, 3), ({"rate_hz": 2560}, 9)])
def test_a_few_turns_or_a_low_rate_are_too_little(changes, seconds):
    rig = Rig(replace(MOTOR, **changes))
    assert set(rig.run(seconds, OUTER)) == {"unknown"}
    assert rig.diagnosis.unknown_because == "too_little_data"


def test_a_new_defect_is_named_within_two_minutes_and_dropped_within_four_once_it_has_gone():
    rig = Rig()
    rig.run(8)
    assert rig.run(120, OUTER)[-1] == "outer_race"
    assert rig.run(240)[-1] == "normal"


def test_a_change_brings_a_name_in_seconds_and_says_when_there_are_no_strikes():
    damaged = Rig()
    damaged.run(9)
    assert damaged.run(1, OUTER, changed=True) == ["outer_race"]

    louder = Rig()
    louder.run(9)
    louder.run(1, Damage(roughness=3), changed=True)
    assert not louder.report.looked
    louder.run(2, Damage(roughness=3))
    assert (louder.report.looked, louder.report.reason) == (True, "")


def test_one_odd_record_neither_names_a_defect_nor_withdraws_one():
    assert "outer_race" not in [*records(sound := Rig(), 3), *records(sound, 1, OUTER)]
    assert {*records(damaged := Rig(), 3, OUTER), *records(damaged, 1)} == {"outer_race"}


def test_the_same_doubtful_record_again_and_again_brings_no_certainty():
    belief = Belief()
    for _ in range(1000):
        belief = belief.after(np.log([1e-3, 0.6 / 0.4, 1e-3, 1e-3, 1e-3]))
    assert choose_fault(np.array(belief.log_odds), "normal") is None
    assert choose_fault(np.array(belief.log_odds), "outer_race") == ("outer_race", 1)


def test_of_two_defects_at_once_the_likelier_is_named_and_a_cage_only_alone():
    assert choose_fault(np.array([5.0, 5.4, -5, 7, 6]), "normal") == ("outer_race", 1)
    assert choose_fault(np.array([-5.0, -5, -5, 7, -5]), "normal") == ("cage", 3)


def test_a_line_that_has_grown_is_named_before_it_is_deep_but_only_against_its_own_state():
    machine = replace(MOTOR, unbalance=3, whine=2)
    assert "inner_race" not in records(learned(machine), 4, FAINT, state=2)
    faster = learned(machine, rpm=3000)
    faster.simulator.rpm = 2700
    records(faster, 4, OUTER, state=1)
    assert "above the noise floor" in faster.report.reason
    rig = learned(machine)
    assert records(rig, 4, FAINT, state=1)[-1] == "inner_race"
    assert "above this machine's normal" in rig.report.reason


@pytest.mark.parametrize("knocks_a_turn", [1, 2])
def test_knocks_that_begin_in_step_with_the_shaft_are_no_growth(knocks_a_turn):
    rig = learned()
    rig.simulator = Simulator(replace(MOTOR, looseness=10, knocks_a_turn=knocks_a_turn))
    faults = [*rig.run(1, state=1, changed=True), *rig.run(7, state=1), *records(rig, 4, state=1)]
    assert set(faults) <= {"normal", "unknown"}


def test_a_defect_that_was_there_on_the_first_day_is_never_learned():
    rig = Rig()
    assert set(records(rig, LEAST_RECORDS + 2, OUTER, state=1, learning=True)) == {"outer_race"}
    assert set(rig.detector.changed_parts(False)) == {"defects"}


def test_accept_ends_unidentified_strikes_and_no_named_defect():
    beside = Rig(replace(MOTOR, neighbour=2))
    damaged = Rig()
    assert (records(beside, 2, state=1)[-1], records(damaged, 2, OUTER, state=1)[-1]) == ("unidentified", "outer_race")
    beside.detector.accept()
    damaged.detector.accept()
    assert records(beside, 3, state=1) == ["normal"] * 3
    assert records(damaged, 3, OUTER, state=1) == ["outer_race"] * 3


@pytest.mark.parametrize(("damage", "later"), [(SOUND, "unknown"), (OUTER, "outer_race")])
def test_a_defect_outlasts_a_time_with_nothing_to_analyse_and_normal_does_not(damage, later):
    rig = Rig()
    assert records(rig, 1, damage) == [damage.fault]
    assert rig.step(rig.window(damage, 0.01, follows=False), STALE_S + 1).fault == later


def test_what_it_knows_survives_a_restart_but_not_other_orders_or_a_new_bearing():
    rig = learned()
    records(rig, 3, OUTER, state=1)
    saved = rig.detector.changed_parts(False)
    assert saved == rig.detector.changed_parts(True)
    assert not rig.detector.changed_parts(False)
    restarted = Rig(saved=saved)
    assert (restarted.diagnosis, restarted.report.reason) == (rig.diagnosis, rig.report.reason)
    assert restarted.detector.changed_parts(True) == saved
    assert Rig(saved=saved, orders=catalogue_orders("6203")).diagnosis.fault == "unknown"

    rig.detector.forget()
    assert rig.diagnosis.unknown_because == "too_little_data"
    assert rig.detector.changed_parts(False)["defects-usual-1"] == b""


@pytest.mark.parametrize("name", ["defects", "defects-1", "defects-usual-1"])
def test_a_damaged_part_is_refused(name):
    with pytest.raises(ValueError, match="damaged"):
        Rig(saved={name: b"{"})


def test_the_first_release_s_state_and_site_model_still_work():
    upgraded = Rig(saved={"defects-1": (FIRST_FORMAT / "diagnosis.json").read_bytes()})
    assert upgraded.report.reason.startswith("outer-race defect: strikes at 107.2 Hz on s0")
    assert upgraded.run(9) == ["outer_race"] * 9

    site = SiteClassifier(Network(FIRST_FORMAT / "classifier.onnx"))
    for damage in (SOUND, OUTER):
        rig = Rig(model=FIRST_FORMAT)
        assert records(rig, 1, damage) == [damage.fault]
        belief = msgspec.json.decode(rig.detector.changed_parts(True)["defects"])["conclusion"]["site_belief"]
        assert site.choose(msgspec.convert(belief, Belief), "unknown")[0] == damage.fault


def test_the_second_format_still_opens():
    rig = Rig(saved={path.name: path.read_bytes() for path in SECOND_FORMAT.iterdir()})
    assert rig.diagnosis.fault == "outer_race"
    records(rig, 1, OUTER, state=1)
    assert "above this machine's normal" in rig.report.reason


def test_a_site_model_of_another_width_is_refused_at_the_start():
    info = msgspec.structs.replace(Network(FIRST_FORMAT / "classifier.onnx").info, inputs=220)
    with pytest.raises(ConfigError, match=r"old\.onnx expects 220 inputs"):
        SiteClassifier(SimpleNamespace(path="old.onnx", info=info))


@pytest.mark.filterwarnings("error")
@given(
    rpm=st.none() | st.floats(1, 60000),
    signal_rpm=st.none() | st.floats(0, 60000),
    rate_hz=st.sampled_from([4000, 11025, 17066.7]),
    bearing=st.sampled_from(["6303", "ZA2115", None]),
    lengths=st.lists(st.tuples(st.floats(0.01, 2.5), st.booleans()), min_size=1, max_size=5),
    scale=st.sampled_from([0, 1e-6, 1, 1e4]),
)
def test_no_window_breaks_it(rpm, signal_rpm, rate_hz, bearing, lengths, scale):
    rig = Rig(replace(MOTOR, rate_hz=rate_hz, channels=1), rpm=rpm, orders=bearing and catalogue_orders(bearing))
    rng = np.random.default_rng(0)
    for seconds, follows in lengths:
        noise = rng.standard_normal((1, round(seconds * rate_hz)), np.float32)
        assert rig.step(Window(scale * noise, follows), 30, signal_rpm, state=1).fault in ("normal", "unknown")


def test_faint_strikes_are_early_signs_for_as_long_as_they_do_not_grow():
    rig, faint = Rig(), Damage("inner_race", 0.24)
    assert set(records(rig, 12, faint, state=1, learning=True)) == {"unknown"}
    assert rig.report.early_signs
    assert records(rig, 8, Damage("inner_race", 0.34), state=1)[-1] == "inner_race"
    assert not rig.report.early_signs


def test_what_an_early_look_publishes_stands_for_that_record():
    rig = Rig()
    assert rig.run(2, OUTER)[-1] == "outer_race"
    rig.simulator = Simulator(replace(MOTOR, noise_g=30))
    assert set(rig.run(7)) == {"outer_race"}


def test_calm_snapshots_are_passed_over_and_a_change_ends_that():
    rig = learned()
    reports = [(rig.step(rig.window(seconds=2, follows=False), 600, state=1), rig.report)[1] for _ in range(16)]
    assert 4 <= len(set(map(id, reports))) <= 8
    assert rig.step(rig.window(OUTER, 2, follows=False), 600, state=1, changed=True).fault == "outer_race"
