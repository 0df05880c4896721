"""What is expected of a window: each duty's baselines, interpolated between the speeds that it was learned at."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from bearingd.config.asset import AssetConfig
from bearingd.dsp.bands import BANDS
from bearingd.monitor.baseline.usual import Baseline, Deviation, Expectation
from bearingd.monitor.measure.levels import FLOOR
from bearingd.monitor.operation.point import OperatingPoint
from bearingd.samples import Floats

OWN_STEPS = 0.6  # either side of a state's centre: states overlap, so that a speed on the border does not flap
LOAD_DB = 6.0  # the most that a load is taken to add to all bands; real rigs gained 3 to 7 dB in their worst three
LOAD_STEP_DB = 3.0  # and more, for each step of a load signal from the nearest that was learned
SPEED_LAW_DB = 32.0  # a decade of speed; real rigs gave 23 to 40
SPEED_DOUBT_DB = 20.0  # more gain, for each decade from the nearest learned speed


class OperatingState(Struct, kw_only=True):
    """One duty at one speed and load. A duty is one way of working, such as idling, or standing by beside a partner."""

    number: int
    duty: int
    point: OperatingPoint
    baselines: dict[str, Baseline] = {}
    seconds: float = 0.0

    @property
    def complete(self) -> bool:
        return any(baseline.complete for baseline in self.baselines.values())

    def level_db(self, channel: str) -> float:
        """The mean of its usual bands, which says how hard the machine works."""
        baseline = self.baselines.get(channel)
        return float(baseline.usual[FLOOR].mean()) if baseline else -np.inf

    def __str__(self) -> str:
        return f"operating state {self.number}" + (f" ({self.point})" if str(self.point) else "")


class Match(Struct, frozen=True):
    state: OperatingState
    exact: bool  # else it is the duty's nearest, standing in for a speed or load that has no state
    deviations: dict[str, Deviation]


def by_duty(states: Iterable[OperatingState]) -> dict[int, list[OperatingState]]:
    duties: dict[int, list[OperatingState]] = {}
    for state in states:
        duties.setdefault(state.duty, []).append(state)
    return duties


def match(
    state: OperatingState,
    duty: Sequence[OperatingState],
    point: OperatingPoint,
    vectors: Mapping[str, Floats],
    asset: AssetConfig,
) -> Match:
    """Compares a window with a state, moved towards the duty's next learned speed on the window's side."""
    decades = state.point.decades_to(point)
    load_steps = state.point.load_steps_to(point, asset)
    beyond = [
        each
        for each in duty
        if point.decades_to(each.point) * decades > 0 and each.point.load_steps_to(state.point, asset) <= OWN_STEPS
    ]
    other = min(beyond, key=lambda each: abs(point.decades_to(each.point)), default=None)
    most_gain_db = LOAD_DB + LOAD_STEP_DB * load_steps + SPEED_DOUBT_DB * abs(decades)

    deviations = {}
    for name, vector in vectors.items():
        if baseline := state.baselines.get(name):
            if other and name in other.baselines:
                share = decades / state.point.decades_to(other.point)
                shifts_db = np.float32(share) * (other.baselines[name].usual[FLOOR] - baseline.usual[FLOOR])
            else:
                shifts_db = np.full(BANDS, SPEED_LAW_DB * decades, np.float32)
            deviations[name] = baseline.deviation(vector, Expectation(shifts_db, most_gain_db, 10 * max(-decades, 0)))
    return Match(state, state.point.steps_to(point, asset) <= OWN_STEPS, deviations)
