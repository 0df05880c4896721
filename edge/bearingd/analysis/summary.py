"""What is kept of an analysis, in bounded memory, for its verdict and its report."""

import math
import textwrap
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

import numpy as np
from msgspec.structs import asdict, replace

from bearingd.analysis.steps import Analysis, Step
from bearingd.dsp.ring import SHORTEST_WINDOW_S
from bearingd.messages import SCHEMA, ChannelReading, Event, Health, Zone
from bearingd.samples import Floats
from bearingd.storage.events import most_important
from bearingd.storage.summary import MEASURED_QUALITIES, Summary
from bearingd.web.facts import LEVELS, cited_lines, describe_strikes, facts, highest
from bearingd.web.phrases import STATES
from bearingd.web.verdict import BLIND, Concern, Recorded, Verdict, concerns, verdict
from bearingd.web.view import AssetRecord, Inspection
from bearingd.web.wording import duration, figure, moment

if TYPE_CHECKING:
    from bearingd.web.report import Section

TREND_POINTS = 2000  # about one a pixel; past it, each two become one
EVENTS_KEPT = 1000
WAVEFORM_WINDOWS = 5  # four whole seconds, for lines 0.25 Hz apart, and the part-second at a recording's end
TEXT_WIDTH = 110
LISTED_LINES = 3
AMPLITUDES = tuple(name for name in ChannelReading.__struct_fields__ if name.endswith(("_g", "_mm_s")))


class OverallLevels:
    """One channel's levels over many windows: the highest peak, the pooled kurtosis, and the RMS of the others."""

    def __init__(self) -> None:
        self._squares: defaultdict[str, float] = defaultdict(float)
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._fourth_powers = 0.0
        self._peak_g = 0.0

    def add(self, reading: ChannelReading, length_s: float) -> None:
        for name in AMPLITUDES:
            if (value := getattr(reading, name)) is not None:
                self._squares[name] += length_s * value**2
                self._seconds[name] += length_s
        self._fourth_powers += length_s * (reading.kurtosis or 0.0) * (reading.rms_g or 0.0) ** 4
        self._peak_g = max(self._peak_g, reading.peak_g or 0.0)

    def applied_to(self, last: ChannelReading) -> ChannelReading:
        levels = {name: math.sqrt(self._squares[name] / length_s) for name, length_s in self._seconds.items()}
        if not levels.get("rms_g"):
            return last
        kurtosis = self._fourth_powers / self._seconds["rms_g"] / levels["rms_g"] ** 4
        return replace(last, **levels | {"peak_g": self._peak_g, "kurtosis": kurtosis or None})


