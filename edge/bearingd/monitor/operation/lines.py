"""The lines of a spectrum, and how well each shaft speed explains them."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bearingd.dsp.jit import kernel
from bearingd.dsp.velocity import HANN_BINS, MM_S2_PER_G
from bearingd.samples import Complexes, Floats

Doubles = NDArray[np.float64]

MAINS_HZ = (50.0, 60.0)
MAINS_DRIFT = 0.002  # a public grid keeps within this share of its frequency nearly all the time
HUM_MM_S = 1.0  # a line at the mains' own frequency that is stronger than this is a synchronous shaft, not pickup
MM_S_PER_G_HZ = MM_S2_PER_G / (2 * math.pi)

FEWEST_TURNS = 6  # in a record, for its harmonics to stand apart with a floor between them
FLOOR_BINS = 12  # either side of a bin
NOISE_DB = 6.0  # noise seldom stands this far over its floor
CLEAR_DB = 16.0  # a line counts no more for being taller, so that one tone cannot outvote a family
STEP = 0.002  # from one candidate speed to the next, as a share
TOLERANCE_BINS = 0.6  # how far noise or a close neighbour moves a line
HARMONICS = 6  # higher ones favour the rich families of strikes over the shaft's
FITTED_HARMONICS = 10  # once the speed is known, the higher ones sharpen it
FRACTIONS = (1 / 3, 1 / 2, 3 / 2, 5 / 2)  # the orders that looseness and rubs add
IN_STEP = 0.03
ABSENT = 0.3  # what a missing harmonic costs, against the 1 that a clear one earns
HARMONIC_WEIGHTS = np.arange(1.0, HARMONICS + 1) ** -0.5
ALL_ABSENT = np.float32(ABSENT * HARMONIC_WEIGHTS.sum())
KNOWN_WEIGHT = 0.5  # of a line at a mesh, a vane pass or another shaft's speed
TOWERING_DB = 28.0  # the line that moves the machine most earns up to LARGEST_WEIGHT, at this height
LARGEST_WEIGHT = 1.5  # enough for a towering line to stand alone, as plain unbalance does
TONE_DB = 4.0  # strikes stand no taller in the spectrum than in its envelope, so a line that does holds a tone too


# The columns of a table of lines.
HZ = 0
HEIGHT_DB = 1  # over the local floor
AMPLITUDE = 2  # RMS over the channels; 0 for the mains, whose lines count neither for a speed nor against it
IS_STRUCK = 3  # 1 if the envelope has it too, about as tall
COLUMNS = 4

# The rows of a drawing of lines. The first two are those of tones, and each is followed by that of struck lines.
STRENGTH = 0
BONUS = 2  # for moving the machine most
BENEATH = 4  # the strongest movement at a lower frequency
DRAWING_ROWS = 5


class Lines(Struct, frozen=True):
    table: Doubles  # (lines, COLUMNS)
    bin_hz: float

    def velocity_at(self, hz: float) -> float:
        return _line_at(self.table, self.bin_hz, float(hz))[0] / hz

    def tone_db_at(self, hz: float) -> float:
        """The height of a line that is neither the mains' nor made by strikes; 0 if there is none."""
        is_mains = any(abs(hz - mains_hz) < 2 * MAINS_DRIFT * hz for mains_hz in MAINS_HZ)
        return 0.0 if is_mains else _line_at(self.table, self.bin_hz, float(hz))[1]

    def share_kept(self, later: "Lines") -> float:
        """How much of these lines, by their height over noise, stands at the same frequencies in a later spectrum."""
        weights = np.maximum(self.table[:, HEIGHT_DB] - NOISE_DB - ABSENT * (CLEAR_DB - NOISE_DB), 0)
        hz = self.table[:, HZ, None]
        is_kept = (np.abs(hz - later.table[:, HZ]) < TOLERANCE_BINS * self.bin_hz + STEP * hz).any(axis=1)
        return float(weights @ is_kept / (weights.sum() + 1e-9))

    def are_harmonics(self, hz: float, of_hz: float) -> bool:
        """Whether the family at `hz` is only every second, third or nth line of a slower one.

        It is a shaft's own if its first line is the stronger, as beside the half orders of looseness. It is also one if
        its lines stand out among the slower family's, unless they are just the even ones, which often do.
        """
        multiple = round(hz / of_hz)
        if multiple < 2 or abs(hz - multiple * of_hz) > TOLERANCE_BINS * self.bin_hz + STEP * hz:
            return False
        if self.velocity_at(hz) > self.velocity_at(of_hz):
            return False
        standing_out = sum(
            self.velocity_at(k * hz) > max(self.velocity_at(k * hz - of_hz), self.velocity_at(k * hz + of_hz))
            for k in range(1, 5)
        )
        return multiple == 2 or standing_out < 3

    def mark_strikes(self, envelope: "Lines", shaft_hz: float | None) -> None:
        """Marks the lines that strikes alone would make: a damaged bearing's family is richer than its shaft's.

        Those at 1× and 2× of a speed that is already known are the shaft's own knocks: no race is struck so seldom.
        """
        _mark_strikes(self.table, self.bin_hz, envelope.table, shaft_hz or math.inf)


