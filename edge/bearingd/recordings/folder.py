"""A folder of files, one for each snapshot."""

import math
import re
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from bearingd.errors import UserError
from bearingd.recordings.contents import FEWEST_ROWS
from bearingd.recordings.file import SignalFile, blamed_on, time_in_name
from bearingd.recordings.options import ReadOptions

TIMED_FILES = 12  # that give the interval where there are no dates: enough to outvote a few wrong clocks
WRONG_CLOCKS = 2  # files in a row whose clock may be wrong, as happens in PRONOSTIA's
INTERVAL_TOLERANCE = 0.1  # a given interval this near the files' own only confirms their clocks
DAY_S = 86400


class Folder:
    """In order of time where every file has a date, else of name. One that cannot be read is passed over."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._options = options
        self._unreadable: dict[Path, str] = {}  # with the cause
        with blamed_on(path):
            self.paths, self._strangers = _series(path)
        self._total = len(self.paths)
        self._positions = _positions(self.paths)
        self.first = next(self._files(self.paths[:TIMED_FILES], None), None) or _snapshot(self.paths[0], options, None)
        self.rpm = self.first.contents.settings.rpm
        self.dates_s = self._dates() if self.first.start_s is not None else {}
        if self.dates_s:
            self.paths = sorted(self.dates_s, key=self.dates_s.__getitem__)
            steps = [later - earlier for earlier, later in pairwise(sorted(self.dates_s.values()))]
        else:
            files = self._files(self.paths[:TIMED_FILES], self.first)
            self._first_clocks = [(self._positions[f.path], f.clock_s) for f in files if f.clock_s is not None]
            steps = [
                _past_midnight(later_s - earlier_s) / (later - earlier)
                for (earlier, earlier_s), (later, later_s) in pairwise(self._first_clocks)
            ]
        usual = round(statistics.median_low(steps or [0]), 3)
        self.interval_s = usual if usual > 0 else None

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._strangers:
            notes.append(f"not read, being named unlike {self.paths[0].name}: {listed(self._strangers, 3)}")
        if missing := max(self._positions.values()) + 1 - self._total:
            notes.append(f"its numbering lacks {missing} of {missing + self._total} files")
        if causes := list(self._unreadable.values()):
            others = listed([path.name for path in self._unreadable][1:], 10)
            notes.append(f"passed over {len(causes)} of {self._total} files: {causes[0]}{others and '; also '}{others}")
        return notes

    def timed(self, interval_s: float) -> Iterator[tuple[float, SignalFile]]:
        """Each file with its time: its date, or else the seconds since the series began."""
        own_clocks = math.isclose(self.interval_s or 0, interval_s, rel_tol=INTERVAL_TOLERANCE)
        if self.dates_s:
            start_s = min(self.dates_s.values())
            evenly_s = {path: start_s + number * interval_s for number, path in enumerate(self.paths)}
            yield from (((self.dates_s if own_clocks else evenly_s)[file.path], file) for file in self._matching())
            return
        waiting: deque[SignalFile] = deque()  # read, but not yet timed
        previous_s = -math.inf
        set_back_s = 0.0
        for lag_s in _without_outliers(self._lags(waiting, interval_s, own_clocks)):
            file = waiting.popleft()
            time_s = self._positions[file.path] * interval_s + lag_s + set_back_s
            if time_s <= previous_s:  # the clock was set back
                set_back_s += previous_s + interval_s - time_s
                time_s = previous_s + interval_s
            previous_s = time_s
            yield time_s, file

    def _lags(self, waiting: deque[SignalFile], interval_s: float, own_clocks: bool) -> Iterator[float]:
        """How far each file's clock is past its place in the series. Adds the file to `waiting`."""
        starts_s = [clock_s - position * interval_s for position, clock_s in self._first_clocks] or [0.0]
        first_s = statistics.median_high(starts_s[: 2 * WRONG_CLOCKS + 1])
        recent = deque([0.0], maxlen=2 * WRONG_CLOCKS + 1)
        for file in self._matching():
            waiting.append(file)
            lag_s = statistics.median_low(recent)
            if own_clocks and file.clock_s is not None:
                change_s = file.clock_s - first_s - self._positions[file.path] * interval_s - lag_s
                lag_s += _past_midnight(change_s)
            recent.append(lag_s)
            yield round(lag_s, 3)

    def _matching(self) -> Iterator[SignalFile]:
        first = self.first
        rate_hz = None if self._options.rate_hz else first.rate_hz
        for file in self._files(self.paths, first):
            is_alike = file.plan.names == first.plan.names and len(file.plan.places) == len(first.plan.places)
            if not is_alike or file.contents.snapshots:
                raise UserError(f"{file.path} has other channels than {first.path.name}: give --channels")
            if rate_hz and not file.has_rate(rate_hz):
                raise UserError(f"{file.path} is at {file.rate_hz:g} Hz, but {first.path.name} at {rate_hz:g} Hz")
            yield file

    def _files(self, paths: list[Path], like: SignalFile | None) -> Iterator[SignalFile]:
        for path in paths:
            try:
                yield _snapshot(path, self._options, like)
            except UserError as error:
                self._unreadable[path] = str(error)

    def _dates(self) -> dict[Path, float]:
        if self.first.start_s == time_in_name(self.first.path):
            dates = {path: time_in_name(path) for path in self.paths}
        else:
            dates = {}
            for file in self._files(self.paths, self.first):
                dates[file.path] = file.start_s
                self.rpm = self.rpm or file.contents.settings.rpm
        known = {path: time_s for path, time_s in dates.items() if time_s is not None}
        are_apart = len(set(known.values())) > len(known) / 2  # an export may stamp every file with its own moment
        return known if len(known) == len(dates) and are_apart else {}


