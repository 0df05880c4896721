"""The Unix socket in the state directory: one JSON request a connection, and one reply."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from bearingd.diagnostics import Diagnostics
from bearingd.errors import UserError
from bearingd.messages import Command, Health
from bearingd.storage import in_use

SOCKET = "control.sock"
LARGEST_REQUEST_BYTES = 8192
REQUEST_TIMEOUT_S = 2.0
REPLY_TIMEOUT_S = 15.0
RELOAD_TIMEOUT_S = 600.0  # a new kind of source may need kernels compiled, which takes minutes on a Pi


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A command for an asset, a reload or, with neither, a request for the gateway's status."""

    asset: str = ""
    command: Command | None = None
    reload: bool = False


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str = ""
    refused: bool = False
    status: tuple[Diagnostics, list[Health]] | None = None


@contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """By way of a descriptor, since a socket's path may not pass 107 bytes and the directory's may."""
    folder = os.open(state_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


class ControlServer:
    """Open to the daemon's user and group. The caller holds the directory's lock, so a socket found there is stale."""

    def __init__(self, state_dir: Path, answer: Callable[[Request], Reply]) -> None:
        self._path = state_dir / SOCKET
        self._answer = answer
        self._path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        with _address(state_dir) as address:
            self._listener.bind(address)
        self._path.chmod(0o660)
        self._listener.listen()
        threading.Thread(target=self._serve, name="control", daemon=True).start()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self) -> None:
        while self._listener.fileno() >= 0:
            with suppress(OSError), self._listener.accept()[0] as link, link.makefile("rb") as stream:
                link.settimeout(REQUEST_TIMEOUT_S)
                link.sendall(msgspec.json.encode(self._reply(stream.readline(LARGEST_REQUEST_BYTES + 1))))

    def _reply(self, line: bytes) -> Reply:
        try:
            if len(line) > LARGEST_REQUEST_BYTES:
                raise UserError(f"a request may not be longer than {LARGEST_REQUEST_BYTES} bytes")
            return self._answer(msgspec.json.decode(line, type=Request))
        except TimeoutError:
            return Reply("the daemon is too busy to answer: see its events for whether it obeyed", refused=True)
        except (UserError, ValueError, msgspec.DecodeError) as error:
            return Reply(str(error), refused=True)


def ask(state_dir: Path, request: Request) -> Reply:
    try:
        with socket.socket(socket.AF_UNIX) as link, _address(state_dir) as address, link.makefile("rb") as stream:
            link.settimeout(RELOAD_TIMEOUT_S if request.reload else REPLY_TIMEOUT_S)
            link.connect(address)
            link.sendall(msgspec.json.encode(request) + b"\n")
            reply = msgspec.json.decode(stream.read(), type=Reply)
    except PermissionError as error:
        raise UserError(f"this user may not reach the daemon in {state_dir}: use sudo") from error
    except (FileNotFoundError, ConnectionRefusedError) as error:
        if in_use(state_dir):
            raise UserError(f"the daemon in {state_dir} is starting, or cannot write there: see its log") from error
        raise UserError(f"no daemon is running with the state_dir {state_dir}") from error
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"the daemon in {state_dir} did not answer: {error}") from error
    if reply.refused:
        raise UserError(reply.text)
    return reply


def ask_status(state_dir: Path) -> tuple[Diagnostics, list[Health]]:
    status = ask(state_dir, Request()).status
    assert status is not None
    return status
