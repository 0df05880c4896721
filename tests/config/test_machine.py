"""The [[machine]] table, and what it lets assets share."""

import re

import pytest

from bearingd.config import AssetConfig
from bearingd.errors import ConfigError
from bearingd.monitor.machine import link_machines
from bearingd.monitor.measure.shaft import Shaft
from tests.support.shaft import EXAMPLES, load_example

PUMP, FAN, GEARBOX = EXAMPLES


def test_assets_inherit_the_speed_scaled_to_their_shaft(tmp_path):
    assert [asset.rpm for asset in load_example(PUMP, tmp_path).assets] == [2960] * 3
    fan = FAN.replace("rpm = 1480", 'rpm = [400, 1600]\ntachometer = {channel = "c", pulses = 5}')
    motor, pedestal = load_example(fan, tmp_path).assets
    assert (motor.rpm, motor.speed.scale, motor.tachometer.pulses) == ((400, 1600), 1, 5)
    assert (pedestal.rpm, pedestal.speed.scale, pedestal.tachometer.pulses) == ((250, 1000), 0.625, 8)
    assert load_example(FAN + "rpm = 900\n", tmp_path).assets[1].rpm == 900


def test_each_asset_sees_the_machine_in_its_own_orders(tmp_path):
    config = load_example(GEARBOX, tmp_path)
    first, second = (link.drivetrain for link in link_machines(config.machines, config.assets).values())
    assert first.known_orders == pytest.approx((23 / 57, 23))
    assert second.known_orders == pytest.approx((57 / 23, 57))
    assert [rotor.name for rotor in second.rotors] == ["output", "input"]
    assert second.neighbours[0].asset == "mixer-input"
    assert second.neighbours[0].orders.bpfo == pytest.approx(3.037 * 57 / 23, rel=1e-3)


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ('shaft = "output"', 'shaft = "ouptut"', "did you mean 'output'"),
        ('shaft = "output"', "", "must name its shaft"),
        ('name = "output"', 'name = "input"', "two shafts named 'input'"),
        ("teeth = [23, 57]", "teeth = [23, 57]\nratio = 0.4", "both teeth and a ratio"),
        ("teeth = [23, 57]", "teeth = [23]", "teeth"),
        ("teeth = [23, 57]", 'driven_by = "output"', "listed before it"),
        ('name = "input"', 'name = "input"\nratio = 2', "is the first"),
        ('name = "mixer"', 'name = "mixr"', "no asset belongs to machine 'mixr'"),
        ('machine = "mixer"\nshaft = "output"', 'shaft = "output"', "needs a [[machine]] table"),
        ("rpm = 1480", "rpm = [1480, 300]", "lowest speed and then the highest"),
        ("rpm = 1480", 'rpm = 1480\n[[machine]]\nname = "mixer"', "a name of its own"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, complaint):
    with pytest.raises(ConfigError, match=re.escape(complaint)):
        load_example(GEARBOX.replace(old, new), tmp_path)


def test_an_asset_carries_its_machines_tag_and_description_on_one_line(tmp_path):
    text = FAN.replace("rpm = 1480", 'rpm = 1480\ntag = "FN-2"\ndescription = "Kiln\\r\\nexhaust fan"')
    motor, pedestal = load_example(text + 'tag = 2041\ndescription = "pulley end"', tmp_path).assets
    assert (motor.tag, motor.description) == ("FN-2", "Kiln exhaust fan")
    assert (pedestal.tag, pedestal.description) == ("2041", "Kiln exhaust fan, pulley end")


def test_an_asset_takes_its_machines_keys_unless_it_sets_its_own_even_to_the_default(tmp_path):
    shared = 'iso_group = 1\niso_support = "flexible"\nalarm_hi = 0.9\nbearing = 6309\nrun = {topic = "fan/run"}'
    own = 'iso_support = "rigid"\npower_kw = 160\nwarning_hi = 0.8\n'
    own += "orders = {bpfo = 3.585, bpfi = 5.415, bsf = 2.357, ftf = 0.398}"
    text = re.sub(r"bearing = .*", "", FAN).replace("rpm = 1480", f"rpm = 1480\n{shared}")
    motor, pedestal = load_example(text + own, tmp_path).assets
    assert (motor.iso_group, motor.iso_support, motor.alarm_hi, motor.bearing) == (1, "flexible", 0.9, "6309")
    assert (pedestal.iso_group, pedestal.iso_support, pedestal.alarm_hi, pedestal.bearing) == (2, "rigid", 0.9, None)
    assert pedestal.run.topic == "fan/run"
    with pytest.raises(ConfigError, match="machine 1 alarm_hi"):
        load_example(FAN.replace("rpm = 1480", "alarm_hi = 9"), tmp_path)


@pytest.mark.parametrize(("power_kw", "group"), [(0.75, "small"), (15, "small"), (18.5, 2), (300, 2), (315, 1)])
def test_the_power_gives_the_group_unless_that_is_given(power_kw, group):
    assert AssetConfig(name="a", power_kw=power_kw).iso_group == group
    assert AssetConfig(name="a", power_kw=power_kw, iso_group=1).iso_group == 1


def test_a_belts_lines_are_known_to_both_of_its_shafts(tmp_path):
    config = load_example(FAN, tmp_path)
    motor, fan = (link.drivetrain for link in link_machines(config.machines, config.assets).values())
    belt = 0.31416  # 125 mm × π / 1250 mm
    assert motor.known_orders == pytest.approx((belt, 0.625, 2 * belt, 3 * belt, 4 * belt, 5), rel=1e-4)
    assert fan.belts == pytest.approx((belt / 0.625,), rel=1e-4)
    for wrong, complaint in (("belt_mm = 49", "in inches"), ("ratio = 0.6", "both pulleys_mm and a ratio")):
        with pytest.raises(ConfigError, match=complaint):
            load_example(FAN.replace("belt_mm = 1250", wrong), tmp_path)


def test_a_machine_runs_while_any_bearing_shows_it(tmp_path):
    config = load_example(FAN, tmp_path)
    motor, fan = link_machines(config.machines, config.assets).values()
    assert [motor.running(True), fan.running(False), motor.running(False), fan.running(False)] == [
        True,
        True,
        False,
        False,
    ]


def test_a_bearing_with_no_shaft_line_borrows_the_speed_and_one_that_agrees_keeps_its_own(tmp_path):
    config = load_example(FAN, tmp_path)
    motor, fan = link_machines(config.machines, config.assets).values()
    motor.speed(Shaft(20.0, "vibration"))
    assert fan.speed(Shaft(15.4, "nominal")) == Shaft(12.5, "vibration")
    assert fan.speed(Shaft(25.0, "vibration")) == Shaft(12.5, "vibration")
    assert fan.speed(Shaft(12.3, "vibration")) == Shaft(12.3, "vibration")
    fan.speed(Shaft(10.0, "tachometer"))
    assert motor.speed(Shaft(20.0, "vibration")) == Shaft(16.0, "tachometer")
    fan.running(False)
    assert motor.speed(Shaft(20.0, "vibration")) == Shaft(20.0, "vibration")


def test_most_bearings_outvote_one_and_a_name_without_a_table_shares_nothing(tmp_path):
    config = load_example(PUMP, tmp_path)
    for machines, expected_hz in ((config.machines, 24.0), ((), 48.0)):
        first, *others = link_machines(machines, config.assets).values()
        for link in others:
            link.speed(Shaft(24.0, "vibration"))
        assert first.speed(Shaft(48.0, "vibration")).hz == expected_hz
