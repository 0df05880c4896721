"""A monitor on a bench: windows in, messages and events out, with a store that behaves as the daemon's does."""

from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np

from bearingd.config.asset import AssetConfig
from bearingd.messages import Command, Operating, Stamp
from bearingd.monitor import Monitor, migrated
from bearingd.monitor.network import load_models
from bearingd.samples import Feed, Window
from bearingd.simulator import Damage, Machine, Simulator

NAMES = ("vertical", "horizontal", "axial")
RATE_HZ = 12800.0

shipped_models = cache(load_models)


class Bench:
    """`channels` is a count or their names. Other keywords are the asset's settings."""

    def __init__(self, channels=1, rate_hz=RATE_HZ, *, saved=None, gain=1.0, models=None, **settings):
        names = NAMES[:channels] if isinstance(channels, int) else channels
        self.saved, self.events, self.seconds, self.health = dict(saved or {}), [], 0.0, None
        feeds = [Feed(names, rate_hz, (gain,) * len(names))]
        asset = AssetConfig(name="pump", **settings)
        self.saved = {name: part for name, part in (self.saved | migrated(self.saved, asset)).items() if part}
        self.monitor = Monitor(asset, feeds, models or shipped_models(), self.saved)

    def step(self, samples, elapsed_s=1.0, follows=True, garbled=(), **signals):
        """`samples` is shaped (channels, samples), or None."""
        window = None if samples is None else Window(np.ascontiguousarray(np.atleast_2d(samples), np.float32), follows)
        self.seconds += elapsed_s
        stamp = Stamp("epoch", 0, f"{self.seconds:.0f}", None)
        self.health, changes = self.monitor.step(stamp, [window], elapsed_s, Operating(**signals), garbled)
        self._keep(changes)
        return self.health

    def run(self, source, seconds, every_s=1.0, **signals):
        """Steps on what `source()` returns, and gives the messages."""
        return [self.step(source(), every_s, **signals) for _ in range(round(seconds / every_s))]

    def command(self, name, /, **fields):
        self._keep(self.monitor.apply(Command("1", name, **fields)))

    def said(self, kind):
        return [event.after for event in self.events if event.kind == kind]

    def _keep(self, changes):
        self.events += changes
        self.saved = {name: part for name, part in (self.saved | self.monitor.changed_parts()).items() if part}


@cache
def _seconds(damage, machine):
    count, channels = round(machine.rate_hz), machine.channels
    samples = Simulator(machine, 1).read(23 * count, damage)
    return np.ascontiguousarray(samples.reshape(23, count, channels).transpose(0, 2, 1))


def machine(severity=0.0, *, db=0.0, channels=1, rate_hz=RATE_HZ, added=None, like=None, **changes):
    """A source of seconds from a simulated motor with an outer-race defect that severe, louder by `db`.

    `like` is another motor than the default one, and `changes` are to its fields.
    """
    motor = replace(like or Machine(), rate_hz=rate_hz, channels=channels, **changes)
    pool = cycle(_seconds(Damage("outer_race", severity), motor))
    return lambda: next(pool) * np.float32(10 ** (db / 20)) + (added() if added else 0)


def noise(rms_g, channels=1, seed=0, cutoff_hz=None, highpass_hz=None):
    """White, or falling above `cutoff_hz` as a floor's does, or only above `highpass_hz`."""
    hz = np.fft.rfftfreq(round(RATE_HZ), 1 / RATE_HZ)
    shape = hz / (hz + 100) / (1 + 1j * hz / cutoff_hz) if cutoff_hz else hz >= (highpass_hz or 0)
    samples = np.fft.irfft(shape * np.fft.rfft(np.random.default_rng(seed).normal(size=(19, channels, round(RATE_HZ)))))
    pool = cycle((rms_g / samples.std() * samples).astype(np.float32))
    return lambda: next(pool)


def tone(hz, rms_g):
    samples = np.sqrt(2) * rms_g * np.sin(2 * np.pi * hz * np.arange(RATE_HZ) / RATE_HZ)
    return lambda: samples


def commissioned(channels=1, *, signals=None, like=None, **settings):
    """A bench that has learned the sound motor, with the default persistence of 30 s."""
    bench = Bench(channels, learn_seconds=120, **settings)
    bench.run(machine(channels=channels, like=like), 130, **(signals or {}))
    assert bench.health.condition == "ok"
    return bench


def kinds(health):
    return {finding.kind: finding.severity for finding in health.findings}


def conditions(messages):
    return {message.condition for message in messages}
