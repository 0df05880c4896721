"""What the detector says of simulated machines on the first day."""

from dataclasses import replace

import numpy as np
import pytest

from bearingd.bearings import Bearing, Orders, catalogue_orders
from bearingd.messages import DEFECTS
from bearingd.monitor.measure.segment import segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.samples import Window
from bearingd.simulator import Damage, Mode
from tests.support.defects import MOTOR, Rig, feed_of

OUTER, INNER = Damage("outer_race", 0.55), Damage("inner_race", 0.55)
QUIET = {"normal", "unknown"}
ANOTHER_BEARING = Orders(2.57, 4.43, 1.72, 0.367)  # its races' orders are the lower sidebands of a 6205's


@pytest.mark.parametrize("fault", ["normal", *DEFECTS])
def test_each_class_is_named_within_a_record_and_no_other_on_the_way(fault):
    faults = Rig().run(9, Damage(fault, 0.55))
    assert faults[-1] == fault
    assert set(faults) <= {fault, "unknown"}


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [
        ({"rpm": 30, "rate_hz": 4000, "channels": 1}, 60),
        ({"rpm": 12000, "rate_hz": 51200, "channels": 1, "modes": (Mode(15000, 0.04),)}, 2),
        ({"rate_hz": 4000, "channels": 8}, 4),
        ({"rate_hz": 100000, "channels": 1}, 2),
        ({"rate_hz": 26667, "channels": 1, "orders": catalogue_orders("ZA2115")}, 4),
        ({"orders": catalogue_orders("6203"), "looseness": 0.5}, 8),
        ({"slip": -0.025}, 8),
    ],
)
def test_any_speed_rate_and_number_of_sensors(changes, seconds):
    assert Rig(replace(MOTOR, **changes)).run(seconds, Damage("inner_race", 0.7))[-1] == "inner_race"


def test_a_spall_so_wide_that_its_strikes_merge_is_at_least_an_early_sign():
    rig = Rig(replace(MOTOR, spall_width=0.8, spall_roughness=2))
    assert rig.run(8, Damage("inner_race", 0.7))[-1] == "inner_race" or rig.report.early_signs


def test_strikes_so_regular_that_whitening_levels_them_are_named():
    worn = replace(MOTOR, jitter=0.00005, unevenness=0.03, speed_wander=0, spall_edge_hz=600)
    assert Rig(worn).run(2, Damage("outer_race", 0.6))[-1] == "outer_race"


@pytest.mark.parametrize(
    "changes",
    [
        {"looseness": 2, "orders": catalogue_orders("6203")},
        {"looseness": 1, "knocks_a_turn": 4, "orders": catalogue_orders("6203")},
        {"mains_spikes": 1, "mains": 2, "drive": 3, "rpm": 1674},  # BPFO is twice the mains frequency
        {"gear_mesh": 4, "misalignment": 3, "unbalance": 4, "whine": 4},
        {"knocks": 1.5, "knocks_hz": 10},
        {"knocks": 3, "knocks_hz": 150},
        {"other_shaft_order": 0.62, "other_shaft": 1, "other_shaft_modulation": 0.2},
        {"ball_pass": 0.15, "sound_outer": 0.15, "sound_inner": 0.15, "outer_waviness": 0.2, "inner_waviness": 0.2},
    ],
)
def test_what_fools_an_envelope_rule_is_not_blamed_on_the_bearing(changes):
    assert set(Rig(replace(MOTOR, **changes)).run(8)) <= QUIET


@pytest.mark.parametrize("told_rpm", [1745, 1620, 2160, 6000, None])
def test_the_true_speed_is_found_and_the_evidence_quotes_it(told_rpm):
    rig = Rig(rpm=told_rpm)
    rig.run(9, OUTER)
    first = rig.diagnosis.evidence[0]
    assert (rig.diagnosis.fault, first.line) == ("outer_race", "BPFO")
    assert rig.diagnosis.rpm == pytest.approx(1800, abs=4)
    assert first.expected_hz == pytest.approx(107.54, abs=0.3)
    assert first.found_hz == pytest.approx(107.54 * (1 + MOTOR.slip), abs=0.3)
    assert first.height_db > 20
    assert rig.report.reason.startswith("outer-race defect: strikes at 107.")


def test_with_no_line_of_the_shaft_an_inner_race_gives_the_speed_and_an_outer_race_needs_a_range():
    lineless = replace(MOTOR, unbalance=0, misalignment=0, gear_mesh=0, shaft_modulation=0, turning_load=0)
    rig = Rig(lineless, rpm=2400)
    assert rig.run(6, INNER)[-1] == "inner_race"
    assert rig.diagnosis.rpm == pytest.approx(1800, rel=0.01)
    assert Rig(lineless, rpm=2400).run(6, OUTER)[-1] in ("unidentified", "unknown")
    assert Rig(lineless, rpm=2400, rpm_range=(1200, 2400)).run(6, OUTER)[-1] == "outer_race"


def test_a_speed_that_nothing_confirms_is_not_enough_for_normal():
    rig = Rig(replace(MOTOR, unbalance=0, misalignment=0, gear_mesh=0, shaft_modulation=0))
    rig.run(8)
    assert (rig.diagnosis.fault, rig.diagnosis.unknown_because) == ("unknown", "no_speed")
    assert rig.run(60, signal_rpm=1800)[-1] == "normal"


