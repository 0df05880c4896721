"""One HTML file that holds everything it needs. The words read without scripts, as in a mail program's preview."""

import base64
import gzip
import hashlib
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from bearingd.errors import UserError
from bearingd.messages import Event, unix_time
from bearingd.storage.events import most_important
from bearingd.storage.lives import Life
from bearingd.web.curves import Chart, signal_charts
from bearingd.web.installed import plotly_js
from bearingd.web.markup import STATIC, templates
from bearingd.web.trends import trend_charts, without_repeats
from bearingd.web.verdict import HELD_AFTER_S, Verdict
from bearingd.web.view import AssetRecord, Inspection

PLOTLY_JS = plotly_js()
SCRIPTS = ("figures.js", "charts.js", "report.js")
CHART_BYTES = 2_500_000  # with plotly.js and the words, a report then passes a 10 MB limit on mail
LISTED_EVENTS = 30
FEWEST_POINTS = 30  # without `hi`, a shorter trend says no more than the table of sensors
MOST_SECTIONS = 200  # those past the worst 200 have only their row in the list


class Section(NamedTuple):
    """One asset's part of a report, without its samples: a manifest of any length fits in memory as these."""

    verdict: Verdict
    origin: str
    inspection: Inspection | None = None
    period_s: tuple[float, float] | None = None
    events: Sequence[Event] = ()
    event_count: int = 0
    charts: str = ""  # JSON, packed
    drawn: frozenset[str] = frozenset()
    is_past: bool = False  # whether its history ends before its verdict, as a replaced bearing's does
    lives: Sequence[Life] = ()


def section(record: AssetRecord, end_s: float, more_charts: Mapping[str, Chart] | None = None) -> Section:
    inspection = record.inspection
    trend = record.trend
    events = without_repeats(record.events)
    charts = signal_charts(inspection) | dict(more_charts or {})
    if len(trend) >= FEWEST_POINTS or any(point.hi is not None for point in trend):
        charts |= trend_charts(trend, events, inspection.outlook, end_s, record.verdict.dated)
    return Section(
        verdict=record.verdict,
        origin=record.origin,
        inspection=inspection._replace(waveforms={}),
        period_s=(trend[0].time_s, end_s) if trend else None,
        events=most_important(events, LISTED_EVENTS),
        event_count=len(events),
        charts=_base64(gzip.compress(msgspec.json.encode(charts), compresslevel=6, mtime=0)),
        drawn=frozenset(charts),
        is_past=not record.verdict.recorded and end_s < unix_time(inspection.health.time) - HELD_AFTER_S,
    )


def render(sections: Sequence[Section], failures: Sequence[tuple[str, str]] = (), title: str = "") -> Iterator[str]:
    """The file in small pieces. `failures` are the files that could not be read, and why."""
    sections = sorted(sections, key=lambda each: each.verdict.sort_key)
    spent = 0
    for index, each in enumerate(sections):
        spent += len(each.charts)
        if spent > CHART_BYTES:
            sections[index] = each._replace(charts="", drawn=frozenset())
    context: dict[str, Any] = {
        "title": title,
        "sections": sections,
        "most_sections": MOST_SECTIONS,
        "failures": failures,
        "written_s": time.time(),
        "style": (STATIC / "style.css").read_text("utf-8"),
        "script": "",
        "allowed_scripts": [],
    }
    if spent:
        script = "\n".join((STATIC / name).read_text("utf-8") for name in SCRIPTS)
        with PLOTLY_JS.open("rb") as plotly:
            digests = [hashlib.sha256(script.encode()).digest(), hashlib.file_digest(plotly, "sha256").digest()]
        context |= {"script": script, "plotly": _packed_file(PLOTLY_JS), "allowed_scripts": list(map(_base64, digests))}
    return templates.get_template("report.html").generate(context)


def write_report(path: Path, sections: Sequence[Section], failures: Sequence[tuple[str, str]] = ()) -> None:
    try:
        with path.open("w", encoding="utf-8", errors="replace") as file:  # a file's name need not be valid Unicode
            file.writelines(render(sections, failures))
    except OSError as error:
        raise UserError(f"cannot write the report to {path}: {error.strerror}") from error


def _packed_file(path: Path) -> Iterator[str]:
    """Gzip, in pieces that are each whole base64, since a gateway has no memory to spare for all of it at once."""
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS + 16)
    with path.open("rb") as file:
        while piece := file.read(2**16):
            yield _base64(packer.compress(piece))
    yield _base64(packer.flush())


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
