"""What the shaft's detectors share: the levels at its orders, and the channel where they are worst."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bearingd.config.machine import Drivetrain
from bearingd.dsp.jit import kernel
from bearingd.messages import FindingKind
from bearingd.monitor.detectors.symptom import DEADBAND_DB, Symptom, over_db
from bearingd.monitor.measure.shaft import Shaft
from bearingd.monitor.operation.lines import Doubles
from bearingd.monitor.operation.orders import ELECTRICAL, HALVES, HIGHEST, MESH, OVERALL, ROTOR_SPEED, SIZE, STRIKES
from bearingd.samples import Direction, Floats

RISE_DB = 6.0  # a change of load seldom doubles an order
SIGNIFICANT = 0.25  # of the warning limit: the change that ISO 20816-3 calls significant
SPEED_POWER = 3  # below resonance, the velocity from an unbalance goes as the cube of speed
CLEAR_SHARE = 0.6  # of the velocity's power, for one pattern to be its explanation
WORDED_SHARE = 0.1
LINES = np.r_[HALVES : HIGHEST + 1, ELECTRICAL, ROTOR_SPEED]


@dataclass(frozen=True)
class Excess:
    """What is too high on one channel: the rise over its usual levels, or all of its velocity."""

    channel: str
    powers: Doubles  # in (mm/s)², laid out as the levels are; 0 where unknown
    is_rise: bool
    warning_db: float
    alarm_db: float

    def share(self, *indices: int) -> float:
        return float(self.powers[list(indices)].sum() / max(self.powers[OVERALL], self.powers[LINES].sum(), 1e-30))


@dataclass(kw_only=True, slots=True)
class ShaftView:
    levels: Mapping[str, Floats]  # by channel, as OrderMeter gives them
    usual: Mapping[str, Floats] | None  # the operating state's; without them only absolute velocity counts
    shaft: Shaft
    usual_hz: float | None  # the speed that `usual` was learned at
    gains_db: Mapping[str, float] = field(default_factory=dict)  # what a load or a change of duty explains
    velocity_mm_s: Mapping[str, float]  # the overall velocity that the limits are judged on
    directions: Mapping[str, Direction]
    machine: Drivetrain
    warning_mm_s: float
    alarm_mm_s: float
    # Over the usual levels, less what a higher speed or a change of duty explains; 0 where either is unknown.
    rises_db: dict[str, Floats] = field(init=False)
    worst: Excess | None = field(init=False)  # None unless a channel is near its limit, or has risen enough to matter

    def __post_init__(self) -> None:
        usual = self.usual or {}
        faster = max((self.shaft.hz or 0.0) / self.usual_hz, 1.0) if self.usual_hz else 1.0
        self.rises_db = {}
        suspects = []
        for channel, levels in self.levels.items():
            rises_db = self.rises_db[channel] = np.zeros(SIZE, np.float32)
            allowed_db = 20 * SPEED_POWER * math.log10(faster) + self.gains_db.get(channel, 0.0)
            line_rise_db = _subtract(levels, usual[channel], allowed_db, rises_db) if channel in usual else 0.0
            is_loud = over_db(self.velocity_mm_s.get(channel, 0.0), self.warning_mm_s) > -DEADBAND_DB
            if is_loud or line_rise_db > RISE_DB - DEADBAND_DB:
                suspects.append(self.excess(channel))
        worst = max(suspects, key=lambda excess: (excess.warning_db, excess.alarm_db), default=None)
        self.worst = worst if worst and worst.warning_db > -DEADBAND_DB else None

    def excess(self, channel: str) -> Excess:
        """An order has risen when it has doubled, and has gained a significant part of the limit too."""
        powers = np.fmax(10 ** (self.levels[channel].astype(np.float64) / 10), 0.0)
        rises_db = np.maximum(self.rises_db[channel], 0)
        gained = powers * (1 - 10 ** (-rises_db / 10))
        lines_gained = float(gained[LINES].sum()) + 1e-30
        increase_mm_s = math.sqrt(powers[LINES].sum()) - math.sqrt(max(powers[LINES].sum() - lines_gained, 0))
        rise_db = min(
            float(gained[LINES] @ rises_db[LINES]) / lines_gained - RISE_DB,
            over_db(increase_mm_s, SIGNIFICANT * self.warning_mm_s),
        )
        velocity_mm_s = self.velocity_mm_s.get(channel, 0.0)
        level_db = over_db(velocity_mm_s, self.warning_mm_s)
        is_rise = rise_db > -DEADBAND_DB or bool(gained[OVERALL] > powers[OVERALL] / 2)
        alarm_db = over_db(velocity_mm_s, self.alarm_mm_s)
        return Excess(channel, gained if is_rise else powers, is_rise, max(rise_db, level_db), alarm_db)

    def is_axial(self, channel: str) -> bool:
        return self.directions.get(channel) == "axial"

    def is_passing(self, order: float) -> bool:
        """Whether vanes, blades or teeth pass at this order."""
        known = (each for rotor in self.machine.rotors for each in (*rotor.passes, *rotor.meshes))
        return any(math.isclose(order, each, rel_tol=0.002) for each in known)

    def strike_rise_db(self, channel: str, rotor: int = 0) -> float:
        return float(self.rises_db[channel][STRIKES][rotor])

    def symptom(self, kind: FindingKind, excess: Excess, advice: str, remark: str = "") -> Symptom:
        reason = f"{dominant_orders(self, excess.channel) or 'many orders'} on {excess.channel}{remark}"
        return Symptom(kind, excess.warning_db, excess.alarm_db, reason, advice, excess.channel, cause="tonal")


def warm_up() -> None:
    """Compiles or loads the kernel."""
    levels = np.zeros(SIZE, np.float32)
    _subtract(levels, levels, 0.0, levels)


@kernel
def _subtract(levels: Floats, usual: Floats, allowed_db: float, rises_db: Floats) -> float:
    """Fills in the rises that are known, and gives the greatest among LINES."""
    for i in range(SIZE):
        if not math.isnan(levels[i] - usual[i]):
            rises_db[i] = levels[i] - usual[i] - allowed_db
    most_db = -np.inf
    for line in LINES:
        most_db = max(most_db, rises_db[line])
    return most_db


def dominant_orders(view: ShaftView, channel: str) -> str:
    """Such as "8.1 mm/s at 2× (usually 0.4) and 3.0 mm/s at 1×"; empty if no order stands out, or none is known."""
    if channel not in view.levels:
        return ""
    excess, levels = view.excess(channel), view.levels[channel]
    names = {HALVES: "half orders", ELECTRICAL: "twice the supply's frequency"}
    for harmonic in range(1, HIGHEST + 1):
        passing = any(math.isclose(harmonic, order) for order in view.machine.rotors[0].passes)
        names[harmonic] = f"{harmonic}×, the vane or blade pass" if passing else f"{harmonic}×"
    meshes: set[float] = set()
    for index, rotor in enumerate(view.machine.rotors):
        names[ROTOR_SPEED.start + index] = f"the speed of shaft {rotor.name}"
        if not meshes.issuperset(rotor.meshes):
            names[MESH.start + index] = "the gear mesh"
            meshes.update(rotor.meshes)
    parts = []
    for index in sorted(names, key=lambda index: -excess.powers[index])[:3]:
        if excess.share(index) >= WORDED_SHARE:
            usual_db = view.usual[channel][index] if excess.is_rise and view.usual else math.nan
            usually = "" if math.isnan(usual_db) else f" (usually {10 ** (usual_db / 20):.1f})"
            parts.append(f"{10 ** (levels[index] / 20):.1f} mm/s at {names[index]}{usually}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
