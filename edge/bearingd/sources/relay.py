"""Keeps a serial port drained, into a pipe that the loop reads at its leisure.

Once 4 KB wait unread in a tty, Linux throttles its driver. A UART's driver goes on buffering, unless it has flow
control and tells the sensor to stop. A USB one stops asking the device for data. Either way the sender's own buffer
overflows within milliseconds. At 25.6 kHz, 4 KB is 26 ms: less than the loop sleeps. The copying is a kernel that calls
libc itself, so that it never waits for the GIL.
"""

import os
import re
import threading

import numpy as np

from bearingd.config.sources import SerialSource
from bearingd.dsp.jit import kernel
from bearingd.sources import libc
from bearingd.sources.decoder import Bytes, Integers, as_pipe

TTY_BYTES = 4096
STOP_CHECK_MS = 100
SERVERS = ("socket://", "rfc2217://")
BUFFERING_TTY = re.compile(r"/dev/(pts/|ttyAMA|ttyS)\d+")


@kernel
def _copy(waiter: np.ndarray, pipe: int, buffer: Bytes, pause_ms: int, stop: Integers) -> None:
    """Until the port hangs up or `stop` is set. What a full pipe refuses is lost, as in any full buffer."""
    while not stop[0]:
        if libc.poll(waiter.ctypes.data, 1, STOP_CHECK_MS) > 0:
            count = libc.read(waiter[0], buffer.ctypes.data, len(buffer))
            if count <= 0:
                return
            libc.write(pipe, buffer.ctypes.data, count)
            if count < len(buffer) // 2:
                libc.poll(0, 0, pause_ms)  # let bytes gather: waking for each USB packet would cost several times more


def is_throttled(config: SerialSource) -> bool:
    """Whether the port needs a relay."""
    if config.port.startswith(SERVERS):
        return False
    return config.rtscts or not BUFFERING_TTY.fullmatch(config.device)


def load_kernel() -> None:
    _copy(libc.pollfd(-1), -1, np.empty(1, np.uint8), 0, np.ones(1, np.int64))


class Relay:
    """`file` gives what the port gave, and ends when the port hangs up."""

    def __init__(self, port: int, bytes_per_s: float) -> None:
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        self.file = as_pipe(reading)
        self._stop = np.zeros(1, np.int64)
        pause_ms = min(20, int(1000 * TTY_BYTES / 3 / bytes_per_s))  # a third full leaves room to be scheduled late
        self._thread = threading.Thread(target=self._run, args=(port, writing, pause_ms), name="relay", daemon=True)
        self._thread.start()

    def _run(self, port: int, pipe: int, pause_ms: int) -> None:
        try:
            _copy(libc.pollfd(port), pipe, np.empty(TTY_BYTES, np.uint8), pause_ms, self._stop)
        finally:
            os.close(pipe)

    def close(self) -> None:
        self._stop[0] = 1
        self._thread.join()
        self.file.close()
