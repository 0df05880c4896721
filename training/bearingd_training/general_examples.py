"""The general classifier's examples: one for each family of lines that the detector finds in a case."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from bearingd.bearings import Orders, catalogue_orders
from bearingd.config.asset import NAMEPLATE_RANGE
from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis, Setup
from bearingd.monitor.detectors.defects.families import SLIP_RANGE, Family
from bearingd.monitor.detectors.defects.features import columns
from bearingd.monitor.detectors.defects.odds import CLASSES
from bearingd.monitor.detectors.defects.record import LEAST_TURNS
from bearingd.monitor.detectors.defects.spectra import Spectra
from bearingd.monitor.detectors.defects.speed import NAMEPLATE_ERROR
from bearingd.monitor.measure.segment import segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.monitor.operation.speed import SpeedTracker
from bearingd.recordings import Row
from bearingd.samples import Feed, Floats, Window
from bearingd.simulator.population import random_orders
from bearingd_training.general_cases import SIMULATOR, Case, read_cases, simulated, stretched

SHOWING_SCORE, SHOWING_PLAIN_HEIGHT = 2.6, 4.0  # a family under both holds no trace of its defect
ELEMENT_SCORE, ELEMENT_ECHO = 2.3, 1.8  # but an element skids, and may leave less
# In the whole vibration. A simulated race's strikes are faint under this, since a simulated sound one's reach as much.
PLAIN_DEPTH = 0.35
LEAST_DEPTH = 0.12  # of strikes that no order vouches for: belts and gears make as much
_SCORE, _PLAIN, _ECHO = columns("family")[0], columns("plain_heights")[:2], columns("echoes")[0]
_DEPTH = columns("whole")[0]


class Examples(NamedTuple):
    features: Floats  # (families, features)
    classes: np.ndarray  # places in CLASSES
    rigs: np.ndarray  # (families, 2): the rig of its case, and that of what was mixed in or else the same

    def only(self, kept: np.ndarray) -> "Examples":
        return Examples(*(column[kept] for column in self))


class Truth(NamedTuple):
    family: Family
    shaft_hz: float


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def taught(examples: Examples) -> np.ndarray:
    """Their classes as far as they show. A defect that leaves no trace would teach only noise, or its rig's looks."""
    features, names = examples.features, np.array(CLASSES, object)[examples.classes]
    shows = (features[:, _SCORE] > SHOWING_SCORE) | (features[:, _PLAIN].mean(axis=1) > SHOWING_PLAIN_HEIGHT)
    shows |= (names == "rolling_element") & (
        (features[:, _SCORE] > ELEMENT_SCORE) | (features[:, _ECHO] > ELEMENT_ECHO)
    )
    names[~shows & (names != "sound")] = "elsewhere"
    is_unsought = features[:, columns("sought")[-1]] > 0
    is_shallow = features[:, _DEPTH] < np.log(LEAST_DEPTH)
    names[is_unsought & is_shallow & np.isin(names, ["strikes", "rolling_element"])] = "elsewhere"
    is_faint = (examples.rigs == SIMULATOR).any(axis=1) & (features[:, _DEPTH] < np.log(PLAIN_DEPTH))
    for race in DEFECTS[:2]:
        names[is_faint & (names == race)] = f"faint_{race}"
    return np.array([CLASSES.index(name) for name in names])


def simulated_examples(count: int, seed: tuple[int, ...]) -> list[Examples]:
    rngs = (np.random.default_rng([*seed, number]) for number in range(count))
    return [examples for rng in rngs for examples in examples_of(simulated(rng), rng)]


def real_examples(rows: Sequence[Row], count: int, seed: tuple[int, ...]) -> list[Examples]:
    """A rig's recordings of one fault are much alike, so they count as the square root of their number."""
    cases = [case for row in rows for case in read_cases(row)]
    alike = Counter((case.rigs, case.parts) for case in cases)
    shares = np.array([alike[case.rigs, case.parts] ** -0.5 for case in cases])
    sound = [case for case in cases if not case.parts and not case.snapshot]
    rng = np.random.default_rng(seed)
    drawn = rng.choice(len(cases), count, p=shares / shares.sum()).tolist() if cases else []
    return [examples for place in drawn for examples in examples_of(stretched(cases[place], sound, rng), rng)]


def probe_features() -> Floats:
    """Of one fixed signal: an inner race's strikes in noise, at a measured speed."""
    times_s = np.arange(3 * 12000) / 12000
    force = np.exp(-(times_s * 148 % 1) * 12) * (1.2 + np.cos(2 * np.pi * 30 * times_s))
    noise = np.random.RandomState(0).standard_normal((3, len(times_s)))  # its stream is the same in every NumPy
    samples = noise[:2] + force * noise[2] * [[3], [1]] + np.sin(2 * np.pi * 30 * times_s)
    segments = [segment(Feed(("a", "b"), 12000, (1.0, 1.0)), Window(samples.astype(np.float32), False))]
    setup, shaft = told(1800, catalogue_orders("6312")), Shaft(30.0, "signal")
    record = setup.record(segments, shaft)
    record.add(segments, shaft, False, 3.0)
    return setup.analyse(record.spectra()).features


