"""The page's addresses. All are read-only, and all links are relative, so a proxy may put them under any prefix."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TextIO, cast

from flask import Flask, Response, abort, request, send_file
from werkzeug.exceptions import NotFound

from bearingd.errors import UserError
from bearingd.messages import Health, unix_time
from bearingd.storage import History
from bearingd.storage.captures import CaptureInfo
from bearingd.storage.events import most_important
from bearingd.storage.export import write_events_csv, write_history_csv
from bearingd.storage.summary import Summary
from bearingd.web import capture_views, report
from bearingd.web.curves import Chart, signal_charts
from bearingd.web.installed import plotly_js
from bearingd.web.markup import templates
from bearingd.web.pacing import PacedFile, Pacer
from bearingd.web.responses import base_app, download, live_update
from bearingd.web.trends import trend_charts, without_repeats
from bearingd.web.verdict import verdict
from bearingd.web.view import AssetRecord, Gateway, Inspection

SPANS_S = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400, "year": 365 * 86400}
STALE_S = 10.0  # messages come once a second
LISTED_EVENTS = 200
ASSET_BLOCKS = ("verdict", "evidence", "signals", "sensor_choice", "sensors", "gateway")


def create_app(gateway: Gateway, loopback: bool) -> Flask:
    app = base_app(loopback)
    pages = _Pages(gateway)
    views: dict[str, Callable[[], Response | str]] = {
        "/": pages.overview,
        "/asset": pages.asset,
        "/live/overview": pages.live_overview,
        "/live/asset": pages.live_asset,
        "/live/history": pages.live_history,
        "/live/captures": pages.live_captures,
        "/live/waterfall": pages.live_waterfall,
        "/history.csv": partial(pages.csv, "history", write_history_csv),
        "/events.csv": partial(pages.csv, "events", write_events_csv),
        "/report.html": pages.report,
        "/capture": pages.capture,
        "/capture.wav": pages.sound,
        "/metrics": pages.metrics,
    }
    for path, view in views.items():
        app.get(path, endpoint=path)(pages.paced(view))
    app.get("/plotly.js")(lambda: send_file(plotly_js(), max_age=86400))
    return app


class _Pages:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._pacer = Pacer()

    def paced(self, view: Callable[[], Response | str]) -> Callable[[], Response | str]:
        def run() -> Response | str:
            with self._pacer:
                return view()

        return run

    def overview(self) -> str:
        gateway = self._gateway
        record = []
        with suppress(UserError):  # a store that cannot be read must not hide the present verdicts
            record = [(name, life) for name in gateway.asset_names() for life in gateway.history.lives(name)]
        record.sort(key=lambda pair: pair[1].end_s, reverse=True)
        return templates.get_template("overview.html").render(self._overview(), record=record)

    def live_overview(self) -> Response:
        return live_update(templates.get_template("overview.html"), self._overview(), ("fleet", "gateway"))

    def asset(self) -> str:
        return templates.get_template("asset.html").render(self._asset(), spans=SPANS_S)

    def live_asset(self) -> Response:
        context = self._asset()
        charts = signal_charts(context["inspection"]) if context["inspection"] else {}
        return self._update(context, ASSET_BLOCKS, charts)

    def live_history(self) -> Response:
        record, end_s = self._record()
        events = without_repeats(record.events)
        charts = trend_charts(record.trend, events, record.inspection.outlook, end_s, dated=True)
        context = {
            "events": most_important(events, LISTED_EVENTS)[::-1],
            "event_count": len(events),
            "lives": self._gateway.history.lives(self._name()),
        }
        return self._update(context, ("events", "lives"), charts)

    def live_captures(self) -> Response:
        return self._update({"captures": self._captures()[::-1]}, ("captures",))

    def live_waterfall(self) -> Response:
        """With the spectra from commissioning: both change only when the captures do."""
        kind = request.args.get("kind", "velocity")
        if kind not in capture_views.WATERFALL_KINDS:
            abort(400, f"The kind must be one of: {', '.join(capture_views.WATERFALL_KINDS)}.")
        channels = list(self._inspection().health.channels)
        captures = self._captures()
        rows = []
        for row in capture_views.waterfall_rows(captures, request.args.get("channel") or channels[0], kind):
            rows.append(row)
            self._pacer.give_way()
        charts = capture_views.commissioning_charts(captures, channels)
        return self._update({}, (), charts | {"waterfall": {"kind": kind, "rows": rows}})

    def csv(self, what: str, write: Callable[[History, str, TextIO], None]) -> Response:
        name = self._name()
        with self._paced_file() as paced:
            paced.write("\N{BYTE ORDER MARK}")  # or Excel misreads every name that is not ASCII
            write(self._gateway.history, name, cast(TextIO, paced))
        return download(paced.file, f"{name}-{what}.csv", "text/csv")

    def report(self) -> Response:
        record, end_s = self._record()
        charts = capture_views.commissioning_charts(self._captures(), list(record.inspection.health.channels))
        section = report.section(record, end_s, charts)._replace(lives=self._gateway.history.lives(self._name()))
        with self._paced_file() as paced:
            for piece in report.render([section]):
                paced.write(piece)
        return download(paced.file, f"{self._name()}-report.html", "text/html")

    def capture(self) -> Response:
        capture = self._capture()
        return download(capture.path.open("rb"), f"{capture.asset}-{capture.path.name}", "application/octet-stream")

    def sound(self) -> Response:
        """Of the channel asked for, or else the capture's first: another device's capture does not have it."""
        capture = self._capture()
        channel = request.args.get("channel", "")
        file = capture_views.sound(capture, channel if channel in capture.channels else capture.channels[0])
        if file is None:
            raise NotFound("This capture has no usable signal of that sensor.")
        return send_file(file, "audio/wav")

    def metrics(self) -> Response:
        from bearingd.web.metrics import Heard, metrics  # an extra

        name = self._gateway.name
        assets = [Heard(name, health, _age_s(health) <= STALE_S) for health in self._gateway.latest()]
        return metrics({name: self._gateway.diagnostics()}, assets)

    def _paced_file(self) -> PacedFile:
        return PacedFile(self._pacer, request.environ.get("waitress.client_disconnected", lambda: False))

    def _update(
        self, context: dict[str, Any], blocks: tuple[str, ...], charts: Mapping[str, Chart] | None = None
    ) -> Response:
        return live_update(templates.get_template("asset.html"), context | {"name": self._name()}, blocks, charts)

    def _overview(self) -> dict[str, Any]:
        healths = self._gateway.latest()
        heard = {health.asset for health in healths}
        return self._context(healths) | {
            "verdicts": sorted(map(verdict, healths), key=lambda said: said.sort_key),
            "awaited": [name for name in self._gateway.asset_names() if name not in heard],
        }

    def _asset(self) -> dict[str, Any]:
        health = self._health()
        inspection = self._inspect(health)
        if inspection:
            health = inspection.health
        context = self._context([health] if health else [])
        return context | {"name": self._name(), "said": health and verdict(health), "inspection": inspection}

    def _context(self, healths: list[Health]) -> dict[str, Any]:
        age_s = max(map(_age_s, healths), default=0.0)
        return {
            "gateway": self._gateway.name,
            "diagnostics": self._gateway.diagnostics(),
            "stale_s": age_s if age_s > STALE_S else None,
        }

    def _name(self) -> str:
        name = request.args.get("asset", "")
        if name not in self._gateway.asset_names():
            raise NotFound("This gateway has no such asset.")
        return name

    def _health(self) -> Health | None:
        """None in the first seconds after a start."""
        name = self._name()
        return next((health for health in self._gateway.latest() if health.asset == name), None)

    def _inspect(self, health: Health | None) -> Inspection | None:
        """A loop that has stalled is not asked: the page must still answer, to say so."""
        return self._gateway.inspect(health.asset) if health and _age_s(health) <= STALE_S else None

    def _inspection(self) -> Inspection:
        return self._inspect(self._health()) or abort(503, "The monitor has no present result. Try again shortly.")

    def _captures(self) -> list[CaptureInfo]:
        return self._gateway.history.captures(self._name())

    def _capture(self) -> CaptureInfo:
        """Only a file that the store lists is opened: the address never becomes a path."""
        for capture in self._captures():
            if capture.path.name == request.args.get("file") and capture.path.is_file():
                return capture
        raise NotFound("There is no such capture. The oldest are removed to keep within the disk quota.")

    def _record(self) -> tuple[AssetRecord, float]:
        """The asset with the history of the span asked for, and when that ends."""
        name = self._name()
        history = self._gateway.history
        span = request.args.get("span", "day")
        now_s = time.time()
        if span in SPANS_S:
            periods = {span: (now_s - SPANS_S[span], now_s)}
        else:
            periods = {f"life-{life.end_s:.0f}": (life.start_s or 0.0, life.end_s) for life in history.lives(name)}
        if span not in periods:
            abort(400, f"The span must be one of: {', '.join([*SPANS_S, *periods])}.")
        start_s, end_s = periods[span]
        inspection = self._inspection()
        trend = history.trend(name, start_s, end_s)
        stored_until_s = trend[-1].time_s + trend[-1].length_s if trend else 0
        if span in SPANS_S and stored_until_s <= now_s:  # the store is up to a minute behind
            present = Summary()
            present.add(inspection.health, 1.0)
            trend.append(present.point(int(now_s), 1))
        events = history.events(name, start_s, end_s)
        return AssetRecord(
            verdict(inspection.health), inspection, trend, events, f"Gateway {self._gateway.name}"
        ), end_s


def _age_s(health: Health) -> float:
    return abs(time.time() - unix_time(health.time))
