"""The demo's stories, played to a monitor without waiting. tests/test_package.py runs the real thing."""

import numpy as np
import pytest

from bearingd.cli.demo import FAULTS
from bearingd.config import load_config
from bearingd.daemon.assembly import feeds
from bearingd.demo.show import LIFE_S, ONLY_WARNED_OF, AgeingMachine, config_text, is_final
from bearingd.messages import DEFECTS, Stamp, iso_time
from bearingd.monitor import Monitor
from bearingd.monitor.machine import link_machines
from bearingd.monitor.network import load_models
from bearingd.samples import Window
from bearingd.web.verdict import verdict


@pytest.mark.parametrize("fault", FAULTS)
def test_each_trouble_begins_green_and_is_named_in_a_minute_or_two(fault, tmp_path):
    pump = AgeingMachine(fault, 0)
    pump.start_ageing()
    (tmp_path / "demo.toml").write_text(config_text(fault, pump.machine, "/dev/null", 1883, 8080))
    config = load_config(tmp_path / "demo.toml")
    (asset,) = config.assets
    monitor = Monitor(
        asset, feeds(config, asset), load_models(), {}, link_machines(config.machines, [asset])[asset.name]
    )
    story = []
    while pump.age_s < LIFE_S + (60 if fault in ONLY_WARNED_OF else 15):
        window = Window(np.ascontiguousarray(pump.read(int(pump.machine.rate_hz)).T), follows=True)
        health, _ = monitor.step(Stamp("demo", len(story), iso_time(pump.age_s), None), [window], 1.0)
        story.append(verdict(health).state)
        blames_bearing = any(finding.kind == "bearing" for finding in health.findings)
        assert fault in DEFECTS or not blames_bearing, (pump.age_s, health.findings)
        if is_final(health, fault):
            break
    assert is_final(health, fault), health.findings
    assert story[25] == "ok"
