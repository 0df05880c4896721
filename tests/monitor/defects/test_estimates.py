"""Parts that are named from a designation alone."""

from dataclasses import replace

import pytest

from bearingd.bearings import Bearing, Geometry, catalogue_orders, orders_of, resolve_bearings
from bearingd.catalogue import CATALOGUE
from bearingd.designations import design_of
from bearingd.simulator import Damage
from tests.support.defects import MOTOR, Rig

MILL = {  # insides that would fit, and are no maker's in particular
    "6316": Geometry(8, 28.6, 125),
    "6319": Geometry(8, 33.3, 147.5),
    "NU 311": Geometry(13, 18, 88.5),
    "7311": Geometry(12, 20.6, 87.5, 40),
    "22216": Geometry(19, 15.5, 112, 9),
    "22217": Geometry(17, 17.5, 119, 9),
    "22220": Geometry(18, 21, 142, 9),
    "23140": Geometry(22, 32, 273, 12),
    "32310": Geometry(15, 14.5, 79, 13),
    "NJ 2310": Geometry(12, 16, 81),
}
RACES = ("inner_race", "outer_race")


def rig_of(name, orders, **told):
    return Rig(replace(MOTOR, rpm=1480, orders=orders, channels=1), **{"bearings": resolve_bearings(name)} | told)


@pytest.mark.parametrize("name", MILL)
def test_a_mill_s_bearings_are_named_and_are_normal_when_sound(name):
    orders = orders_of(MILL[name])
    assert rig_of(name, orders).run(10)[-1] == "normal"
    for race in RACES:
        rig = rig_of(name, orders)
        assert set(rig.run(10, Damage(race, 0.6))) <= {"unknown", "unidentified", race}
        assert rig.diagnosis.fault == race
        if name not in CATALOGUE:
            assert rig.diagnosis.estimated_order == pytest.approx(orders.strikes()[race], rel=0.01)
            assert "estimated" in rig.report.reason


def test_with_its_entry_left_out_a_listed_bearing_is_mostly_named_and_never_wrongly():
    named = [
        (
            part,
            rig_of(name, catalogue_orders(name), bearings=[Bearing(name, None, "", design)]).run(5, Damage(part, 0.6))[
                -1
            ],
        )
        for name in CATALOGUE
        if (design := design_of(name)) and name not in ("6307", "6308")  # their races strike in step with the shaft
        for part in RACES
    ]
    assert all(fault in (part, "unidentified", "unknown") for part, fault in named)
    assert sum(part == fault for part, fault in named) >= 0.8 * len(named)


def test_another_maker_s_inside_is_named_but_given_orders_win():
    ten_balls = orders_of(Geometry(10, 11.9, 65))
    rig = rig_of("6209", ten_balls)
    assert rig.run(8, Damage("outer_race", 0.6))[-1] == "outer_race"
    assert rig.diagnosis.estimated_order == pytest.approx(ten_balls.bpfo, rel=0.01)
    given = rig_of("6209", ten_balls, bearings=resolve_bearings(orders=catalogue_orders("6209")))
    assert given.run(8, Damage("outer_race", 0.6))[-1] == "unidentified"


def test_an_estimate_is_kept_across_a_restart_but_not_for_another_bearing():
    orders, damage = orders_of(MILL["NU 311"]), Damage("outer_race", 0.6)
    rig = rig_of("NU 311", orders)
    rig.run(10, damage)
    saved = rig.detector.changed_parts(True)
    restarted = rig_of("NU 311", orders, saved=saved)
    restarted.run(10, damage)
    assert restarted.diagnosis.estimated_order == rig.diagnosis.estimated_order is not None
    assert restarted.report.line_g["s0"][0] > 0
    assert rig_of("NU 312", orders, saved=saved).diagnosis.fault == "unknown"
    rig.detector.forget()
    assert b"bpfo" not in rig.detector.changed_parts(True)["defects"]
