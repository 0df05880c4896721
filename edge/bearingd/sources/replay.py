"""A recording, played in real time as if it were a device."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from bearingd.config.sources import FileSource, ReplaySource
from bearingd.errors import UserError
from bearingd.recordings import ReadOptions, Recording, open_recording
from bearingd.recordings.clock import RATE_TOLERANCE
from bearingd.samples import Block, Floats
from bearingd.sources.base import BATCH_S, Source, StreamStats

LONGEST_LAG_S = 2.0  # after a longer stall the recording goes on from where it was, instead of racing to catch up
TIME_UNITS = (1, 1e3, 1e6, 1e9)  # in a second: a column of times may not say which it is in


def end_to_end(path: Path, options: ReadOptions) -> Recording:
    """Opens a recording whose snapshots, if it has any, are to be played with no time between them."""
    return open_recording(path, replace(options, interval_s=1.0))


def open_for(config: FileSource, path: Path) -> Recording:
    """Raises UserError, also if the file does not have the config's channels and rate."""
    options = ReadOptions(
        rate_hz=config.rate,
        interval_s=config.interval_seconds or 1.0,
        channels=config.columns,
        unit=config.unit,
        sensitivity_mv_per_g=config.sensitivity_mv_per_g,
        g_per_count=config.g_per_count,
    )
    recording = open_recording(path, options)
    own_hz = recording.own_rate_hz or config.rate
    has_rate = any(math.isclose(own_hz * unit, config.rate, rel_tol=RATE_TOLERANCE) for unit in TIME_UNITS)
    if len(recording.channels) != len(config.channels) or not has_rate:
        raise UserError(
            f"{path} has {len(recording.channels)} channels at {own_hz:g} Hz, "
            f"but the config has {len(config.channels)} at {config.rate:g} Hz"
        )
    return recording


def batches(recording: Recording, size: int, loop: bool) -> Iterator[Floats]:
    """Its samples, at most `size` at a time."""
    more = True
    while more:
        more = False
        for block in recording.blocks():
            for at in range(0, len(block.samples), size):
                more = loop
                yield block.samples[at : at + size]


class Replay(Source):
    blocking = True
    reopen_if_silent = False

    def __init__(self, config: ReplaySource) -> None:
        self.stats = StreamStats()
        self.silent_advice = f"{config.file} has been played to its end; set loop = true to repeat it"
        self._config = config
        self._batches: Iterator[Floats] = iter(())
        self._count = 0
        self._due = 0.0

    def open(self) -> None:
        config = self._config
        recording = open_for(config, config.file)
        self._batches = batches(recording, round(BATCH_S * config.rate), config.loop)
        self._due = time.monotonic()

    def read(self, wanted: int = 0) -> list[Block]:
        samples = next(self._batches, None)
        now = time.monotonic()
        length_s = BATCH_S if samples is None else len(samples) / self._config.rate
        self._due = max(self._due, now - LONGEST_LAG_S) + length_s
        time.sleep(max(0.0, self._due - now))
        if samples is None:
            return []
        self._count += len(samples)
        return [Block(self._count - len(samples), samples.copy())]

    def close(self) -> None:
        self._batches = iter(())
