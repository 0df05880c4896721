"""Events: each change in a message is reported once, across restarts too, and no faster than a person can read."""

import math

from bearingd.codes import STAGES
from bearingd.messages import Change, Health
from bearingd.monitor.wording import MATURITIES, QUALITIES

QUIET_S = 10.0  # a loose connector changes a channel's quality every second


class Announcer:
    def __init__(self, said: dict[str, str]) -> None:
        """`said` holds the last value reported for each subject, and is part of the asset's saved state."""
        self._said = said
        self._now_s = 0.0
        self._said_at_s: dict[str, float] = {}
        self._faulty_at_s: dict[str, float] = {}  # by channel

    def changes(self, health: Health, fault_reason: str, velocity_reason: str, elapsed_s: float) -> list[Change]:
        self._now_s += elapsed_s
        changes: list[Change] = []

        def report(subject: str, default: str | None, value: str | None, reason: str, quiet_s: float = 0.0) -> None:
            before = self._said.get(subject, default)
            if value != before and self._now_s - self._said_at_s.get(subject, -quiet_s) >= quiet_s:
                changes.append(Change(subject.partition("/")[0], before, value, reason))
                self._said_at_s[subject] = self._now_s
                self._said.pop(subject, None)
                if value not in (None, default):
                    self._said[subject] = str(value)

        running = health.status == "running"
        report("status", "running", health.status, "the machine is running" if running else health.reason, QUIET_S)
        for name, reading in health.channels.items():
            is_faulty = reading.quality != "good"
            was_faulty = self._now_s - self._faulty_at_s.get(name, -math.inf) <= max(QUIET_S, elapsed_s)
            if is_faulty:
                self._faulty_at_s[name] = self._now_s
            if running and is_faulty == was_faulty:  # one bad window is a spike, and one good one no recovery
                report(f"quality/{name}", "good", reading.quality, f"{name} {QUALITIES[reading.quality]}", QUIET_S)
        report("baseline", "learning", health.baseline, f"the baseline is {MATURITIES[health.baseline]}")
        if (self._said.get("fault"), health.fault) != ("normal", "unknown"):  # as at every change of speed
            report("fault", "unknown", health.fault, fault_reason or f"the classifier now says {health.fault}")
        if health.stage is not None:
            words, next_step = STAGES[health.stage]
            report("stage", "0", str(health.stage), f"stage {health.stage}, {words}. {next_step}".rstrip(". "))
        report("velocity", "ok", health.velocity_condition or "ok", velocity_reason)
        findings = {f"finding/{finding.kind}": finding for finding in health.findings}
        for subject, finding in findings.items():
            report(subject, None, finding.severity, f"{finding.kind}: {finding.reason}")
        for subject in [each for each in self._said if each.startswith("finding/") and each not in findings]:
            report(subject, None, None, f"{subject.partition('/')[2]}: the finding has ended")
        report("condition", "learning", health.condition, health.reason)
        return changes