@pytest.mark.parametrize("orders", [None, ANOTHER_BEARING])
@pytest.mark.parametrize(("fault", "order"), [("outer_race", 3.57), ("inner_race", 5.43), ("rolling_element", 4.70)])
def test_strikes_that_fit_no_given_bearing_are_unidentified_and_described(orders, fault, order):
    rig = Rig(orders=orders)
    assert rig.run(8, Damage(fault, 0.6))[-1] == "unidentified"
    strikes = rig.diagnosis.strikes
    assert (strikes.order, strikes.rate_hz) == pytest.approx((order, 30 * order), rel=0.005)
    assert strikes.suggests == fault
    assert "6205" in strikes.bearings


@pytest.mark.parametrize("bearings", [[], [Bearing("6205", MOTOR.orders, ""), Bearing("X1", None, "")]])
def test_normal_is_not_said_of_a_bearing_whose_orders_are_unknown(bearings):
    rig = Rig(bearings=bearings)
    rig.run(8)
    assert (rig.diagnosis.fault, rig.diagnosis.unknown_because) == ("unknown", "no_geometry")


def test_with_nothing_told_strikes_that_drown_the_shaft_are_not_taken_for_it():
    rig = Rig(replace(MOTOR, rpm=1255, unbalance=0, misalignment=0, turning_load=0), rpm=None, orders=None)
    assert rig.run(8, Damage("outer_race", 0.9))[-1] == "unidentified"
    assert rig.diagnosis.strikes.rate_hz == pytest.approx(74.8, abs=0.3)


def test_an_outer_race_is_named_where_its_order_is_also_the_elements():
    rig = Rig(replace(MOTOR, orders=Orders(5.332, 7.668, 2.693, 0.410)))
    assert rig.run(8, Damage("outer_race", 0.7))[-1] == "outer_race"


def test_of_several_bearings_it_says_which():
    rig = Rig(bearings=[Bearing(name, catalogue_orders(name), "") for name in ("6309", "6205", "ZA2115")])
    rig.run(8, OUTER)
    assert (rig.diagnosis.fault, rig.diagnosis.bearing) == ("outer_race", "6205")
    assert "in the 6205" in rig.report.reason
    bpfo_g, *others_g = rig.report.line_g["s0"]
    assert bpfo_g > 5 * max(others_g)


def test_another_part_s_strikes_are_its_own_but_hide_no_defect():
    beside = replace(MOTOR, neighbour=2, neighbour_order=4.95, neighbour_sidebands=1)
    assert Rig(beside).run(8)[-1] == "unidentified"
    assert set(Rig(beside, foreign_orders=[3.05, 4.95]).run(8)) <= QUIET
    assert Rig(beside, foreign_orders=[3.05, 4.95]).run(8, Damage("outer_race", 0.6))[-1] == "outer_race"
    assert Rig(foreign_orders=[MOTOR.orders.bpfo]).run(8, OUTER)[-1] == "outer_race"  # a bearing of the same size


def test_the_impact_grows_with_the_damage():
    impacts = []
    for severity in (0.5, 0.7, 0.9):
        rig = Rig()
        rig.run(4, Damage("outer_race", severity))
        impacts.append(rig.diagnosis.impact_g)
    assert impacts[1] > 2 * impacts[0]
    assert impacts[2] > 2 * impacts[1]


@pytest.mark.parametrize(("seconds", "interval_s", "count"), [(0.1, 10, 30), (0.32, 60, 1), (12, 600, 1)])
def test_snapshots_and_a_handheld_s_single_one(seconds, interval_s, count):
    rig = Rig(replace(MOTOR, rate_hz=51200, channels=1))
    for _ in range(count):
        rig.step(rig.window(OUTER, seconds, follows=False), interval_s)
    assert rig.diagnosis.fault == "outer_race"


@pytest.mark.parametrize("signal", [True, False])
def test_a_moving_speed_is_followed(signal):
    rig = Rig()
    for rpm in range(1500, 1620, 12):
        rig.simulator.rpm = rpm
        rig.run(1, Damage("outer_race", 0.4), signal_rpm=rpm if signal else None)
    assert rig.diagnosis.fault == "outer_race"
    assert rig.diagnosis.evidence[0].height_db > 20


def test_a_tracker_that_jumps_between_harmonics_does_not_smear_a_steady_machine():
    rig = Rig()
    for second in range(8):
        shaft = Shaft(30.0 * (1, 2, 1, 0.5)[second % 4], "vibration")
        rig.detector.update([segment(rig.feed, rig.window(INNER))], shaft, 1.0, None, False)
    assert (rig.diagnosis.fault, round(rig.diagnosis.rpm, -1)) == ("inner_race", 1800)


def test_devices_at_different_rates_are_fused():
    near = Rig(replace(MOTOR, rate_hz=25600))
    far = Rig(replace(MOTOR, rate_hz=8000, channels=1))
    for _ in range(4):
        segments = [segment(feed_of(far.machine, "far"), far.window()), segment(near.feed, near.window(OUTER))]
        near.detector.update(segments, Shaft(), 1.0, None, False)
    assert (near.diagnosis.fault, near.diagnosis.evidence[0].channel) == ("outer_race", "s0")


def test_a_signal_generator_is_unfamiliar():
    rig = Rig()
    for second in np.sin(2 * np.pi * 107.3 * np.arange(4 * 12800).reshape(4, 12800) / 12800).astype(np.float32):
        rig.step(Window(np.array([second, second]), True))
    assert (rig.diagnosis.fault, rig.diagnosis.unknown_because) == ("unknown", "unfamiliar")
