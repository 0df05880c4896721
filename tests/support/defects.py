"""A DefectDetector, with a simulated machine to feed it."""

import numpy as np

from bearingd.bearings import Bearing
from bearingd.config.asset import NAMEPLATE_RANGE
from bearingd.monitor.detectors.defects import DefectDetector
from bearingd.monitor.measure.segment import segment
from bearingd.monitor.network import load_models
from bearingd.monitor.operation.speed import SpeedTracker
from bearingd.samples import Feed, Window
from bearingd.simulator import Damage, Machine, Simulator

MOTOR = Machine(rate_hz=12800, channels=2)
SOUND = Damage()


def feed_of(machine, prefix="s"):
    return Feed(tuple(f"{prefix}{n}" for n in range(machine.channels)), machine.rate_hz, (1.0,) * machine.channels)


class Rig:
    def __init__(self, machine=MOTOR, model=None, saved=None, foreign_orders=(), **told):
        """`told` may give the detector another `rpm`, other `orders` or several `bearings`."""
        self.machine = machine
        self.simulator = Simulator(machine, 1)
        self.feed = feed_of(machine)
        orders = told.get("orders", machine.orders)
        bearings = told.get("bearings", [Bearing(None, orders, "")] if orders else [])
        rpm = told.get("rpm", machine.rpm)
        rpm_range = told.get("rpm_range", rpm and (NAMEPLATE_RANGE[0] * rpm, NAMEPLATE_RANGE[1] * rpm))
        self.tracker = SpeedTracker(rpm_range, rpm)
        models = load_models(model)
        self.detector = DefectDetector(models, bearings, rpm_range, rpm, foreign_orders, saved or {})

    def window(self, damage=SOUND, seconds=1.0, follows=True):
        samples = self.simulator.read(round(seconds * self.machine.rate_hz), damage)
        return Window(np.ascontiguousarray(samples.T), follows)

    def step(self, window, elapsed_s=1.0, signal_rpm=None, state=None, learning=False, changed=False):
        segments = [segment(self.feed, window)]
        shaft = self.tracker.update(segments, elapsed_s, signal_rpm)
        return self.detector.update(segments, shaft, elapsed_s, state, learning, changed).diagnosis

    def run(self, seconds, damage=SOUND, **known):
        """The fault after each second."""
        return [self.step(self.window(damage), **known).fault for _ in range(seconds)]

    @property
    def report(self):
        return self.detector.report

    @property
    def diagnosis(self):
        return self.report.diagnosis
