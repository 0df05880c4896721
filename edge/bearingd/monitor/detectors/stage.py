"""The detector stage as a whole: runs each detector that has what it needs, and collects their symptoms."""

import math
from collections.abc import Mapping, Sequence
from typing import get_args

from msgspec import Struct, field

from bearingd.config.asset import AssetConfig
from bearingd.config.machine import Drivetrain
from bearingd.dsp.impacts import impact_g
from bearingd.messages import FindingKind, RemainingLife, Zone
from bearingd.monitor.baseline.states import STEADY_WINDOWS, Comparison
from bearingd.monitor.baseline.usual import ORDERS
from bearingd.monitor.detectors import lubrication, shaft, shaft_view, vibration, wear
from bearingd.monitor.detectors.cause import Circumstances, other_cause
from bearingd.monitor.detectors.defects import DefectDetector, DefectReport
from bearingd.monitor.detectors.health_network import Weigher
from bearingd.monitor.detectors.life import Trend
from bearingd.monitor.detectors.limits import Limits
from bearingd.monitor.detectors.masking import Masking
from bearingd.monitor.detectors.rise import AWAY_DB, BACK_DB, KNOCKING_SHARE, RiseTracker, SlowRise
from bearingd.monitor.detectors.shaft_view import ShaftView, dominant_orders
from bearingd.monitor.detectors.symptom import NEVER, SHAFT_KINDS, Symptom
from bearingd.monitor.detectors.szlmp import FEWEST_SLOTS, Floor
from bearingd.monitor.detectors.wear import Wear
from bearingd.monitor.measure.channels import Continuity
from bearingd.monitor.operation.stage import Operation
from bearingd.samples import Direction

RELATIVE = ("wear", "rise", "severe", "shaft", "defects")  # the detectors whose findings `accept` ends
SITE_KINDS: dict[str, FindingKind] = {"cavitation": "flow", **{kind: kind for kind in get_args(FindingKind)}}


class DetectorState(Struct, kw_only=True):
    wear: dict[str, Wear] = {}
    slow: dict[str, SlowRise] = {}
    accepted: str | None = None  # a fault that an operator has accepted
    zone: Zone | None = None
    unwatched_s: float = 0.0
    greasing: lubrication.Greasing = field(default_factory=lubrication.Greasing)
    trend: Trend = field(default_factory=Trend)


class Detection(Struct, frozen=True):
    symptoms: dict[str, Sequence[Symptom]]  # by detector
    levels_db: dict[str, float]  # the health network's output for each channel
    impacts_g: dict[str, float]


