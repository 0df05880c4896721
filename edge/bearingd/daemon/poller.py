"""Reads the devices of one config, and hands their samples to its assets.

Reading comes first. When many assets have a costly second at once, as after a start, their samples wait here while the
devices go on being read, since a device's own buffer is small.
"""

import math
import time
from collections import deque
from collections.abc import Sequence

from bearingd.config.sources import SILENT_S, SourceConfig
from bearingd.daemon.intake import Inlet, Reading
from bearingd.daemon.pace import Pace
from bearingd.daemon.runner import AssetRunner
from bearingd.sources import Link

SILENCE_CHECK_S = 0.25  # how often the assets of a device that is silent, or between snapshots, are looked at
WAITING_AN_ASSET = 12  # readings, of about a second each; past that, reading stops until the assets catch up


class Poller:
    def __init__(self, sources: Sequence[SourceConfig], links: Sequence[Link], runners: Sequence[AssetRunner]) -> None:
        self.runners = runners
        self._links = links
        self._pace = Pace(sources, next((inlet for runner in runners for inlet in runner.intake.inlets), None))
        self._rates = [0 if source.interval_seconds else round(source.rate) for source in sources]  # of streams
        self._wanted = list(self._rates)  # samples until an asset's second is complete
        self._inlets: list[list[Inlet]] = [[] for _ in sources]
        self._readers: list[list[AssetRunner]] = [[] for _ in sources]
        for runner in runners:
            for inlet in runner.intake.inlets:
                self._inlets[inlet.source].append(inlet)
            for source in runner.sources:
                self._readers[source].append(runner)
        self._waiting: deque[tuple[AssetRunner, Reading]] = deque()
        self._heard_at = [-math.inf] * len(sources)
        self._silence_check_at = 0.0

    def poll(self, now: float, clock_synced: bool) -> bool:
        """Reads, then judges until the devices must be read again. Returns whether any asset was judged."""
        if len(self._waiting) < WAITING_AN_ASSET * len(self.runners):
            self._read(now)
        judged = False
        while self._waiting:
            judged |= self._judge(*self._waiting.popleft(), clock_synced)
            if time.monotonic() > now + self._pace.poll_s / 2:  # half, since the next asset may be a slow one
                break
        return judged

    def catch_up(self, clock_synced: bool) -> None:
        """Judges all that is waiting, as before its assets are replaced."""
        while self._waiting:
            self._judge(*self._waiting.popleft(), clock_synced)

    def wake_at(self, polled_at: float) -> float:
        """When to `poll` again."""
        return polled_at if self._waiting else self._pace.wake_at(polled_at)

    def _read(self, now: float) -> None:
        is_busy = bool(self._waiting)
        polled = [
            [] if is_busy and link.can_wait else link.poll(now, wanted)
            for link, wanted in zip(self._links, self._wanted, strict=True)
        ]
        checking_silence = now >= self._silence_check_at
        if not checking_silence and not any(polled):
            return
        heard = [source for source, blocks in enumerate(polled) if blocks]
        for source in filter(self._rates.__getitem__, heard):
            self._pace.note(source, polled[source], self._links[source].received_bytes, now)
            self._heard_at[source] = now
            self._wanted[source] = self._rates[source]  # until these have been judged
        silent = []
        if checking_silence:
            self._silence_check_at = max(now + SILENCE_CHECK_S, min(self._heard_at) + SILENT_S)
            silent = [source for source, heard_at in enumerate(self._heard_at) if now - heard_at >= SILENT_S]
        due = dict.fromkeys(runner for source in (*heard, *silent) for runner in self._readers[source])
        reading = Reading(polled, now, time.time())
        self._waiting.extend((runner, reading) for runner in due)

    def _judge(self, runner: AssetRunner, reading: Reading, clock_synced: bool) -> bool:
        judged = runner.take(reading, clock_synced)
        for inlet in runner.intake.inlets:
            if reading.at == self._heard_at[inlet.source]:  # its newest
                self._wanted[inlet.source] = min(each.ring.samples_to_go for each in self._inlets[inlet.source])
        return judged
