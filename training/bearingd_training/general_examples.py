"""Simulated machines, sound and damaged, as the general classifier's examples: one for each family of lines."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from bearingd.bearings import Orders
from bearingd.config.asset import NAMEPLATE_RANGE
from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis, Setup
from bearingd.monitor.detectors.defects.families import STRIKE_ORDERS, UNIDENTIFIED, Family
from bearingd.monitor.detectors.defects.record import LEAST_TURNS, long_enough
from bearingd.monitor.detectors.defects.spectra import Spectra
from bearingd.monitor.detectors.defects.speed import NAMEPLATE_ERROR
from bearingd.monitor.measure.segment import segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.samples import Feed, Floats, Window
from bearingd.simulator import Damage, Machine, Simulator, random_machine
from bearingd.simulator.population import random_orders
from bearingd.simulator.strikes import Pattern, defect_pattern

LABELS = ("normal", *DEFECTS)
SHARES = (0.24, 0.22, 0.25, 0.25, 0.04)  # of the machines; cages seldom fail first
FAINTEST, LOUDEST = 0.33, 25.0  # a defect's strikes over the noise, in their best band; a sound bearing's reach 1
MOST_SAMPLES = 320_000  # of one machine, over all its channels: bounds the time to build
SNAPSHOT_SHARE = 0.25
WRONG_BEARING_SHARE = 0.25  # of damaged machines, which are also analysed with another bearing's orders
LOOKALIKE = 0.012  # another bearing's defect this close to one of this bearing's own cannot be told from it


class Examples(NamedTuple):
    features: Floats  # (families, features)
    present: np.ndarray  # whether the machine has the family's fault
    on_its_lines: np.ndarray  # and whether the search found those lines
    strength: np.ndarray  # of the machine's strikes over the noise, in their best band


class Truth(NamedTuple):
    machine: Machine
    fault: str
    strength: float


def simulate_examples(seed: tuple[int, ...], machines: int) -> Examples:
    rows = [row for number in range(machines) for row in _one_machine(np.random.default_rng([*seed, number]))]
    return Examples(*(np.array(column) for column in zip(*rows, strict=True)))


def joined(parts: list[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _one_machine(rng: np.random.Generator) -> Iterator[tuple[Floats, bool, bool, float]]:
    machine = random_machine(rng)
    if machine.rpm < 600:  # long records: few channels, or they would take most of the time to build
        machine = replace(machine, channels=min(machine.channels, 2), rate_hz=min(machine.rate_hz, 8000))
    truth = Truth(machine, str(rng.choice(LABELS, p=SHARES)), FAINTEST * (LOUDEST / FAINTEST) ** rng.random() ** 1.4)
    error = rng.uniform(-1, 1) * rng.choice([0.007, NAMEPLATE_ERROR, 0.15], p=[0.5, 0.38, 0.12])
    rpm = machine.rpm / (1 + error)
    setup = Setup((_misstated(machine.orders, rng),), (NAMEPLATE_RANGE[0] * rpm, NAMEPLATE_RANGE[1] * rpm), rpm)
    for spectra in _records(truth, setup, rng):
        yield from _labelled(setup.analyse(spectra), truth, own_bearing=True)
        if truth.fault != "normal" and rng.random() < WRONG_BEARING_SHARE:
            mistaken = setup._replace(bearings=(_wrong_bearing(truth, rng),))
            yield from _labelled(mistaken.analyse(spectra), truth, own_bearing=False)


def _misstated(orders: Orders, rng: np.random.Generator) -> Orders:
    """Tables are rounded, and one designation has several makers."""
    errors = rng.uniform(-1, 1, 4) * rng.choice([0.002, 0.01, 0.025], p=[0.45, 0.25, 0.3])
    return Orders(*(astuple(orders) * (1 + errors)).tolist())


def _wrong_bearing(truth: Truth, rng: np.random.Generator) -> Orders:
    """Often one with an order that falls on a sideband or a harmonic of the true defect, or just beside it."""
    other = random_orders(rng)
    order = defect_pattern(truth.machine, truth.fault).order
    if truth.fault == "cage" or rng.random() < 0.5:
        return other
    lure = rng.choice([order - 1, order + 1, order + 1, order + 2, 2 * order, order * 0.977, order * 1.023])
    scale = lure * (1 + rng.uniform(-0.008, 0.008)) / rng.choice([other.bpfo, other.bpfi, 2 * other.bsf])
    return Orders(other.bpfo * scale, other.bpfi * scale, other.bsf * scale, other.ftf)


def _records(truth: Truth, setup: Setup, rng: np.random.Generator) -> Iterator[Spectra]:
    """One record, at a few stages of its growth, as the daemon would gather it."""
    machine = truth.machine
    snapshots = rng.random() < SNAPSHOT_SHARE
    window_s = float(rng.choice([0.1, 0.1, 0.2, 0.32, 0.64, 1.0, 1.28])) if snapshots else 1.0
    if not long_enough(round(window_s * machine.rate_hz), setup.expected_hz(Shaft()), machine.rate_hz):
        window_s = 1.0
    elapsed_s = float(rng.choice([10, 60])) if snapshots else 1.0
    simulator = Simulator(machine, int(rng.integers(2**31)))
    damage = Damage.striking(truth.fault, truth.strength / simulator.audibility)
    feed = Feed(tuple(map(str, range(machine.channels))), machine.rate_hz, (1.0,) * machine.channels)
    size = round(window_s * machine.rate_hz)
    due_turns = LEAST_TURNS * rng.uniform(1, 6)
    record = None
    for left in reversed(range(max(1, MOST_SAMPLES // (size * machine.channels)))):
        segments = [segment(feed, Window(np.ascontiguousarray(simulator.read(size, damage).T), not snapshots))]
        if not setup.usable(segments, Shaft()):
            break
        record = record or setup.record(segments, Shaft())
        record.add(segments, Shaft(), not snapshots, elapsed_s)
        last = record.full or not left
        if record.turns >= (max(LEAST_TURNS, 0.4 * due_turns) if last else due_turns):
            yield record.spectra()
            due_turns = 4 * record.turns
        if last:
            break


def _labelled(
    analysis: EnvelopeAnalysis, truth: Truth, own_bearing: bool
) -> Iterator[tuple[Floats, bool, bool, float]]:
    """Leaves out the families that no analyst could judge, such as a neighbour's at this bearing's own order."""
    machine = truth.machine
    shaft_hz = machine.rpm / 60
    struck = truth.fault != "normal"
    pattern = defect_pattern(machine, truth.fault)
    error = (0.003 + pattern.jitter / 2) * pattern.order + 0.25 / analysis.search.turns  # of a rate found, in orders
    foreign_orders = [machine.neighbour_order] * bool(machine.neighbour) + [pattern.order] * (
        struck and not own_bearing
    )
    for family, features in zip(analysis.families, analysis.features, strict=True):
        if family is None:
            continue
        if family.defect.fault == UNIDENTIFIED:
            neighbour = machine.neighbour and machine.neighbour_order > STRIKE_ORDERS[0]
            present = struck and truth.fault != "cage"
            if own_bearing and not neighbour:
                yield features, present, _distance(family.rate_hz / shaft_hz, pattern) < 2 * error, truth.strength
        elif own_bearing and family.defect.fault == truth.fault:
            assert analysis.speed
            if abs(analysis.speed.hz / shaft_hz - 1) < 1.5 * NAMEPLATE_ERROR:
                found = abs(family.rate_hz / shaft_hz - pattern.order) < error
                yield features, True, found or truth.fault in ("rolling_element", "cage"), truth.strength
        elif not any(
            abs(order * shaft_hz / _expected_hz(family, analysis) - 1) < LOOKALIKE for order in foreign_orders
        ):
            yield features, False, False, truth.strength


def _expected_hz(family: Family, analysis: EnvelopeAnalysis) -> float:
    return family.defect.order * analysis.search.speed.hz


def _distance(order: float, pattern: Pattern) -> float:
    """To the nearest of the pattern's low harmonics and their sidebands."""
    lines = np.add.outer(pattern.order * np.arange(1, 4), pattern.load_order * np.arange(-2, 3))
    return float(np.abs(order - lines).min())
