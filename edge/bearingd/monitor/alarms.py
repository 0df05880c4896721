"""One type of alarm, as in ISA-18.2, debounces every symptom; the alarms that are set make the findings."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, get_args

from msgspec import Struct

from bearingd.messages import Cause, Finding, FindingKind, Severity
from bearingd.monitor.detectors.symptom import DEADBAND_DB, Symptom, Symptoms
from bearingd.monitor.lasting import Lasting

NORMAL, WARNING, ALARM = 0, 1, 2
SEVERITIES: dict[int, Severity] = {WARNING: "warning", ALARM: "alarm"}
KINDS = get_args(FindingKind)
OFF_DELAYS = 2  # a warning's off-delay, in on-delays
ALARM_OFF_DELAYS = 4  # an alarm's, in a warning's, so that a coast-down is over before it can clear one
CHATTER = 6  # an alarm that returns within this many of its off-delays takes this many times longer to clear
LONGEST_OFF_DELAY_S = 86400.0
OTHER_STATE = 0.25  # how much a symptom's absence counts while the machine works in another way than it was seen in


class Moment(Struct, frozen=True):
    time: str
    seconds: float  # what this window counts for in the delays
    state: int | None
    blind: Collection[str]  # the channels that are not being judged


class Alarm(Struct, kw_only=True):
    """It sets after an on-delay, and clears after an off-delay below a deadband. Between updates it is latched."""

    symptom: Symptom  # the newest that was over its limit, or within the deadband
    level: int = NORMAL
    since: str = ""
    states: set[int] = set()  # the operating states that it has been seen in
    over: dict[int, Lasting] = {}  # each level's limit
    under_s: float = 0.0  # the time under the limit of its level; once clear, the time since then
    off_delay_s: float = 0.0
    as_found: bool = False  # it set before there was a baseline

    def update(self, symptom: Symptom | None, moment: Moment, on_delay_s: float, is_hidden: bool) -> None:
        """One that `is_hidden` by another is not seen to chatter, and so earns no longer off-delay."""
        margins = {WARNING: symptom.warning_db, ALARM: symptom.alarm_db} if symptom else {}
        reached = max((level for level, db in margins.items() if db >= 0), default=NORMAL)
        kept = max((level for level, db in margins.items() if db >= -DEADBAND_DB), default=NORMAL)
        if symptom and kept:
            self.symptom = symptom
        if reached >= max(self.level, WARNING) and moment.state is not None:
            self.states.add(moment.state)
        is_comparable = moment.state in self.states or not self.states
        absent_s = moment.seconds * (1 if is_comparable else OTHER_STATE)

        due = NORMAL
        for level in (WARNING, ALARM):
            is_over = reached >= level
            has_lasted = self.over.setdefault(level, Lasting()).count(
                is_over, moment.seconds if is_over else absent_s, on_delay_s
            )
            if is_over and (has_lasted or self.symptom.has_lasted):
                due = level
        if due > self.level:
            if not self.level:
                chatter_s = 0.0 if is_hidden else min(CHATTER * self.off_delay_s, LONGEST_OFF_DELAY_S)
                self.off_delay_s = chatter_s or OFF_DELAYS * on_delay_s
            self.since = moment.time
            self.level = due
        self.under_s = 0.0 if self.level and kept >= self.level else self.under_s + absent_s
        off_delay_s = self.off_delay_s * (ALARM_OFF_DELAYS if self.level == ALARM else 1)
        if self.level and self.under_s >= off_delay_s - 1e-6:
            self.level = kept
            self.under_s = 0.0
        elif not self.level and self.under_s >= CHATTER * self.off_delay_s:
            self.off_delay_s = 0.0

    def explains(self, other: "Alarm") -> bool:
        return self.level >= other.level and self.symptom.kind in other.symptom.explained_by

    @property
    def is_clearing(self) -> bool:
        return self.under_s > self.off_delay_s / CHATTER

    @property
    def is_pending(self) -> bool:
        return any(each.share for each in self.over.values())


class Acknowledgement(NamedTuple):
    severity: Severity
    name: str


class Alarms(Struct, kw_only=True):
    by_detector: dict[str, dict[FindingKind, Alarm]] = {}
    acknowledged: dict[FindingKind, Acknowledgement] = {}

    def update(self, symptoms: Symptoms, moment: Moment, on_delay_s: float, has_baseline: bool) -> None:
        for detector, found in symptoms.items():
            if not found and detector not in self.by_detector:
                continue
            alarms = self.by_detector.setdefault(detector, {})
            worst = {symptom.kind: symptom for symptom in sorted(found, key=lambda symptom: symptom.warning_db)}
            for kind, symptom in worst.items():
                if kind not in alarms and symptom.warning_db >= 0:
                    alarms[kind] = Alarm(symptom=symptom, as_found=not has_baseline)
            for kind, alarm in list(alarms.items()):
                if kind in worst or alarm.symptom.channel not in moment.blind:
                    is_hidden = any(other.level and other.explains(alarm) for other in self.all())
                    alarm.update(worst.get(kind), moment, on_delay_s, is_hidden)
                if not (alarm.level or alarm.is_pending or alarm.off_delay_s):
                    del alarms[kind]
            if not alarms:
                del self.by_detector[detector]
        severities = {finding.kind: finding.severity for finding in self.findings()} if self.acknowledged else {}
        self.acknowledged = {
            kind: seen._replace(severity=severities[kind])
            for kind, seen in self.acknowledged.items()
            if severities.get(kind) in ("warning", seen.severity)
        }

    def findings(self) -> tuple[Finding, ...]:
        """Worst first, and one of each kind."""
        by_kind: dict[FindingKind, list[Alarm]] = {}
        for alarm in self._shown():
            by_kind.setdefault(alarm.symptom.kind, []).append(alarm)
        return tuple(self._finding(kind, alarms) for kind, alarms in by_kind.items())

    def cause(self) -> Cause | None:
        return next((alarm.symptom.cause for alarm in self._shown() if alarm.symptom.cause), None)

    def level_of(self, detector: str) -> int:
        return max((alarm.level for alarm in self.by_detector.get(detector, {}).values()), default=NORMAL)

    def all(self) -> list[Alarm]:
        return [alarm for alarms in self.by_detector.values() for alarm in alarms.values()]

    def clear(self, *detectors: str) -> None:
        for detector in detectors:
            self.by_detector.pop(detector, None)

    def shorten_off_delay(self, kind: FindingKind, on_delay_s: float) -> None:
        for alarm in self.all():
            if alarm.symptom.kind == kind:
                alarm.off_delay_s = OFF_DELAYS * on_delay_s if alarm.level else 0.0

    def acknowledge(self, findings: Sequence[Finding], name: str) -> None:
        self.acknowledged |= {finding.kind: Acknowledgement(finding.severity, name) for finding in findings}

    def _shown(self) -> list[Alarm]:
        """Those that are set, worst first, but for any that another explains."""
        alarms = [alarm for alarm in self.all() if alarm.level]
        shown = [alarm for alarm in alarms if not any(other.explains(alarm) for other in alarms)]
        return sorted(shown, key=lambda alarm: (-alarm.level, KINDS.index(alarm.symptom.kind)))

    def _finding(self, kind: FindingKind, alarms: Sequence[Alarm]) -> Finding:
        reasons = (alarm.symptom.reason + (", when last seen" if alarm.is_clearing else "") for alarm in alarms)
        seen = self.acknowledged.get(kind)
        return Finding(
            kind=kind,
            severity=SEVERITIES[alarms[0].level],
            since=min(alarm.since for alarm in alarms if alarm.level == alarms[0].level),
            acknowledged=seen is not None,
            acknowledged_by=seen and seen.name,
            reason="; ".join(reasons),
            advice=alarms[0].symptom.advice,
        )
