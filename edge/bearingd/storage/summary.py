"""Health messages folded into one point of a trend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TypeVar, get_args

from bearingd.messages import Condition, Health, Severity
from bearingd.storage.records import ChannelLevels, TrendPoint, Unwatched

T = TypeVar("T")
Number = TypeVar("Number", int, float)

MEASURED_QUALITIES = ("good", "clipped")  # a clipped reading is too low, but still the least that there was
DAMAGED = 2  # the first stage that is a finding

_CONDITIONS = get_args(Condition)
_RAISED = get_args(Severity)
_UNWATCHED = get_args(Unwatched)
_levels_of = attrgetter(*ChannelLevels._fields)


@dataclass(slots=True)
class Summary:
    """The worst condition, the last fault, speed and growth, and the highest of the rest. Each field is stored."""

    covered_s: float = 0.0
    running_s: float = 0.0
    condition: Condition | None = None
    fault: str | None = None
    hi: float | None = None
    rpm: float | None = None
    rms_g: float | None = None
    peak_g: float | None = None
    velocity_mm_s: float | None = None
    watched_s: float = 0.0
    unwatched: Unwatched | None = None
    temperature_c: float | None = None
    stage: int | None = None
    doubling_days: float | None = None
    channels: dict[str, ChannelLevels] = field(default_factory=dict)

    def add(self, health: Health, length_s: float) -> None:
        """A message holds its last verdict while nothing is judged. Of that, only bad news is kept."""
        unwatched = _why_unwatched(health)
        self.covered_s += length_s
        self.unwatched = _worse(self.unwatched, unwatched, _UNWATCHED)
        self.temperature_c = _higher(self.temperature_c, health.temperature_c)
        if not unwatched:
            self.watched_s += length_s
            self.hi = _higher(self.hi, health.hi)
            self.doubling_days = health.doubling_days
        if not unwatched or (health.stage or 0) >= DAMAGED:
            self.stage = _higher(self.stage, health.stage)
        if not unwatched or health.condition in _RAISED:
            self.condition = _worse(self.condition, health.condition, _CONDITIONS)
            self.fault = health.fault
        if health.status == "running":
            self.running_s += length_s
            self.rpm = health.rpm
        if health.status == "running" and not health.maintenance:
            for name, reading in health.channels.items():
                if reading.quality in MEASURED_QUALITIES:
                    self._add_channel(name, ChannelLevels._make(_levels_of(reading)))

    def merge(self, later: "Summary") -> None:
        self.covered_s += later.covered_s
        self.running_s += later.running_s
        self.watched_s += later.watched_s
        self.unwatched = _worse(self.unwatched, later.unwatched, _UNWATCHED)
        self.condition = _worse(self.condition, later.condition, _CONDITIONS)
        self.fault = later.fault or self.fault
        self.hi = _higher(self.hi, later.hi)
        self.temperature_c = _higher(self.temperature_c, later.temperature_c)
        self.stage = _higher(self.stage, later.stage)
        if later.watched_s:
            self.doubling_days = later.doubling_days
        if later.running_s:
            self.rpm = later.rpm
        self._add_overall(later)
        for name, levels in later.channels.items():
            self._add_channel(name, levels)

    def point(self, time_s: int, length_s: int) -> TrendPoint:
        watched = self.watched_s > 0
        has_verdict = watched or self.condition in _RAISED  # format 1 also stored a held `ok`, and its `hi`
        return TrendPoint(
            time_s=time_s,
            length_s=length_s,
            running_share=_share(self.running_s, self.covered_s),
            condition=self.condition if has_verdict else None,
            fault=self.fault if has_verdict else None,
            hi=self.hi if watched else None,
            rpm=self.rpm,
            rms_g=self.rms_g,
            peak_g=self.peak_g,
            velocity_mm_s=self.velocity_mm_s,
            status="running" if watched else self.unwatched or "unwatched",
            watched_share=_share(self.watched_s, length_s),
            unwatched=self.unwatched,
            temperature_c=self.temperature_c,
            stage=self.stage,
            doubling_days=self.doubling_days,
            channels=dict(self.channels),
        )

    def _add_channel(self, name: str, levels: ChannelLevels) -> None:
        self._add_overall(levels)
        self.channels[name] = ChannelLevels._make(map(_higher, self.channels.get(name, levels), levels))

    def _add_overall(self, levels: "ChannelLevels | Summary") -> None:
        self.rms_g = _higher(self.rms_g, levels.rms_g)
        self.peak_g = _higher(self.peak_g, levels.peak_g)
        self.velocity_mm_s = _higher(self.velocity_mm_s, levels.velocity_mm_s)


def _why_unwatched(health: Health) -> Unwatched | None:
    if health.maintenance:
        return "maintenance"
    if health.status != "running":
        return health.status
    return "unwatched" if any(finding.kind == "unwatched" for finding in health.findings) else None


def _higher(first: Number | None, second: Number | None) -> Number | None:
    return first if second is None or (first is not None and first > second) else second


def _worse(first: T | None, second: T | None, order: Sequence[T]) -> T | None:
    return max(first, second, key=order.index) if first and second else first or second


def _share(part_s: float, whole_s: float) -> float:
    return min(round(part_s / whole_s, 3), 1.0) if whole_s else 0.0
