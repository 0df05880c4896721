"""The one verdict of the terminal, the page and the report: a state, what was found, what was not checked, what to do.

It needs only a health message. The monitor words each finding and its advice.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bearingd.codes import STAGES
from bearingd.messages import Finding, Health, unix_time
from bearingd.web.phrases import (
    FAULTS,
    HEADLINES,
    RECORD_AGAIN,
    SENSOR_TROUBLES,
    STATES,
    TELL_THE_GATEWAY,
    TITLES,
    UNCHECKED,
)
from bearingd.web.wording import moment, sentence, sentences

RAISED = ("warning", "alarm")
BLIND = ("sensor_fault", "no_data")
MEASURED_SPEEDS = ("signal", "tachometer", "vibration")
EARLY_SIGNS = 1  # the stage that raises no finding
LEAST_STAGE = {"warning": 2, "alarm": 3}  # of a bearing with a finding of that severity
HELD_AFTER_S = 10.0  # a judgement older than this is shown with its date


class Concern(NamedTuple):
    """A finding under its title."""

    title: str
    finding: Finding

    @property
    def detail(self) -> str:
        """The finding's reason, without a beginning that only repeats the title."""
        return sentence(re.sub(f"^{re.escape(self.title)}(: | (?=in ))", "", self.finding.reason, flags=re.IGNORECASE))


class Recorded(NamedTuple):
    """What a whole recording tells, and its last message does not."""

    dated: bool = False
    first_raised: tuple[Concern, ...] = ()  # the first warning and the first alarm; `since` is when
    over_limits: tuple[str, ...] = ()  # a sentence for each level that is above its warning limit
    notes: tuple[str, ...] = ()
    shaft_only_reason: str = ""  # why its signal cannot show a bearing, if it cannot
    given_rpm: tuple[float, ...] = ()  # the nameplate's speed, or the ends of its range


class Verdict(NamedTuple):
    health: Health
    state: str  # a key of STATES
    flags: tuple[str, ...]  # further states that a worse one must not hide, such as a stop under an alarm
    headline: str
    reason: str  # what the findings' own reasons do not say; may be empty
    concerns: tuple[Concern, ...]
    notes: tuple[str, ...]  # what was not checked, and what else qualifies the headline
    steps: tuple[str, ...]
    held_since: str | None  # when the bearing was last judged, if that is not now
    recorded: Recorded | None

    @property
    def word(self) -> str:
        return STATES[self.state]

    @property
    def rank(self) -> int:
        return list(STATES).index(self.state)

    @property
    def dated(self) -> bool:
        return self.recorded is None or self.recorded.dated

    @property
    def sort_key(self) -> tuple[int, bool, float, float, str]:
        """Worst first. Live rows are ordered by coarse figures alone, or they would trade places on noise."""
        health = self.health
        acknowledged = all(finding.acknowledged for finding in health.findings)
        hi = round(health.hi or 0.0, 1) if self.state in RAISED else 0.0
        loudest_g = max((reading.rms_g or 0.0 for reading in health.channels.values()), default=0.0)
        return self.rank, acknowledged, -hi, -loudest_g if self.recorded else 0.0, health.asset


def verdict(health: Health, recorded: Recorded | None = None, unheard: str = "") -> Verdict:
    """`unheard` is "offline" or "silent" when the message is the last from a gateway that no longer speaks."""
    found = concerns(health)
    cleared = _cleared(health, recorded)
    states = {unheard, *_states(health, recorded, cleared)}
    state, *others = (name for name in STATES if name in states)
    flags = tuple(name for name in others if name in (unheard, *BLIND, "maintenance", "stopped"))
    held = bool(health.assessed_at) and (bool(unheard) or not is_judged_now(health))
    headline = _headline(health, state, found, cleared)
    reason = "" if recorded and health.status == "running" else _further_reason(health)
    return Verdict(
        health=health,
        state=state,
        flags=flags,
        headline=headline,
        reason="" if reason == sentence(headline) else reason,
        concerns=found,
        notes=tuple(_notes(health, recorded, cleared)),
        steps=() if state == unheard else tuple(dict.fromkeys(filter(None, _steps(health, state, recorded)))),
        held_since=health.assessed_at if held else None,
        recorded=recorded,
    )


