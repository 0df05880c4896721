"""Follows the clearest family of lines from window to window. It may be another shaft's than the asset's own."""

import math

import numpy as np

from bearingd.dsp.jit import kernel
from bearingd.monitor.operation.lines import STEP
from bearingd.monitor.operation.search import LIKELY, SURE, Search
from bearingd.samples import Floats

MARGIN = 0.5  # by which a family must beat the one that is followed
MEMORY = 0.75  # the share of an average that is kept from one window to the next
FOLLOWED = 0.08  # how far from its course a followed family is looked for
COURSE = 0.02  # a family this far from it must be clearly better: a bearing's sidebands can lie so near
HELD_WINDOWS = 3  # a family outlasts its lines by this many, since a quick change smears them
KEPT_TONES = 0.6  # with this share of its usual tones, a family is still there
TONES_MEMORY = 0.9
FEWEST_WINDOWS = 3  # before a family's tones are usual


class Family:
    def __init__(self, cost: Floats, highest_hz: float) -> None:
        """`cost` is the score that each of the comb's speeds gives up for being unlikely.

        A family over `highest_hz` may be the first that is found, but never takes the place of one in range.
        """
        self._cost = cost
        self._highest_hz = highest_hz
        self._averages = np.full(len(cost), np.nan, np.float32)  # of each speed's score
        self.hz: float | None = None
        self.windows = 0  # in which it has been followed, since another took its place
        self.held = 0  # windows since its lines were seen
        self._tones = 0.0
        self._rival_lead = 0.0

    def warm_up(self, search: Search) -> None:
        _average(search.scores, self._cost, search.tones)
        _best_near(search.scores, 0)

    def follow(self, search: Search | None, trend: float) -> None:
        """`trend` is the share by which the speed is changing in each window."""
        if search is None:
            self._hold()
            return
        scores = search.scores
        is_in_range = self.windows >= FEWEST_WINDOWS and (self.hz or 0) <= self._highest_hz
        end = search.comb.nearest(self._highest_hz) + 1 if is_in_range else len(scores)
        best = _average(scores[:end], self._cost, self._averages)
        score = scores.item(best)
        is_credible = score >= SURE or min(score, self._averages.item(best)) >= LIKELY

        own = _best_near(scores, search.comb.nearest(self.hz * (1 + trend))) if self.hz else None
        if own is not None and (own == best or self._is_kept(search, own, best)) and (score > 0 or own != best):
            self._rival_lead = 0.0
            self._take(search, own)
            return
        if own is not None and scores.item(own) > 0:
            lead = score - self._cost.item(best) - scores.item(own) + self._cost.item(own)
            self._rival_lead = max(self._rival_lead + lead - MARGIN, 0.0)
            if not is_credible or self._rival_lead < LIKELY:
                self._take(search, own)
                return
        if is_credible:
            self._rival_lead = 0.0
            self.windows = 0
            self._take(search, best)
        else:
            self._hold()

    def _is_kept(self, search: Search, own: int, best: int) -> bool:
        """A machine that keeps its lines has kept its speed, whichever line is tallest today."""
        is_there = search.tones.item(own) >= KEPT_TONES * self._tones and search.has_own_line(own)
        return self.windows >= FEWEST_WINDOWS and is_there and not search.is_harmonic(own, search.fitted_hz(best))

    def _take(self, search: Search, index: int) -> None:
        self.hz = search.fitted_hz(index)
        self.windows += 1
        self.held = 0
        self._tones += (search.tones.item(index) - self._tones) * max(1 / self.windows, 1 - TONES_MEMORY)

    def _hold(self) -> None:
        self.held += 1
        if self.held > HELD_WINDOWS:
            self.hz = None
            self.windows = 0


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
    reach = round(FOLLOWED / STEP)
    best = max(course - reach, 0)
    highest = -np.inf
    for i in range(best, min(course + reach, len(scores))):
        score = scores[i] - MARGIN * min(abs(i - course) * STEP / COURSE, 1)
        if score > highest:
            best, highest = i, score
    return best