def _snapshot(path: Path, options: ReadOptions, like: SignalFile | None) -> SignalFile:
    file = SignalFile(path, options, like)
    if file.contents.rows < FEWEST_ROWS:  # as a power cut leaves one
        raise UserError(f"{path}: {file.contents.rows} samples are too few for a snapshot; it takes {FEWEST_ROWS}")
    return file


def _past_midnight(step_s: float) -> float:
    """A time of day that seems to go far back has passed midnight."""
    return math.remainder(step_s, DAY_S) if step_s < 0 else step_s


def _series(folder: Path) -> tuple[list[Path], list[str]]:
    """The largest family of like-named files: PRONOSTIA's acc_*.csv, say, and not its temp_*.csv or a README.
    Also the names of the others."""
    families: dict[str, list[Path]] = {}
    entries = [path for path in folder.iterdir() if not path.name.startswith((".", "~"))]
    for path in sorted(filter(Path.is_file, entries), key=_in_counting_order):
        start = re.match(r"\D*(?=\d)", path.stem.lower())
        family = (f"{start[0]}#" if start else "") + re.sub(r"\.\d+$", "", path.suffix.lower())
        families.setdefault(family, []).append(path)
    if not families:
        inside = f"; name a folder inside it, such as {min(entries).name}" if entries else ""
        raise UserError(f"the folder holds no files{inside}")
    series = max(families.values(), key=lambda paths: sum(path.stat().st_size for path in paths))
    return series, [path.name for paths in families.values() if paths is not series for path in paths]


def _positions(paths: list[Path]) -> dict[Path, int]:
    """Each file's place in the series, from 0. If files are numbered one by one, a missing one keeps its place."""
    found = [re.search(r"(\d+)\D*$", path.stem) for path in paths]
    numbers = [int(match[1]) for match in found if match]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if len(numbers) < len(paths) or min(steps, default=0) < 1 or statistics.median_low(steps) > 1:
        numbers = list(range(len(paths)))
    return {path: number - numbers[0] for path, number in zip(paths, numbers, strict=True)}


def _without_outliers(values: Iterable[float]) -> Iterator[float]:
    """A running median from 0: it drops up to WRONG_CLOCKS odd values in a row, and keeps a lasting step."""
    window = deque([0.0] * WRONG_CLOCKS, maxlen=2 * WRONG_CLOCKS + 1)
    for value in values:
        window.append(value)
        if len(window) == window.maxlen:
            yield statistics.median(window)
    for _ in range(WRONG_CLOCKS):
        window.append(window[-1])
        if len(window) == window.maxlen:
            yield statistics.median(window)


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _in_counting_order(path: Path) -> str:
    """So that 9.csv comes before 10.csv."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower())
