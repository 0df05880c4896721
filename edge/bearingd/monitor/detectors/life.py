"""The trend of the damage: how fast it is doubling and, as in Xu's figure 9, when it would reach failure."""

import math
from statistics import fmean, linear_regression

from msgspec import Struct

from bearingd.messages import RemainingLife
from bearingd.monitor.detectors.szlmp import to_onset_db

FAILED_HI = 0.98
POINTS = 48  # when there are this many, neighbours are merged: so the record spans minutes or months alike
FEWEST_POINTS = 12
ONSET_DB = 3.0  # the record begins where the rise leaves the range of drift
SIGNIFICANT = 4.0  # standard errors of the slope; more than the usual 2, since the points are not independent
GROWING_S = 86400.0  # a plant's own swings turn within a day
FURTHEST = 4.0  # times the span that was fitted; beyond it, a line is a guess
SPREAD = 5.0  # wear speeds up and pauses: the interval is this factor either way, beyond the fit's own error
DOUBLING_DB = 20 * math.log10(2)


class Line(Struct, frozen=True):
    """Through the later half of a trend."""

    now_db: float
    slope_db_s: float
    error_db_s: float
    span_s: float
    is_even: bool  # each half of it rises by itself, which a step's do not


class Trend(Struct):
    """The damage's own level in the highest bands, in dB re the sound machine's: means over equal spans of time."""

    points: list[float] = []
    point_s: float = 0.0
    newest_db_s: float = 0.0
    newest_s: float = 0.0
    line: Line | None = None  # None without steady growth

    def add(self, rise_db: float, seconds: float) -> None:
        if rise_db < ONSET_DB and len(self.points) < FEWEST_POINTS:
            self.points = []
            self.newest_db_s = self.newest_s = 0.0
            return
        self.point_s = self.point_s if self.points else seconds
        self.newest_db_s += _added_db(max(rise_db, ONSET_DB / 2)) * seconds
        self.newest_s += seconds
        if self.newest_s < self.point_s:
            return
        self.points.append(self.newest_db_s / self.newest_s)
        self.newest_db_s = self.newest_s = 0.0
        if len(self.points) >= POINTS:
            self.points = [fmean(self.points[i : i + 2]) for i in range(0, len(self.points), 2)]
            self.point_s *= 2
        if max(self.points[-FEWEST_POINTS // 2 :]) < _added_db(ONSET_DB):
            self.points = []
        self.line = self._fit()

    @property
    def is_growing(self) -> bool:
        return self.line is not None and self.line.is_even and self.line.span_s >= GROWING_S

    @property
    def doubling_days(self) -> float | None:
        return float(f"{DOUBLING_DB / self.line.slope_db_s / 86400:.2g}") if self.line else None

    def remaining(self) -> RemainingLife | None:
        """None too once the bearing has failed, or while that is far off."""
        if (line := self.line) is None:
            return None
        to_go_db = _added_db(to_onset_db(FAILED_HI)) - line.now_db
        if not 0 < to_go_db <= line.slope_db_s * FURTHEST * line.span_s:
            return None
        middle, low, high = (to_go_db / (line.slope_db_s + errors * line.error_db_s) / 3600 for errors in (0, 2, -2))
        return RemainingLife(*(float(f"{value:.3g}") for value in (middle, low / SPREAD, high * SPREAD)))

    def _fit(self) -> Line | None:
        if len(self.points) < FEWEST_POINTS:
            return None
        recent = self.points[-max(len(self.points) // 2, FEWEST_POINTS) :]
        ages = range(1 - len(recent), 1)
        slope, now_db = linear_regression(ages, recent)
        scatter = sum((level - now_db - slope * age) ** 2 for age, level in zip(ages, recent, strict=True))
        error = math.sqrt(12 * scatter / ((len(recent) - 2) * (len(recent) ** 3 - len(recent))))
        half = len(recent) // 2
        halves = (linear_regression(range(half), part).slope for part in (recent[:half], recent[-half:]))
        if slope <= SIGNIFICANT * error + 1e-9:
            return None
        return Line(
            now_db, slope / self.point_s, error / self.point_s, len(recent) * self.point_s, min(halves) > slope / 4
        )


def _added_db(rise_db: float) -> float:
    """The level of what must be added to a noise to raise it so far."""
    return 10 * math.log10(10 ** (rise_db / 10) - 1)