def status_line(health: Health) -> str:
    """The verdict in one line of a terminal."""
    said = verdict(health)
    hi = "   –" if health.hi is None else f"{health.hi:.2f}"
    state = ", ".join(STATES[name] for name in (said.state, *said.flags))
    found = " ".join(sentence(concern.finding.reason) for concern in said.concerns)
    return f"{state:14} hi {hi}  {found or sentence(said.headline)}"


def concerns(health: Health) -> tuple[Concern, ...]:
    return tuple(Concern(_title(finding.kind, health.fault), finding) for finding in health.findings)


def fault_name(fault: str) -> str:
    return (FAULTS | {"normal": "None found", "unknown": "Not known"}).get(fault, fault)


def has_credible_speed(health: Health) -> bool:
    return bool(health.rpm) and health.rpm_source in MEASURED_SPEEDS and health.rpm_found is None


def is_judged_now(health: Health) -> bool:
    if health.status != "running" or health.maintenance or health.assessed_at is None:
        return False
    return unix_time(health.time) - unix_time(health.assessed_at) <= HELD_AFTER_S


def _title(kind: str, fault: str) -> str:
    if kind != "bearing" or fault in ("normal", "unknown"):
        return TITLES[kind]
    return FAULTS.get(fault, f"Classified as “{fault}”")


def _further_reason(health: Health) -> str:
    """What the message's reason says beyond its findings, such as why it is not judged now."""
    reason = health.reason
    for finding in health.findings:
        reason = reason.replace(f"{finding.severity} for {finding.reason}", "").replace(finding.reason, "")
    told = " ".join(finding.reason for finding in health.findings)
    return sentence("; ".join(part for part in reason.split("; ") if part and part not in told))


def _why_unchecked(health: Health) -> str | None:
    """A key of UNCHECKED, unless defects were named or ruled out."""
    if health.rpm_found and health.fault in ("normal", "unknown") and health.unknown_because != "low_bandwidth":
        return "two_speeds"
    if health.fault == "unknown":
        if health.unknown_because == "no_speed" and health.rpm_source == "nominal":
            return "unconfirmed_speed"
        return health.unknown_because or "inconclusive"
    if health.fault == "normal" and health.status == "running" and not has_credible_speed(health):
        return "unconfirmed_speed"
    return None


def _troubled_sensors(health: Health) -> dict[str, str]:
    """At a standstill a quiet sensor tells nothing."""
    if health.status == "stopped":
        return {}
    return {name: reading.quality for name, reading in health.channels.items() if reading.quality != "good"}


def _has_finding(health: Health, kind: str) -> bool:
    return any(finding.kind == kind for finding in health.findings)


def _cleared(health: Health, recorded: Recorded | None) -> Concern | None:
    """The gravest thing that a recording raised, if it ends better than that."""
    raised = {concern.finding.severity: concern for concern in recorded.first_raised} if recorded else {}
    if health.condition == "alarm":
        return None
    return raised.get("alarm") or (None if health.condition == "warning" else raised.get("warning"))


def _states(health: Health, recorded: Recorded | None, cleared: Concern | None) -> Iterator[str]:
    """Every state that applies. The last is green only if all was checked, and all was found sound."""
    yield health.status
    if health.condition in RAISED:
        yield health.condition
    if health.maintenance:
        yield "maintenance"
    if cleared or (recorded and recorded.over_limits):
        yield "recheck"
    if health.status != "running" or health.maintenance:
        return
    if health.stage == EARLY_SIGNS:
        yield "early"
    has_baseline = health.condition != "learning"
    defects_ruled_out = health.fault == "normal" and has_credible_speed(health)
    in_doubt = bool(_troubled_sensors(health)) or health.velocity_condition in RAISED or not is_judged_now(health)
    if not has_baseline and not recorded:
        yield "learning"
    elif not has_baseline and not defects_ruled_out:
        yield "undecided"
    elif in_doubt or not defects_ruled_out:
        yield "partial"
    else:
        yield "ok" if has_baseline else "clear"


def _headline(health: Health, state: str, found: tuple[Concern, ...], cleared: Concern | None) -> str:
    if state in RAISED:  # a gateway of release 1 sends a condition without findings
        return found[0].title if found else FAULTS.get(health.fault, TITLES["vibration"])
    if state == "recheck":
        return f"An earlier {cleared.finding.severity} has cleared" if cleared else "The levels are above their limits"
    if state in ("partial", "undecided") and health.unknown_because == "low_bandwidth":
        return "The bearing was not judged"
    if state in ("partial", "undecided") and health.fault not in ("normal", "unknown"):
        return f"{fault_name(health.fault)} suspected, not yet confirmed"
    return HEADLINES[state]


