"""A folder that a wireless gateway or a handheld drops recordings into. Its files are only ever read."""

import fnmatch
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from bearingd.config.sources import FolderSource
from bearingd.dsp.ring import SHORTEST_WINDOW_S
from bearingd.errors import UserError
from bearingd.recordings import Recording
from bearingd.recordings.file import time_in_name
from bearingd.samples import Block, Floats, Origin
from bearingd.sources.base import Source, SourceError, StreamStats
from bearingd.sources.bursts import longest_unbroken
from bearingd.sources.replay import open_for

SCAN_S = 0.5
SCAN_SHARE = 0.01  # of the processor: a folder of many files is listed less often
STILL_S = 2.0  # without a change, after which a file is taken to be whole
PATIENCE_S = 60.0  # with one that is short or unreadable, since its upload may only have stalled
SHORT = 0.9  # of the file before
UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")


class _File(NamedTuple):
    """One version of a file."""

    name: str
    size: int
    written_s: float
    arrived_s: float  # its change time, which unlike the other no copy preserves


class Folder(Source):
    """Files that arrive together are given in order of their dates, each as one block with its origin."""

    blocking = True
    can_wait = True
    reopen_if_silent = False

    def __init__(self, config: FolderSource) -> None:
        self.stats = StreamStats()
        self.silent_advice = f"a file is overdue in {config.path}, at one every {config.interval_seconds:g} s"
        self._config = config
        self._folder, self._pattern = config.folder_and_pattern
        self._resume_s = math.inf
        self._known_before_s = 0.0
        self._taken: set[int] = set()  # a hash for each file that is still there
        self._waiting: dict[_File, float] = {}  # with when it was first seen so
        self._waiting_since = 0.0
        self._ready: deque[_File] = deque()
        self._blocks: Iterator[Block] = iter(())  # the rest of a file that holds several snapshots
        self._scan_at = 0.0
        self._count = 0
        self._last_length = 0
        self._last_names: list[str] = []

    def resume(self, time_s: float) -> None:
        self._resume_s = min(self._resume_s, time_s)

    def open(self) -> None:
        if self._resume_s < math.inf:  # no file is dated after its arrival, so those that came earlier need no reading
            self._known_before_s = self._resume_s
        self._listing()

    def read(self, wanted: int = 0) -> list[Block]:
        if block := next(self._blocks, None):
            return [block]
        if self._ready:
            self._take(self._ready.popleft())
        elif time.monotonic() >= self._scan_at:
            self._scan()
        else:
            time.sleep(SCAN_S)
        return []

    def close(self) -> None:
        pass

    def newest(self) -> Block | None:
        """Of the file that came last, at once and out of turn."""
        if files := self._listing():
            self._take(max(files, key=lambda file: file.arrived_s))
        return next(self._blocks, None)

    def _listing(self) -> list[_File]:
        files = []
        try:
            with os.scandir(self._folder) as entries:
                for entry in entries:
                    name = entry.name.lower()
                    is_hidden = name.startswith((".", "~")) or name.endswith(UNFINISHED)
                    if not is_hidden and fnmatch.fnmatchcase(name, self._pattern.lower()):
                        with suppress(FileNotFoundError):
                            stat = entry.stat()
                            if entry.is_file() and stat.st_ctime >= self._known_before_s:
                                files.append(_File(entry.name, stat.st_size, stat.st_mtime, stat.st_ctime))
        except OSError as error:
            raise SourceError(f"cannot list {self._folder}: {error.strerror}") from error
        return files

    def _scan(self) -> None:
        """Waits until the folder is still, so that files that are copied together can be put in order."""
        now, used_s = time.monotonic(), time.thread_time()
        files = self._listing()
        self._scan_at = now + max(SCAN_S, (time.thread_time() - used_s) / SCAN_SHARE)
        self._taken.intersection_update(map(hash, files))
        if not self._waiting:
            self._waiting_since = now
        self._waiting = {file: self._waiting.get(file, now) for file in files if hash(file) not in self._taken}
        still = [file for file, since in self._waiting.items() if now - since >= STILL_S]
        if len(still) == len(self._waiting) or now - self._waiting_since >= PATIENCE_S:
            self._ready.extend(sorted(still, key=self._order) if len(still) > 1 else still)

    def _order(self, file: _File) -> tuple[float, int, str]:
        path = self._folder / file.name
        start_s = time_in_name(path)
        if start_s is None:
            with suppress(Exception):  # it is reported when its turn comes
                start_s = open_for(self._config, path).start_s
        return min(start_s or file.written_s, file.arrived_s), len(file.name), file.name  # 9.csv before 10.csv

    def _take(self, file: _File) -> None:
        """A file that may be unfinished is left waiting, and those after it too, so that they stay in order."""
        problem = None
        try:
            recording = self._open(file)
            snapshots = self._snapshots(recording, file)
            first = next(snapshots)
            length = len(first[0])
        except Exception as error:  # whatever a file does to its reader, the next file is read
            problem, length = str(error) or file.name, 0
        may_grow = problem or length < SHORT * self._last_length
        if may_grow and time.monotonic() - self._waiting.get(file, -math.inf) < PATIENCE_S:
            self._ready.clear()
            self._scan_at = time.monotonic() + STILL_S
            return
        self._waiting.pop(file, None)
        self._taken.add(hash(file))
        if problem:
            self._blocks = iter([self._refusal(file, problem)])
        else:
            self._last_length = length
            self._blocks = self._as_blocks(file, recording, chain([first], snapshots))

    def _open(self, file: _File) -> Recording:
        recording = open_for(self._config, self._folder / file.name)
        if not recording.calibrated:
            raise UserError(f"{recording.path} is not calibrated: give the source its g_per_count")
        return recording

    def _snapshots(self, recording: Recording, file: _File) -> Iterator[tuple[Floats, float]]:
        """Each with the time of its last sample. A file with no date of its own ends when it was written."""
        if recording.interval_s is None:
            samples = longest_unbroken(recording.blocks(), recording.rate_hz)
            if (seconds := len(samples) / recording.rate_hz) < SHORTEST_WINDOW_S:
                raise UserError(f"{recording.path} has no unbroken stretch of {SHORTEST_WINDOW_S} s")
            yield samples, recording.start_s + seconds if recording.start_s else file.written_s
            return
        offset_s = 0.0 if recording.start_s else file.written_s - recording.seconds
        for second in recording.windows():
            if second.window:
                yield second.window.samples.T, offset_s + recording.time_s

    def _as_blocks(
        self, file: _File, recording: Recording, snapshots: Iterator[tuple[Floats, float]]
    ) -> Iterator[Block]:
        names = [name.casefold() for name in recording.channels]
        if sorted(names) != sorted(set(self._last_names)):
            self._last_names = names
        order = [names.index(name) for name in self._last_names] if self._last_names != names else slice(None)
        try:
            for samples, time_s in snapshots:
                # A date in the future would make every later file late.
                origin = Origin(_printable(file.name), min(time_s, file.arrived_s), file.arrived_s, recording.notes)
                yield Block(self._count, np.ascontiguousarray(samples[:, order]), True, origin)
                self._count += len(samples)
        except Exception as error:
            yield self._refusal(file, str(error))

    def _refusal(self, file: _File, problem: str) -> Block:
        nothing = np.empty((0, len(self._config.channels)), np.float32)
        origin = Origin(_printable(file.name), file.arrived_s, file.arrived_s, [_printable(problem)])
        return Block(self._count, nothing, True, origin)


def _printable(text: str) -> str:
    """A file's name may be any bytes."""
    return "".join(character if character.isprintable() else "?" for character in text)
