"""What the whole monitor says of a signal, with one model or another."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bearingd.config import AssetConfig
from bearingd.errors import ConfigError
from bearingd.messages import DEFECTS, Health, Stamp, iso_time
from bearingd.monitor import Monitor
from bearingd.monitor.detectors.defects.families import FAULTS
from bearingd.monitor.network import Harmless, Models, Network, load_models
from bearingd.samples import Feed, Floats, Window
from bearingd.simulator import Damage, Machine, Simulator, life, random_machine
from bearingd.simulator.machine import ONSET
from bearingd_training.general_cases import Case, simulated
from bearingd_training.learn.backups import Sample, read_sample

Signal = tuple[Case, AssetConfig]

SNAPSHOT_INTERVAL_S = 10.0
ADDED_LEVEL = 3.0  # of an added defect's RMS over the capture's: enough to be heard at the harmless strikes' own rate
LIFE_SNAPSHOTS, LIFE_SNAPSHOT_S = 100, 0.1
LATER_SHARE = 0.05  # of a life, by which an alarm must move to count

_network = lru_cache(16)(Network)


class Classifier(NamedTuple):
    path: Path
    harmless: tuple[Harmless, ...] = ()


class Answer(NamedTuple):
    truth: str
    words: str
    merit: float  # an answer is better than another if it has 1 more
    is_right: bool


def last_health(signal: Signal, classifier: Classifier) -> Health:
    """The last message that blames the bearing, since a warning is held; or else the last of all.

    A site model that expects other channels, as one capture of an asset's two devices has, is left out.
    """
    case, asset = signal
    models = replace(load_models(), harmless=classifier.harmless)
    feed = _feed(case.samples.shape[1], case.rate_hz)
    with suppress(ConfigError):
        _network(classifier.path).require_fit(asset.name, [feed])
        models = replace(models, classifier=_network(classifier.path))
    size = min(case.snapshot or round(case.rate_hz), len(case.samples))
    windows = [case.samples[start : start + size] for start in range(0, len(case.samples) - size + 1, size)]
    healths = _run(asset, feed, models, windows, SNAPSHOT_INTERVAL_S if case.snapshot else None)
    return next((health for health in reversed(healths) if health.fault in FAULTS), healths[-1])


def answers(work: tuple[Callable[[], Signal], Sequence[Classifier]]) -> list[Answer]:
    """Of each classifier, to one signal."""
    make, classifiers = work
    signal = make()
    faults = {each: last_health(signal, each).fault for each in set(classifiers)}
    return [_marked(faults[each], signal[0].parts) for each in classifiers]


def _marked(fault: str, parts: tuple[str, ...]) -> Answer:
    """On a damaged bearing the right name is best, then any warning, and an all-clear is worst."""
    warns = fault not in ("normal", "unknown")
    if not parts:
        return Answer("normal", fault, not warns, not warns)
    return Answer(parts[0], fault, 3 if fault in parts else 2 if warns else fault == "unknown", fault in parts)


def simulated_signal(seed: tuple[int, ...]) -> Signal:
    case = simulated(np.random.default_rng(seed))
    return case, AssetConfig(name="simulated", rpm=case.rpm, orders=case.orders)


def with_defect(sample: Sample, part: str) -> Signal:
    """The capture, with the strikes of a simulated defect in its own bearing."""
    case, asset = read_sample(sample)
    machine = Machine(rate_hz=case.rate_hz, channels=case.samples.shape[1], rpm=case.rpm or Machine.rpm)
    machine = replace(machine, orders=case.orders or machine.orders)
    strikes = Simulator(machine, sample.life).read(len(case.samples), Damage(part, 0.7))
    samples = case.samples + strikes * (ADDED_LEVEL * case.samples.std(axis=0) / strikes.std(axis=0))
    return replace(case, samples=samples, parts=(part,)), asset


def life_answers(work: tuple[tuple[int, ...], Sequence[Path | None]]) -> list[Answer]:
    """When the health network of each folder raises the alarm, in one simulated life."""
    seed, folders = work
    rng = np.random.default_rng(seed)
    machine = replace(random_machine(rng), channels=1, rate_hz=25600.0, neighbour=0)
    simulator, part = Simulator(machine, int(rng.integers(2**31))), str(rng.choice(DEFECTS[:3]))
    shares = np.linspace(0, 1, LIFE_SNAPSHOTS).tolist()
    snapshots = [simulator.read(round(LIFE_SNAPSHOT_S * machine.rate_hz), life(share, part)) for share in shares]
    asset = AssetConfig(name="simulated", learn_seconds=SNAPSHOT_INTERVAL_S * LIFE_SNAPSHOTS * ONSET / 2)
    results = []
    for folder in folders:
        models = replace(load_models(folder), classifier=load_models().classifier)
        healths = _run(asset, _feed(1, machine.rate_hz), models, snapshots, SNAPSHOT_INTERVAL_S)
        alarms = [share for share, health in zip(shares, healths, strict=True) if (health.stage or 0) >= 3]
        if alarms and alarms[0] > ONSET:
            results.append(Answer(part, f"alarm at {alarms[0]:.0%} of its life", -alarms[0] / LATER_SHARE, True))
        else:
            results.append(Answer(part, "alarm while sound" if alarms else "no alarm", -2 / LATER_SHARE, False))
    return results


def _feed(channels: int, rate_hz: float) -> Feed:
    return Feed(tuple(map(str, range(channels))), rate_hz, (1.0,) * channels)


def _run(
    asset: AssetConfig, feed: Feed, models: Models, windows: Sequence[Floats], interval_s: float | None
) -> list[Health]:
    """Windows are (samples, channels), and continuous unless they have an interval."""
    monitor = Monitor(asset, [feed], models)
    healths = []
    for seq, samples in enumerate(windows):
        window = Window(np.ascontiguousarray(samples.T, np.float32), bool(seq and not interval_s))
        elapsed_s = interval_s or len(samples) / feed.rate_hz
        healths.append(monitor.step(Stamp("", seq, iso_time(seq * elapsed_s), None), [window], elapsed_s)[0])
    return healths
