"""From rises and strikes to the bearing's wear, and to the findings of the rises that are not the bearing's."""

from collections.abc import Sequence

from msgspec import Struct, field

from bearingd.config.asset import AssetConfig
from bearingd.monitor.baseline.states import IMPACTS_DB, STEADY_WINDOWS, Comparison
from bearingd.monitor.detectors import cause, shaft
from bearingd.monitor.detectors.cause import TROUBLES, Circumstances, cause_of
from bearingd.monitor.detectors.defects import DefectReport
from bearingd.monitor.detectors.health_network import Weighers
from bearingd.monitor.detectors.life import Trend
from bearingd.monitor.detectors.rise import Rise, RiseTracker
from bearingd.monitor.detectors.shaft_view import ShaftView
from bearingd.monitor.detectors.symptom import NEVER, SHAFT_KINDS, Symptom, Symptoms
from bearingd.monitor.detectors.szlmp import to_onset_db
from bearingd.monitor.detectors.wear import Wear
from bearingd.monitor.lasting import Lasting
from bearingd.monitor.measure.timing import randomness_db
from bearingd.monitor.operation.stage import Operation

# What a smooth rise needs, in dB over the warning limit times persistence times. By default that is 10 dB for an hour,
# so a hose that adds 20 dB would need 45 minutes.
SMOOTH_EVIDENCE = 1200.0
USUAL_S = 86400.0  # over which the severity of a sound bearing is averaged
SEVERE_DB = 18.0  # eight times the RMS
SEVERE_WINDOWS = 4
SEVERE_ADVICE = "Go to the machine now, and be ready to stop it. Do not restart it before it has been inspected."


class BearingState(Struct, kw_only=True):
    wear: Wear = field(default_factory=Wear)
    smooth: dict[str, Lasting] = {}  # each channel's rise over the warning limit
    trend: Trend = field(default_factory=Trend)
    accepted: str | None = None  # a fault that an operator has accepted