@kernel
def _line_at(lines: Doubles, bin_hz: float, hz: float) -> tuple[float, float]:
    """The amplitude of the line there, and its height if it is a tone."""
    amplitude = tone_db = 0.0
    for line in lines:
        if abs(line[HZ] - hz) < TOLERANCE_BINS * bin_hz + STEP * hz and line[AMPLITUDE] > amplitude:
            amplitude = line[AMPLITUDE]
            tone_db = 0.0 if line[IS_STRUCK] else line[HEIGHT_DB]
    return amplitude, tone_db


@kernel
def _mark_strikes(lines: Doubles, bin_hz: float, envelope: Doubles, shaft_hz: float) -> None:
    for line in lines:
        if min(abs(line[HZ] - shaft_hz), abs(line[HZ] - 2 * shaft_hz)) > bin_hz:
            for other in envelope:
                if abs(line[HZ] - other[HZ]) < bin_hz and other[HEIGHT_DB] > line[HEIGHT_DB] - TONE_DB:
                    line[IS_STRUCK] = 1


def hann_power(spectrum: Complexes, bins: int) -> Floats:
    """The power in a Hann window's first bins, from a plain spectrum. A sine's peak bin reads its mean square."""
    power = np.empty((len(spectrum), min(bins, spectrum.shape[1] - 1)), np.float32)
    _hann_power(spectrum, power)
    return power


@kernel
def _hann_power(spectrum: Complexes, power: Floats) -> None:
    for row in range(len(power)):
        x = spectrum[row]
        for i in range(1, power.shape[1]):
            real = x[i].real - np.float32(0.5) * (x[i - 1].real + x[i + 1].real)
            imag = x[i].imag - np.float32(0.5) * (x[i - 1].imag + x[i + 1].imag)
            power[row, i] = np.float32(2) * (real * real + imag * imag) + np.float32(1e-30)
        power[row, 0] = power[row, 1]


