"""What one channel usually shows in one operating state, and how a window deviates from that."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bearingd.dsp.bands import BANDS
from bearingd.dsp.jit import kernel
from bearingd.monitor.measure.levels import FLOOR, IMPACTS, POWER, QUARTERS, SUSTAINED, VELOCITY, WIDTH
from bearingd.monitor.operation import orders
from bearingd.samples import Floats

ORDERS = slice(WIDTH, WIDTH + orders.SIZE)  # a baseline's vector is the levels, then the orders
ROWS = 64  # windows kept while learning, evenly spread over the learning time
FEWEST_WINDOWS = 10  # however far apart snapshots are
TOP_BANDS = 3  # a defect rings a resonance or two: one band alone is chance, and the mean of all is late
TONE_SHARE = 0.5  # a tone is not what a worn bearing makes, so it must rise twice as far
SCATTERS = 2.5  # kurtosis counts as raised only beyond this many standard deviations
EVIDENCE = BANDS + QUARTERS
NO_EVIDENCE = np.zeros(EVIDENCE, np.float32)

_NO_ORDERS = np.full(orders.SIZE, np.nan, np.float32)
# Trouble moves the half orders, 1× and 2×. A load moves the vanes' and teeth's, above them.
_SHAFT_ORDERS = WIDTH + np.r_[orders.HALVES : 3]
_PROCESS_ORDERS = WIDTH + np.r_[3 : orders.HIGHEST + 1, orders.MESH]


def joined(levels: Floats, order_levels: Floats | None) -> Floats:
    return np.concatenate([levels, _NO_ORDERS if order_levels is None else order_levels])


def lowered(vector: Floats, by_db: Floats) -> Floats:
    """The same window with each band that much quieter."""
    quieter = vector.copy()
    quieter[FLOOR] -= by_db
    quieter[POWER] -= by_db
    return quieter


class Expectation(Struct, frozen=True):
    """How a sound machine differs from a baseline at another speed or load."""

    shifts_db: Floats  # of each band
    most_gain_db: float  # what a load, and the doubt in those shifts, may add to all bands
    impacts_db: float = 0.0  # the same knocks, further apart, have a higher kurtosis


class Deviation(Struct, frozen=True):
    """A window less what was expected of it, in dB."""

    rises_db: Floats  # of each band
    evidence: Floats  # the bands' rises, then the quarters' rises of kurtosis, each in rising order
    common_db: float  # the rise that three bands in four have
    gain_db: float  # as much of that as a load explains
    top_db: float  # the mean of the bands that rose most
    band: int  # the one that rose most
    low_db: float  # the mean of the lowest quarter of the spectrum
    high_db: float  # the mean of its upper half
    tone_db: float  # already weighted by TONE_SHARE
    tone_band: int
    impacts_db: float  # in the quarter where the kurtosis rose most
    wide_impacts_db: float  # in the one of the upper three where it rose least
    sustained_db: float
    velocity_db: float  # which the shaft's lines carry
    process_mm_s: float  # how much further the velocity has moved at the vane and tooth orders than at the shaft's own


class Baseline(Struct, kw_only=True):
    """The median of the windows seen while learning. It is in use from the first of them."""

    usual: Floats
    scatter: Floats
    rows: list[Floats] = []  # emptied once it is complete
    seconds: float = 0.0
    windows: int = 0
    complete: bool = False

    def __post_init__(self) -> None:
        if any(len(part) != ORDERS.stop for part in (self.usual, self.scatter, *self.rows)):
            raise ValueError(f"a baseline has {ORDERS.stop} levels")

    @classmethod
    def starting_at(cls, vector: Floats) -> "Baseline":
        return cls(usual=vector, scatter=np.zeros_like(vector))

    def learn(self, vector: Floats, seconds: float, learn_s: float) -> None:
        self.seconds += seconds
        self.windows += 1
        self.complete = self.seconds >= learn_s and self.windows >= FEWEST_WINDOWS
        is_due = self.seconds * ROWS >= (len(self.rows) - FEWEST_WINDOWS + 1) * learn_s
        if is_due or self.complete:
            self.rows = [*self.rows[-ROWS - FEWEST_WINDOWS :], vector]
            rows = np.array(self.rows)
            self.usual = _median(rows)
            self.scatter = 1.48 * _median(np.abs(rows - self.usual))  # a standard deviation that outliers do not move
        if self.complete:
            self.rows = []

    def deviation(self, vector: Floats, expected: Expectation) -> Deviation:
        rises_db = np.empty(BANDS, np.float32)
        evidence = np.empty(EVIDENCE, np.float32)
        allowances = expected.shifts_db, float(expected.most_gain_db), float(expected.impacts_db)
        return Deviation(
            rises_db, evidence, *_deviation(vector, self.usual, self.scatter, *allowances, rises_db, evidence)
        )


def warm_up() -> None:
    """Compiles or loads the kernel."""
    vector = np.zeros(ORDERS.stop, np.float32)
    Baseline.starting_at(vector).deviation(vector, Expectation(vector[FLOOR], 0.0))


@kernel
def _deviation(
    vector: Floats,
    usual: Floats,
    scatter: Floats,
    shifts_db: Floats,
    most_gain_db: float,
    allowed_impacts_db: float,
    rises_db: Floats,
    evidence: Floats,
) -> tuple[float, float, float, int, float, float, float, int, float, float, float, float, float]:
    """Fills the last two, and gives the other fields of a Deviation."""
    band = 0
    for i in range(BANDS):
        rises_db[i] = vector[FLOOR.start + i] - usual[FLOOR.start + i] - shifts_db[i]
        _insert(evidence, 0, i, rises_db[i])
        band = i if rises_db[i] > rises_db[band] else band
    wide_impacts_db = np.inf
    for quarter in range(QUARTERS):
        at = IMPACTS.start + quarter
        usual_db = max(usual[at], 0.0) + SCATTERS * scatter[at] + allowed_impacts_db
        impacts_db = np.float32(vector[at] - usual_db)
        _insert(evidence, BANDS, BANDS + quarter, impacts_db)
        if quarter and impacts_db < wide_impacts_db:
            wide_impacts_db = float(impacts_db)

    shift_db = _mean(shifts_db, 0, BANDS)
    tone_db, tone_band = _tone(vector, usual, rises_db, shift_db)
    common_db = evidence[BANDS // 4]
    return (
        common_db,
        min(max(common_db, 0.0), most_gain_db),
        _mean(evidence, BANDS - TOP_BANDS, BANDS),
        band,
        _mean(rises_db, 0, BANDS // 4),
        _mean(rises_db, BANDS // 2, BANDS),
        TONE_SHARE * tone_db,
        tone_band,
        evidence[-1],
        wide_impacts_db,
        vector[SUSTAINED] - usual[SUSTAINED] - shift_db,
        vector[VELOCITY] - usual[VELOCITY] - shift_db,
        _moved_mm_s(vector, usual, _PROCESS_ORDERS) - _moved_mm_s(vector, usual, _SHAFT_ORDERS),
    )


@kernel
def _insert(ordered: Floats, start: int, end: int, value: np.float32) -> None:
    """Among those from `start` to before `end`, which are in rising order."""
    while end > start and ordered[end - 1] > value:
        ordered[end] = ordered[end - 1]
        end -= 1
    ordered[end] = value


@kernel
def _mean(values: Floats, start: int, end: int) -> float:
    total = 0.0
    for i in range(start, end):
        total += values[i]
    return total / (end - start)


@kernel
def _tone(vector: Floats, usual: Floats, floor_rises_db: Floats, shift_db: float) -> tuple[float, int]:
    """The greatest rise of a tone, and its band. The lowest band's tones are the shaft's orders, and do not count.

    It must outgrow its band's floor, and the bands beside it too: a small change of speed moves a tone into the next.
    """
    most_db, its_band = -np.inf, 1
    for band in range(1, BANDS):
        at = POWER.start + band
        usual_db = usual[at] + floor_rises_db[band]
        for near in range(at - 1, min(at + 2, POWER.stop)):
            usual_db = max(usual_db, usual[near])
        if vector[at] - usual_db > most_db:
            most_db, its_band = vector[at] - usual_db, band
    return most_db - max(shift_db, 0.0), its_band


@kernel
def _moved_mm_s(vector: Floats, usual: Floats, places: NDArray[np.int64]) -> float:
    """The greatest change of velocity at those orders. One that is unknown has not moved."""
    most = 0.0
    for place in places:
        moved = abs(10 ** (vector[place] / 20) - 10 ** (usual[place] / 20))
        if moved > most:
            most = moved
    return most


def _median(rows: Floats) -> Floats:
    """Of each column's known values; NaN where there is none."""
    ranked = np.sort(rows, axis=0)
    known = (~np.isnan(rows)).sum(axis=0)
    columns = np.arange(rows.shape[1])
    median: Floats = (ranked[np.maximum(known - 1, 0) // 2, columns] + ranked[known // 2, columns]) / 2
    return median
