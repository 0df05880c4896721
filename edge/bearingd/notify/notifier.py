"""Looks for trouble once a second, and sends what is due. Each address has a thread while it is being sent to."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import structlog

from bearingd.config.notify import NotifyConfig
from bearingd.notify.ledger import Ledger, Observed, Waiting
from bearingd.notify.notice import compose

if TYPE_CHECKING:
    from bearingd.notify.addresses import Address

LOOK_S = 1.0
RETRY_SHARE = 0.5  # of the outage so far
LONGEST_RETRY_S = 600.0
CLOSE_S = 0.3  # for a message that is on its way, which would otherwise be sent again after the restart

log = structlog.get_logger()


def load_addresses(config: NotifyConfig | None) -> list[Address]:
    """Raises ConfigError. Apprise is imported only if there are any."""
    if config is None:
        return []
    from bearingd.notify.addresses import read_addresses

    return read_addresses(config)


@dataclass
class _Delivery:
    address: Address
    thread: threading.Thread | None = None
    failing_since: float | None = None
    retry_at: float = 0.0


class Notifier:
    """Idle until it is given addresses. `observe` is called on its own thread, and the ledger is kept at `path`."""

    def __init__(self, path: Path, observe: Callable[[], Observed]) -> None:
        self._path = path
        self._observe = observe
        self._deliveries: dict[str, _Delivery] = {}  # by the address's key
        self._lock = threading.Lock()  # guards the ledger and its file
        self._fault: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="notify", daemon=True)

    def use(self, config: NotifyConfig | None, addresses: Sequence[Address]) -> None:
        """An address that is new gets whatever still waits for another."""
        self._deliveries = {each.key: self._deliveries.get(each.key) or _Delivery(each) for each in addresses}
        if config:
            self._gather_s = config.gather_seconds
            if not self._thread.is_alive():
                self._ledger = self._load()
                self._thread.start()

    @property
    def problem(self) -> str | None:
        failing = [each.address.name for each in self._deliveries.values() if each.failing_since is not None]
        return f"notifications to {', '.join(failing)} fail: try `bearingd check --notify`" if failing else self._fault

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(CLOSE_S)

    def _run(self) -> None:
        while not self._closing.wait(LOOK_S):
            try:
                if self._deliveries:
                    self._look()
                self._fault = None
            except Exception as error:  # this thread must outlive any fault, or nobody would be told again
                if not self._fault:
                    log.exception("notifications failed")
                self._fault = f"notifications have an internal error: {type(error).__name__}"
        with self._lock:
            self._save()
        for delivery in self._deliveries.values():
            if delivery.thread:
                delivery.thread.join()

    def _look(self) -> None:
        observed = self._observe()
        with self._lock:
            if self._ledger.note(observed, LOOK_S, self._gather_s):
                self._save()
            for key, delivery in self._deliveries.items():
                is_busy = delivery.thread and delivery.thread.is_alive()
                if not is_busy and time.monotonic() >= delivery.retry_at and (messages := self._ledger.due(key)):
                    delivery.thread = threading.Thread(target=self._deliver, args=(delivery, messages), daemon=True)
                    delivery.thread.start()

    def _deliver(self, delivery: _Delivery, messages: list[list[Waiting]]) -> None:
        """Tries them all, so that one which the server refuses holds up no other."""
        address = delivery.address
        failed = False
        for message in messages:
            if self._closing.is_set():
                return
            notice = compose(message[0].id, [waiting.trouble for waiting in message])
            if address.send(notice):  # the cause is not logged: a server may have quoted the secret in any form
                failed = True
                continue
            with self._lock:
                self._ledger.mark_sent(message, address.key, self._deliveries)
                self._save()
            log.info("notification sent", to=address.name, title=notice.title)
        now = time.monotonic()
        if not failed:
            delivery.failing_since = None
        elif delivery.failing_since is None:
            delivery.failing_since = now
            log.warning("a notification was not taken, and will be tried again", to=address.name)
        else:
            delivery.retry_at = now + min(RETRY_SHARE * (now - delivery.failing_since), LONGEST_RETRY_S)

    def _load(self) -> Ledger:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Ledger)
        except FileNotFoundError:
            return Ledger()
        except (OSError, ValueError) as error:
            log.warning("the record of notifications is lost, so standing findings are sent again", problem=str(error))
            return Ledger()

    def _save(self) -> None:
        partial = self._path.with_suffix(".partial")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(msgspec.json.encode(self._ledger))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
        except OSError as error:
            log.warning("notifications go on, but a restart may repeat or lose one", problem=str(error))