class RecordingSummary:
    _newest: Health
    _last_judged: Health  # or the newest, if none was. A run to failure ends at rest

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._dated = analysis.recording.start_s is not None
        self._steps = 0
        self._trend: list[tuple[float, Summary]] = []  # each with the time of its first step
        self._steps_a_point = 1
        self._end_s = 0.0
        self._blind_s = 0.0
        self._levels: defaultdict[str, OverallLevels] = defaultdict(OverallLevels)
        self._events: list[Event] = []
        self._windows: deque[Floats] = deque(maxlen=WAVEFORM_WINDOWS)
        self._first_raised: dict[str, Concern] = {}  # by severity

    def add(self, step: Step) -> None:
        health = step.health
        if step.window is None and step.elapsed_s < SHORTEST_WINDOW_S and self._steps:
            return  # the few samples after the last whole second
        length_s = step.window.samples.shape[1] / self._analysis.recording.rate_hz if step.window else step.elapsed_s
        judged = health.assessed_at == health.time
        if judged or health.assessed_at is None:
            self._keep_waveform(step)
            self._last_judged = health
        self._newest = health
        self._end_s = step.time_s
        if judged:
            for name, reading in health.channels.items():
                if reading.quality in MEASURED_QUALITIES:
                    self._levels[name].add(reading, length_s)
        elif health.status in BLIND:
            self._blind_s += step.elapsed_s
        for title, finding in concerns(health):
            if finding.severity not in self._first_raised:
                self._first_raised[finding.severity] = Concern(title, replace(finding, since=health.time))
        self._add_to_trend(step, step.time_s - length_s)
        self._add_events(step)

    def verdict(self) -> Verdict:
        """Of the running machine, with the whole recording's levels, and the findings and sensors as they ended."""
        newest = self._newest
        running = self._last_judged
        ending = running if newest.status == "stopped" else newest
        health = replace(
            ending,
            condition=newest.condition,
            findings=newest.findings,
            rpm=running.rpm,
            rpm_source=running.rpm_source,
            rpm_found=running.rpm_found,
            channels={name: self._levels[name].applied_to(reading) for name, reading in ending.channels.items()},
        )
        health = replace(health, velocity_zone=self._zone(highest(health, "velocity_mm_s")))
        rpm = self._analysis.asset.rpm
        recorded = Recorded(
            dated=self._dated,
            first_raised=tuple(self._first_raised.values()),
            over_limits=tuple(self._over_limits(health)),
            notes=tuple(self._notes(health)),
            shaft_only_reason=self._analysis.recording.shaft_only_reason,
            given_rpm=rpm if isinstance(rpm, tuple) else (rpm,) if rpm else (),
        )
        return verdict(health, recorded)

    def record(self) -> AssetRecord:
        recording = self._analysis.recording
        trend = [summary.point(round(time_s), math.ceil(summary.covered_s)) for time_s, summary in self._trend]
        origin = "; ".join([f"{recording.path.resolve().name}: {self._what_was_read()}", *recording.notes])
        return AssetRecord(self.verdict(), self._inspection(), trend, self._events, origin)

    def report_section(self) -> "Section":
        from bearingd.web.report import section  # needs the web extra

        return section(self.record(), self._end_s)

    def text(self) -> str:
        """The verdict, for a terminal."""
        said = self.verdict()
        state = ", ".join(STATES[name] for name in (said.state, *said.flags))
        lines = [f"{said.health.asset}: {state.upper()}. {said.headline}."]
        for label, text in self._paragraphs(said):
            lines += textwrap.wrap(text, TEXT_WIDTH, initial_indent=f"  {label:18}", subsequent_indent=" " * 20)
        return "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")

    def _keep_waveform(self, step: Step) -> None:
        if step.window:
            if not (step.window.follows and self._steps and self._newest is self._last_judged):
                self._windows.clear()
            self._windows.append(step.window.samples.copy())

    def _add_to_trend(self, step: Step, start_s: float) -> None:
        if self._steps % self._steps_a_point == 0:
            if len(self._trend) == TREND_POINTS:
                for (_, earlier), (_, later) in zip(self._trend[::2], self._trend[1::2], strict=True):
                    earlier.merge(later)
                self._trend = self._trend[::2]
                self._steps_a_point *= 2
            self._trend.append((start_s, Summary()))
        self._trend[-1][1].add(step.health, step.elapsed_s)
        self._steps += 1

    def _add_events(self, step: Step) -> None:
        health = step.health
        for number, change in enumerate(step.changes):
            id_ = f"{health.seq}.{number}"
            event = Event(
                schema=SCHEMA, asset=health.asset, id=id_, time=health.time, historical=False, **asdict(change)
            )
            self._events.append(event)
        if len(self._events) > 2 * EVENTS_KEPT:
            self._events = most_important(self._events, EVENTS_KEPT)

    def _inspection(self) -> Inspection:
        analysis = self._analysis
        rows = np.concatenate(self._windows, axis=1) if self._windows else ()
        rate_hz = analysis.recording.rate_hz
        waveforms = {channel: (rate_hz, row) for channel, row in zip(analysis.channels, rows, strict=False)}
        return Inspection(self._last_judged, analysis.monitor.outlook(), waveforms)

    def _zone(self, velocity_mm_s: float | None) -> Zone | None:
        bounds = self._analysis.monitor.outlook().velocity_zones_mm_s
        zones: tuple[Zone, ...] = get_args(Zone)
        return zones[bisect(bounds, velocity_mm_s)] if bounds and velocity_mm_s is not None else None

    def _over_limits(self, health: Health) -> Iterator[str]:
        """A recording may end before a level has lasted long enough to raise a finding."""
        if health.findings:
            return
        outlook = self._analysis.monitor.outlook()
        for name, level, unit, limits in (
            ("Velocity", "velocity_mm_s", "mm/s", outlook.velocity_limits_mm_s),
            ("The impact level", "impact_g", "g", outlook.impact_limits_g),
        ):
            value = max(highest(health, level) or 0.0, highest(self._last_judged, level) or 0.0)
            if limits and value > limits[0]:
                yield f"{name} is {figure(value)} {unit}, above its warning limit of {figure(limits[0])} {unit}."

    def _notes(self, health: Health) -> Iterator[str]:
        running = self._last_judged
        if running.status != "running":
            return
        if self._blind_s:
            yield f"Not checked: {duration(self._blind_s)} without a usable signal."
        if self._newest.status == "stopped":
            yield f"The machine stops at {moment(running.time, self._dated)}; the verdict is of the time before."
        final_mm_s = highest(running, "velocity_mm_s")
        if (final_zone := self._zone(final_mm_s)) and final_zone > (health.velocity_zone or "A"):
            yield f"By the end, velocity had reached {figure(final_mm_s)} mm/s, in zone {final_zone}."

    def _paragraphs(self, said: Verdict) -> Iterator[tuple[str, str]]:
        yield "Read", self._what_was_read()
        for concern in said.concerns:
            yield STATES[concern.finding.severity], f"{concern.title}. {concern.detail}"
        yield "Why", said.reason
        if said.held_since:
            yield "Last judged", moment(said.held_since, self._dated)
        inspection = self._inspection()
        for fact in facts(said, inspection.outlook):
            value = f"{fact.value} {fact.unit}".strip()
            yield fact.label, f"{value} ({fact.detail})" if fact.detail else value
        cited = cited_lines(inspection)
        if cited.strikes:
            yield "Strikes", describe_strikes(cited.strikes)
        tallest = sorted(cited.lines, key=lambda line: -line.height_db)[:LISTED_LINES]
        lines = (
            f"{line.line} at {line.found_hz:.1f} Hz, +{line.height_db:.0f} dB on {line.channel}" for line in tallest
        )
        yield "Evidence", "; ".join(lines)
        label = "Levels"
        for name, reading in said.health.channels.items():
            if levels := ", ".join(_worded_levels(reading)):
                yield label, f"{name}: {levels}"
                label = ""
        yield "Note", " ".join(said.notes)
        yield "Next", " ".join(said.steps)

    def _what_was_read(self) -> str:
        recording = self._analysis.recording
        extent = duration(sum(summary.covered_s for _, summary in self._trend))
        if recording.interval_s:
            extent = f"{self._steps} snapshots, one every {duration(recording.interval_s)},"
        lost = f"; {recording.lost_samples} samples missing in gaps" if recording.lost_samples else ""
        return f"{extent} at {recording.rate_hz:g} Hz; {', '.join(self._analysis.channels)}, {recording.unit}{lost}"


def _worded_levels(reading: ChannelReading) -> Iterator[str]:
    for level, heading in LEVELS.items():
        if (value := getattr(reading, level)) is not None:
            name, _, unit = heading.partition(", ")
            yield "\N{NO-BREAK SPACE}".join(filter(None, (name, figure(value), unit)))
