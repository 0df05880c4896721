"""Bare interleaved samples on a named pipe or standard input, from any DAQ that a small program can read."""

import fcntl
import os
import stat
from io import FileIO

from bearingd.config.sources import ByteOrder, Encoding, PipeSource, value_bytes
from bearingd.samples import Block
from bearingd.sources.base import FAST_FROM, Source, SourceError, StreamStats
from bearingd.sources.causes import why_not_open
from bearingd.sources.decoder import Decoder, as_pipe, to_samples


class BareDecoder(Decoder):
    """Nothing marks a sample's start, so the first byte after a reset must be one."""

    def __init__(self, encoding: Encoding, byte_order: ByteOrder, gains: tuple[float, ...], stats: StreamStats) -> None:
        self._encoding = encoding
        self._byte_order = byte_order
        self._size = value_bytes(encoding) * len(gains)
        self._count = 0
        self._fresh = True
        super().__init__(gains, self._size, stats)

    def reset(self) -> None:
        super().reset()
        self._fresh = True

    def _decode(self, end: int) -> tuple[list[Block], int]:
        used = end - end % self._size
        if not used:
            return [], 0
        samples = to_samples(self._buffer[:used], self._encoding, self._byte_order, self._gains)
        block = Block(self._count, samples, self._fresh)
        self._count += len(samples)
        self._fresh = False
        return [block], used


class Pipe(Source):
    """A named pipe stays open while its writers come and go: closing it would kill one that has merely paused."""

    fast_from = FAST_FROM
    reopen_if_silent = False

    def __init__(self, config: PipeSource) -> None:
        self.stats = StreamStats()
        self.silent_advice = f"nothing is written to {config.label}: is the program that feeds it running?"
        self._label = config.label
        self._path = config.path
        self._decoder = BareDecoder(config.encoding, config.byte_order, config.gains, self.stats)
        self._file: FileIO | None = None
        self._ended = False

    def open(self) -> None:
        if self._ended:
            raise SourceError("standard input has ended")
        try:
            mode = (self._path.stat() if self._path else os.fstat(0)).st_mode
            if not stat.S_ISFIFO(mode) and not stat.S_ISSOCK(mode):
                raise SourceError(f'{self._label} is not a pipe: make one with mkfifo or |, or use type = "replay"')
            self._file = as_pipe(os.open(self._path, os.O_RDONLY | os.O_NONBLOCK) if self._path else os.dup(0))
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two readers would each get parts of samples
        except OSError as error:
            raise SourceError(why_not_open(self._label, error)) from error
        self._decoder.reset()

    def read(self, wanted: int = 0) -> list[Block]:
        assert self._file is not None
        try:
            return self._decoder.drain(self._file, wanted)
        except EOFError:
            self._decoder.reset()
        if self._path is None:
            self._ended = True
            raise SourceError("standard input has ended")
        if not os.fstat(self._file.fileno()).st_nlink:
            raise SourceError(f"{self._path} was removed")
        return []

    def reset(self) -> None:
        self._decoder.reset()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
