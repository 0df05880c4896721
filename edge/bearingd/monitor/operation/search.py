"""The search for a speed: how well each candidate explains one window's lines."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bearingd.dsp.jit import kernel
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.operation.history import History
from bearingd.monitor.operation.lines import FEWEST_TURNS, Comb, Lines, find_lines
from bearingd.samples import Floats

ANY_RPM = (28.0, 12000.0)
COMMON_RPM = (600.0, 3700.0)  # where motors on the mains run: preferred when there is no nameplate
PREFERENCE = 0.5  # the score given up at an octave or more from the nameplate's speed
SLIP = 0.04  # a nameplate gives the speed at full load or the synchronous one, and a drive's signal leaves out the slip
WRONG_NAMEPLATE = 2.0  # times the given speed: the search goes this high, to notice that another shaft's was given

SLOW_RATE_HZ = 256.0
SLOW_RECORDS = (1024, 4096)  # about 4 and 16 s, for shafts that turn too few times in a window
SLOW_BELOW_HZ = 20.0  # a speed under this may be a harmonic of such a shaft
ENVELOPE_WEIGHT = 0.3  # a cage or a defect makes a family in the envelope too, so it can only support the spectrum

SURE = 1.6  # a score that one window may be believed at
LIKELY = 0.8  # and one that several must average
OWN_LINE_DB = 9.5  # noise stands this high at a given place in about one window of a thousand
PLAIN_LINE_DB = 12.0  # and this high never
RIVAL_TONES = 0.7  # another family with this share of a shaft's tones fits about as well
KEPT_LINES = 0.6  # the share that stays in place from one window to another at the same speed
DWARFED = 0.15  # of another line's velocity


class Search(Struct, frozen=True):
    """One window's evidence. The arrays have an entry for each of the comb's speeds."""

    comb: Comb
    scores: Floats
    tones: Floats  # what the tones at its harmonics earn, whatever else is in the spectrum
    records: list[Lines]  # shortest first
    best_record: NDArray[np.int8]  # the one that gave its score
    envelope: Lines

    def is_like(self, earlier: "Search") -> bool:
        """Whether the lines have stayed where they were, and those of any strikes too."""
        kept = earlier.records[0].share_kept(self.records[0]), earlier.envelope.share_kept(self.envelope)
        return sum(kept) / len(kept) > KEPT_LINES

    def fitted_hz(self, index: int) -> float:
        return self.comb.fit(self._lines(index), index)

    def has_own_line(self, index: int, least_db: float = OWN_LINE_DB) -> bool:
        """A tone at the speed itself, which a family of harmonics need not have."""
        return self._lines(index).tone_db_at(self.comb.speeds_hz.item(index)) >= least_db

    def is_dwarfed(self, index: int, by_hz: float) -> bool:
        """A real spectrum is full of faint lines, so one that is dwarfed by a shaft's is little sign of another."""
        velocity = self._lines(index).velocity_at(self.comb.speeds_hz.item(index))
        return velocity < DWARFED * self._lines(self.comb.nearest(by_hz)).velocity_at(by_hz)

    def shaft_near(self, hz: float, reach: float, is_known: bool = False) -> int | None:
        """The richest family within that share of a speed, if it has a line of its own.

        A shaft that `is_known` to be there may show by its harmonics alone, since another's line can cover its own.
        """
        first, end = self.comb.index(hz * (1 - reach)), self.comb.index(hz * (1 + reach))
        if first == end:
            return None
        index = first + int(self.tones[first:end].argmax())
        return index if self.has_own_line(index) or (is_known and self.tones.item(index) >= SURE) else None

    def is_harmonic(self, index: int, of_hz: float) -> bool:
        """Whether a speed's lines are only a slower shaft's harmonics, or its half orders."""
        lines, hz = self._lines(self.comb.nearest(of_hz)), self.fitted_hz(index)
        return lines.are_harmonics(hz, of_hz) or lines.are_harmonics(hz, of_hz / 2)

    def has_rival(self, hz: float, rivals_hz: tuple[float, float], foreign_hz: float | None) -> bool:
        """Whether a family in that range fits about as well, in step neither with this speed nor a foreign one."""
        comb, own = self.comb, self.comb.nearest(hz)
        first, end = comb.index(rivals_hz[0]), comb.index(rivals_hz[1])
        least = max(RIVAL_TONES * self.tones.item(own), LIKELY)
        rivals = first + np.flatnonzero(self.tones[first:end] >= least)
        for shaft_hz in filter(None, (hz, foreign_hz)):
            rivals = rivals[comb.out_of_step(comb.speeds_hz[rivals] / shaft_hz)]
        return any(self.has_own_line(each) and not self.is_dwarfed(each, hz) for each in rivals.tolist())

    def _lines(self, index: int) -> Lines:
        return self.records[self.best_record.item(index)]


