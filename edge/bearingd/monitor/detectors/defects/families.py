"""Families of lines in the envelope spectra: the one that best fits each defect, and the strongest at any rate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.bearings import Orders
from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.spectra import NOISE_HEIGHT, Spectra
from bearingd.monitor.detectors.defects.speed import (
    PEAK_ERROR,
    RESOLVING_TURNS,
    Doubles,
    Speed,
    distance_hz,
    mains_distance,
)

UNIDENTIFIED = "unidentified"
FAULTS = (*DEFECTS, UNIDENTIFIED)
HARMONICS = np.arange(1, 6)

SLIP_RANGE = 0.03  # elements skid, makers' geometries differ, and tables are rounded
SLIP_COST = 200.0  # the height that a family gives up for each unit of slip
UNSURE_SLIP_RANGE, UNSURE_SLIP_COST = 0.055, 60.0  # at a nameplate's speed that no line confirms
PLAIN_WEIGHT = 0.5  # of the plain envelopes beside the whitened ones, since tones beat in them
STRIKE_ORDERS = (2.2, 24.0)  # where the races and elements of rolling bearings strike
MOST_KNOCKS = 12  # a turn, from vanes or jaws. Any rate is near some higher harmonic of a wrong speed
RATE_ERROR = 0.001  # of a rate that is found in a record
DEEP = 0.6  # a depth of modulation that only plain strikes give
FREE_CANDIDATES = 4
FOREIGN_SLIP = 0.015  # a belt creeps, and another bearing slips
FOREIGN_HEIGHT = 3.0  # the mean height at which another part's family is present


class Defect(NamedTuple):
    fault: str
    line: str
    multiple: int  # of the line's order, at which it strikes
    order: float
    sidebands: float  # the order at which it passes through the load
    sideband_weight: float


class Family(NamedTuple):
    defect: Defect
    rate_hz: float  # as found
    view: int  # the whitened view that shows it best
    plain_view: int
    score: float  # in that whitened view


def defects(orders: Orders) -> list[Defect]:
    """In the order of DEFECTS."""
    return [
        Defect("inner_race", "BPFI", 1, orders.bpfi, 1, 0.5),
        Defect("outer_race", "BPFO", 1, orders.bpfo, 1, 0.2),
        Defect("rolling_element", "BSF", 2, 2 * orders.bsf, orders.ftf, 0.4),
        Defect("cage", "FTF", 1, orders.ftf, 1, 0),
    ]


class FamilySearch:
    """A record's lines at one shaft speed, without the shaft's own."""

    def __init__(self, spectra: Spectra, speed: Speed) -> None:
        self.spectra = spectra
        self.speed = speed
        self.turns = spectra.seconds * speed.hz
        self.heights = spectra.heights()
        self.tallest = spectra.tallest[:, 0].copy()  # in any whitened view
        self._tallest_plain = spectra.tallest[:, 1].copy()
        self._remove_shaft()

    def _remove_shaft(self) -> None:
        """Lowers each shaft harmonic by the height of its neighbours. A line that stands alone may be a defect's."""
        spectra = self.spectra
        heights = self.heights
        multiples = np.arange(1, int(len(heights) * spectra.bin_hz / self.speed.hz))
        if self.turns < RESOLVING_TURNS or len(multiples) < 3:
            return
        reach = round(1.3 / spectra.seconds / spectra.bin_hz)
        bins = spectra.bins((multiples * self.speed.hz)[:, None] + np.arange(-reach, reach + 1) * spectra.bin_hz)
        lines = heights[bins]
        peaks = np.zeros((len(lines) + 2, heights.shape[1]), np.float32)
        peaks[1:-1] = lines[:, reach // 2 : 2 * reach + 1 - reach // 2].max(axis=1)
        excess = np.maximum(np.maximum(peaks[:-2], peaks[2:]) - NOISE_HEIGHT, 0)[:, None]
        lines = np.maximum(lines - 1.5 * excess, np.minimum(lines, 1))
        heights[bins] = lines
        self.tallest[bins] = lines[:, :, : spectra.whitened].max(axis=2)
        self._tallest_plain[bins] = lines[:, :, spectra.whitened :].max(axis=2)

    def at_order(self, defect: Defect) -> Family:
        """All harmonics share one slip."""
        reach, cost = (SLIP_RANGE, SLIP_COST) if self.speed.credible else (UNSURE_SLIP_RANGE, UNSURE_SLIP_COST)
        slips = self._slips(defect.order * self.speed.hz, reach)
        return self._best(defect, defect.order * self.speed.hz * (1 + slips), cost * np.abs(slips))

    def at_any_order(self) -> list[Family]:
        """The strongest few that are in step neither with the shaft nor the mains, strongest first."""
        spectra, shaft_hz = self.spectra, self.speed.hz
        top_hz = min(STRIKE_ORDERS[1] * shaft_hz, len(self.tallest) * spectra.bin_hz / 2)
        rates_hz = np.arange(STRIKE_ORDERS[0] * shaft_hz, top_hz, spectra.bin_hz / 3)
        if self.turns < RESOLVING_TURNS or not len(rates_hz):
            return []
        lines = self.tallest + np.float32(PLAIN_WEIGHT) * self._tallest_plain
        scores = HARMONICS[:3] ** -0.5 @ lines[spectra.bins(HARMONICS[:3, None] * rates_hz)]
        misplaced_hz = (PEAK_ERROR / self.turns + RATE_ERROR) * rates_hz  # a harmonic multiplies the speed's error
        synchronous = self._coincides(rates_hz, shaft_hz / 2) | (distance_hz(rates_hz, shaft_hz) < misplaced_hz)
        synchronous &= rates_hz < (MOST_KNOCKS + 0.25) * shaft_hz
        scores[synchronous | (mains_distance(spectra, rates_hz) < 0.5)] = 0
        families = []
        for _ in range(FREE_CANDIDATES):
            rate_hz = float(rates_hz[scores.argmax()])
            scores[np.abs(rates_hz - rate_hz) < 2 / spectra.seconds + 0.003 * rate_hz] = 0
            near_hz = rate_hz + np.linspace(-0.4, 0.4, 5) * spectra.bin_hz
            defect = Defect(UNIDENTIFIED, "strikes", 1, rate_hz / shaft_hz, 1, 0)
            families.append(self._best(defect, near_hz, np.zeros(len(near_hz))))
        return sorted(families, key=self._strength, reverse=True)

    def _strength(self, family: Family) -> float:
        """Weighs depth as well as height, which tells a family from its own sidebands and harmonics."""
        bins = self.spectra.bins(HARMONICS[:4] * family.rate_hz)
        views = [family.view, family.plain_view]
        heights = self.heights[bins][:, views]
        depths = np.sqrt(self.spectra.power[views][:, bins].T)
        return float((HARMONICS[:4] ** -0.5 @ (heights * depths**0.5)) @ [1, PLAIN_WEIGHT])

    def has_deep_strikes(self) -> bool:
        """At any rate, even a multiple of the speed, unless the shaft's own first two lines are as deep."""
        power = self.spectra.power[: self.spectra.whitened]
        knocks = power[:, self.spectra.bins(HARMONICS[:2] * self.speed.hz)].max()
        first = round(self.speed.hz / self.spectra.bin_hz)  # slower swells are the load's or the cage's
        return bool(power[:, first:].max(initial=0) > max(DEEP**2, 1.25 * knocks))

    def is_foreign(self, family: Family, foreign_orders: Sequence[float]) -> bool:
        """Whether it is a harmonic or a sideband of strikes that another part of the machine is making."""
        spectra, shaft_hz = self.spectra, self.speed.hz
        found = family.rate_hz / shaft_hz
        for order in foreign_orders:
            shared = abs(order / found - 1) < FOREIGN_SLIP
            nearer_own = abs(family.defect.order - found) <= abs(order - found)
            if shared and nearer_own and family.defect.fault != UNIDENTIFIED:
                continue
            rates_hz = order * shaft_hz * (1 + self._slips(order * shaft_hz, FOREIGN_SLIP))
            heights = self.tallest[spectra.bins(HARMONICS[:3, None] * rates_hz)].mean(axis=0)
            sidebands_hz = shaft_hz * (np.arange(-1, 2) if order > STRIKE_ORDERS[0] else np.zeros(1))
            coincides = self._coincides(family.rate_hz + sidebands_hz, rates_hz[heights.argmax()]).any()
            if coincides and heights.max() >= FOREIGN_HEIGHT:
                return True
        return False

    def _coincides(self, hz: Doubles, spacing_hz: float) -> NDArray[np.bool_]:
        """With a multiple of the spacing, as far as the record can tell."""
        return distance_hz(hz, spacing_hz) < 0.7 / self.spectra.seconds + RATE_ERROR * hz

    def _slips(self, rate_hz: float, reach: float) -> Doubles:
        """In steps that move the highest harmonic by a bin or so."""
        steps = min(max(math.ceil(reach * rate_hz * len(HARMONICS) / self.spectra.bin_hz / 1.2), 6), 500)
        return np.arange(-steps, steps + 1) * (reach / steps)

    def _best(self, defect: Defect, rates_hz: Doubles, costs: Doubles) -> Family:
        spectra, whitened = self.spectra, self.spectra.whitened
        lines_hz = HARMONICS[:, None] * rates_hz
        scores = self.heights[spectra.bins(lines_hz)].sum(axis=0)
        if defect.sideband_weight:
            spacing_hz = defect.sidebands * self.speed.hz
            beside_hz = np.concatenate([lines_hz[:3] - spacing_hz, lines_hz[:3] + spacing_hz])
            scores += defect.sideband_weight * self.heights[spectra.bins(beside_hz)].sum(axis=0)
        joint = scores[:, :whitened].max(axis=1) + PLAIN_WEIGHT * scores[:, whitened:].max(axis=1)
        best = int((joint - costs).argmax())
        view = int(scores[best, :whitened].argmax())
        plain_view = whitened + int(scores[best, whitened:].argmax())
        return Family(defect, float(rates_hz[best]), view, plain_view, float(scores[best, view] - costs[best]))
