"""Blocks of any size in, one window a second out, through a ring of buffers that are used again."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from bearingd.dsp.jit import kernel
from bearingd.samples import Block, Floats, Window

SHORTEST_WINDOW_S = 0.1  # less than this between two gaps has too few shaft turns to judge


class Second(NamedTuple):
    """One second of a stream's counter, or the part of one before the stream ended."""

    end_sample: int
    length_s: float
    window: Window | None  # None if gaps left nothing long enough


@kernel
def _deinterleave(samples: Floats, columns: np.ndarray, slot: Floats, offset: int) -> None:
    for row in range(len(columns)):
        source = samples[:, columns[row]]
        target = slot[row, offset:]
        for i in range(len(source)):
            target[i] = source[i]


class Ring:
    """Cuts a stream at whole seconds from its first sample, so that the result does not depend on block sizes."""

    def __init__(self, columns: Sequence[int], rate_hz: float, seconds: int = 1) -> None:
        self._columns = np.array(columns, np.int64)
        self._size = round(rate_hz)
        self.seconds = seconds  # that `recent` reaches back; it may be changed at any time
        self._slot: Floats = np.empty((len(columns), self._size), np.float32)
        self._kept: deque[tuple[Floats, Window | None]] = deque()  # each second's buffer, and its window
        self._origin: int | None = None  # the counter at which this second began
        self._run = self._longest = (0, 0)  # unbroken stretches of this second, as offsets
        self._unbroken = False  # whether the last window reached the start of this second

    @property
    def samples_to_go(self) -> int:
        return self._size - self._run[1]

    def push(self, block: Block) -> Iterator[Second]:
        first = block.first_sample
        samples = block.samples
        if self._origin is None or block.fresh or not self._is_near(first - self._origin):
            yield from self.flush()
            self._origin = first
        while len(samples):
            offset = first - self._origin
            if offset < self._size:
                part = samples[: self._size - offset]
                _deinterleave(part, self._columns, self._slot, offset)
                self._run = (self._run[0] if offset == self._run[1] else offset, offset + len(part))
                if self._run[1] - self._run[0] > self._longest[1] - self._longest[0]:
                    self._longest = self._run
                first += len(part)
                samples = samples[len(part) :]
            if first - self._origin >= self._size:
                self._origin += self._size
                yield self._close(self._origin, self._size)

    def _is_near(self, offset: int) -> bool:
        """Whether a block at this offset lies ahead, in this second or the next. Otherwise the seconds start anew."""
        return self._run[1] <= offset < 2 * self._size

    def flush(self) -> Iterator[Second]:
        """Ends the stream, giving up the part-second in hand."""
        if self._origin is not None and self._run[1]:
            yield self._close(self._origin + self._run[1], self._run[1])
        self._origin = None
        self._unbroken = False

    def recent(self, seconds: int | None = None) -> Floats:
        """A copy of the newest unbroken stretch of whole windows, as (channels, samples)."""
        parts: list[Floats] = []
        for _, window in islice(reversed(self._kept), seconds):
            if window:
                parts.append(window.samples)
            if parts and not (window and window.follows):
                break
        return np.concatenate(parts[::-1], axis=1) if parts else self._slot[:, :0]

    def _close(self, end_sample: int, length: int) -> Second:
        start, end = self._longest
        window = None
        if end - start >= SHORTEST_WINDOW_S * self._size:
            samples = np.ascontiguousarray(self._slot[:, start:end])
            window = Window(samples, self._unbroken and start == 0)
        self._unbroken = window is not None and end == self._size
        self._kept.append((self._slot, window))
        if len(self._kept) <= self.seconds:
            self._slot = np.empty_like(self._slot)
        while len(self._kept) > self.seconds:
            self._slot = self._kept.popleft()[0]
        self._run = self._longest = (0, 0)
        return Second(end_sample, length / self._size, window)