def find_lines(spectrum: Complexes, bin_hz: float, top_hz: float) -> Lines:
    """The peaks that stand over the noise in a spectrum shaped (channels, bins)."""
    power = hann_power(spectrum, int(top_hz / bin_hz) + FLOOR_BINS)
    floor = np.log(power)
    _floor(floor, np.zeros(power.shape[1] + 1, np.float32))
    heights = np.zeros(power.shape[1], np.float32)
    table = np.empty((power.shape[1] // 2, COLUMNS))
    return Lines(table[: _peaks(power, np.exp(floor, out=floor), bin_hz, heights, table)], bin_hz)


@kernel
def _floor(levels: Floats, sums: Floats) -> None:
    """Turns log powers into their running mean, taken again with the lines cut down to the first.

    `sums` is room for a row's running sums, and starts at 0.
    """
    count = levels.shape[1]
    for row in levels:
        for final in (False, True):
            for i in range(count):
                sums[i + 1] = sums[i] + row[i]
            for i in range(count):
                low, high = max(i - FLOOR_BINS, 0), min(i + FLOOR_BINS + 1, count)
                mean = (sums[high] - sums[low]) / np.float32(high - low)
                row[i] = mean + np.float32(0.75) if final else min(row[i], mean + np.float32(1))  # log to mean power


@kernel
def _peaks(power: Floats, floor: Floats, bin_hz: float, heights: Floats, lines: Doubles) -> int:
    """Fills the first rows of `lines`, and says how many. `heights` starts as zeros."""
    channels, count = power.shape
    for row in range(channels):
        for i in range(count):
            heights[i] += power[row, i] / floor[row, i]
    found = 0
    least = channels * 10 ** (NOISE_DB / 10)
    for i in range(3, count - 1):
        if heights[i] < least or heights[i] <= heights[i - 1] or heights[i] < heights[i + 1]:
            continue
        below = peak = above = total = 0.0
        for row in range(channels):  # against one floor, whose slope would otherwise move the line
            below += power[row, i - 1] / floor[row, i]
            peak += power[row, i] / floor[row, i]
            above += power[row, i + 1] / floor[row, i]
            total += power[row, i - 1] + power[row, i] + power[row, i + 1]
        below, peak, above = math.sqrt(below), math.sqrt(peak), math.sqrt(above)
        hz = (i + 2 * (above - below) / (below + 2 * peak + above)) * bin_hz  # exact for a tone in a Hann window
        amplitude = math.sqrt(total / HANN_BINS / channels)
        hum = False
        for mains_hz in MAINS_HZ:
            multiple = round(hz / mains_hz)
            turning = multiple == 1 and amplitude * MM_S_PER_G_HZ / hz > HUM_MM_S
            hum |= abs(hz - multiple * mains_hz) < MAINS_DRIFT * hz and not turning
        line = lines[found]
        line[HZ] = hz
        line[HEIGHT_DB] = NOISE_DB + ABSENT * (CLEAR_DB - NOISE_DB) if hum else 10 * math.log10(heights[i] / channels)
        line[AMPLITUDE] = 0.0 if hum else amplitude
        line[IS_STRUCK] = 0
        found += 1
    return found


class Comb:
    """Scores candidate speeds, evenly spaced in their logarithm, by the lines at their harmonics and known orders.

    A family alone does not tell a shaft from its own second harmonic, a vane pass or a bearing's strikes. What does is
    displacement: a machine moves farthest at its shaft speed, and little at any lower frequency. And a shaft makes
    tones, even if it knocks too, so struck lines earn a speed no more than its tones do.
    """

    def __init__(self, low_hz: float, high_hz: float, known_orders: Sequence[float] = ()) -> None:
        harmonics = np.arange(1.0, HARMONICS + 1)
        orders = np.concatenate([harmonics, known_orders])
        self.speeds_hz = low_hz * np.exp(STEP * np.arange(math.ceil(math.log(high_hz / low_hz) / STEP) + 1))
        self._fitted_orders = np.union1d(np.arange(1.0, FITTED_HARMONICS + 1), known_orders)
        self.top_hz = high_hz * float(self._fitted_orders[-1])
        self.low_hz = low_hz
        self._origin_hz = low_hz * float(orders.min())
        self._shifts = np.rint(np.log(orders / orders.min()) / STEP).astype(np.int64)
        self._longest_shift = int(self._shifts.max())
        self._weights = np.concatenate([HARMONIC_WEIGHTS, np.full(len(known_orders), KNOWN_WEIGHT)])

    def index(self, hz: float) -> int:
        """Of the first speed that is no lower; one past the last if there is none."""
        return min(math.ceil(math.log(max(hz / self.low_hz, 1)) / STEP), len(self.speeds_hz))

    def nearest(self, hz: float) -> int:
        return min(self.index(hz * (1 - STEP / 2)), len(self.speeds_hz) - 1)

    def out_of_step(self, orders: Doubles) -> NDArray[np.bool_]:
        """Which orders of a shaft are none of its own: no harmonic, half order, third or known order."""
        own = np.concatenate([self._fitted_orders, FRACTIONS])
        return np.asarray((np.abs(orders[:, None] / own - 1) > IN_STEP).all(axis=1))

    def scores(self, lines: Lines) -> tuple[Floats, Floats]:
        """For each speed: what its tones earn, and its whole score."""
        count = len(self.speeds_hz)
        drawing = np.zeros((DRAWING_ROWS, count + self._longest_shift + 1), np.float32)
        _draw(lines.table, lines.bin_hz, self._origin_hz, drawing)
        sums = np.zeros((DRAWING_ROWS - 1, count), np.float32)
        scores = np.empty(count, np.float32)
        _score(drawing, self._shifts, self._weights, sums, scores)
        return sums[STRENGTH], scores

    def fit(self, lines: Lines, index: int) -> float:
        """The speed, near one of the candidates, that its lines agree on, by least squares."""
        return _fit(lines.table, lines.bin_hz, self._fitted_orders, float(self.speeds_hz[index]))


@kernel
def _strength(height_db: float) -> float:
    return min((height_db - NOISE_DB) / (CLEAR_DB - NOISE_DB), 1.0)


@kernel
def _displacement(line: Doubles, lowest_hz: float) -> float:
    """0 unless the line is clear, and could be a shaft's."""
    counts = _strength(line[HEIGHT_DB]) > 0.5 and line[HZ] > lowest_hz
    return float(line[AMPLITUDE] / line[HZ] ** 2) if counts else 0.0


@kernel
def _draw(lines: Doubles, bin_hz: float, origin_hz: float, drawing: Floats) -> None:
    """Draws the lines on the speeds' own logarithmic scale, where an order is a shift."""
    size = drawing.shape[1] - 1
    largest = 1e-30
    for line in lines:
        largest = max(largest, _displacement(line, origin_hz - bin_hz))
    for line in lines:
        kind = int(line[IS_STRUCK])
        centre = math.log(line[HZ] / origin_hz) / STEP
        width = 1 + TOLERANCE_BINS * bin_hz / line[HZ] / STEP
        share = _displacement(line, origin_hz - bin_hz) / largest
        earned = share * LARGEST_WEIGHT * min((line[HEIGHT_DB] - NOISE_DB) / (TOWERING_DB - NOISE_DB), 1.0)
        for i in range(max(math.ceil(centre - width), 0), min(math.ceil(centre + width), size)):
            closeness = 1 - ((i - centre) / width) ** 2
            drawing[STRENGTH + kind, i] = max(drawing[STRENGTH + kind, i], closeness * _strength(line[HEIGHT_DB]))
            drawing[BONUS + kind, i] = max(drawing[BONUS + kind, i], closeness * earned)
        past = min(max(math.ceil(centre + 2 * width), 0), size)
        drawing[BENEATH, past] = max(drawing[BENEATH, past], share * _strength(line[HEIGHT_DB]))


@kernel
def _score(drawing: Floats, shifts: NDArray[np.int64], weights: Doubles, sums: Floats, scores: Floats) -> None:
    """Slides the comb over a drawing, and fills the last two. `sums` has the drawing's rows, and starts as zeros."""
    count = len(scores)
    for kind in range(2):
        for tooth in range(len(shifts)):
            strengths = drawing[STRENGTH + kind, shifts[tooth] :]
            bonuses = drawing[BONUS + kind, shifts[tooth] :]
            for i in range(count):
                sums[STRENGTH + kind, i] += np.float32(weights[tooth]) * strengths[i]
            if tooth == 0 or tooth >= HARMONICS:  # this shaft, or another part of the same machine
                for i in range(count):
                    sums[BONUS + kind, i] = max(sums[BONUS + kind, i], bonuses[i])
    moved_beneath = np.float32(0)
    for i in range(count):
        moved_beneath = max(moved_beneath, drawing[BENEATH, i])
        by_tones = sums[STRENGTH, i] + sums[BONUS, i]
        scores[i] = by_tones + min(sums[STRENGTH + 1, i] + sums[BONUS + 1, i], by_tones) - (moved_beneath + ALL_ABSENT)


@kernel
def _fit(lines: Doubles, bin_hz: float, orders: Doubles, speed_hz: float) -> float:
    """Each pass narrows the tolerance, and so sheds the lines that only lie beside an order.

    Struck lines join in the last, once the tones have told a shaft's own knocks from a bearing's strikes close by.
    """
    for tolerance in (TOLERANCE_BINS, TOLERANCE_BINS / 2, TOLERANCE_BINS / 4):
        total, weights = 0.0, 0.0
        for line in lines:
            counts = line[AMPLITUDE] > 0 and (not line[IS_STRUCK] or tolerance < TOLERANCE_BINS / 2)
            for order in orders:
                miss = abs(line[HZ] - order * speed_hz) / (tolerance * bin_hz + STEP * line[HZ])
                if miss < 1 and counts:
                    weight = order * (1 - miss**2) * 10 ** (min(line[HEIGHT_DB], TOWERING_DB) / 10)
                    total += weight * line[HZ]
                    weights += weight * order
        if weights:
            speed_hz = total / weights
    return speed_hz
