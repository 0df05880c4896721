"""The shaft's speed: from the plant, a tachometer, the vibration or the nameplate, in that order."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bearingd.dsp.jit import kernel
from bearingd.messages import RpmSource
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import TURN_POINTS, Shaft
from bearingd.monitor.operation.history import History
from bearingd.monitor.operation.lines import FEWEST_TURNS, STEP, Comb, Lines, find_lines
from bearingd.monitor.operation.tachometer import Pulses, Tachometer
from bearingd.samples import Floats

ANY_RPM = (28.0, 12000.0)
COMMON_RPM = (600.0, 3700.0)  # where motors on the mains run: preferred when there is no nameplate
PREFERENCE = 0.5  # the score given up at an octave or more from the nameplate's speed

SHORTEST_S = 0.5  # a shorter window has too few bins to tell a family from chance
SLOW_RATE_HZ = 256.0
SLOW_RECORDS = (1024, 4096)  # about 4 and 16 s, for shafts that turn too few times in a window
SLOW_BELOW_HZ = 20.0  # a speed under this may be a harmonic of such a shaft
ENVELOPE_WEIGHT = 0.3  # a cage or a defect makes a family in the envelope too, so it can only support the spectrum

SURE = 1.6  # a score that one window may be believed at
LIKELY = 0.8  # and one that several must average
MARGIN = 0.5  # by which a family must beat the one that is followed
MEMORY = 0.75  # the share of those averages that is kept from one window to the next
REACH = 0.08  # how far from its course a followed speed is looked for
COURSE = 0.02  # a family this far from it must be clearly better: a bearing's sidebands can lie so near
HELD_WINDOWS = 3  # a speed outlasts its lines by this many, since a quick change smears them

_TIMES = [point / (TURN_POINTS - 1) for point in range(TURN_POINTS)]


class _Search(Struct, frozen=True):
    """One window's evidence."""

    scores: Floats  # for each of the comb's speeds
    records: list[Lines]  # shortest first
    best_record: NDArray[np.int8]  # for each speed: the one that gave its score

    def lines(self, index: int) -> Lines:
        return self.records[int(self.best_record[index])]


