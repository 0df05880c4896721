"""Evidence over many records, and the fault that it warrants."""

import numpy as np
from msgspec import Struct

from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.families import UNIDENTIFIED

# Records of one machine share its quirks, so they are averaged, never multiplied: time alone brings no certainty.
NEWEST_WEIGHT = 0.35
MOST_LOG_ODDS = 7.0  # bounds what one record can do, so that a single odd one names nothing
NAMING_LOG_ODDS = 1.25  # 78%, since a false diagnosis costs more than a missed one
UNVOUCHED_LOG_ODDS = 0.5  # more, to 85%, for strikes that no order vouches for, and a cage: belts turn as fast
HOLDING_LOG_ODDS = 1.7  # in favour of the verdict that stands


class Belief(Struct, frozen=True):
    """A running mean of the records' log odds."""

    log_odds: tuple[float, ...] = ()
    records: int = 0

    def after(self, log_odds: np.ndarray) -> "Belief":
        """It begins afresh if it was about other things."""
        records = self.records if len(log_odds) == len(self.log_odds) else 0
        weight = max(1 / (records + 1), NEWEST_WEIGHT)
        newest = np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS)
        mean = weight * newest + (1 - weight) * np.array(self.log_odds if records else newest)
        return Belief(tuple(mean.round(3).tolist()), records + 1)


def probability(log_odds: float) -> float:
    return round(float(1 / (1 + np.exp(-log_odds))), 3)


def choose_fault(log_odds: np.ndarray, standing: str, margin: float = 0.0) -> tuple[str, int] | None:
    """The fault and its place among the log odds: those of each bearing's DEFECTS, and last of strikes at any order.

    `standing` is the fault so far. Any other needs the `margin` too.
    """
    faults = np.array([*DEFECTS * (len(log_odds) // len(DEFECTS)), UNIDENTIFIED])
    scores = log_odds - NAMING_LOG_ODDS + np.where(faults == standing, HOLDING_LOG_ODDS, -margin)
    is_cage = faults == "cage"
    scores[is_cage | (faults == UNIDENTIFIED)] -= UNVOUCHED_LOG_ODDS
    if scores[~is_cage].max() >= 0:  # any defect may swell with the cage: its lines count only alone
        scores[is_cage] = -np.inf
    best = int(scores[:-1].argmax()) if scores[:-1].max(initial=-1) >= 0 else -1
    return (str(faults[best]), best) if scores[best] >= 0 else None
