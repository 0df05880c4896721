"""Other troubles through whole monitors: alone, over a bearing's defect, and across a machine's assets."""

import numpy as np
import pytest

from bearingd.messages import DEFECTS, Stamp
from bearingd.monitor import Monitor
from bearingd.monitor.machine import link_machines
from bearingd.samples import Feed, Window
from bearingd.simulator import Damage, Machine, Simulator
from bearingd.simulator.troubles import Troubles
from tests.support.bench import Bench, shipped_models
from tests.support.shaft import EXAMPLES, SOUND, Rotation, load_example

RATE_HZ = 12800
MOTOR = Machine(rate_hz=RATE_HZ, channels=1, rpm=1470, speed_wander=0)
SLOW, SLOW_S = ("lubrication", "flow"), 600  # these must outlast a hose


class Pump:
    def __init__(self):
        self.bench = Bench(1, RATE_HZ, rpm=1480, bearing="6205", learn_seconds=60)
        self._simulator, self._troubles = Simulator(MOTOR, 2), Troubles(MOTOR, 2)
        self.run(70)

    def run(self, seconds, damage=Damage(), trouble=None, severity=0.5, every_s=1):  # noqa: B008
        """The kinds of finding that each second has. A second may stand for longer."""
        kinds = []
        for _ in range(seconds):
            samples = self._simulator.read(RATE_HZ, damage).T
            if trouble:
                times_s = self.bench.seconds + np.arange(RATE_HZ) / RATE_HZ
                samples = samples + self._troubles.add(trouble, severity, times_s * MOTOR.rpm / 60)
            kinds.append({finding.kind for finding in self.bench.step(samples, every_s).findings})
        return kinds


@pytest.mark.parametrize("trouble", ["unbalance", "misalignment", "looseness", "lubrication", "flow"])
def test_a_trouble_that_grows_is_named_leaves_the_bearing_alone_and_ends_with_its_cause(trouble):
    pump = Pump()
    kinds = [each for step in range(1, 13) for each in pump.run(6, trouble=trouble, severity=step / 16)]
    if trouble in SLOW:
        kinds += pump.run(30, trouble=trouble, severity=0.75, every_s=SLOW_S)
    assert kinds[-1] == {trouble}
    assert all(each in ({trouble}, {"vibration"}, set()) for each in kinds)
    assert pump.bench.health.hi < 0.1
    assert not pump.run(70)[-1]


@pytest.mark.parametrize("trouble", SLOW)
def test_another_trouble_over_a_defect_stands_beside_it_and_does_not_advance_it(trouble):
    pump, defect = Pump(), Damage("outer_race", 0.35)
    assert pump.run(100, defect)[-1] == {"bearing"}
    before = pump.bench.health
    pump.run(60, defect, trouble)
    assert pump.run(30, defect, trouble, every_s=SLOW_S)[-1] == {"bearing", trouble}
    assert (pump.bench.health.stage, pump.bench.health.hi) == (before.stage, pytest.approx(before.hi, abs=0.1))
    assert pump.run(100, defect)[-1] == {"bearing"}


@pytest.mark.parametrize("trouble", SLOW)
def test_a_defect_under_another_trouble_is_found(trouble):
    pump = Pump()
    assert pump.run(30, trouble=trouble, every_s=SLOW_S)[-1] == {trouble}
    assert "bearing" in pump.run(150, Damage("outer_race", 0.65), trouble)[-1]


def test_a_damaged_tooth_on_the_output_shaft_is_no_defect_of_either_bearing(tmp_path):
    text = EXAMPLES[2].replace("channels =", "learn_seconds = 60\nchannels =")
    config = load_example(text, tmp_path)
    links = link_machines(config.machines, config.assets)
    monitors = [
        Monitor(asset, [Feed(asset.channels, RATE_HZ, (1.0,))], shipped_models(), {}, links[asset.name])
        for asset in config.assets
    ]
    gearbox, orders = Rotation(1470, RATE_HZ, 2, gear_order=23 / 57), SOUND | {23 / 57: 0.4, 23: 0.8, 46: 0.2}
    for second in range(160):
        samples = gearbox.second(orders=orders, trouble="gear" if second >= 70 else None).astype(np.float32)
        stamp = Stamp("epoch", second, str(second), None)
        healths = [
            each.step(stamp, [Window(row[None], True)], 1.0)[0] for each, row in zip(monitors, samples, strict=True)
        ]
        assert not any(health.fault in (*DEFECTS, "unidentified") for health in healths)
        assert all(finding.kind != "bearing" for health in healths for finding in health.findings)
    assert [health.rpm for health in healths] == pytest.approx([1470, 1470 * 23 / 57], rel=0.005)
    for health in healths:
        assert [finding.kind for finding in health.findings] == ["gear"]
        assert "once a turn of shaft output" in health.findings[0].reason
