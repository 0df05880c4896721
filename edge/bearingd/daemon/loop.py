"""The one loop: polls every device, steps every monitor, and does what other threads ask of them."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from bearingd.daemon import host
from bearingd.daemon.poller import Poller
from bearingd.errors import UserError
from bearingd.storage.store import Store

T = TypeVar("T")

HOUSEKEEPING_S = 10.0  # diagnostics, and a look at the clock
JOBS_AN_ASSET = 256  # waiting at once: several times the commands that an asset is allowed in a minute
JOB_TIMEOUT_S = 10.0


class Loop:
    def __init__(self) -> None:
        self.clock_synced = host.clock_synced()
        self._most_jobs = JOBS_AN_ASSET
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._stopping = False

    def use(self, poller: Poller) -> None:
        """Before `run`, or from a job."""
        self._poller = poller
        self._most_jobs = JOBS_AN_ASSET * len(poller.runners)

    def catch_up(self) -> None:
        """From a job."""
        self._poller.catch_up(self.clock_synced)

    def stop(self) -> None:
        """From any thread or a signal handler."""
        self._stopping = True

    def post(self, job: Callable[[], T]) -> "Future[T]":
        """Has the loop run a job at its next turn, within 0.1 s. Never blocks: in a flood, the job is refused."""
        future: Future[T] = Future()
        if len(self._jobs) < self._most_jobs:
            self._jobs.append((job, future))
        else:
            future.set_exception(UserError("the daemon is busy with other requests: try again"))
        return future

    def call(self, job: Callable[[], T]) -> T:
        return self.post(job).result(JOB_TIMEOUT_S)

    def run(self, store: Store, housekeeping: Callable[[], None]) -> None:
        watchdog_s = host.watchdog_interval_s()
        housekeeping_at = 0.0
        watchdog_at = 0.0
        while not self._stopping:
            now = time.monotonic()
            has_news = self._poller.poll(now, self.clock_synced)
            if self._jobs:
                self._run_jobs()
                has_news = True
            if now >= housekeeping_at:
                if not store.alive:
                    raise RuntimeError("the store's thread has died")
                self.clock_synced = host.clock_synced()
                housekeeping_at = now + HOUSEKEEPING_S
                housekeeping()
            if watchdog_s and now >= watchdog_at:
                host.notify("WATCHDOG=1")
                watchdog_at = now + watchdog_s
            if has_news:  # last, so that the store's thread does not wake only to wait for the interpreter's lock
                store.send()
            time.sleep(max(self._poller.wake_at(now) - time.monotonic(), 0))
        self._run_jobs()  # the broker was told that these commands arrived, and will not send them again

    def _run_jobs(self) -> None:
        for _ in range(len(self._jobs)):
            job, future = self._jobs.popleft()
            try:
                future.set_result(job())
            except UserError as error:
                future.set_exception(error)
