"""What a page shows of a monitor, beside its messages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from bearingd.bearings import Bearing, Orders
from bearingd.config.asset import AssetConfig
from bearingd.config.machine import Drivetrain
from bearingd.dsp.bands import edges_hz
from bearingd.monitor.baseline.duties import OperatingState
from bearingd.monitor.detectors.limits import Limits
from bearingd.monitor.measure.levels import POWER
from bearingd.monitor.operation.stage import Operation
from bearingd.samples import Feed, Floats


@dataclass(frozen=True)
class BandView:
    """One channel's bands, in dB re 1 g RMS. There is one more edge than there are levels."""

    edges_hz: list[float]
    baseline_db: list[float] | None
    now_db: list[float] | None


@dataclass(frozen=True)
class Outlook:
    warning_hi: float
    alarm_hi: float
    orders: Orders | None
    bands: dict[str, BandView]
    bearings: tuple[Bearing, ...] = ()
    marks: dict[str, float] = field(default_factory=dict)  # the machine's own orders: vanes, meshes, other shafts
    velocity_limits_mm_s: tuple[float, float] | None = None  # warning and alarm
    impact_limits_g: tuple[float, float] | None = None  # the same, at the present speed
    velocity_zones_mm_s: tuple[float, float, float] | None = None  # the borders A/B, B/C and C/D
    evidence_rpm: float | None = None  # the speed at which the frequencies in the message's evidence hold


def outlook(
    asset: AssetConfig,
    machine: Drivetrain,
    feeds: Sequence[Feed],
    limits: Limits,
    state: OperatingState | None,
    operation: Operation | None,
    evidence_rpm: float | None,
) -> Outlook:
    bands = {}
    for feed in feeds:
        edges = list(edges_hz(feed.rate_hz))
        for name in feed.channels:
            baseline = state.baselines.get(name) if state else None
            channel = operation.channels.get(name) if operation else None
            usual_db = _in_bands(baseline.usual, edges[1]) if baseline else None
            bands[name] = BandView(edges, usual_db, _in_bands(channel.levels, edges[1]) if channel else None)
    hz = operation and operation.shaft.hz
    return Outlook(
        warning_hi=asset.warning_hi,
        alarm_hi=asset.alarm_hi,
        orders=next((bearing.orders for bearing in asset.bearings() if bearing.orders), None),
        bands=bands,
        bearings=asset.bearings(),
        marks=_marks(machine),
        velocity_limits_mm_s=limits.velocity_mm_s,
        impact_limits_g=limits.impacts_g(60 * hz if hz else asset.nominal_rpm),
        velocity_zones_mm_s=limits.zones_mm_s,
        evidence_rpm=evidence_rpm,
    )


def _in_bands(levels: Floats, width_hz: float) -> list[float]:
    return [round(db + 10 * math.log10(width_hz), 2) for db in levels[POWER].tolist()]


def _marks(machine: Drivetrain) -> dict[str, float]:
    names: dict[float, str] = {}
    for index, rotor in enumerate(machine.rotors):
        if index:
            names.setdefault(round(rotor.order, 6), f"{rotor.name} 1×")
        for order in rotor.passes:
            names.setdefault(round(order, 6), f"{rotor.name} vane pass".strip())
        for number, order in enumerate(rotor.meshes, 1):
            names.setdefault(round(order, 6), f"{rotor.name} mesh {number if len(rotor.meshes) > 1 else ''}".strip())
    for order in machine.belts:
        names.setdefault(round(order, 6), "belt")
    return {name: order for order, name in names.items()}