class SpeedTracker:
    def __init__(
        self, rpm_range: tuple[float, float] | None, nominal_rpm: float | None, known_orders: Sequence[float] = ()
    ) -> None:
        """`known_orders` are the machine's meshes, vanes and other shafts, in orders of this shaft."""
        low_rpm, high_rpm = rpm_range or ANY_RPM
        self._comb = Comb(low_rpm / 60 / (1 + REACH / 2), high_rpm / 60 * (1 + REACH / 2), known_orders)
        self._slowest_order = min((1.0, *known_orders))
        self._nominal = Shaft(nominal_rpm / 60, "nominal") if nominal_rpm else Shaft()
        rpm = 60 * self._comb.speeds_hz
        octaves = np.log2(rpm / (nominal_rpm or np.clip(rpm, *COMMON_RPM)))
        self._cost = (PREFERENCE * np.minimum(np.abs(octaves), 1)).astype(np.float32)
        # Too high a speed hides a defect. A lower one than the nameplate's is only a drive at work.
        self._doubt = 2 * self._cost * (octaves > 0 if nominal_rpm else 1)
        self._tachometer = Tachometer()
        self._channels: tuple[str, ...] = ()  # of the device that the history is from
        self._history: History | None = None
        self._recent_hz: list[float] = []  # of consecutive windows, newest last
        self._averages = np.full(len(rpm), np.nan, np.float32)  # of each speed's score
        self._hz: float | None = None  # the speed being followed
        self._rival_lead = 0.0
        self._held = 0

    def warm_up(self) -> None:
        """Compiles or loads every kernel, so that no window has to."""
        history = History(1, SLOW_RATE_HZ, SLOW_RATE_HZ, SLOW_RECORDS[0])
        history.extend(np.zeros((1, SLOW_RECORDS[0]), np.float32))
        lines = find_lines(history.spectrum(SLOW_RECORDS[0]), 1.0, SLOW_RATE_HZ)
        lines.mark_strikes(lines, None)
        tones, scores = self._comb.scores(lines)
        self._comb.fit(lines, 0)
        _keep_higher(tones, 0, 0, 0, scores, np.zeros(len(scores), np.int8))
        _add_support(scores, tones)
        _average(scores, self._cost, tones)
        self._best_near(scores, 1.0)

    def interrupt(self) -> None:
        """The machine has stopped, and may start again at any speed."""
        self._history = None
        self._recent_hz = []
        self._averages.fill(np.nan)
        self._hz = None

    def update(
        self,
        segments: Sequence[Segment],
        elapsed_s: float,
        signal_rpm: float | None = None,
        pulses: Pulses | None = None,
        is_turning: bool = False,
    ) -> Shaft:
        """A silent tachometer gives 0 Hz, unless the shaft `is_turning`. With no segments, no line is looked for."""
        counted = self._tachometer.update(pulses) if pulses else None
        channels = segments[0].channels if segments else ()
        follows = bool(segments) and segments[0].follows and channels == self._channels
        self._channels = channels
        if not follows:
            self._history = None
            self._recent_hz = []
        if signal_rpm is not None:
            return self._turning(abs(signal_rpm) / 60, "signal", segments[0].seconds if segments else elapsed_s)
        if counted and (counted.hz or not is_turning):
            return counted
        if not segments:
            return Shaft()
        hz = self._follow(self._search(segments)) if segments[0].seconds >= SHORTEST_S else self._hold()
        if hz is None:
            self._recent_hz = []
            return Shaft(self._hz, "vibration", held=True) if self._hz else self._nominal
        return self._turning(hz, "vibration", segments[0].seconds)

    def _turning(self, hz: float, source: RpmSource, seconds: float) -> Shaft:
        self._recent_hz = [*self._recent_hz[-2:], hz]
        trend_hz = self._trend_hz()
        return Shaft(hz, source, [seconds * time * (hz + trend_hz * (time - 1) / 2) for time in _TIMES])

    def _trend_hz(self) -> float:
        """The change of speed in a window. It takes two changes the same way to tell a ramp from a step."""
        if len(self._recent_hz) < 3:
            return 0.0
        first, second, third = self._recent_hz
        earlier, later = second - first, third - second
        return math.copysign(min(2 * abs(earlier), abs(later), third / 2), later) if earlier * later > 0 else 0.0

    def _search(self, segments: Sequence[Segment]) -> _Search:
        """A longer record scores only those speeds at which a shaft turns too few times in the one before."""
        comb = self._comb
        window = _joined([find_lines(each.spectrum, 1 / each.seconds, comb.top_hz) for each in segments])
        envelope = _envelope_lines(segments[0], comb.top_hz)
        window.mark_strikes(envelope, self._hz)
        records = [window, *self._slow_lines(segments[0])]
        end = len(comb.speeds_hz)
        scores = np.empty(end, np.float32)
        scores.fill(-np.inf)
        best_record = np.zeros(end, np.int8)
        for number, lines in enumerate(records):
            least_hz = FEWEST_TURNS * lines.bin_hz
            highest = _keep_higher(comb.scores(lines)[1], number, comb.index(least_hz), end, scores, best_record)
            if lines is window and 0 < highest < SURE + PREFERENCE:
                _add_support(scores, comb.scores(envelope)[0])
            end = comb.index(least_hz / self._slowest_order)
        return _Search(scores - self._doubt, records, best_record)

    def _slow_lines(self, segment: Segment) -> list[Lines]:
        low_hz = self._comb.low_hz * self._slowest_order
        if low_hz * segment.seconds >= FEWEST_TURNS or (self._hz or 0) > SLOW_BELOW_HZ:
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

    def _follow(self, search: _Search) -> float | None:
        """This window's speed, if its lines show it."""
        scores = search.scores
        best = self._whole_order(search, _average(scores, self._cost, self._averages))
        score = scores.item(best)
        credible = score >= SURE or min(score, self._averages.item(best)) >= LIKELY

        own = self._best_near(scores, self._hz + self._trend_hz()) if self._hz else None
        if own is not None and scores.item(own) > 0:
            lead = score - self._cost.item(best) - scores.item(own) + self._cost.item(own)
            self._rival_lead = max(self._rival_lead + lead - MARGIN, 0.0)
            if not credible or self._rival_lead < LIKELY:
                return self._take(search, own)
        if not credible:
            return self._hold()
        self._rival_lead = 0.0
        return self._take(search, best)

    def _whole_order(self, search: _Search, best: int) -> int:
        """Looseness and rubs add lines at a half or a third of the speed, which then looks like a harmonic of theirs.

        The speed that is expected stands while its own line is the stronger in velocity.
        """
        expected_hz = self._hz or self._nominal.hz
        best_hz = float(self._comb.speeds_hz[best])
        multiple = round(expected_hz / best_hz) if expected_hz else 0
        if not expected_hz or multiple not in (2, 3) or abs(multiple * best_hz / expected_hz - 1) > REACH / 2:
            return best
        whole = self._best_near(search.scores, multiple * best_hz)
        if search.scores[whole] < LIKELY:
            return best
        lines = search.lines(best)
        return whole if lines.velocity_at(self._comb.speeds_hz[whole]) > lines.velocity_at(best_hz) else best

    def _best_near(self, scores: Floats, hz: float) -> int:
        return _best_near(scores, min(self._comb.index(hz), len(scores) - 1))

    def _take(self, search: _Search, index: int) -> float:
        self._hz = self._comb.fit(search.lines(index), index)
        self._held = 0
        return self._hz

    def _hold(self) -> float | None:
        self._held += 1
        if self._held > HELD_WINDOWS:
            self._hz = None
        return None


