"""The detector stage as a whole: runs each detector that has what it needs, and collects their symptoms."""

import math
from collections.abc import Mapping, Sequence
from typing import get_args

from msgspec import Struct, field

from bearingd.config.asset import AssetConfig
from bearingd.config.machine import Drivetrain
from bearingd.dsp.impacts import impact_g
from bearingd.messages import FindingKind, Zone
from bearingd.monitor.baseline.states import DOUBLED_KURTOSIS_DB, Comparison
from bearingd.monitor.baseline.usual import ORDERS, Deviation
from bearingd.monitor.detectors import shaft, shaft_view
from bearingd.monitor.detectors.bearing import BearingJudge, BearingState
from bearingd.monitor.detectors.cause import CHANGE_ADVICE
from bearingd.monitor.detectors.defects import DefectDetector, DefectReport
from bearingd.monitor.detectors.greasing import Greasing
from bearingd.monitor.detectors.health_network import Weighers
from bearingd.monitor.detectors.limits import Limits
from bearingd.monitor.detectors.shaft_view import ShaftView, dominant_orders
from bearingd.monitor.detectors.symptom import NEVER, Symptom
from bearingd.monitor.detectors.szlmp import Floor
from bearingd.monitor.detectors.wear import DAMAGED
from bearingd.monitor.lasting import Lasting
from bearingd.monitor.measure.channels import Continuity
from bearingd.monitor.operation.stage import Operation
from bearingd.samples import Direction

RELATIVE = ("wear", "rise", "severe", "shaft", "defects")  # the detectors whose findings `accept` ends
SITE_KINDS: dict[str, FindingKind] = {"cavitation": "flow", **{kind: kind for kind in get_args(FindingKind)}}


class DetectorState(Struct, kw_only=True):
    bearing: BearingState = field(default_factory=BearingState)
    zone: Zone | None = None
    unwatched: Lasting = field(default_factory=Lasting)
    greasing: Greasing = field(default_factory=Greasing)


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
        weighers: Weighers,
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
        self._weighers = weighers
        self._bearing = BearingJudge(asset, weighers, state.bearing)
        self._for_defects = Continuity()
        self._velocities_mm_s: list[float] = []

    @property
    def report(self) -> DefectReport | None:
        return self._defects.report if self._defects else None

    def warm_up(self) -> None:
        Floor(1, 1.0).add([0.0], 1.0)
        shaft_view.warm_up()
        if self._defects:
            self._defects.warm_up()

    def detect(self, operation: Operation, comparison: Comparison | None, elapsed_s: float) -> Detection:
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
        levels_db: dict[str, float] = {}
        has_stepped = False
        if comparison:
            has_strikes = self._defects.report.has_strikes
            levels_db, has_stepped = self._bearing.measure(operation, comparison, view, elapsed_s, has_strikes)
        segments = self._for_defects.select(operation.measurement.segments, channels)
        state = comparison.state.number if comparison and comparison.exact else None
        is_usual = bool(comparison and comparison.is_usual)
        report = self._defects.update(segments, operation.shaft, elapsed_s, state, is_usual, has_stepped)
        symptoms["defects"] = self._site_symptoms(report)
        impacts_g = {
            name: impact_g(each.peaks_g, each.survey.rms_g, each.seconds * (hz or len(each.peaks_g)))
            for name, each in channels.items()
        }
        symptoms["impacts"] = self.limits.impacts(impacts_g, hz and 60 * hz, report.has_strikes)
        wear = self._state.bearing.wear
        if wear.stage == DAMAGED and self._defects.was_harmless(wear.diagnosis):
            self._bearing.withdraw()
        symptoms |= self._bearing.judge(operation, comparison, report, symptoms, elapsed_s)
        return Detection(symptoms, levels_db, impacts_g)

    def interrupt(self) -> None:
        self._for_defects.interrupt()

    def forget_channel(self, channel: str) -> None:
        self._bearing.forget_channel(channel)

    def _forget_state(self, number: int) -> None:
        self._bearing.rises.forget(state=number)
        if self._defects:
            self._defects.forget(number)

    def accept(self) -> None:
        """The present vibration is this machine's normal from now on."""
        if self._defects:
            self._defects.accept()
        self._state.bearing = BearingState(accepted=self._defects.report.diagnosis.fault if self._defects else None)
        self._bearing = BearingJudge(self._asset, self._weighers, self._state.bearing)

    def _shaft_view(self, operation: Operation, comparison: Comparison | None) -> ShaftView:
        usual = usual_hz = None
        deviations = comparison.deviations if comparison else {}
        if comparison and comparison.state.point.rpm:
            usual = {name: comparison.state.baselines[name].usual[ORDERS] for name in comparison.deviations}
            usual_hz = comparison.state.point.rpm / 60
        return ShaftView(
            levels={name: levels for name, levels in operation.orders.items() if name in operation.channels},
            usual=usual or None,
            shaft=operation.shaft,
            usual_hz=usual_hz,
            gains_db={name: _shaft_gain_db(each) for name, each in deviations.items()},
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

    def _site_symptoms(self, report: DefectReport) -> list[Symptom]:
        """A site model's own label."""
        fault = report.diagnosis.fault
        if report.has_strikes or fault in ("normal", "unknown", self._state.bearing.accepted):
            return []
        return [Symptom(SITE_KINDS.get(fault, "vibration"), 0.0, NEVER, report.reason, CHANGE_ADVICE, "", True)]


def _shaft_gain_db(deviation: Deviation) -> float:
    """The shaft's lines may rise with all the bands. If those rise beyond a load, their usual levels do not apply."""
    if deviation.impacts_db >= DOUBLED_KURTOSIS_DB:
        return 0.0
    return deviation.gain_db if deviation.common_db <= deviation.gain_db else math.inf
