"""Supervises one device: opens it, reopens it with back-off, and says in words what is wrong with it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from bearingd.config.sources import FolderSource, SourceConfig
from bearingd.diagnostics import LinkState, LinkStatus
from bearingd.errors import UserError
from bearingd.samples import Block
from bearingd.sources.base import BATCH_S, SourceError, make_source
from bearingd.sources.bursts import Bursts
from bearingd.sources.counter import PAUSE_S, Counter
from bearingd.sources.rate import RateGate

REVIEW_S = 0.9  # between updates of the status: a little under the second for which samples may be held
HOLD_SLACK_S = 0.02  # held samples are given up this long after they were due
TAIL_S = 0.1  # bytes this soon after the last samples are a frame cut short, not garbage
HUNG_S = 10.0  # pyserial gives a TCP connection 5 s; nothing else should take longer to open
RETRY_S = (0.25, 5.0)  # between failed opens, doubling; a replugged sensor is back within the last
REOPEN_S = (5.0, 60.0)  # before reopening a port that gives nothing, doubling: opening resets some boards
STEADY_S = 10.0  # streaming for this long ends the back-off
MOST_RESTARTS = 8  # in a second; more leaves no stretch long enough to judge
QUEUED_READS = 200  # 10 s from a blocking source; older ones drop out, and show as a gap
READ_AHEAD = 4  # from one that can wait
NOTE_S = 15.0  # how long a reboot or heavy loss is mentioned: long enough to reach one diagnostics message
HEAVY_LOSS = 0.05  # of a second's samples; scattered, this much leaves little that is long enough to judge

JUMPING = "the counter keeps jumping: it must count samples, not frames"
LOSING = "many samples are being lost: a noisy cable, or a link too slow for the data?"
REBOOTED = "the counter started again: did the device reboot?"


class Link:
    """`poll` belongs to one loop, and never blocks or raises. All that may be slow happens on the link's own thread.

    The thread sets `_open` once the device is open, and closes it only after the loop has set `_released`.
    """

    def __init__(self, config: SourceConfig, for_judging: bool = False) -> None:
        """`for_judging`: it gives no samples whose rate is in doubt."""
        self._config = config
        self._source = make_source(config)
        if config.interval_seconds and not isinstance(config, FolderSource):
            self._source = Bursts(self._source, config.rate, config.interval_seconds)
        self.can_wait = self._source.can_wait
        self.resume = self._source.resume
        self._counter = Counter(config.rate)
        holds = for_judging and not self._source.states_rate
        self._gate = RateGate(config.rate, self._source.fast_from, holds) if self._source.fast_from else None
        self._thread = threading.Thread(target=self._supervise, name=f"link {config.label}", daemon=True)
        self._released = threading.Event()
        self._closed = threading.Event()
        self._queue: deque[list[Block] | str] = deque(maxlen=QUEUED_READS)  # blocks, and last a failure
        self._read: Callable[[int], list[Block]] = self._dequeue if self._source.blocking else self._source.read
        self._open = self._reading = False
        self._opens = 0
        self._failure: str | None = None
        self._retry_s = RETRY_S[0]
        self._reopen_s = REOPEN_S[0]
        self._since: float | None = None  # when the loop took the device, or began to wait for it
        self._review_at = self._garbage_at = self._note_until = -float("inf")
        self._reviewed_at = float("inf")
        self._seen_bytes = self._seen_restarts = self._seen_lost = 0
        self._note: str | None = None
        self._status: LinkStatus = "opening"
        self._problem: str | None = None
        self._measured_rate_hz: float | None = None

    @property
    def lost_samples(self) -> int:
        return self._counter.lost_samples

    @property
    def received_bytes(self) -> int:
        """Counted as they are decoded, so in step with the samples that `poll` has given."""
        return self._source.stats.received_bytes

    @property
    def is_open(self) -> bool:
        return self._open

    @property
    def is_measuring(self) -> bool:
        """Whether samples have come, and wait until their rate is known."""
        return self._gate is not None and self._gate.is_holding

    def start(self) -> None:
        self._thread.start()

    def state(self) -> LinkState:
        return LinkState(
            name=self._config.label,
            status=self._status,
            problem=self._problem,
            rate_hz=self._config.rate,
            measured_rate_hz=self._measured_rate_hz,
            lost_samples=self.lost_samples,
            damaged_frames=self._source.stats.damaged_frames,
            reopened=max(0, self._opens - 1),
        )

    def poll(self, now: float, wanted: int = 0) -> list[Block]:
        """What has arrived since the last call, with the counter unwrapped. `now` is monotonic time.

        A caller with no use for fewer than `wanted` samples (a second's at most) saves most of the cost by saying so:
        the device is still drained, but its bytes are held until that many have come, or should have.
        """
        blocks: list[Block] = []
        if self._open:
            if not self._reading:
                self._reading = True
                self._since = now
                self._counter.rejoin()
            due_at = self._counter.heard_at + min(wanted / self._config.rate, 1) + HOLD_SLACK_S
            holding = wanted > 0 and now < due_at and not self.is_measuring
            try:
                for block in self._read(wanted if holding else 0):
                    blocks.append(self._counter.follow(block, now))
                if holding and not blocks:
                    return blocks
            except Exception as error:  # whatever a driver raises, the other sources go on
                self._failure = _cause(error)
                self._review_at = now
                self._release(now)
            if self._gate:
                blocks = self._gate.admit(blocks, not self._reading or now - self._counter.heard_at > PAUSE_S)
            has_resumed = blocks and self._reading and self._status != "streaming"
            if has_resumed and self._problem != JUMPING:
                self._status, self._problem = "streaming", None
        if now >= self._review_at:
            self._review(now)
        return blocks

    def close(self, wait_s: float = 0.5) -> None:
        self._open = False
        self._closed.set()
        self._released.set()
        if self._thread.is_alive():
            self._thread.join(wait_s)

    def _dequeue(self, wanted: int) -> list[Block]:
        blocks: list[Block] = []
        while self._queue:
            item = self._queue.popleft()
            if isinstance(item, list):
                blocks += item
            elif blocks:  # what came before the failure is good
                self._queue.appendleft(item)
                break
            else:
                raise SourceError(item)
        return blocks

    def _release(self, now: float) -> None:
        self._open = self._reading = False
        self._since = now
        self._released.set()

    def _review(self, now: float) -> None:
        self._review_at = now + REVIEW_S
        counter = self._counter
        stats = self._source.stats
        if self._since is None:
            self._since = now
        if stats.received_bytes != self._seen_bytes and counter.heard_at + TAIL_S < self._reviewed_at:
            self._garbage_at = now
        self._reviewed_at = now
        counter.mark(now)
        waited_s = now - self._since
        quiet_s = now - max(self._since, counter.heard_at)
        self._measured_rate_hz = None
        if not self._reading:
            if self._failure or waited_s > HUNG_S:
                self._status, self._problem = "failed", self._failure or "the device hangs: replug or power-cycle it"
        elif counter.restarts - self._seen_restarts > MOST_RESTARTS:
            self._status, self._problem = "garbled", JUMPING
        elif quiet_s >= self._config.silent_s:
            self._status, self._problem = self._why_quiet(now)
            if quiet_s >= self._reopen_s and self._source.reopen_if_silent:
                self._reopen_s = min(2 * self._reopen_s, REOPEN_S[1])
                self._release(now)
        elif counter.heard_at >= self._since:
            self._status, self._problem = "streaming", self._remark(now)
            if self._gate:
                self._gate.measure(list(counter.marks))
                if self._gate.problem:
                    self._status, self._problem = "mismatch", self._gate.problem
            stats.clear_mismatch()
            if waited_s >= STEADY_S:
                self._retry_s = RETRY_S[0]
                self._reopen_s = REOPEN_S[0]
        self._seen_bytes = stats.received_bytes
        self._seen_restarts = counter.restarts
        self._seen_lost = counter.lost_samples

    def _why_quiet(self, now: float) -> tuple[LinkStatus, str]:
        stats = self._source.stats
        if now - self._garbage_at >= self._config.silent_s:
            stats.clear_mismatch()
            return "silent", self._source.silent_advice
        return ("mismatch", stats.mismatch) if stats.mismatch else ("garbled", self._source.garbled_advice)

    def _remark(self, now: float) -> str | None:
        """What is worth saying of a device that streams."""
        if self._counter.restarts != self._seen_restarts:
            self._note, self._note_until = REBOOTED, now + NOTE_S
        elif self.lost_samples - self._seen_lost > HEAVY_LOSS * self._config.rate:
            self._note, self._note_until = LOSING, now + NOTE_S
        if measured := self._counter.measured_rate():
            rate_hz, is_wrong = measured
            self._measured_rate_hz = round(rate_hz, 1)
            if is_wrong:
                return f"the rate measures {rate_hz:.0f} Hz, but the config has {self._config.rate:g} Hz"
        return self._note if now < self._note_until else None

    def _supervise(self) -> None:
        while not self._closed.is_set():
            try:
                self._source.open()
            except Exception as error:  # drivers' libraries raise anything, plain Exception included
                self._failure = _cause(error)
                self._review_at = -float("inf")
            else:
                self._serve()
            with suppress(Exception):  # a device that is gone cannot be closed politely
                self._source.close()
            if self._failure:
                self._closed.wait(self._retry_s)
                self._retry_s = min(2 * self._retry_s, RETRY_S[1])

    def _serve(self) -> None:
        self._queue.clear()
        self._released.clear()
        if self._closed.is_set():
            return
        self._opens += 1
        self._failure = None
        self._open = True
        try:
            while self._source.blocking and not self._released.is_set():
                if self.can_wait and len(self._queue) >= READ_AHEAD:
                    self._released.wait(BATCH_S)
                elif blocks := self._source.read():
                    self._queue.append(blocks)
        except Exception as error:  # as text: its traceback would keep the driver's handles alive past `close`
            self._queue.append(_cause(error))
        self._released.wait()


def close_all(links: Iterable[Link], wait_s: float = 1.0) -> None:
    """Closes links together, so that any number of hung devices cost `wait_s` in all."""
    deadline = time.monotonic() + wait_s
    closing = list(links)
    for link in closing:
        link.close(0)
    for link in closing:
        link.close(max(0, deadline - time.monotonic()))


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, SourceError | UserError) else f"{type(error).__name__}: {error}"
