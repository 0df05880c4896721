"""What the wire formats share: a preallocated buffer that bytes gather in until they make samples."""

import fcntl
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from io import FileIO
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bearingd.config.sources import ByteOrder, Encoding
from bearingd.samples import Block, Floats
from bearingd.sources.base import StreamStats

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

READ_BYTES = 1 << 18  # decoded at once: over a second of the usual stream, and too little to hold up the loop
PIPE_BYTES = 1 << 20  # the most that an unprivileged process may ask for: 6 s of the usual stream


class Readable(Protocol):
    def readinto(self, buffer: memoryview, /) -> int | None:
        """Never blocks. Returns the number of bytes, None if there are none yet, or 0 at the end."""


class Decoder(ABC):
    """Bytes in, however they are chunked; one block out for each unbroken run of samples."""

    def __init__(self, gains: tuple[float, ...], longest_unit_bytes: int, stats: StreamStats) -> None:
        self._gains = np.array(gains, np.float32)
        self._stats = stats
        self._buffer = np.empty(longest_unit_bytes + READ_BYTES, np.uint8)  # pages never touched cost no memory
        self._view = self._buffer.data
        self._kept = 0  # bytes at the start of the buffer that the last decoding left over
        self._end = 0  # of the bytes that have come since
        self._sample_bytes = 0.0  # as this stream has it, framing included

    def reset(self) -> None:
        """The next byte has nothing to do with the last."""
        self._kept = self._end = 0

    def drain(self, stream: Readable, wanted: int = 0) -> list[Block]:
        """Takes all that the stream has, which a tty gives 4 KB at a time. EOFError at its end.

        Decodes only once there are bytes enough for `wanted` samples: after a sleep the processor's caches are cold,
        and a call then costs far more than its arithmetic.
        """
        end = self._end
        limit = self._kept + READ_BYTES
        count: int | None = 0
        try:
            while end < limit and (count := stream.readinto(self._view[end:limit])):
                end += count
        except OSError:
            if end == self._kept:  # otherwise what came first is good, and the next read fails again
                raise
        self._end = end
        more_may_come = count is None
        if more_may_come and (end == self._kept or end < wanted * self._sample_bytes):
            return []
        if end == self._kept:
            raise EOFError
        return self._take()

    def _take(self) -> list[Block]:
        self._stats.add_bytes(self._end - self._kept)
        blocks, used = self._decode(self._end)
        self._kept = self._end - used
        self._view[: self._kept] = self._view[used : self._end]
        self._end = self._kept
        if len(blocks) == 1:
            self._sample_bytes = 0.999 * used / len(blocks[0].samples)  # rounded down, so as never to decode late
        return blocks

    @abstractmethod
    def _decode(self, end: int) -> tuple[list[Block], int]:
        """The samples in the buffer up to `end`, and how many bytes are done with."""


def to_samples(data: Bytes, encoding: Encoding, byte_order: ByteOrder, gains: Floats) -> Floats:
    """Bare interleaved values, as (samples, channels) in g."""
    if encoding == "int24":
        triples = data.reshape(-1, 3)
        padded = np.zeros((len(triples), 4), np.uint8)
        padded[:, 1:] = triples if byte_order == "little" else triples[:, ::-1]
        values = padded.view("<i4") >> 8
    else:
        values = data.view(np.dtype(encoding).newbyteorder(byte_order))
    with np.errstate(all="ignore"):  # NaN and infinity pass, for the monitor to flag
        samples: Floats = values.astype(np.float32).reshape(-1, len(gains))
        for channel, gain in enumerate(gains):  # broadcasting along so short an axis is several times slower
            samples[:, channel] *= gain
    return samples


def as_pipe(descriptor: int) -> FileIO:
    """The reading end of a pipe: non-blocking, and as roomy as the system allows."""
    os.set_blocking(descriptor, False)
    with suppress(OSError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return FileIO(descriptor)
