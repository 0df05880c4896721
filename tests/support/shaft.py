"""A shaft in numbers, and the stages from its windows to its symptoms, without the rest of a monitor."""

import re
from pathlib import Path

import numpy as np

from bearingd.config import load_config
from bearingd.config.machine import Drivetrain
from bearingd.dsp.velocity import velocity_mm_s
from bearingd.monitor.detectors.shaft import detect_all
from bearingd.monitor.detectors.shaft_view import ShaftView
from bearingd.monitor.measure.segment import segment
from bearingd.monitor.operation.orders import OrderMeter
from bearingd.monitor.operation.speed import SpeedTracker
from bearingd.samples import Feed, Window
from bearingd.simulator import Machine
from bearingd.simulator.troubles import Troubles

CHANNELS = ("vertical", "horizontal", "axial", *"45678")
SOUND = {1: 1.0, 2: 0.3, 3: 0.15, 4: 0.1}
EXAMPLES = re.findall(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/machines.md").read_text(), re.S)
SOURCE = (
    '[[source]]\ntype = "serial"\nport = "/dev/null"\nrate = 12800\nchannels = ["a", "b", "c"]\ng_per_count = 0.001\n'
)


def load_example(text, folder):
    """One of the manual's machines, with a source."""
    (folder / "machine.toml").write_text(SOURCE + text)
    return load_config(folder / "machine.toml")


def segments(samples, rate_hz, follows=True):
    """Of samples shaped (channels, samples)."""
    feed = Feed(CHANNELS[: len(samples)], rate_hz, (1.0,) * len(samples))
    return [segment(feed, Window(np.ascontiguousarray(samples, np.float32), follows))]


def tracker(nameplate_rpm, known_orders=()):
    return SpeedTracker(nameplate_rpm and (0.2 * nameplate_rpm, 1.2 * nameplate_rpm), nameplate_rpm, known_orders)


class Rotation:
    """Each second's speed moves evenly from the last one's. Lines are in mm/s: `orders` of the shaft, `tones` in Hz."""

    def __init__(self, rpm, rate_hz=12800, channels=1, noise_g=0.05, seed=0, gear_order=1.0):
        self.rpm, self.rate_hz, self._noise_g = rpm, rate_hz, noise_g
        self._rng = np.random.default_rng(seed)
        self._shape = channels, rate_hz
        machine = Machine(rate_hz=rate_hz, channels=channels, rpm=rpm, noise_g=noise_g, structure=seed)
        self._troubles = Troubles(machine, seed, gear_order)
        self._seconds = 0
        self.turns = np.zeros(1)

    def second(self, rpm=None, orders=SOUND, tones=None, trouble=None, severity=0.6, knocks=None):
        hz = np.linspace(self.rpm, rpm or self.rpm, self.rate_hz) / 60
        self.rpm, self.turns = rpm or self.rpm, self.turns[-1] + np.cumsum(hz) / self.rate_hz
        times_s = self._seconds + np.arange(self.rate_hz) / self.rate_hz
        self._seconds += 1
        samples = np.diff(self._rng.standard_normal((self._shape[0], self.rate_hz + 1))) * self._noise_g
        samples += 0.05 * self._noise_g * self._rng.standard_normal(self._shape) + 1  # with gravity
        lines = [(order * self.turns, order * hz, mm_s) for order, mm_s in orders.items()]
        lines += [(tone_hz * times_s, tone_hz, mm_s) for tone_hz, mm_s in (tones or {}).items()]
        for cycles, line_hz, mm_s in lines:
            samples += np.sqrt(2) * mm_s * 2 * np.pi * line_hz / 9806.65 * np.sin(2 * np.pi * cycles + mm_s)
        if trouble:
            samples += self._troubles.add(trouble, severity, self.turns)
        if knocks:
            order, peak_g = knocks
            since_s = (order * self.turns % 1) / (order * hz)
            samples += peak_g * np.exp(-since_s / 0.001) * np.sin(2 * np.pi * 0.3 * self.rate_hz * since_s)
        return samples


class ShaftStages:
    def __init__(self, nameplate_rpm, machine=Drivetrain(), directions=None):  # noqa: B008
        self._tracker = tracker(nameplate_rpm, machine.known_orders)
        self._meter = OrderMeter(machine)
        self._fixed = {"machine": machine, "directions": directions or {}, "warning_mm_s": 7.1, "alarm_mm_s": 11.0}
        self._usual = {"usual": None, "usual_hz": None}

    def step(self, samples, rate_hz, signal_rpm=None, follows=True):
        """The symptoms over their limits, by kind."""
        (window,) = windows = segments(samples, rate_hz, follows)
        shaft = self._tracker.update(windows, 1.0, signal_rpm)
        velocities = dict(zip(window.channels, velocity_mm_s(window.spectrum, window.seconds).tolist(), strict=True))
        levels = self._meter.update(windows, shaft, 1.0)
        self.view = ShaftView(levels=levels, shaft=shaft, velocity_mm_s=velocities, **self._usual, **self._fixed)
        return {symptom.kind: symptom for symptom in detect_all(self.view) if symptom.warning_db > 0}

    def play(self, rotation, seconds=10, signal_rpm=None, **moment):
        return [self.step(rotation.second(**moment), rotation.rate_hz, signal_rpm) for _ in range(seconds)][-1]

    def learn(self, rotation, seconds=6, **moment):
        self.play(rotation, seconds, **moment)
        self.remember()
        return self

    def remember(self):
        self._usual = {"usual": self.view.levels, "usual_hz": self.view.shaft.hz}