@kernel
def _keep_higher(
    found: Floats, record: int, first: int, end: int, scores: Floats, best_record: NDArray[np.int8]
) -> float:
    """Takes those of a record's scores, from `first` to before `end`, that beat the others'. Gives its highest."""
    highest = -np.inf
    for i in range(first, end):
        highest = max(highest, found[i])
        if found[i] > scores[i]:
            scores[i] = found[i]
            best_record[i] = record
    return highest


@kernel
def _add_support(scores: Floats, envelope_scores: Floats) -> None:
    """It can at most double a score."""
    for i in range(len(scores)):
        scores[i] += min(max(scores[i], 0), ENVELOPE_WEIGHT * envelope_scores[i])


@kernel
def _average(scores: Floats, cost: Floats, averages: Floats) -> int:
    """Moves the averages, which are NaN at first, towards a window's scores. Gives the window's likeliest speed."""
    best = 0
    for i in range(len(scores)):
        found = max(scores[i], -1)
        before = MEMORY * found if math.isnan(averages[i]) else averages[i]  # one window is less than an average
        averages[i] = MEMORY * before + (1 - MEMORY) * found
        if scores[i] - cost[i] > scores[best] - cost[best]:
            best = i
    return best


@kernel
def _best_near(scores: Floats, course: int) -> int:
    reach = round(REACH / STEP)
    best = max(course - reach, 0)
    highest = -np.inf
    for i in range(best, min(course + reach, len(scores))):
        score = scores[i] - MARGIN * min(abs(i - course) * STEP / COURSE, 1)
        if score > highest:
            best, highest = i, score
    return best


def _joined(devices: Sequence[Lines]) -> Lines:
    if len(devices) == 1:
        return devices[0]
    return Lines(np.concatenate([lines.table for lines in devices]), devices[0].bin_hz)


def _envelope_lines(segment: Segment, top_hz: float) -> Lines:
    return find_lines(segment.modulation.pooled_spectrum, 1 / segment.seconds, top_hz)
