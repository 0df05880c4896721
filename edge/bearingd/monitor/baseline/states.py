"""Operating states: which one a window belongs to, and when a window begins a new one."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct

from bearingd.config.asset import AssetConfig
from bearingd.messages import Change, Maturity
from bearingd.monitor.baseline.usual import FEWEST_WINDOWS, NO_EVIDENCE, Baseline, Deviation
from bearingd.monitor.measure.levels import FLOOR, VELOCITY
from bearingd.monitor.operation.point import REACH, Allowance, OperatingPoint
from bearingd.samples import Floats

MOST_STATES = 48  # past this, the one with the least running time makes room
STEP_DB = 4.0  # a smaller change is the same state, and is well short of a warning
STEP_S = 120.0  # a change that takes much longer is growth
STEP_SHARE = 0.2  # of the velocity limit: a step at the vane and tooth orders
STEADY_WINDOWS = 3
STEADY_DB = 1.5
DAMAGE_IMPACTS_DB = 3.0  # a change of duty does not double the kurtosis
LOW_SHARE = 0.25  # damage and dryness leave the low bands behind; a change of duty raises them too
LOAD_DB = 16.0  # the most that a change of duty adds at one speed
UNSEEN_SPEED_DB = 24.0  # and where the speed is not known, and may have changed too
LOOSE_DB = 20.0  # a loose sensor loses this much of its high bands, and under half as much of its low ones
IDLING_DB = 6.0  # this far under its baseline a machine is not working as it was, and proves nothing
PASSING_S = 86400.0  # a step that is not complete, and has not come back in this running time, was a disturbance
SAVE_LEARNING_S, SAVE_RUN_IN_S = 60.0, 3600.0  # what a power cut may cost; each save wears the SD card


class OperatingState(Struct, kw_only=True):
    number: int
    point: OperatingPoint
    from_step: bool = False  # begun by a step in the vibration, rather than by a new speed or load
    origin: int = 0  # the state from which its steps began, so that many small ones cannot pass for harmless
    baselines: dict[str, Baseline] = {}
    seconds: float = 0.0
    seen_at_s: float = 0.0
    recent_db: float = 0.0  # how far the last minutes have stood from it

    @property
    def complete(self) -> bool:
        return any(baseline.complete for baseline in self.baselines.values())

    def __str__(self) -> str:
        return f"operating state {self.number}" + (f" ({self.point})" if str(self.point) else "")


class Learning(Struct, kw_only=True):
    """The running time that the baselines have had. It is saved more often than the states are."""

    seconds: float = 0.0
    channels: dict[str, float] = {}  # the share of its learning that each has done
    commissioned_at_s: float | None = None
    last_number: int = 0
    accepting: bool = False  # an operator has asked that the next steady windows become a state


class Comparison(Struct, frozen=True):
    state: OperatingState
    exact: bool  # else the state is the nearest one, standing in for a speed or load that has none
    deviations: dict[str, Deviation]  # of the channels that have finished learning and are not loose
    evidence: dict[str, Floats]  # of those that are still learning too, against what they have learned so far
    loose: set[str]
    ceiling_db: float  # the greatest step that could still be learned
    learning: bool  # this window went into the state's baselines
    forgotten: list[int]  # the states that have gone since the last comparison

    @property
    def is_idling(self) -> bool:
        return bool(self.deviations) and all(each.median_db < -IDLING_DB for each in self.deviations.values())


class OperatingStates:
    def __init__(
        self, asset: AssetConfig, learning: Learning, states: Iterable[OperatingState], velocity_limit_mm_s: float
    ) -> None:
        self._asset = asset
        self._learning = learning
        self._step_mm_s = STEP_SHARE * velocity_limit_mm_s
        self.states = {state.number: state for state in states}
        learning.last_number = max([learning.last_number, *self.states])
        self._current: OperatingState | None = None
        self._steady: list[tuple[OperatingPoint, float]] = []  # the windows that would begin a new state
        self._unsaved: set[int] = set()
        self._saved_at_s: dict[int, float] = {}
        self._forgotten: list[int] = []
        self._changes: list[Change] = []
        self.quietest_db = self._find_quietest()

    @property
    def current(self) -> OperatingState | None:
        """The one last compared with, or before that the one that has run longest."""
        return self._current or max(self.states.values(), key=lambda state: state.seconds, default=None)

    @property
    def commissioned(self) -> bool:
        return self._learning.commissioned_at_s is not None

    @property
    def in_first_days(self) -> bool:
        since_s = self._learning.seconds - (self._learning.commissioned_at_s or 0)
        return not self.commissioned or since_s < 3600 * self._asset.provisional_hours

    def maturity(self, channels: Iterable[str]) -> Maturity:
        if not self.commissioned or any(self._learning.channels.get(name, 1) < 1 for name in channels):
            return "learning"
        return "provisional" if self.in_first_days else "settled"

    def compare(
        self, point: OperatingPoint, vectors: Mapping[str, Floats], elapsed_s: float, may_learn: bool, may_step: bool
    ) -> Comparison:
        """Takes a window of running. `may_learn` is False while there is a finding that must not become normal.

        `may_step` is False where a step at the same speed and load cannot be shown to be harmless.
        """
        self._learning.seconds += elapsed_s
        if not self.states:
            self._add(point, from_step=False)
        state, exact, deviations = self._nearest(point, vectors)
        loose = {name for name, each in deviations.items() if each.high_db < min(-LOOSE_DB, 2 * each.low_db)}
        loose = set() if self._learning.accepting else {name for name in loose if self._has_learned(name)}
        vectors = {name: vector for name, vector in vectors.items() if name not in loose}
        deviations = {name: each for name, each in deviations.items() if name not in loose}

        distance_db = max(map(self._distance_db, deviations.values()), default=0.0)
        is_step = exact and distance_db - state.recent_db >= STEP_DB
        ceiling_db = -np.inf if exact and not may_step else self._ceiling_db(state, point, exact)
        same_point = exact and bool(state.point.rpm) == bool(point.rpm)
        is_harmless = may_learn and all(_is_harmless(each, ceiling_db, same_point) for each in deviations.values())
        is_new = (is_step or not exact) and (is_harmless or not self.commissioned)
        if self._has_steadied(point, vectors, is_new or self._learning.accepting):
            from_step = exact and not self._learning.accepting
            origin = (state.origin or state.number) if from_step and same_point and self.commissioned else 0
            state = self._add(point, from_step, origin)
            exact, is_step, distance_db, deviations = True, False, 0.0, {}
        if exact:
            state.recent_db += (distance_db - state.recent_db) * elapsed_s / max(STEP_S, STEADY_WINDOWS * elapsed_s)
            if distance_db < STEP_DB:
                state.point = state.point.completed_by(point)
        self._current = state

        is_too_loud = state.origin and distance_db >= self._headroom_db(state, point)
        is_usual = exact and may_learn and not is_step and not is_too_loud
        learned = self._learn(state, vectors, deviations, elapsed_s, is_usual) if exact else False
        self._drop_disturbances()
        judged = {name: each for name, each in deviations.items() if self._has_learned(name)}
        forgotten, self._forgotten = self._forgotten, []
        evidence = {name: deviations[name].evidence if name in deviations else NO_EVIDENCE for name in vectors}
        return Comparison(state, exact, judged, evidence, loose, ceiling_db, learned, forgotten)

    def accept(self, forget_others: bool) -> None:
        if forget_others:
            self._remove(*self.states)
        self._learning.accepting = bool(self.states)

    def forget_channel(self, name: str) -> None:
        self._learning.channels[name] = 0.0
        for state in self.states.values():
            if state.baselines.pop(name, None):
                self._unsaved.add(state.number)
        self.quietest_db = self._find_quietest()

    def take_unsaved(self) -> set[int]:
        """The numbers of the states that have changed or gone since the last call."""
        unsaved, self._unsaved = self._unsaved, set()
        return unsaved

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def _has_learned(self, channel: str) -> bool:
        return self._learning.channels.get(channel, 0) >= 1

    def _nearest(
        self, point: OperatingPoint, vectors: Mapping[str, Floats]
    ) -> tuple[OperatingState, bool, dict[str, Deviation]]:
        """Of the states at this speed and load, the one that the vibration is most like."""

        def deviations(state: OperatingState, allowance: Allowance) -> dict[str, Deviation]:
            baselines = state.baselines
            return {name: baselines[name].deviation(vectors[name], allowance) for name in vectors if name in baselines}

        def distance_db(found: Mapping[str, Deviation]) -> float:
            return max(map(self._distance_db, found.values()), default=STEP_DB)

        def steps(state: OperatingState) -> float:
            return state.point.steps_to(point, self._asset)

        def may_hide_damage(state: OperatingState, found: Mapping[str, Deviation]) -> bool:
            """New impacts are not measured against what may have been a loud disturbance."""
            return not state.complete and any(each.impacts_db >= DAMAGE_IMPACTS_DB for each in found.values())

        current = self._current
        if current and steps(current) <= REACH:
            found = deviations(current, Allowance())
            if distance_db(found) < STEP_DB / 2 and not may_hide_damage(current, found):
                return current, True, found
        candidates = [
            (state, deviations(state, Allowance())) for state in self.states.values() if steps(state) <= REACH
        ]
        if candidates:
            state, found = min(
                candidates, key=lambda pair: (may_hide_damage(*pair), distance_db(pair[1]) - (pair[0] is current))
            )
            return state, True, found
        state = min(self.states.values(), key=steps)
        return state, False, deviations(state, state.point.allowance_to(point, self._asset))

    def _distance_db(self, deviation: Deviation) -> float:
        process_db = STEP_DB * deviation.process_mm_s / self._step_mm_s
        return max(deviation.top_db, -deviation.median_db, deviation.tone_db, process_db)

    def _ceiling_db(self, state: OperatingState, point: OperatingPoint, exact: bool) -> float:
        """After the first days only a new speed or load is learned, or a speed that could not be told before."""
        if point.rpm and not state.point.rpm:
            return UNSEEN_SPEED_DB
        if self.in_first_days:
            return self._headroom_db(state, point)
        return -np.inf if exact else STEP_DB

    def _headroom_db(self, state: OperatingState, point: OperatingPoint) -> float:
        """What a change of duty could add to a state, after all that it has gained on its origin."""
        origins = self.states.get(state.origin, state).baselines
        gains_db = [
            float((each.usual[FLOOR] - origins[name].usual[FLOOR]).mean())
            for name, each in state.baselines.items()
            if name in origins
        ]
        return (LOAD_DB if point.rpm else UNSEEN_SPEED_DB) - max(gains_db, default=0.0)

    def _has_steadied(self, point: OperatingPoint, vectors: Mapping[str, Floats], is_new: bool) -> bool:
        if not is_new or not vectors:
            self._steady = []
            return False
        level_db = float(np.mean([vector[FLOOR] for vector in vectors.values()]))
        self._steady = [*self._steady[1 - STEADY_WINDOWS :], (point, level_db)]
        is_steady = all(
            abs(level_db - earlier_db) < STEADY_DB and earlier.steps_to(point, self._asset) <= REACH
            for earlier, earlier_db in self._steady
        )
        return is_steady and len(self._steady) == STEADY_WINDOWS

    def _add(self, point: OperatingPoint, from_step: bool, origin: int = 0) -> OperatingState:
        if len(self.states) >= MOST_STATES:
            self._remove(min(self.states.values(), key=lambda state: state.seconds).number)
        learning = self._learning
        learning.last_number += 1
        learning.accepting = False
        state = OperatingState(number=learning.last_number, point=point, from_step=from_step, origin=origin)
        self.states[state.number] = state
        self._steady = []
        if from_step and self.commissioned:
            reason = f"the vibration has stepped with no sign of damage, and is being learned as {state}"
            self._changes.append(Change("state", None, "learning", reason))
        return state

    def _remove(self, *numbers: int) -> None:
        for number in numbers:
            del self.states[number]
            self._saved_at_s.pop(number, None)
            self._unsaved.add(number)
            self._forgotten.append(number)
        self._current = None
        self.quietest_db = self._find_quietest()

    def _drop_disturbances(self) -> None:
        before_s = self._learning.seconds - PASSING_S
        for state in list(self.states.values()):
            if state.from_step and state.seen_at_s < before_s and not state.complete and len(self.states) > 1:
                self._remove(state.number)

    def _learn(
        self,
        state: OperatingState,
        vectors: Mapping[str, Floats],
        deviations: Mapping[str, Deviation],
        elapsed_s: float,
        is_usual: bool,
    ) -> bool:
        """A channel's first baseline is learned whatever is found: it is the machine as it was commissioned."""
        learning, learn_s = self._learning, self._asset.learn_seconds
        state.seconds += elapsed_s
        state.seen_at_s = learning.seconds
        was_complete, learned = state.complete, False
        for name, vector in vectors.items():
            if name not in state.baselines:
                state.baselines[name] = Baseline.starting_at(vector)
            baseline = state.baselines[name]
            if not baseline.complete and (is_usual or not self._has_learned(name) or not baseline.windows):
                baseline.learn(vector, elapsed_s, learn_s)
                learned = True
            elif is_usual and self.in_first_days and name in deviations:
                baseline.follow_run_in(deviations[name], elapsed_s)
            if not self._has_learned(name):
                share = min(elapsed_s / learn_s, 1 / FEWEST_WINDOWS) + 1e-9
                learning.channels[name] = learning.channels.get(name, 0) + share
                if self._has_learned(name):
                    self._unsaved.update(self.states)
                    if not self.commissioned:
                        learning.commissioned_at_s = learning.seconds

        unsaved_s = state.seconds - self._saved_at_s.get(state.number, -np.inf)
        is_changing = learned or self.in_first_days
        if state.complete != was_complete or (
            is_changing and unsaved_s >= (SAVE_LEARNING_S if learned else SAVE_RUN_IN_S)
        ):
            self._unsaved.add(state.number)
            self._saved_at_s[state.number] = state.seconds
            self.quietest_db = self._find_quietest()
        if state.complete != was_complete and len(self.states) > 1:
            self._changes.append(Change("state", "learning", "learned", f"{state} is learned"))
        return learned

    def _find_quietest(self) -> dict[str, tuple[float, float]]:
        """Each channel's lowest noise floor and lowest velocity among the baselines that are complete."""
        quietest: dict[str, tuple[float, float]] = {}
        for state in self.states.values():
            for name, baseline in state.baselines.items():
                if baseline.complete:
                    floor_db, velocity_db = quietest.get(name, (np.inf, np.inf))
                    usual = baseline.usual
                    quietest[name] = min(floor_db, float(usual[FLOOR].mean())), min(velocity_db, float(usual[VELOCITY]))
        return quietest


def _is_harmless(deviation: Deviation, ceiling_db: float, same_point: bool) -> bool:
    """Whether a change shows no sign of damage. Another speed excites other resonances, so its shape says nothing."""
    is_high_only = deviation.top_db >= STEP_DB and deviation.low_db < LOW_SHARE * deviation.top_db
    has_impacts = deviation.impacts_db >= DAMAGE_IMPACTS_DB
    return deviation.median_db < ceiling_db and not has_impacts and not (is_high_only and same_point)
