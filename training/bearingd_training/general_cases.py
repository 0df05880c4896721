"""Signals whose truth is known: simulated machines, and real recordings stretched to many more."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly

from bearingd.bearings import Orders, catalogue_orders, resolve_orders
from bearingd.errors import UserError
from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.families import STRIKE_ORDERS
from bearingd.monitor.detectors.defects.record import FULL_TURNS, LEAST_TURNS
from bearingd.recordings import Row, open_recording
from bearingd.samples import Floats
from bearingd.simulator import Damage, Machine, Simulator, random_machine
from bearingd.simulator.machine import TROUBLES

SIMULATOR = "simulator"
SCORE_ONLY = ("wind",)  # rigs whose licence is non-commercial
FITTING_BEARINGS = {"uestc": "6204"}  # for a rig that publishes none: its race faults strike at this one's orders
PARTS = {"combined": DEFECTS[:2]} | {part: (part,) for part in DEFECTS}  # by label; any other is a sound bearing

LABELS = ("normal", *DEFECTS)
SHARES = (0.34, 0.2, 0.21, 0.21, 0.04)  # of the simulated machines; cages seldom fail first
TROUBLED_SHARE, KNOCKED_SHARE = 0.3, 0.2  # of the sound ones
FAINTEST, LOUDEST = 0.5, 25.0  # a defect's strikes over the noise, in their best band; a sound bearing's reach 1
MOST_SAMPLES = 200_000  # of one simulated machine, over all its channels: bounds the time to build
SNAPSHOT_SHARE = 0.25
SNAPSHOTS_S = (0.1, 0.2, 0.32, 0.64, 1.0, 1.0, 1.0)
LATE_SHARE = 0.5  # of a run's time from its first sign to its end, in which its defect is taken to be plain
RUN_PIECES, PIECE_S = 12, 3.0  # taken from each part of a run to failure


@dataclass(frozen=True)
class Case:
    samples: Floats  # (samples, channels)
    rate_hz: float
    rpm: float
    orders: Orders | None
    parts: tuple[str, ...]  # that are damaged
    rigs: tuple[str, ...]  # all that it was made from
    snapshot: int = 0  # samples in each, if it is not continuous


def rig_of(row: Row) -> str:
    """The letters that its `set` begins with, or else its name's: `cwru_fan` and `cwru_drive` are one rig."""
    name = row.cells.get("set", row.name)
    return re.split("[^A-Za-z]", name)[0] or name


def is_run(row: Row) -> bool:
    return "quiet_until" in row.cells


def read_cases(row: Row) -> list[Case]:
    """A labelled recording is one case. A run to failure gives pieces of its quiet time and, if labelled, its end."""
    rig, parts = rig_of(row), PARTS.get(row.label or "", ())
    if not row.rpm or not (row.label or is_run(row)):
        raise UserError(f"{row.name} needs `rpm` in the manifest, and a `label` or `quiet_until`")
    given = resolve_orders(row.bearing, row.orders)
    orders = given[0] if given else catalogue_orders(FITTING_BEARINGS[rig]) if rig in FITTING_BEARINGS else None
    if rig in SCORE_ONLY or (parts and not orders):
        return []
    recording = open_recording(row.path, row.options)
    windows = [each.window.samples.T.copy() for each in recording.windows() if each.window]
    whole = Case(np.concatenate(windows), recording.rate_hz, row.rpm, orders, parts, (rig,))
    if not is_run(row):
        return [whole]
    quiet, last = int(row.cells["quiet_until"]), int(row.cells.get("last_running", len(windows) - 1))
    spans = {(): (0, quiet)} | ({parts: (round(last - LATE_SHARE * (last - quiet)), last)} if parts else {})
    size = len(windows[0])
    count = max(round(PIECE_S * whole.rate_hz / size), 1)
    return [
        replace(whole, samples=np.concatenate(windows[first : first + count]), parts=damaged, snapshot=size)
        for damaged, (start, stop) in spans.items()
        for first in np.linspace(start, max(stop - count, start), RUN_PIECES, dtype=int)
    ]


