"""Operating states: which one a window belongs to, when it begins a new one, and what may be learned."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct

from bearingd.config.asset import AssetConfig
from bearingd.dsp.bands import BANDS
from bearingd.messages import Change, Maturity
from bearingd.monitor.baseline.duties import LOAD_DB, OWN_STEPS, Match, OperatingState, by_duty, match
from bearingd.monitor.baseline.usual import FEWEST_WINDOWS, NO_EVIDENCE, Baseline, Deviation, lowered
from bearingd.monitor.measure.levels import FLOOR
from bearingd.monitor.operation.point import OperatingPoint
from bearingd.samples import Floats

MOST_STATES = 48  # past this, the one with the least running time makes room
STEP_DB = 4.0  # a smaller change is the same duty, and is well short of a warning
STEP_S = 120.0  # a change that takes much longer is no step
STEP_SHARE = 0.2  # of the velocity limit: a step at the vane and tooth orders
STEADY_WINDOWS = 3
STEADY_DB = 1.5
IMPACTS_DB = 1.5  # a rise of kurtosis that a rougher noise does not give
DOUBLED_KURTOSIS_DB = 3.0  # which not even a change of speed brings
LEFT_BEHIND = 1 / 3  # what has under this share of the highest bands' rise has not risen with them
FIRST_DAYS_STEP_DB = 16.0  # the most that is learned, in the first days, of a step that leaves the shaft's lines behind
LOOSE_DB = 20.0  # a loose sensor loses this much of its high bands, and little of the shaft's lines
GROWTH_DB_S = 0.25 / 3600  # the fastest that growth is followed, so that what passes within hours adds little to it
SAVE_LEARNING_S = 60.0  # what a power cut may cost; each save wears the SD card


class Learning(Struct, kw_only=True):
    """How far the learning has come. It is saved more often than the states are."""

    seconds: float = 0.0
    channels: dict[str, float] = {}  # the share of its learning that each has done
    commissioned_at_s: float | None = None
    last_number: int = 0
    accepting: bool = False  # an operator has asked that the next steady windows become a state
    growth_db: dict[str, Floats] = {}  # each band's lowest rise of the last hours. It is left out of what is learned


class Comparison(Struct, frozen=True):
    state: OperatingState
    exact: bool  # else the state is the nearest one, standing in for a speed or load that has none
    deviations: dict[str, Deviation]  # of the channels that have finished learning and are not loose
    evidence: dict[str, Floats]  # of those that are still learning too, against what they have learned so far
    loose: set[str]
    is_usual: bool  # the gate: this window may be learned, for its bands and its envelope spectrum alike
    forgotten: list[int]  # the states that have gone since the last comparison


class OperatingStates:
    def __init__(
        self, asset: AssetConfig, learning: Learning, states: Iterable[OperatingState], velocity_limit_mm_s: float
    ) -> None:
        self._asset = asset
        self._learning = learning
        self._step_mm_s = STEP_SHARE * velocity_limit_mm_s
        self.states = {state.number: state for state in states}
        self._duties = by_duty(self.states.values())
        learning.last_number = max([learning.last_number, *self.states])
        self._current: OperatingState | None = None
        self._recent_db: dict[int, float] = {}  # by duty: how far the last minutes have stood from it
        self._steady: list[tuple[OperatingPoint, float]] = []  # the windows that would begin a new state
        self._unsaved: set[int] = set()
        self._saved_at_s: dict[int, float] = {}
        self._forgotten: list[int] = []
        self._changes: list[Change] = []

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
        self, point: OperatingPoint, vectors: Mapping[str, Floats], elapsed_s: float, is_sound: bool, may_step: bool
    ) -> Comparison:
        """Takes a window of running. `is_sound` is False while there is a finding that must not become normal.

        `may_step` is False where strikes are heard or could not be, so that no step can be shown to be harmless.
        """
        self._learning.seconds += elapsed_s
        if not self.states:
            self._add(point, None)
        found = self._nearest(point, vectors)
        loose = set() if self._learning.accepting else self._loose(found)
        vectors = {name: vector for name, vector in vectors.items() if name not in loose}
        deviations = {name: each for name, each in found.deviations.items() if name not in loose}
        state, exact = found.state, found.exact

        distance_db = self._distance_db(deviations)
        recent_db = self._recent_db.setdefault(state.duty, distance_db)
        has_stepped = exact and distance_db - recent_db >= STEP_DB
        is_smooth = all(each.impacts_db < DOUBLED_KURTOSIS_DB for each in deviations.values())
        is_open = (is_sound and is_smooth) or not self.commissioned
        is_duty = may_step and all(self._is_change_of_duty(each, state, point) for each in deviations.values())
        is_new_duty = self._learning.accepting or (is_open and has_stepped and (is_duty or not self.commissioned))
        is_explained = all(each.common_db <= each.gain_db for each in deviations.values())
        is_new_point = is_open and not exact and (is_explained or is_duty or not self.commissioned)
        if self._has_steadied(point, vectors, is_new_duty or is_new_point):
            state = self._add(point, state.duty if is_new_point and distance_db < 3 * STEP_DB else None)
            exact, has_stepped, deviations = True, False, {}
        elif exact and not (has_stepped and is_duty):
            self._recent_db[state.duty] += (distance_db - recent_db) * elapsed_s / max(STEP_S, 3 * elapsed_s)
        self._current = state

        is_usual = exact and is_open and not has_stepped
        judged = {name: each for name, each in deviations.items() if self._has_learned(name)}
        if exact:
            if distance_db < STEP_DB:
                state.point = state.point.completed_by(point)
            self._follow_growth(state, judged, elapsed_s)
            self._learn(state, vectors, elapsed_s, is_usual)
        forgotten, self._forgotten = self._forgotten, []
        evidence = {name: deviations[name].evidence if name in deviations else NO_EVIDENCE for name in vectors}
        return Comparison(state, exact, judged, evidence, loose, is_usual, forgotten)

    def accept(self, forget_others: bool) -> None:
        if forget_others:
            self._remove(*self.states)
        self._learning.accepting = bool(self.states)
        self._learning.growth_db.clear()

    def forget_channel(self, name: str, worn_db: float) -> None:
        """It is learned again, less its growth, which is at least `worn_db`."""
        learning = self._learning
        learning.channels[name] = 0.0
        learning.growth_db[name] = np.maximum(self._growth_db(name), np.float32(worn_db))
        for state in self.states.values():
            if state.baselines.pop(name, None):
                self._unsaved.add(state.number)

    def take_unsaved(self) -> set[int]:
        """The numbers of the states that have changed or gone since the last call."""
        unsaved, self._unsaved = self._unsaved, set()
        return unsaved

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def _has_learned(self, channel: str) -> bool:
        return self._learning.channels.get(channel, 0) >= 1

    def _nearest(self, point: OperatingPoint, vectors: Mapping[str, Floats]) -> Match:
        """Each duty's state at the nearest speed and load is tried, or every state if the speed is not known."""
        asset, current = self._asset, self._current

        def matched(state: OperatingState) -> Match:
            return match(state, self._duties[state.duty], point, vectors, asset)

        def unlikeness_db(found: Match) -> float:
            """Damage must not pass for a louder duty, so with new impacts only the shaft's lines can show one."""
            deviations = found.deviations.values()
            if any(each.impacts_db >= DOUBLED_KURTOSIS_DB for each in deviations):
                distance_db = max(abs(each.velocity_db) + max(-each.common_db, 0) for each in deviations)
            else:
                distance_db = self._distance_db(found.deviations) if deviations else STEP_DB
            return distance_db + STEP_DB * (not found.exact) - (found.state is current)

        stays = current and current.point.steps_to(point, asset) <= OWN_STEPS
        if current and stays and unlikeness_db(found := matched(current)) < STEP_DB / 4:
            return found
        candidates: Iterable[OperatingState] = self.states.values()
        if point.rpm or point.load is not None:
            nearest = (min(duty, key=lambda each: each.point.steps_to(point, asset)) for duty in self._duties.values())
            candidates = [current if current and stays and each.duty == current.duty else each for each in nearest]
        return min(map(matched, candidates), key=unlikeness_db)

    def _loose(self, found: Match) -> set[str]:
        lost = ((name, each) for name, each in found.deviations.items() if self._has_learned(name))
        return {name for name, each in lost if each.high_db < min(-LOOSE_DB, 4 * each.velocity_db)}

    def _distance_db(self, deviations: Mapping[str, Deviation]) -> float:
        return max(
            (
                max(each.top_db, -each.common_db, each.tone_db, STEP_DB * each.process_mm_s / self._step_mm_s)
                for each in deviations.values()
            ),
            default=0.0,
        )

    def _is_change_of_duty(self, deviation: Deviation, state: OperatingState, point: OperatingPoint) -> bool:
        """Damage and dryness leave the low bands and the shaft's lines behind; a change of duty takes them along.

        It may raise the highest bands much further, since a base passes little of a partner's to a standby machine.
        """
        top_db, low_db, velocity_db = deviation.top_db, deviation.low_db, deviation.velocity_db
        if top_db < STEP_DB:
            return True
        may_be_faster = point.rpm and not state.point.rpm  # a slow shaft's lines are often too faint to see
        if deviation.impacts_db >= (DOUBLED_KURTOSIS_DB if may_be_faster else IMPACTS_DB):
            return False
        if velocity_db >= min(LEFT_BEHIND * top_db, LOAD_DB):
            return low_db >= LEFT_BEHIND * min(top_db, velocity_db)
        is_early = self.in_first_days and state.duty == 1 and deviation.common_db < FIRST_DAYS_STEP_DB
        return is_early and low_db >= LEFT_BEHIND * top_db

    def _has_steadied(self, point: OperatingPoint, vectors: Mapping[str, Floats], is_new: bool) -> bool:
        if not is_new or not vectors:
            self._steady = []
            return False
        level_db = float(np.mean([vector[FLOOR] for vector in vectors.values()]))
        self._steady = [*self._steady[1 - STEADY_WINDOWS :], (point, level_db)]
        is_steady = all(
            abs(level_db - earlier_db) < STEADY_DB and earlier.steps_to(point, self._asset) <= OWN_STEPS
            for earlier, earlier_db in self._steady
        )
        return is_steady and len(self._steady) == STEADY_WINDOWS

    def _add(self, point: OperatingPoint, duty: int | None) -> OperatingState:
        """With no `duty`, the state begins one."""
        if len(self.states) >= MOST_STATES:
            self._remove(min(self.states.values(), key=lambda state: state.seconds).number)
        learning = self._learning
        learning.last_number += 1
        number = learning.last_number
        state = OperatingState(number=number, duty=duty or (number if self.states else 1), point=point)
        if not duty and self.states and self.commissioned and not learning.accepting:
            reason = f"the duty has changed with no sign of damage, and is being learned as {state}"
            self._changes.append(Change("state", None, "learning", reason))
        self.states[number] = state
        self._duties = by_duty(self.states.values())
        learning.accepting = False
        self._steady = []
        return state

    def _remove(self, *numbers: int) -> None:
        for number in numbers:
            del self.states[number]
            self._saved_at_s.pop(number, None)
            self._unsaved.add(number)
            self._forgotten.append(number)
        self._duties = by_duty(self.states.values())
        self._recent_db = {duty: db for duty, db in self._recent_db.items() if duty in self._duties}
        self._current = None

    def _growth_db(self, channel: str) -> Floats:
        return self._learning.growth_db.setdefault(channel, np.zeros(BANDS, np.float32))

    def _follow_growth(self, state: OperatingState, deviations: Mapping[str, Deviation], elapsed_s: float) -> None:
        """SZLMP's local minimum, over hours: it falls at once, and rises slowly."""
        for name, each in deviations.items():
            if state.baselines[name].complete:
                growth_db = self._growth_db(name)
                np.clip(each.rises_db, 0, growth_db + GROWTH_DB_S * elapsed_s, out=growth_db)

    def _learn(self, state: OperatingState, vectors: Mapping[str, Floats], elapsed_s: float, is_usual: bool) -> None:
        """A channel's first baseline is learned whatever is found: it is the machine as it was commissioned."""
        learning, learn_s = self._learning, self._asset.learn_seconds
        state.seconds += elapsed_s
        was_complete, has_changed = state.complete, False
        for name, vector in vectors.items():
            baseline = state.baselines.get(name)
            if baseline is None or (not baseline.complete and (is_usual or not self._has_learned(name))):
                as_commissioned = lowered(vector, self._growth_db(name))
                baseline = state.baselines.setdefault(name, Baseline.starting_at(as_commissioned))
                baseline.learn(as_commissioned, elapsed_s, learn_s)
                has_changed = True
            if not self._has_learned(name):
                share = min(elapsed_s / learn_s, 1 / FEWEST_WINDOWS) + 1e-9
                learning.channels[name] = learning.channels.get(name, 0) + share
                if self._has_learned(name):
                    self._unsaved.update(self.states)
                    if not self.commissioned:
                        learning.commissioned_at_s = learning.seconds

        is_due = state.seconds - self._saved_at_s.get(state.number, -np.inf) >= SAVE_LEARNING_S
        if state.complete != was_complete or (has_changed and is_due):
            self._unsaved.add(state.number)
            self._saved_at_s[state.number] = state.seconds
        if state.complete != was_complete and len(self.states) > 1:
            self._changes.append(Change("state", "learning", "learned", f"{state} is learned"))
