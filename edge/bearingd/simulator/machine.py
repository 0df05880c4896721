"""What is simulated: a machine, and the damage in its bearing."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from bearingd.bearings import Orders, catalogue_orders
from bearingd.messages import DEFECTS

TROUBLES = ("unbalance", "misalignment", "looseness", "gear", "lubrication", "flow")
RUN_IN = 0.1  # the share of a life in which the surfaces polish one another
ONSET = 0.5  # the share of a life at which the spall opens


class Mode(NamedTuple):
    """A structural resonance."""

    hz: float
    damping: float  # share of critical
    gain: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Machine:
    """Strengths without a unit are RMS values, as multiples of `noise_g`. The default is a plain, sound motor."""

    rate_hz: float = 25600.0
    channels: int = 3  # each sensor is placed differently, and hears every source through a path of its own
    rpm: float = 1800.0
    orders: Orders = catalogue_orders("6205")  # noqa: RUF009  (immutable)

    noise_g: float = 0.1  # rolling and flow noise at the best placed sensor
    noise_slope: float = -0.3  # its amplitude goes as frequency to this power, under the resonances
    modes: tuple[Mode, ...] = (Mode(1300, 0.05, 0.4), Mode(3200, 0.04), Mode(5600, 0.04, 0.8), Mode(8400, 0.05, 0.5))
    sensor_noise: float = 0.0  # white, as a MEMS sensor's is
    speed_wander: float = 0.0002  # RMS, as a share of the speed

    slip: float = -0.003  # the cage's mean speed against pure rolling
    jitter: float = 0.005  # the scatter of the time from one strike to the next, which adds up
    load_zone: float = 0.8  # 0: preloaded all round; 1: loaded over half the ring; more: over less
    turning_load: float = 0.05  # likewise for a load that turns with the shaft, from unbalance or a loose fit
    unevenness: float = 0.15  # the scatter of a strike's force
    element_scatter: float = 0.0  # and of each element's, which recurs with each turn of the cage
    spall_width: float = 0.0  # from the entry to the exit, as a share of the time between strikes
    spall_roughness: float = 0.35  # how hard its floor rattles, against the 0.7 of its far edge
    spall_edge_hz: float = math.inf  # a spall whose edges have worn round excites little above this
    spin_slip: float = 0.0  # a damaged element skids, and spins slower than it should
    spin_jitter: float = 1.5  # and less regularly, by this factor
    spin_alternation: float = 0.7  # its strike on the inner ring against that on the outer
    spin_load: float = 1.0  # the share of the load zone's effect that it feels
    ball_pass: float = 0.02  # in a sound bearing too, the noise swells by this share as each element passes the load
    inner_pass: float = 0.0  # and as each passes a high spot of the inner ring
    cage_modulation: float = 0.0  # and with each turn of the cage, since the elements differ
    sound_outer: float = 0.0  # and harmless roughness on each ring strikes faintly: against the noise in its best band
    sound_inner: float = 0.0
    outer_waviness: float = 0.0  # and each ring's waviness makes tones at a few multiples of the elements' passing
    inner_waviness: float = 0.0

    unbalance: float = 0.6  # a tone at shaft speed
    misalignment: float = 0.3  # tones at its first few multiples
    looseness: float = 0.0  # knocks locked to the shaft
    knocks_a_turn: float = 1.0  # 0.5 for a rub, more for vanes or a coupling's jaws
    shaft_modulation: float = 0.05  # how deeply the noise swells with each turn
    whine: float = 0.0  # a thicket of tones, which beat with one another
    whine_hz: float = 20.0  # their spacing
    whine_swell: float = 0.0  # how many times more deeply than the noise they swell with the elements' passing
    gear_teeth: int = 23
    gear_mesh: float = 0.3
    other_shaft_order: float = 0.4  # the speed of a shaft behind a gear or a belt
    other_shaft: float = 0.0  # knocks locked to that shaft, from its uneven or broken teeth
    other_shaft_modulation: float = 0.0  # how deeply the noise swells with each of its turns
    mains_hz: float = 50.0
    mains: float = 0.1  # hum, and slot tones that beat at twice the mains frequency
    mains_spikes: float = 0.0  # a rectifier's, picked up by the cable
    drive_hz: float = 4000.0  # an inverter's carrier
    drive: float = 0.0
    knocks_hz: float = 1.0  # random blows, on average
    knocks: float = 0.0
    neighbour: float = 0.0  # strikes from elsewhere: another bearing, a belt, another shaft
    neighbour_order: float = 4.3
    neighbour_sidebands: float = 0.0  # the order at which those swell, if they do

    structure: int = 0  # seeds all that is fixed but not listed: the sensors' paths, the phases of the tones

    def built_for(self, rpm: float) -> "Machine":
        """As smooth a machine of another speed. A slower shaft's tones keep their velocity, so they weaken in g."""
        share = min(rpm / self.rpm, 1.0)
        return replace(self, rpm=rpm, unbalance=share * self.unbalance, misalignment=share * self.misalignment)

    @property
    def elements(self) -> int:
        return round(self.orders.bpfo + self.orders.bpfi)


@dataclass(frozen=True)
class Damage:
    """Strikes are 20 dB under the noise at a severity just over 0, equal to it at 0.4, and 30 dB over it at 1."""

    fault: str = "normal"
    severity: float = 0.0
    roughness: float = 0.0  # added noise, as a share of the machine's own: unpolished surfaces, poor lubrication

    def __post_init__(self) -> None:
        if self.fault not in ("normal", *DEFECTS, *TROUBLES):
            raise ValueError(f"cannot simulate {self.fault!r}: expected normal, {', '.join((*DEFECTS, *TROUBLES))}")
        if not 0 <= self.severity <= 1:
            raise ValueError(f"severity is from 0 to 1, not {self.severity:g}")

    @classmethod
    def striking(cls, fault: str, strikes: float) -> "Damage":
        """The inverse of `strikes`, as far as severity goes."""
        return cls(fault, min(max((math.log10(strikes) + 1) / 2.5, 0.001), 1.0))

    @property
    def strikes(self) -> float:
        """The RMS of the defect's ringing, as a multiple of the machine's noise."""
        return 0.0 if self.fault not in DEFECTS or not self.severity else 10 ** (2.5 * self.severity - 1)

    @property
    def noise(self) -> float:
        """The factor on the noise. Late in life debris is rolled over everywhere, and the floor rises too."""
        return (1 + self.roughness) * math.hypot(1, 0.15 * self.strikes * self.severity**2)


def life(fraction: float, fault: str = "outer_race") -> Damage:
    """The damage at a share of the way from new to failed: a louder run-in, a quiet half, then a growing spall."""
    if fraction <= ONSET or fault == "normal":
        return Damage(roughness=0.25 * max(0.0, 1 - fraction / RUN_IN))
    return Damage(fault, min(1.0, (fraction - ONSET) / (1 - ONSET)))