def _notes(health: Health, recorded: Recorded | None, cleared: Concern | None) -> Iterator[str]:
    if health.strongest_at and health.strongest_at != health.asset:
        yield f"The defect is strongest at {health.strongest_at}: this bearing may only be feeling it."
    if health.rpm and health.rpm_found and health.status == "running":
        yield f"It is judged at {health.rpm:,.0f} rpm, but the lines also fit {health.rpm_found:,.0f} rpm."
    if recorded:
        for title, finding in recorded.first_raised:
            first = f"First {finding.severity}: {moment(finding.since, recorded.dated)}"
            if cleared and finding is cleared.finding:
                yield f"{first}, since cleared. {sentence(finding.reason or title)}"
            elif health.hi is not None:
                yield f"{first}."
        yield from recorded.over_limits
        yield from recorded.notes
    elif health.velocity_condition in RAISED and health.condition not in RAISED:
        yield f"Velocity is above its {health.velocity_condition} limit."
    if health.status == "running" and not _has_finding(health, "sensor"):
        for name, quality in _troubled_sensors(health).items():
            yield f"Sensor “{name}” {SENSOR_TROUBLES[quality].symptom}."
    if health.status == "running" and (why := _why_unchecked(health)):
        what = "The bearing was not judged" if why == "low_bandwidth" else "No defect could be named or ruled out"
        yield f"{what}: {(recorded and recorded.shaft_only_reason) or UNCHECKED[why].because}."
    if recorded and health.condition == "learning" and health.status == "running" and not recorded.shaft_only_reason:
        yield "Growth was not judged: the recording has too little running time for a baseline."


def _advice(finding: Finding, stage: int | None, is_recorded: bool) -> str:
    """The monitor's, less what does not hold here. A bearing's is never milder than its stage or its severity."""
    said = sentences(finding.advice)
    if finding.kind == "bearing":
        reached = max(stage or 0, LEAST_STAGE[finding.severity])
        milder = " ".join(each.next_step for each in STAGES[:reached])
        is_mild = said[0] in milder or (finding.severity == "alarm" and "watch the trend" in finding.advice)
        if is_mild or (stage is not None and STAGES[reached].next_step not in finding.advice):
            said = [STAGES[reached].next_step, *(() if is_mild else said)]
        if "replaced command" not in " ".join(said):
            said.append(TELL_THE_GATEWAY)
    return " ".join(each for each in said if not (is_recorded and re.search(r"\bcommand\b", each)))


def _steps(health: Health, state: str, recorded: Recorded | None) -> Iterator[str]:
    advice = [_advice(finding, health.stage, bool(recorded)) for finding in health.findings]
    yield from advice
    if state in RAISED and not any(advice):
        yield "Inspect the machine: noise, temperature and lubricant."
    if health.stage == EARLY_SIGNS:
        yield STAGES[EARLY_SIGNS].next_step
    if state == "recheck":
        yield "Inspect the machine, and measure again soon."
    if health.status == "no_data":
        yield "Check the sensor's device, cable and power. This bearing is not watched until samples arrive."
    elif not _has_finding(health, "sensor"):
        yield from (SENSOR_TROUBLES[quality].step for quality in _troubled_sensors(health).values())
    if health.status == "running" and not health.maintenance and (why := _why_unchecked(health)):
        step = UNCHECKED[why].for_recording if recorded else UNCHECKED[why].for_gateway
        if step != RECORD_AGAIN or state not in RAISED:
            yield step
    if recorded:
        yield from _recording_steps(health, state)


def _recording_steps(health: Health, state: str) -> Iterator[str]:
    if state == "stopped":
        yield "Record while the machine runs. If it was running, check the sensor and the unit (--unit)."
    elif state in ("partial", "undecided") and health.fault not in ("normal", "unknown"):
        yield RECORD_AGAIN
    elif state == "clear":
        yield "Measure again at the usual interval, and compare the levels."
        yield "Inspect the bearing if it is loud or hot: widespread wear or a damaged ball may give no clear lines."
    elif state == "ok":
        yield "This recording calls for no work on the bearing. Measure again at the usual interval."
