"""The loop's reading and judging, on a clock of the test's own."""

from types import SimpleNamespace

import numpy as np
import pytest

from bearingd.daemon import poller
from bearingd.daemon.intake import Inlet, Intake
from bearingd.daemon.runner import AssetRunner
from bearingd.samples import Block

RATE, ASSETS, BUFFER_S = 1000, 50, 0.3


def play(monkeypatch, cost_s, seconds):
    """Gives the samples that devices lost, the times that the first asset was given, and the longest queue."""
    plant = SimpleNamespace(now=100.0, lost=0, times=[], waiting=0)
    monkeypatch.setattr(poller, "time", SimpleNamespace(monotonic=lambda: plant.now, time=lambda: plant.now))

    class Device:
        received_bytes = 0
        can_wait = False

        def __init__(self):
            self.read = self.given = round(plant.now * RATE)

        def poll(self, now, wanted):
            made = round(now * RATE)
            plant.lost += max(made - self.read - BUFFER_S * RATE, 0)
            self.read = made
            if made - self.given < wanted:
                return []
            first, self.given = self.given, made
            return [Block(first, np.zeros((made - first, 1), "f4"))]

    class Runner:
        def __init__(self, source):
            self.sources, self._links = [source], []
            self.intake = Intake([Inlet(source, [0], RATE)])

        take = AssetRunner.take

        def judge(self, step, time_s, _):
            plant.now += cost_s(time_s - 100)
            if self is runners[0]:
                plant.times.append((time_s - 100, step.windows[0] is not None))

    runners = [Runner(source) for source in range(ASSETS)]
    sources = [SimpleNamespace(rate=RATE, channels="x", interval_seconds=None)] * ASSETS
    loop = poller.Poller(sources, [Device() for _ in sources], runners)
    while (now := plant.now) < 100 + seconds:
        loop.poll(now, True)
        plant.waiting = max(plant.waiting, len(loop._waiting))
        plant.now = max(loop.wake_at(now), plant.now + 0.001)
    plant.poller = loop
    return plant


def test_a_burst_of_twice_the_processors_worth_loses_no_sample_and_moves_no_time_stamp(monkeypatch):
    plant = play(monkeypatch, lambda at_s: 2 / ASSETS if at_s < 8 else 0.3 / ASSETS, 30)
    times, judged = zip(*plant.times, strict=True)
    assert (plant.lost, all(judged)) == (0, True)
    assert times == pytest.approx(range(1, 30), abs=0.01)


def test_an_overload_that_lasts_does_not_fill_the_memory(monkeypatch):
    plant = play(monkeypatch, lambda _: 3 / ASSETS, 120)
    assert plant.waiting <= (poller.WAITING_AN_ASSET + 1) * ASSETS


def test_what_is_waiting_is_judged_before_a_reload_replaces_the_assets(monkeypatch):
    plant = play(monkeypatch, lambda _: 2 / ASSETS, 10)
    behind = len(plant.times)
    plant.poller.catch_up(True)
    assert behind < len(plant.times) == 9
