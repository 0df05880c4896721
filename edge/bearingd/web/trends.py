"""The numbers behind the charts of a history. Time that nobody watched is a gap in every line."""

from collections.abc import Iterable, Iterator, Sequence

from bearingd.messages import Event, unix_time
from bearingd.monitor.outlook import Outlook
from bearingd.storage.events import most_important
from bearingd.storage.records import TrendPoint
from bearingd.storage.summary import Summary
from bearingd.web.curves import Chart

MARKED_EVENTS = 120
STORE_LAG_S = 90  # the stored trend ends up to a minute before the present, and that is no gap
MOSTLY_WATCHED = 0.5  # a point of which less was watched is shaded, though it has a value
# Each chart's lines: the name in the legend, and the level.
CHARTS = {
    "stage": {"Stage": "stage"},
    "levels": {"Velocity": "velocity_mm_s", "1×": "velocity_1x_mm_s", "2×": "velocity_2x_mm_s"},
    "acceleration": {"RMS": "rms_g", "Impacts": "impact_g"},
    "defects": {"BPFO": "bpfo_g", "BPFI": "bpfi_g", "2×BSF": "bsf_g", "FTF": "ftf_g"},
    "speed": {"Speed": "rpm"},
    "temperature": {"Temperature": "temperature_c"},
}


def trend_charts(
    points: Sequence[TrendPoint], events: Sequence[Event], outlook: Outlook, end_s: float, dated: bool
) -> dict[str, Chart]:
    """`trend` has the times and `hi`. Each other chart is there only if it has a value to show."""
    points = list(_with_gaps(points))
    trend = {
        "dated": dated,
        # A point holds its period's highest, so it stands at the period's end: else a line would rise before its event.
        "times": [min(point.time_s + point.length_s, max(end_s, point.time_s)) for point in points],
        "hi": _rounded(point.hi for point in points),
        "warning": outlook.warning_hi,
        "alarm": outlook.alarm_hi,
        "unwatched": _unwatched(points, end_s),
        # The newest points get their channels' levels up to a minute late. Lines are drawn across them.
        "pending": [
            index
            for index, point in enumerate(points)
            if point.status == "running" and not point.channels and end_s - point.time_s < STORE_LAG_S
        ],
        "events": [
            {"time": unix_time(event.time), "kind": event.kind, "to": event.after, "reason": event.reason}
            for event in most_important(events, MARKED_EVENTS)
        ],
    }
    charts: dict[str, Chart] = {"trend": trend}
    for key, levels in CHARTS.items():
        lines = {name: _rounded(_level(point, level) for point in points) for name, level in levels.items()}
        lines = {name: values for name, values in lines.items() if any(value is not None for value in values)}
        if lines:
            charts[key] = {"lines": lines}
    if "levels" in charts:
        charts["levels"]["limits"] = outlook.velocity_limits_mm_s
    return charts


def without_repeats(events: Sequence[Event]) -> list[Event]:
    """A finding that raises the condition makes two events with one reason. A reader needs the finding's."""
    raised = {(event.time, event.after) for event in events if event.kind == "finding"}
    return [event for event in events if event.kind != "condition" or (event.time, event.after) not in raised]


def _with_gaps(points: Sequence[TrendPoint]) -> Iterator[TrendPoint]:
    """The store marks its own gaps, but not one before the present, and a folder of snapshots may have some too."""
    for previous, point in zip([None, *points], points, strict=False):
        end_s = previous.time_s + previous.length_s if previous else point.time_s
        if point.time_s - end_s > max(STORE_LAG_S, point.length_s):
            yield Summary(unwatched="no_data").point(end_s, point.time_s - end_s)
        yield point


def _level(point: TrendPoint, level: str) -> float | None:
    """Of the sensor at which it is highest."""
    if level in TrendPoint._fields:
        value: float | None = getattr(point, level)
        return value
    values = (getattr(levels, level) for levels in point.channels.values())
    return max((value for value in values if value is not None), default=None)


def _unwatched(points: Sequence[TrendPoint], end_s: float) -> list[tuple[float, float, str]]:
    """The start, end and cause of each stretch in which a machine could have run unseen."""
    stretches: list[tuple[float, float, str]] = []
    previous = None
    for point in points:
        cause = point.unwatched if point.watched_share < MOSTLY_WATCHED else None
        if cause and cause != "stopped":
            start_s = stretches.pop()[0] if cause == previous else point.time_s
            stretches.append((start_s, min(point.time_s + point.length_s, end_s), cause))
        previous = cause
    return stretches


def _rounded(values: Iterable[float | None]) -> list[float | None]:
    return [None if value is None else float(f"{value:.4g}") for value in values]
