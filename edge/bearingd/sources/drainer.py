"""Sleeps for the loop, and meanwhile moves the devices' bytes into their decoders' buffers.

A device must be read many times a second, and its bytes are of use only once a second. Waking the interpreter for each
of those reads would cost more than the reads do.
"""

import math
import os
import time
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.dsp.jit import kernel
from bearingd.sources import libc
from bearingd.sources.decoder import Decoder, Integers

LATE = 1.1  # a read that comes after this many intervals may have left a backlog
STRETCH = 1.02  # of an interval, rather than wake once more just before the end

# The columns of the kernel's table.
DESCRIPTOR, ADDRESS, ROOM, ENOUGH, TAKEN = range(5)
_MONOTONIC = time.CLOCK_MONOTONIC


class Inflow(NamedTuple):
    """A descriptor that never blocks, and whose bytes are the decoder's just as they come."""

    descriptor: int
    decoder: Decoder


class Drainer:
    """`wake` may be called from any thread, or a signal handler. The rest belongs to the loop."""

    def __init__(self) -> None:
        self._wake_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        weakref.finalize(self, os.close, self._wake_fd).atexit = False
        self._waiter = libc.pollfd(self._wake_fd)
        self.plan(time.monotonic(), time.monotonic())

    def wake(self) -> None:
        os.eventfd_write(self._wake_fd, 1)

    def plan(
        self, read_at: float, until: float, interval_s: float = math.inf, inflows: Sequence[tuple[Inflow, int]] = ()
    ) -> None:
        """The next sleep. Each inflow comes with the samples that are wanted of it. All were last read at `read_at`."""
        rows = [(descriptor, *decoder.room(wanted), 0) for (descriptor, decoder), wanted in inflows]
        self._inflows = inflows
        self._table = np.array(rows, np.int64).reshape(len(rows), TAKEN + 1)
        self._turns = max(math.ceil((until - read_at) / interval_s / STRETCH), 1)
        self._interval_s = (until - read_at) / self._turns
        self.read_at = read_at

    def sleep(self) -> None:
        """Ends as planned, or sooner if it is woken, an inflow has what is wanted or has ended, or a read is late.

        A device that fails is left for its source to find out about.
        """
        self.read_at = _sleep(self._waiter, self._table, self.read_at, self._interval_s, self._turns)
        for (inflow, _), row in zip(self._inflows, self._table.tolist(), strict=True):
            inflow.decoder.count_in(row[TAKEN])


@kernel
def _now(timespec: Integers) -> float:
    libc.clock_gettime(_MONOTONIC, timespec.ctypes.data)
    return float(timespec[0] + timespec[1] / 1e9)


@kernel
def _sleep(waiter: NDArray[np.int32], table: Integers, start: float, interval_s: float, turns: int) -> float:
    """Reads after each turn but the last."""
    scratch = np.zeros(2, np.int64)
    read_at = start
    for turn in range(1, turns + 1):
        pause_ms = max(math.ceil(1000 * (start + turn * interval_s - _now(scratch))), 0)
        if libc.poll(waiter.ctypes.data, 1, pause_ms):
            libc.read(waiter[0], scratch.ctypes.data, 8)
            break
        now = _now(scratch)
        if turn == turns or now - read_at > LATE * interval_s:
            break
        read_at = now
        needs_source = False
        for row in table:
            count = 1
            while count > 0 and row[TAKEN] < row[ROOM]:
                count = libc.read(row[DESCRIPTOR], row[ADDRESS] + row[TAKEN], row[ROOM] - row[TAKEN])
                row[TAKEN] += max(count, 0)
            needs_source |= row[TAKEN] >= row[ENOUGH] or count == 0
        if needs_source:
            break
    return read_at
