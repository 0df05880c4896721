"""The overview's addresses, and its weekly report. All are read-only, and all links to itself are relative."""

import io
import math
import re
import time
from collections import Counter
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from flask import Flask, Response, request

from bearingd.codes import STAGES
from bearingd.messages import unix_time
from bearingd.web.markup import STATIC, templates
from bearingd.web.overview.board import AssetRow, Board, Survey
from bearingd.web.phrases import STATES
from bearingd.web.responses import base_app, download, live_update
from bearingd.web.verdict import BLIND, RAISED

ROWS_A_PAGE = 100  # a browser redraws this many in a few milliseconds
LISTED_GATEWAYS = 200
LONGEST_FILTER = 200
WEEK_S = 7 * 86400
UNWATCHED = ("offline", "silent", *BLIND)

SHOWN = {
    "all": "All assets",
    "findings": "Warnings and alarms",
    "unacknowledged": "Not acknowledged",
    "unwatched": "Not being watched",
}


def create_app(board: Board, loopback: bool) -> Flask:
    app = base_app(loopback)
    page = templates.get_template("plant.html")

    @lru_cache(maxsize=1)
    def survey_at(_second: int) -> Survey:
        """Once a second, however many are looking."""
        return board.survey(loopback)

    def context() -> dict[str, Any]:
        return _page_context(survey_at(int(time.monotonic())))

    @app.get("/")
    def overview() -> str:
        return page.render(context())

    @app.get("/live")
    def live() -> Response:
        return live_update(page, context(), ("summary", "assets", "gateways"))

    @app.get("/report.html")
    def report() -> Response:
        text = weekly_report(board.survey(on_loopback=False))
        return download(io.BytesIO(text.encode()), time.strftime("bearingd-%G-week-%V.html"), "text/html")

    @app.get("/metrics")
    def scrape() -> Response:
        from bearingd.web.metrics import Heard, metrics  # an extra

        survey = survey_at(int(time.monotonic()))
        gateways = {row.name: row.diagnostics if row.presence == "online" else None for row in survey.gateways}
        return metrics(gateways, [Heard(row.gateway, row.health, row.is_fresh) for row in survey.assets])

    return app


def weekly_report(survey: Survey) -> str:
    """Every asset as it is now, in one file. With nothing stored, the week is told by when each finding began."""
    now_s = time.time()
    groups: dict[str, list[AssetRow]] = {"New this week": [], "Older findings": [], "Not watched": [], "Others": []}
    new, older, unwatched, others = groups.values()
    for row in survey.assets:
        if any(now_s - unix_time(finding.since) <= WEEK_S for finding in row.health.findings):
            new.append(row)
        elif row.verdict.state in RAISED:
            older.append(row)
        elif not _is_shown(row, "unwatched"):
            others.append(row)
        if _is_shown(row, "unwatched"):  # also if it has a finding, which may have grown since
            unwatched.append(row)
    style = (STATIC / "style.css").read_text("utf-8")
    return templates.get_template("plant_report.html").render(survey=survey, groups=groups, now_s=now_s, style=style)


def _page_context(survey: Survey) -> dict[str, Any]:
    text = request.args.get("q", "")[:LONGEST_FILTER]
    shown = request.args.get("show", "all")
    words = re.sub(r"stage (\d)", r"stage-\1", text.casefold()).split()  # a lone digit would match many names
    matching = [row for row in survey.assets if _is_shown(row, shown) and _matches(row, words)]
    pages = max(math.ceil(len(matching) / ROWS_A_PAGE), 1)
    number = min(max(request.args.get("page", 1, type=int), 1), pages)
    start = (number - 1) * ROWS_A_PAGE
    return {
        "gateway": "all gateways",
        "stale_s": None,
        "survey": survey,
        "presences": Counter(gateway.presence for gateway in survey.gateways),
        "listed_gateways": LISTED_GATEWAYS,
        "text": text,
        "shown": shown,
        "choices": SHOWN,
        "query": urlencode({"q": text, "show": shown}),
        "rows": matching[start : start + ROWS_A_PAGE],
        "matching": len(matching),
        "start": start,
        "number": number,
        "pages": pages,
    }


def _is_shown(row: AssetRow, shown: str) -> bool:
    said = row.verdict
    findings = row.health.findings
    if shown == "findings":
        return said.state in RAISED
    if shown == "unacknowledged":
        return said.state in RAISED and not (findings and all(finding.acknowledged for finding in findings))
    if shown == "unwatched":
        blind = any(finding.kind == "unwatched" for finding in findings)
        return blind or any(state in UNWATCHED for state in (said.state, *said.flags))
    return True


def _matches(row: AssetRow, words: list[str]) -> bool:
    """Every word is in the asset's or the gateway's name, a state, the stage, or a finding's kind or title."""
    if not words:
        return True
    said = row.verdict
    findings = (f"{concern.title} {concern.finding.kind}" for concern in said.concerns)
    states = (STATES[state] for state in (said.state, *said.flags))
    stage = f"stage-{row.health.stage} {STAGES[row.health.stage].words}" if row.health.stage else ""
    text = " ".join((row.gateway, row.health.asset, *states, *said.flags, stage, *findings)).casefold()
    return all(word in text for word in words)
