"""What every page of ours answers alike: headers, errors, downloads, and the updates that static/live.js asks for."""

import re
from collections.abc import Iterable, Mapping
from typing import IO, Any
from urllib.parse import urlsplit

import msgspec
import structlog
from flask import Flask, Response, abort, request, send_file
from jinja2 import Template
from werkzeug.exceptions import HTTPException

from bearingd.errors import UserError
from bearingd.ports import is_loopback
from bearingd.web.markup import STATIC

log = structlog.get_logger()

HEADERS = {
    # Plotly styles its SVG inline. Scripts come from this server alone.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self'; media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def base_app(loopback: bool) -> Flask:
    """Serves the static files, and has no other address yet."""
    app = Flask(__name__, static_folder=STATIC)
    last_failure = ""

    @app.before_request
    def refuse_foreign_host() -> None:
        """A web site can point its own name at 127.0.0.1, and would then be allowed to read our answers."""
        if loopback and not _names_loopback(request.headers.get("Host", "")):
            abort(421, "This page is served on loopback: open it as localhost or 127.0.0.1.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response:
        nonlocal last_failure
        if isinstance(error, HTTPException):
            return Response(f"{error.description}\n", error.code, mimetype="text/plain")
        if isinstance(error, UserError):
            return Response(f"{error}\n", 503, mimetype="text/plain")
        if repr(error) != last_failure:  # an open page asks again every two seconds
            last_failure = repr(error)
            log.error("page failed", path=request.path, exc_info=error)
        return Response("The page failed; the log has the cause.\n", 500, mimetype="text/plain")

    return app


def live_update(
    template: Template, context: dict[str, Any], blocks: Iterable[str], charts: Mapping[str, Any] | None = None
) -> Response:
    """Some blocks of a page, drawn afresh, each for the element that has its name as its id."""
    html = {name: "".join(template.blocks[name](template.new_context(context))) for name in blocks}
    body = {"html": html, "charts": charts or {}, "stale_s": context.get("stale_s")}
    return Response(msgspec.json.encode(body), mimetype="application/json")


def download(file: IO[bytes], name: str, mimetype: str) -> Response:
    return send_file(file, mimetype, as_attachment=True, download_name=re.sub(r"[^\w.-]+", "_", name))


def _names_loopback(header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{header}").hostname or "")
    except ValueError:
        return False
