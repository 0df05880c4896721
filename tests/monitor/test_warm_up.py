"""Compiling a kernel takes seconds, in which the loop would read no device, and its memory is never given back."""

import multiprocessing

import numpy as np
from numba.core import event

from bearingd.config.asset import AssetConfig
from bearingd.config.machine import MachineConfig, ShaftConfig
from bearingd.messages import Operating, Stamp
from bearingd.monitor import Monitor
from bearingd.monitor.machine import link_machines
from bearingd.samples import Feed, Window
from tests.support.bench import NAMES, RATE_HZ, machine, shipped_models

GEARBOX = MachineConfig(name="mixer", shafts=(ShaftConfig(name="input"), ShaftConfig(name="output", teeth=(23, 57))))


def kernels_needed_after_warming_up():
    needed = []
    for channels, rpm in [(1, 1480), (2, 90), (3, 1480)]:
        asset = AssetConfig(name="pump", rpm=rpm, bearing="6205", learn_seconds=10, machine="mixer", shaft="input")
        feed = Feed(NAMES[:channels], RATE_HZ, (1.0,) * channels)
        monitor = Monitor(asset, [feed], shipped_models(), machine=link_machines([GEARBOX], [asset])["pump"])
        monitor.warm_up()
        sound, damaged = (machine(severity, channels=channels, rpm=rpm) for severity in (0.0, 0.8))
        one_dead = [damaged() * (np.arange(channels) > 0)[:, None] for _ in range(3)]
        samples = [*(sound() for _ in range(14)), *(damaged() for _ in range(24)), *one_dead, damaged()[:, :3000]]
        with event.install_recorder("numba:compiler_lock") as loads:
            for second, each in enumerate(samples):
                window = Window(np.ascontiguousarray(each, np.float32), follows=second % 17 > 0)
                signals = Operating(rpm=rpm + second if second > 20 else None)
                monitor.step(Stamp("epoch", second, "", None), [window], 1.0, signals)
        needed.append(len(loads.buffer))
    return needed


def test_no_step_loads_or_compiles_a_kernel_once_the_monitor_is_warm():
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        assert fresh_process.apply(kernels_needed_after_warming_up) == [0, 0, 0]
