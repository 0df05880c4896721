"""Gathers an asset's devices, each on its own clock, into one step a second."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

from bearingd.config.sources import SILENT_S
from bearingd.dsp.ring import Ring, Second
from bearingd.samples import Block, Floats, Window

RING_S = 4  # what the page shows, and the least that a capture holds; 1.5 MB for three channels at 25.6 kHz
AHEAD = 2  # windows that a device may run ahead of the leading one, to ride out jitter and drift


class Reading(NamedTuple):
    """What the devices gave in one turn of the loop."""

    blocks: Sequence[Sequence[Block]]  # by source
    at: float  # monotonic
    wall_s: float


class Recent(Protocol):
    """A device's newest samples, for captures and the page."""

    def keep(self, seconds: int) -> int:
        """Asks for so many from now on. Returns how long it takes until all of them are new."""

    def recent(self, seconds: int | None = None) -> Floats:
        """As (channels, samples); empty if it has fallen silent."""


class Step(NamedTuple):
    """What a monitor is given at once: a window, or None, from each of the asset's devices."""

    windows: list[Window | None]
    elapsed_s: float
    age_s: float  # of the newest sample
    sample: int | None  # the first device's counter


def _samples_since_start(blocks: Sequence[Block]) -> list[int]:
    """From each block's first sample to the end of the last block: across gaps, but not a restarted counter's leap."""
    spans = [len(a.samples) if b.fresh else b.first_sample - a.first_sample for a, b in pairwise(blocks)]
    return list(accumulate(reversed(spans), initial=len(blocks[-1].samples)))[::-1]


class Inlet:
    """One device's share of an asset."""

    def __init__(self, source: int, columns: Sequence[int], rate_hz: float) -> None:
        self.source = source
        self.rate_hz = rate_hz
        self.ring = Ring(columns, rate_hz, RING_S)
        self.heard_at = -math.inf  # monotonic time of the newest sample
        self.window_at = math.inf  # and of the newest window, or of the first sample until there is one
        self.sample: int | None = None
        self._ahead: deque[Window | None] = deque()
        self._last: Window | None = None
        self._skipped = False

    def keep(self, seconds: int) -> int:
        self.ring.seconds = seconds
        return seconds

    def recent(self, seconds: int | None = None) -> Floats:
        return self.ring.recent(seconds if time.monotonic() - self.heard_at < SILENT_S else 0)

    def seconds(self, blocks: Sequence[Block], now: float) -> Iterator[tuple[Second, float]]:
        """Each second that these blocks complete, with the age of its newest sample."""
        silent_s = now - self.heard_at
        self.heard_at = now
        self.window_at = min(self.window_at, now)
        for block, behind in zip(blocks, _samples_since_start(blocks), strict=True):
            for second in self.ring.push(block):
                self.sample = second.end_sample
                cut_by_restart = block.fresh and second.length_s < 1
                taken = 0 if cut_by_restart else second.end_sample - block.first_sample  # samples of this block
                age_s = (behind - taken) / self.rate_hz
                if taken <= 0:  # ended by a gap or a restart
                    if silent_s >= SILENT_S:  # newer messages have already gone out
                        self._skipped = True
                        continue
                    age_s = min(age_s, silent_s)
                if second.window:
                    self.window_at = now
                yield second, age_s

    def hold(self, window: Window | None) -> None:
        """Keeps a window until the leading device completes its own."""
        self._ahead.append(window)
        if len(self._ahead) > AHEAD:
            self._ahead.popleft()
            self._skipped = True

    def take(self, now: float) -> Window | None:
        """A device that runs slow now and then has nothing new: its last window stands in, marked as a break."""
        if now - self.heard_at >= SILENT_S:
            self._ahead.clear()
            self._last = None
            self._skipped = True
            return None
        repeated = not self._ahead
        window = self._last if repeated else self._ahead.popleft()
        broken = repeated or self._skipped
        self._skipped = False
        self._last = None if repeated else window
        return window._replace(follows=False) if window and broken else window

    def lead(self, window: Window | None, now: float) -> Window | None:
        """The leading device's window is used at once, in place of any that it had waiting."""
        self._skipped |= bool(self._ahead)
        self._ahead.clear()
        self._ahead.append(window)
        return self.take(now)


class Intake:
    """The first device that gives windows sets the pace, or else the first alive, or else the host's clock."""

    def __init__(self, inlets: Sequence[Inlet]) -> None:
        self.inlets = inlets
        self._stepped_at: float | None = None

    def steps(self, polled: Sequence[Sequence[Block]], now: float, are_coming: bool = False) -> Iterator[Step]:
        """`are_coming`: a device's samples are being held back, so their absence is no news."""
        if self._stepped_at is None:
            self._stepped_at = now + SILENT_S  # time for devices to open
        alive = [inlet for inlet in self.inlets if polled[inlet.source] or now - inlet.heard_at < SILENT_S]
        leader = min(alive, key=lambda inlet: now - inlet.window_at >= SILENT_S, default=None)
        for inlet in self.inlets:
            if inlet is not leader and polled[inlet.source]:
                for second, _ in inlet.seconds(polled[inlet.source], now):
                    inlet.hold(second.window)
        if leader and polled[leader.source]:
            for second, age_s in leader.seconds(polled[leader.source], now):
                fragment = second.window is None and second.length_s < 1
                if fragment and now - self._stepped_at < 1:
                    continue  # a counter that keeps restarting leaves a fragment with each frame
                self._stepped_at = now
                windows = [i.lead(second.window, now) if i is leader else i.take(now) for i in self.inlets]
                yield Step(windows, 1.0 if fragment else second.length_s, age_s, self.inlets[0].sample)
        elif not (leader or are_coming) and now - self._stepped_at >= 1:
            self._stepped_at = self._stepped_at + 1 if now - self._stepped_at < 2 else now
            yield Step([inlet.take(now) for inlet in self.inlets], 1.0, 0.0, self.inlets[0].sample)
