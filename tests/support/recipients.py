"""A real SMTP server and a webhook, on loopback."""

import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support import free_port

TOKEN = "s3cret-t0ken"


class Mailbox:
    """Refuses connections until `start`. `mails` are parsed messages."""

    def __init__(self):
        self.port, self.mails, self._server = free_port(), [], None
        self.address = f"mailto://127.0.0.1:{self.port}?from=bearingd@plant.example&to={TOKEN}@plant.example"

    def start(self):
        self._server = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60)
        self._server.start()
        return self

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def close(self):
        if self._server:
            self._server.stop()


class Webhook:
    """`posts` are the bodies that it took, and `tries` all that came. It answers `status`, and only while `awake`."""

    def __init__(self, status=200):
        self.status, self.posts, self.tries, self.awake = status, [], [], threading.Event()
        self.awake.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                hook.tries.append(body)
                hook.awake.wait(120)
                hook.posts += [body] * (status == 200)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"json://127.0.0.1:{self._server.server_port}/hook/{TOKEN}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()
