"""A device that sends a second or two of samples at intervals, and nothing in between."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from bearingd.dsp.ring import SHORTEST_WINDOW_S
from bearingd.samples import LONGEST_SNAPSHOT_S, Block, Floats
from bearingd.sources.base import Source

PAUSE_SHARE = 0.1  # of the interval: a pause that long ends a burst, and a radio's retries are shorter
PAUSE_RANGE_S = (0.3, 10.0)


class Bursts(Source):
    """Gives each burst as one block, numbered on from the last, whatever the device's counter does in between."""

    def __init__(self, device: Source, rate_hz: float, interval_s: float) -> None:
        self.stats = device.stats
        self.reopen_if_silent = device.reopen_if_silent
        self._device = device
        self._rate_hz = rate_hz
        self._interval_s = interval_s
        self._pause_s = min(max(PAUSE_SHARE * interval_s, PAUSE_RANGE_S[0]), PAUSE_RANGE_S[1])
        self._blocks: list[Block] = []
        self._gathered = 0  # samples, of this burst
        self._given = 0  # and of all the earlier ones
        self._heard_at = 0.0

    def open(self) -> None:
        self._device.open()
        self.silent_advice = f"a burst is overdue, at one every {self._interval_s:g} s: {self._device.silent_advice}"
        self.garbled_advice = self._device.garbled_advice

    def read(self, wanted: int = 0) -> list[Block]:
        try:
            blocks = self._device.read()
        except Exception:
            if self._blocks:  # a sender may hang up as soon as it has finished; the next read fails again
                return list(self._end())
            raise
        now = time.monotonic()
        bursts: list[Block] = []
        for block in blocks:
            self._heard_at = now
            if self._blocks and (block.fresh or abs(_gap(self._blocks[-1], block)) > self._pause_s * self._rate_hz):
                bursts += self._end()
            self._blocks.append(block)
            self._gathered += len(block.samples)
            if self._gathered >= min(self._interval_s, LONGEST_SNAPSHOT_S) * self._rate_hz:  # it never pauses
                bursts += self._end()
        if self._blocks and now - self._heard_at >= self._pause_s:
            self._device.reset()  # or what a decoder holds back of this burst would begin the next
            bursts += self._end()
        return bursts

    def close(self) -> None:
        self._device.close()

    def _end(self) -> Iterator[Block]:
        samples = longest_unbroken(self._blocks, self._rate_hz)
        self._blocks = []
        self._gathered = 0
        if len(samples) >= SHORTEST_WINDOW_S * self._rate_hz:
            yield Block(self._given, samples, fresh=True)
            self._given += len(samples)


def longest_unbroken(blocks: Iterable[Block], rate_hz: float) -> Floats:
    """Of the first LONGEST_SNAPSHOT_S of samples."""
    runs: list[list[Floats]] = []
    room = round(LONGEST_SNAPSHOT_S * rate_hz)
    last = None
    for block in blocks:
        if last is None or block.fresh or _gap(last, block):
            runs.append([])
        runs[-1].append(block.samples[:room])
        room -= len(block.samples)
        last = block
        if room <= 0:
            break
    return np.concatenate(max(runs, key=lambda run: sum(map(len, run))))


def _gap(earlier: Block, later: Block) -> int:
    """In samples, across the counter's wrap."""
    return (later.first_sample - earlier.first_sample - len(earlier.samples) + 2**31) % 2**32 - 2**31