def simulated(rng: np.random.Generator) -> Case:
    machine = random_machine(rng)
    if machine.rpm < 600:  # long records: few channels, or they would take most of the time to build
        machine = replace(machine, channels=min(machine.channels, 2), rate_hz=min(machine.rate_hz, 8000))
    turns = _spread(rng, 2 * LEAST_TURNS, 2 * FULL_TURNS)
    count = min(round(max(60 * turns / machine.rpm, 1) * machine.rate_hz), MOST_SAMPLES // machine.channels)
    case = _run(machine, count, rng)
    is_snapshots = rng.random() < SNAPSHOT_SHARE
    return replace(case, snapshot=round(rng.choice(SNAPSHOTS_S) * case.rate_hz)) if is_snapshots else case


def stretched(case: Case, sound: Sequence[Case], rng: np.random.Generator) -> Case:
    """A cut of some of its channels, perhaps at another rate or speed, and perhaps beside another machine."""
    case = _cut(case, rng)
    if rng.random() < 0.35 and not case.snapshot:
        case = _resampled(case, _spread(rng, min(6000, case.rate_hz), case.rate_hz))
    if rng.random() < 0.6:  # played faster or slower
        factor = max(_spread(rng, 0.6, 1.6), 4000 / case.rate_hz)
        rate_hz = float(round(case.rate_hz * factor, -2))
        case = replace(case, rate_hz=rate_hz, rpm=case.rpm * rate_hz / case.rate_hz)
    choice, is_continuous = rng.random(), not case.snapshot
    if is_continuous and rng.random() < SNAPSHOT_SHARE:
        case = replace(case, snapshot=min(round(rng.choice(SNAPSHOTS_S) * case.rate_hz), len(case.samples)))
    if choice < 0.25 and is_continuous and sound:
        other = sound[int(rng.integers(len(sound)))]
        other = _resampled(other, case.rate_hz * other.rpm / case.rpm)  # so that its shaft turns at this one's speed
        return _mixed(case, other, _spread(rng, 0.2, 2), rng)
    if choice < 0.55 and case.orders and not case.parts:
        machine = replace(random_machine(rng), rate_hz=case.rate_hz, rpm=case.rpm, orders=case.orders)
        machine = replace(machine, channels=case.samples.shape[1], unbalance=0, misalignment=0, shaft_modulation=0)
        return _mixed(case, _run(machine, len(case.samples), rng), _spread(rng, 0.5, 3), rng)
    return case


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _run(machine: Machine, count: int, rng: np.random.Generator) -> Case:
    """With a random fault or none. A neighbour's damaged bearing is left out: its strikes are like any other's."""
    label = str(rng.choice(LABELS, p=SHARES))
    if machine.neighbour_order > STRIKE_ORDERS[0]:
        machine = replace(machine, neighbour=0)
    if label == "rolling_element":  # chance echoes among random knocks would be taught as its bursts
        machine = replace(machine, knocks=0)
    elif label == "normal" and rng.random() < KNOCKED_SHARE:
        machine = replace(machine, knocks=_spread(rng, 0.5, 6), knocks_hz=_spread(rng, 5, 500))
    simulator = Simulator(machine, int(rng.integers(2**31)))
    damage = Damage.striking(label, _spread(rng, FAINTEST, LOUDEST) / simulator.audibility)
    if label == "normal" and rng.random() < TROUBLED_SHARE:
        damage = Damage(str(rng.choice(TROUBLES)), rng.uniform(0.1, 1))
    samples = simulator.read(count, damage)
    return Case(samples, machine.rate_hz, machine.rpm, machine.orders, PARTS.get(label, ()), (SIMULATOR,))


def _cut(case: Case, rng: np.random.Generator) -> Case:
    total, channels = case.samples.shape
    step = case.snapshot or 1
    a_turn = 60 * case.rate_hz / case.rpm
    count = min(max(round(a_turn * _spread(rng, 2 * LEAST_TURNS, 2 * FULL_TURNS) / step), 1) * step, total)
    start = step * rng.integers((total - count) // step + 1)
    kept = rng.permutation(channels)[: rng.integers(1, channels + 1)]
    return replace(case, samples=case.samples[start : start + count, kept])


def _resampled(case: Case, rate_hz: float) -> Case:
    ratio = Fraction(rate_hz / case.rate_hz).limit_denominator(200)
    samples = resample_poly(case.samples - case.samples.mean(axis=0), ratio.numerator, ratio.denominator)
    rate_hz = float(round(case.rate_hz * ratio, -2))  # a round number: a second's transform is then quick
    return replace(case, samples=samples, rate_hz=rate_hz, rpm=case.rpm * rate_hz / float(case.rate_hz * ratio))


def _mixed(case: Case, other: Case, level: float, rng: np.random.Generator) -> Case:
    """`level` is the other's RMS over this one's."""
    count = min(len(case.samples), len(other.samples))
    own = case.samples[:count]
    added = other.samples[:count, np.resize(rng.permutation(other.samples.shape[1]), own.shape[1])]
    samples = own + added * (level * own.std(axis=0) / added.std(axis=0))
    return replace(case, samples=samples, parts=case.parts + other.parts, rigs=case.rigs + other.rigs)
