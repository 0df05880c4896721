"""Follows a device's sample counter: across its wrap, over gaps, and through a reboot."""

from collections import deque
from typing import NamedTuple

from bearingd.samples import Block

MODULUS = 1 << 32
BACKLOG_S = 10.0  # how far samples may lag their arrival: a serial driver alone holds 4 s
STALE_S = 0.5  # a longer jump just after opening is the end of what the device had buffered, not a loss
CLOCK_ERROR = 0.02  # an RC oscillator may be this far off; a crystal is far better
SETTLE_S = 1.5  # a backlog arrives faster than real time, so the rate is not measured until it has cleared
JITTER_S = 0.25  # how unevenly samples arrive, which limits what a short measurement can show
PAUSE_S = 1.5  # a longer pause is an outage, and no part of the rate; samples are held for up to a second
RATE_MARKS = 60  # the rate is measured over about this many seconds


class Mark(NamedTuple):
    time_s: float
    sample: int


class Counter:
    """A jump is a loss if that many samples could have been taken meanwhile. Any other jump is a new stream."""

    def __init__(self, rate_hz: float) -> None:
        self.lost_samples = self.restarts = 0
        self.heard_at = -float("inf")
        self._rate_hz = rate_hz
        self._next: int | None = None
        self._joining = True
        self._joined_at = 0.0
        self.marks: deque[Mark] = deque(maxlen=RATE_MARKS)

    def rejoin(self) -> None:
        """The device has been opened."""
        self._joining = True

    def follow(self, block: Block, now: float) -> Block:
        if block.first_sample != self._next or block.fresh or self._joining:
            block = self._place(block, now)
        self._next = block.first_sample + len(block.samples)
        if now - self.heard_at > PAUSE_S:
            self.marks.clear()
        self.heard_at = now
        return block

    def _place(self, block: Block, now: float) -> Block:
        first, fresh = block.first_sample, block.fresh
        if self._joining:
            self._joining = False
            self._joined_at = now
            fresh = True
        if self._next is not None:
            jump = (first - self._next) % MODULUS
            slack_s = min(BACKLOG_S, now - self._joined_at + STALE_S)
            if jump <= (now - self.heard_at + slack_s) * self._rate_hz * (1 + CLOCK_ERROR):
                first = self._next + jump
                self.lost_samples += jump
            else:
                self.restarts += 1
                fresh = True
        if fresh:
            self.marks.clear()
        return block._replace(first_sample=first, fresh=fresh)

    def mark(self, now: float) -> None:
        """Called about once a second, to measure the rate."""
        is_news = not self.marks or self.marks[-1].time_s < self.heard_at
        if now - self.heard_at > PAUSE_S:
            self.marks.clear()
        elif self._next is not None and now - self._joined_at >= SETTLE_S and is_news:
            self.marks.append(Mark(self.heard_at, self._next))

    def measured_rate(self) -> tuple[float, bool] | None:
        """In hertz by the gateway's clock, and whether that is too far from the configured rate to be jitter."""
        if len(self.marks) < 3:
            return None
        start_s, start = self.marks[0]
        end_s, end = self.marks[-1]
        rate_hz = (end - start) / (end_s - start_s)
        return rate_hz, abs(rate_hz / self._rate_hz - 1) > CLOCK_ERROR + JITTER_S / (end_s - start_s)