class Searcher:
    def __init__(
        self, rpm_range: tuple[float, float] | None, nominal_rpm: float | None, known_orders: Sequence[float]
    ) -> None:
        """`known_orders` are the machine's meshes, vanes and other shafts, in orders of this shaft."""
        low_rpm, high_rpm = rpm_range or ANY_RPM
        high_rpm = max(high_rpm, WRONG_NAMEPLATE * (nominal_rpm or 0))
        self.comb = Comb(low_rpm / 60 / (1 + SLIP), high_rpm / 60 * (1 + SLIP), known_orders)
        self._slowest_order = min((1.0, *known_orders))
        rpm = 60 * self.comb.speeds_hz
        octaves = np.log2(rpm / (nominal_rpm or np.clip(rpm, *COMMON_RPM)))
        self.cost = (PREFERENCE * np.minimum(np.abs(octaves), 1)).astype(np.float32)
        # Too high a speed hides a defect. A lower one than the nameplate's is only a drive at work.
        self._doubt = 2 * self.cost * (octaves > 0 if nominal_rpm else 1)
        self._history: History | None = None

    def warm_up(self) -> Search:
        """Compiles or loads every kernel, and gives a search of silence."""
        history = History(1, SLOW_RATE_HZ, SLOW_RATE_HZ, SLOW_RECORDS[0])
        history.extend(np.zeros((1, SLOW_RECORDS[0]), np.float32))
        lines = find_lines(history.spectrum(SLOW_RECORDS[0]), 1.0, SLOW_RATE_HZ)
        lines.mark_strikes(lines, None)
        search = Search(self.comb, *self.comb.scores(lines), [lines], np.zeros(len(self.cost), np.int8), lines)
        _keep_higher(search.tones, search.scores, 0, 0, 0, search.tones, search.scores, search.best_record)
        search.fitted_hz(0)
        search.has_own_line(0)
        return search

    def interrupt(self) -> None:
        """The next window does not continue the last."""
        self._history = None

    def search(self, segments: Sequence[Segment], known_hz: float | None) -> Search:
        """A longer record scores only those speeds at which a shaft turns too few times in the one before."""
        comb, first = self.comb, segments[0]
        tables = [find_lines(each.spectrum, 1 / each.seconds, comb.top_hz).table for each in segments]
        window = Lines(np.concatenate(tables), 1 / first.seconds)
        envelope = find_lines(first.modulation.pooled_spectrum, 1 / first.seconds, comb.top_hz)
        window.mark_strikes(envelope, known_hz)
        records = [window, *self._slow_lines(first, known_hz)]
        end = len(comb.speeds_hz)
        scores = np.full(end, -np.inf, np.float32)
        tones = np.zeros(end, np.float32)
        best_record = np.zeros(end, np.int8)
        for number, lines in enumerate(records):
            least_hz = FEWEST_TURNS * lines.bin_hz
            highest = _keep_higher(*comb.scores(lines), number, comb.index(least_hz), end, tones, scores, best_record)
            if lines is window and 0 < highest < SURE + PREFERENCE:
                scores += np.minimum(
                    np.maximum(scores, 0), ENVELOPE_WEIGHT * comb.scores(envelope)[0]
                )  # at most doubled
            end = comb.index(least_hz / self._slowest_order)
        return Search(comb, scores - self._doubt, tones, records, best_record, envelope)

    def _slow_lines(self, segment: Segment, known_hz: float | None) -> list[Lines]:
        low_hz = self.comb.low_hz * self._slowest_order
        if low_hz * segment.seconds >= FEWEST_TURNS or (known_hz or 0) > SLOW_BELOW_HZ:
            self._history = None
            return []
        if self._history is None:
            self._history = History(len(segment.channels), segment.rate_hz, SLOW_RATE_HZ, SLOW_RECORDS[-1])
        history, found = self._history, []
        history.extend(segment.samples)
        for size in SLOW_RECORDS:
            count = min(size, history.count // 128 * 128)
            if count:
                found.append(find_lines(history.spectrum(count), history.rate_hz / count, history.rate_hz / 4))
            if count < size or low_hz * count / history.rate_hz >= FEWEST_TURNS:
                break
        return found


@kernel
def _keep_higher(
    new_tones: Floats,
    new_scores: Floats,
    record: int,
    first: int,
    end: int,
    tones: Floats,
    scores: Floats,
    best_record: NDArray[np.int8],
) -> float:
    """Takes those of a record's scores, from `first` to before `end`, that beat the others'. Gives its highest."""
    highest = -np.inf
    for i in range(first, end):
        highest = max(highest, new_scores[i])
        if new_scores[i] > scores[i]:
            scores[i] = new_scores[i]
            tones[i] = new_tones[i]
            best_record[i] = record
    return highest