def examples_of(case: Case, rng: np.random.Generator) -> Iterator[Examples]:
    """Told what users tell: mostly the truth, roughly, and sometimes another speed or bearing, or none."""
    error = rng.choice([0.007, 0.04, 0.25, 0.7], p=[0.45, 0.3, 0.15, 0.1])
    rpm = case.rpm * np.exp(error * rng.uniform(-1, 1)) if rng.random() < 0.92 else None
    setup = told(rpm, case.orders and _misstated(case.orders, rng))
    if not (spectra := gathered(case, setup)):
        return
    truths = _truths(case, spectra)
    mistaken = told(rpm, _wrong_bearing(truths, rng) if rng.random() < 0.65 else None)
    for each in (setup, mistaken)[: 1 + (rng.random() < 0.5)]:
        analysis = each.analyse(spectra)
        if rows := [row for row, family in enumerate(analysis.families) if family]:
            classes = [_class_of(family, analysis, truths, case) for family in analysis.families if family]
            rigs = np.tile([case.rigs[0], case.rigs[-1]], (len(rows), 1))
            yield Examples(analysis.features[rows], np.array([CLASSES.index(name) for name in classes]), rigs)


def told(rpm: float | None, orders: Orders | None) -> Setup:
    rpm_range = (NAMEPLATE_RANGE[0] * rpm, NAMEPLATE_RANGE[1] * rpm) if rpm else None
    return Setup((orders,) if orders else (), rpm_range, rpm)


def gathered(case: Case, setup: Setup) -> Spectra | None:
    """Its first record, as the monitor gathers one. None if it is too short."""
    channels = case.samples.shape[1]
    feed = Feed(tuple(map(str, range(channels))), case.rate_hz, (1.0,) * channels)
    tracker = SpeedTracker(setup.rpm_range, setup.nominal_rpm)
    size = case.snapshot or round(case.rate_hz)
    elapsed_s = 10.0 if case.snapshot else 1.0
    record = None
    for start in range(0, len(case.samples), size):
        samples = np.ascontiguousarray(case.samples[start : start + size].T, np.float32)
        if samples.shape[1] < size / 4:
            break
        segments = [segment(feed, Window(samples, not case.snapshot))]
        shaft = tracker.update(segments, elapsed_s, None)
        if setup.usable(segments, shaft):
            record = record or setup.record(segments, shaft)
            record.add(segments, shaft, not case.snapshot, elapsed_s)
        if record and record.full:
            break
    return record.spectra() if record and record.turns >= LEAST_TURNS else None


def _truths(case: Case, spectra: Spectra) -> list[Truth]:
    """The damaged parts' families, as they are found when the speed and the bearing are known."""
    if not case.parts or not case.orders:
        return []
    known = Setup((case.orders,), (case.rpm, case.rpm), case.rpm)
    analysis = known.analyse(replace(spectra, tracked_hz=None))
    families = [analysis.families[DEFECTS.index(part)] for part in case.parts]
    return [Truth(family, analysis.search.speed.hz) for family in families if family]


def _class_of(family: Family, analysis: EnvelopeAnalysis, truths: Sequence[Truth], case: Case) -> str:
    error_hz = 0.004 * family.rate_hz + 0.5 / analysis.search.spectra.seconds
    sought_hz = family.defect.order * analysis.search.speed.hz
    for (defect, rate_hz, *_), shaft_hz in truths:
        may_skid = family.defect.fault == defect.fault == "rolling_element"
        is_sought_there = abs(sought_hz / (defect.order * shaft_hz) - 1) < SLIP_RANGE
        if abs(family.rate_hz - rate_hz) < error_hz or (may_skid and is_sought_there):
            return defect.fault if abs(analysis.search.speed.hz / shaft_hz - 1) < NAMEPLATE_ERROR else "strikes"
    for (defect, rate_hz, *_), shaft_hz in truths:
        lines_hz = np.add.outer(rate_hz * np.arange(1, 5), defect.sidebands * shaft_hz * np.arange(-3, 4))
        if defect.fault != "cage" and np.abs(family.rate_hz - lines_hz).min() < error_hz:
            return "strikes"
    return "elsewhere" if case.parts else "sound"


def _misstated(orders: Orders, rng: np.random.Generator) -> Orders:
    """Tables are rounded, and one designation has several makers."""
    errors = rng.uniform(-1, 1, 4) * rng.choice([0.002, 0.008, 0.015], p=[0.65, 0.25, 0.1])
    return Orders(*(astuple(orders) * (1 + errors)).tolist())


def _wrong_bearing(truths: Sequence[Truth], rng: np.random.Generator) -> Orders:
    """Often one with an order that falls beside the true defect's, or on a sideband or a harmonic of it."""
    other = random_orders(rng)
    if not truths or truths[0].family.defect.fault == "cage" or rng.random() < 0.3:
        return other
    order = truths[0].family.defect.order
    lure = rng.choice([order - 1, order + 1, order + 2, 2 * order, order, order])
    scale = lure * (1 + rng.uniform(-0.03, 0.03)) / rng.choice(list(other.strikes().values()))
    return Orders(other.bpfo * scale, other.bpfi * scale, other.bsf * scale, other.ftf)