class Detectors:
    def __init__(
        self,
        asset: AssetConfig,
        machine: Drivetrain,
        directions: Mapping[str, Direction],
        weigh: Weigher,
        defects: DefectDetector | None,
        state: DetectorState,
    ) -> None:
        """Without `defects` the recording cannot show a bearing, and only the shaft's troubles are looked for."""
        self._asset = asset
        self._machine = machine
        self._directions = directions
        self._defects = defects
        self._state = state
        self.limits = Limits(asset)
        self._rise_limits = wear.RiseLimits.of(asset)
        self._rises = RiseTracker(weigh, asset.persistence_s, state.slow)
        self._severe = vibration.SevereRise()
        self._masking = Masking(asset.persistence_s, self._rise_limits.warning_db)
        self._for_defects = Continuity()
        self._rise_symptoms: dict[str, list[Symptom]] = {}  # by channel, since the operating state was entered
        self._operating_state: int | None = None
        self._velocities_mm_s: list[float] = []
        self._unshaken_s = math.inf  # since a trouble of the shaft was over its alarm limit
        self._raised_windows: dict[int, int] = {}  # since the level was last usual, by operating state
        self._has_stepped = False
        self.life: RemainingLife | None = state.trend.remaining() if asset.remaining_life else None

    @property
    def report(self) -> DefectReport | None:
        return self._defects.report if self._defects else None

    @property
    def held_db(self) -> float:
        return max((each.held_db for each in self._state.wear.values()), default=0.0)

    def warm_up(self) -> None:
        Floor(1, 1.0).add([0.0], 1.0)
        shaft_view.warm_up()
        if self._defects:
            self._defects.warm_up()

    def detect(
        self, operation: Operation, comparison: Comparison | None, elapsed_s: float, may_learn: bool
    ) -> Detection:
        """Takes a window of running. There is no `comparison` while the operating state cannot be told."""
        for number in comparison.forgotten if comparison else ():
            self._forget_state(number)
        view = self._shaft_view(operation, comparison)
        symptoms: dict[str, Sequence[Symptom]] = {"velocity": self._velocity(view, elapsed_s)}
        if not operation.shaft.held:
            symptoms["shaft"] = shaft.detect_all(view)
        if self._defects is None:
            return Detection(symptoms, {}, {})

        channels, hz = operation.channels, operation.shaft.hz
        segments = self._for_defects.select(operation.measurement.segments, channels)
        state = comparison.state.number if comparison and comparison.exact else None
        learning = bool(comparison and comparison.learning and may_learn)
        report = self._defects.update(segments, operation.shaft, elapsed_s, state, learning, self._has_stepped)
        self._has_stepped = False
        clipping = any(operation.measurement.qualities[name] == "clipped" for name in channels)
        symptoms["defects"] = self._defect_symptoms(report, clipping)

        impacts_g = {
            name: impact_g(each.peaks_g, each.survey.rms_g, each.seconds * (hz or len(each.peaks_g)))
            for name, each in channels.items()
        }
        symptoms["impacts"] = self.limits.impacts(impacts_g, hz and 60 * hz, report.has_strikes)
        levels_db: dict[str, float] = {}
        if comparison:
            symptoms["severe"] = self._severe.detect(comparison)
            levels_db = self._follow_rises(operation, comparison, view, report, symptoms, elapsed_s)
            if self._masking.masks and not symptoms["defects"]:
                del symptoms["defects"]  # strikes that are drowned have not gone
            if self._rise_symptoms:
                symptoms["rise"] = [symptom for found in self._rise_symptoms.values() for symptom in found]
        symptoms["wear"] = wear.detect(self._state.wear, self._rise_limits, clipping)
        return Detection(symptoms, levels_db, impacts_g)

    def interrupt(self) -> None:
        self._for_defects.interrupt()

    def restart_channel(self, channel: str, like: str | None = None) -> None:
        """Its baselines are learned again, with the wear that it has shown. It may take over another channel's."""
        if like in self._state.wear:
            self._state.wear[channel] = self._state.wear.pop(like)
        worn = self._state.wear.get(channel, Wear())
        self._rises.restart(channel, worn.held_db - BACK_DB)
        self._rise_symptoms.pop(channel, None)

    def _forget_state(self, number: int) -> None:
        self._rises.forget_state(number)
        self._masking.forget_state(number)
        self._raised_windows.pop(number, None)
        if self._defects:
            self._defects.forget(number)
        for each in self._state.wear.values():
            each.forget_state(number)

    def accept(self) -> None:
        """The present vibration is this machine's normal from now on."""
        self._rises.accept()
        self._state.wear.clear()
        self._state.trend = Trend()
        self._rise_symptoms = {}
        self._severe = vibration.SevereRise()
        self.life = None
        if self._defects:
            self._defects.accept()
            self._state.accepted = self._defects.report.diagnosis.fault

    def _shaft_view(self, operation: Operation, comparison: Comparison | None) -> ShaftView:
        usual = usual_hz = None
        if comparison and comparison.state.point.rpm:
            usual = {name: comparison.state.baselines[name].usual[ORDERS] for name in comparison.deviations}
            usual_hz = comparison.state.point.rpm / 60
        return ShaftView(
            levels={name: levels for name, levels in operation.orders.items() if name in operation.channels},
            usual=usual or None,
            shaft=operation.shaft,
            usual_hz=usual_hz,
            velocity_mm_s={name: channel.velocity_mm_s for name, channel in operation.channels.items()},
            directions=self._directions,
            machine=self._machine,
            warning_mm_s=self.limits.velocity_mm_s[0],
            alarm_mm_s=self.limits.velocity_mm_s[1],
        )

    def _velocity(self, view: ShaftView, elapsed_s: float) -> list[Symptom]:
        """The zone is that of the median over twice the persistence time, and so changes when an alarm would."""
        mm_s, channel = max((mm_s, name) for name, mm_s in view.velocity_mm_s.items())
        kept = max(round(2 * self._asset.persistence_s / elapsed_s), 4)
        self._velocities_mm_s = [*self._velocities_mm_s[-kept:], mm_s]
        self._state.zone = self.limits.zone(sorted(self._velocities_mm_s)[len(self._velocities_mm_s) // 2])
        return self.limits.velocity(channel, mm_s, lambda: dominant_orders(view, channel))

    def _defect_symptoms(self, report: DefectReport, clipping: bool) -> list[Symptom]:
        """Strikes that clip the sensor are beyond its range, and so an alarm."""
        fault = report.diagnosis.fault
        if fault == "normal":
            self._state.accepted = None
        if fault in ("normal", "unknown", self._state.accepted):
            return []
        if not report.has_strikes:
            return [Symptom(SITE_KINDS.get(fault, "vibration"), 0.0, NEVER, report.reason, vibration.ADVICE, "", True)]
        advice = wear.ALARM_ADVICE if clipping else wear.WARNING_ADVICE
        reason = report.reason + (", clipping the sensor" if clipping else "")
        return [Symptom("bearing", 0.0, 0.0 if clipping else NEVER, reason, advice, "", True, cause="bearing_like")]

    def _follow_rises(
        self,
        operation: Operation,
        comparison: Comparison,
        view: ShaftView,
        report: DefectReport,
        found: Mapping[str, Sequence[Symptom]],
        elapsed_s: float,
    ) -> dict[str, float]:
        """`found` has the symptoms so far."""
        self._unshaken_s += elapsed_s
        if any(each.kind in SHAFT_KINDS and each.alarm_db >= 0 for each in found.get("shaft", ())):
            self._unshaken_s = 0.0
        is_shaken = self._unshaken_s <= max(self._asset.persistence_s, FEWEST_SLOTS * elapsed_s)  # a floor's span
        wait_s = wear.WITHDRAWAL_SPANS * self._asset.persistence_s
        state = comparison.state.number
        if state != self._operating_state:
            self._operating_state = state
            self._rise_symptoms = {}
        knocking = {
            name: shaft.knocking_share(view, name)
            for name, deviation in comparison.deviations.items()
            if deviation.impacts_db > 0
        }
        levels_db, rises = self._rises.update(comparison, operation.channels, knocking, elapsed_s)
        self._note_step(state, max(levels_db.values(), default=0.0))
        self._masking.update(operation, comparison, elapsed_s)
        for rise in rises:
            worn = self._state.wear.setdefault(rise.channel, Wear())
            known = Circumstances(
                has_strikes=report.has_strikes,
                strikes_were_sought=report.looked,
                can_time_strikes=not operation.channels[rise.channel].is_brief,
                is_worn=worn.held_db >= self._rise_limits.warning_db,
                is_in_step=shaft.in_step_share(view, rise.channel) >= KNOCKING_SHARE,
                is_shaken=is_shaken,
                mask=self._masking.masks.get(rise.channel),
            )
            symptom = other_cause(rise, known, self._rise_limits)
            self._rise_symptoms[rise.channel] = [symptom] if symptom else []
            if symptom is None:
                worn.hold(rise, state, report.has_strikes)
            if comparison.exact:
                worn.withdraw(rise, state, self._rise_limits, wait_s, is_knocked=bool(found["impacts"]))
        if rises and self._asset.remaining_life:
            worst = max(rises, key=lambda rise: rise.level_db)
            if self._state.trend.add(worst.level_db, worst.seconds, comparison.exact):
                self.life = self._state.trend.remaining()
        for name in self._rise_symptoms.keys() - operation.channels.keys():
            del self._rise_symptoms[name]
        return levels_db

    def _note_step(self, state: int, level_db: float) -> None:
        """Once for each rise that outlasts a knock, the defect detector is told to look again."""
        if level_db < AWAY_DB:
            self._raised_windows[state] = 0
        elif level_db >= self._rise_limits.warning_db:
            self._raised_windows[state] = self._raised_windows.get(state, 0) + 1
            self._has_stepped = self._raised_windows[state] == STEADY_WINDOWS
