"""The HTTP server. Until the first request it is a listening socket and a few sleeping threads."""

import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import structlog

from bearingd.config.gateway import WebConfig
from bearingd.errors import needs_extra
from bearingd.ports import claim_port, is_loopback
from bearingd.web.installed import package_folder, plotly_js
from bearingd.web.pacing import MOST_DOWNLOADS
from bearingd.web.view import Gateway

with needs_extra("web"):
    from waitress import wasyncore
    from waitress.server import create_server

log = structlog.get_logger()

SEND_BYTES = 128 * 1024  # waitress reads a file in pieces as large as the socket's buffer: megabytes, if left alone
SWITCH_S = 0.0005  # the loop waits this long for the interpreter after each system call while a page is being made
CLOSE_S = 5.0  # closing takes a millisecond, once a busy machine lets the server's thread run
LIMITS: dict[str, Any] = {
    "threads": MOST_DOWNLOADS + 2,  # so that long exports do not freeze the page
    "channel_request_lookahead": 1,  # without it, waitress does not notice that a client has left
    "connection_limit": 64,
    "backlog": 64,
    "max_request_header_size": 32 * 1024,  # browsers send every cookie of localhost, whoever set it
    "max_request_body_size": 1024,  # no request has a body
    "outbuf_overflow": 512 * 1024,
    "channel_timeout": 30,
    "cleanup_interval": 15,
    "asyncore_loop_timeout": 15,  # waitress would otherwise wake once a second for nothing
    "asyncore_use_poll": True,  # select() fails beyond 1,024 open files
}


class Server:
    def __init__(self, make_app: Callable[[bool], WSGIApplication], listener: socket.socket) -> None:
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"

        @cache
        def application() -> WSGIApplication:
            return make_app(is_loopback(host))

        loading = threading.Lock()

        def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            with loading:
                app = application()
            return app(environ, start_response)

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # requests queue by design
        self._sockets: dict[int, Any] = {}
        self._waitress: Any = create_server(answer, self._sockets, sockets=[listener], ident="bearingd", **LIMITS)
        self._thread = threading.Thread(target=self._waitress.run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """The port is free when this returns."""
        if self._thread.is_alive():
            self._waitress.task_dispatcher.shutdown(timeout=0.3)
            self._waitress.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
            self._thread.join(CLOSE_S)


def require_libraries() -> None:
    """A missing one is an error now, not at the first visit."""
    package_folder("flask")
    plotly_js()


def listen(config: WebConfig, table: str = "web") -> socket.socket:
    return claim_port("the page", config.host, config.port, table)


def serve(gateway: Gateway, config: WebConfig) -> Server:
    def make_app(loopback: bool) -> WSGIApplication:
        from bearingd.web.app import create_app

        return create_app(gateway, loopback)

    return serve_app(make_app, config)


def serve_app(make_app: Callable[[bool], WSGIApplication], config: WebConfig, table: str = "web") -> Server:
    """`make_app` is called at the first request, and told whether the address is loopback. Errors name `table`."""
    require_libraries()
    listener = listen(config, table)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BYTES)
    sys.setswitchinterval(min(sys.getswitchinterval(), SWITCH_S))
    server = Server(make_app, listener)
    log.info("page served", url=server.url)
    return server