class BearingJudge:
    def __init__(self, asset: AssetConfig, weighers: Weighers, state: BearingState) -> None:
        self._asset = asset
        self._state = state
        self._warning_db = to_onset_db(asset.warning_hi)
        self.rises = RiseTracker(weighers, asset.persistence_s)
        self._symptoms: dict[str, list[Symptom]] = {}  # by channel, since the operating state was entered
        self._operating_state: int | None = None
        self._closed: list[Rise] = []
        self._raised = Lasting()
        self._severe = Lasting()
        self._beyond_limits = Lasting()
        self._shaken = Lasting()

    def measure(
        self, operation: Operation, comparison: Comparison, view: ShaftView, elapsed_s: float, has_strikes: bool
    ) -> tuple[dict[str, float], bool]:
        """Gives each channel's severity, and whether the vibration has just stepped up for more than a knock."""
        timing = {
            name: (shaft.knocking_share(view, name), randomness_db(part, row, operation.shaft))
            for part in operation.measurement.segments
            for row, name in enumerate(part.channels)
            if name in comparison.deviations and comparison.deviations[name].impacts_db > 0
        }
        severities_db, self._closed = self.rises.update(comparison, operation.channels, timing, elapsed_s, has_strikes)
        is_raised = any(each.top_db - each.gain_db >= self._warning_db for each in comparison.deviations.values())
        was_raised = self._raised.is_enough
        return severities_db, self._raised.count(is_raised, 1, STEADY_WINDOWS) and not was_raised

    def judge(
        self,
        operation: Operation,
        comparison: Comparison | None,
        report: DefectReport,
        found: Symptoms,
        elapsed_s: float,
    ) -> Symptoms:
        """`found` has the symptoms so far. The impact limits of a bearing's strikes move from there into its wear."""
        own: dict[str, Sequence[Symptom]] = {}
        state, wear = self._state, self._state.wear
        if report.diagnosis.fault == "normal":
            state.accepted = None
        if report.has_strikes and report.diagnosis.fault != state.accepted:
            wear.take_strikes(report.diagnosis, report.reason, comparison.state if comparison else None)
        if comparison:
            shaking = [each for each in found.get("shaft", ()) if each.kind in SHAFT_KINDS and each.alarm_db >= 0]
            span_s = max(self._asset.persistence_s, STEADY_WINDOWS * elapsed_s)  # of a floor
            self._shaken.count(bool(shaking), span_s if shaking else elapsed_s, span_s)
            own["severe"] = self._severe_rise(comparison)
            if symptoms := self._judge_rises(operation, comparison, report):
                own["rise"] = [symptom for each in symptoms for symptom in each]

        limits = [each for each in found["impacts"] if each.kind == "bearing" and each.warning_db >= 0]
        own["impacts"] = [each for each in found["impacts"] if each.kind != "bearing"]
        clips = any(operation.measurement.qualities[name] == "clipped" for name in operation.channels)
        is_beyond = clips or any(each.alarm_db >= 0 for each in limits)
        seconds = min(elapsed_s, self._asset.persistence_s / STEADY_WINDOWS)
        state.wear.advance(self._asset, self._beyond_limits.count(is_beyond, seconds, self._asset.persistence_s))
        remark = "clipping the sensor" if clips else limits[0].reason if limits else ""
        own["wear"] = state.wear.symptoms(remark)
        return own

    def withdraw(self) -> None:
        """The trouble was not this bearing's."""
        self._state.wear = Wear(before_db=self._state.wear.before_db)
        self._state.trend = Trend()

    def forget_channel(self, channel: str) -> None:
        self.rises.forget(channel=channel)
        self._symptoms.pop(channel, None)
        self._state.smooth.pop(channel, None)
        self._state.wear.working_db.pop(channel, None)

    def _judge_rises(self, operation: Operation, comparison: Comparison, report: DefectReport) -> list[list[Symptom]]:
        """For each channel that has been judged in this operating state."""
        state, number = self._state, comparison.state.number
        if number != self._operating_state:
            self._operating_state = number
            self._symptoms = {}
        self._symptoms = {name: each for name, each in self._symptoms.items() if name in operation.channels}
        if not self._closed:
            return list(self._symptoms.values())

        wear, shows, levels_db = state.wear, report.has_strikes, []
        if not wear.is_damaged:
            wear.level_db = 0.0
        for rise in self._closed:
            known = Circumstances(
                has_strikes=report.has_strikes,
                can_time_strikes=not operation.channels[rise.channel].is_brief,
                is_damaged=wear.is_damaged,
                is_growing=state.trend.is_growing,
                is_shaken=self._shaken.share > 0,
            )
            verdict = cause_of(rise, known)
            over_db = max(rise.lowest.onset_db, rise.lowest.tone_db) - self._warning_db
            smooth = state.smooth.setdefault(rise.channel, Lasting())
            has_lasted = smooth.add(over_db, rise.seconds, SMOOTH_EVIDENCE * self._asset.persistence_s)
            if verdict in ("damage", "noise"):
                levels_db.append(rise.newest.top_db if wear.is_damaged else rise.lowest.onset_db)
            if verdict == "damage":
                blames = over_db >= 0 and (rise.has_had_impacts or has_lasted)
                wear.take_rise(rise, comparison.state, blames)
                shows |= blames
                self._symptoms[rise.channel] = []
            else:  # until it has lasted, a slow trouble can only keep a finding that stands
                over_db = over_db if has_lasted or not TROUBLES[verdict].is_slow else min(over_db, -0.1)
                self._symptoms[rise.channel] = [cause.symptom(verdict, rise, over_db)]

        seconds = self._closed[0].seconds
        if levels_db and comparison.exact:
            state.trend.add(max(levels_db), seconds)
        if not wear.is_damaged:
            severity_db = max(rise.lowest.severity_db for rise in self._closed)
            wear.before_db += (max(severity_db, 0) - wear.before_db) * min(seconds / USUAL_S, 0.1)
        elif not shows and wear.has_passed(self._closed, comparison.state):
            self.withdraw()
        return list(self._symptoms.values())

    def _severe_rise(self, comparison: Comparison) -> list[Symptom]:
        """Impacts at many times the usual level cannot wait for a floor: the machine may be seizing."""
        struck = (
            (each.sustained_db, name) for name, each in comparison.deviations.items() if each.impacts_db >= IMPACTS_DB
        )
        rise_db, channel = max(struck, default=(NEVER, ""))
        if not self._severe.count(rise_db >= SEVERE_DB, 1, SEVERE_WINDOWS):
            return []
        reason = f"a severe rise: {channel} is at {10 ** (rise_db / 20):.0f} times its normal RMS"
        return [Symptom("vibration", 0.0, 0.0, reason, SEVERE_ADVICE, channel, True, ("bearing",), "broadband")]
