"""The detector's saved parts, and the first release's."""

import msgspec
import numpy as np
from msgspec.structs import replace

from bearingd.bearings import Orders
from bearingd.messages import DEFECTS, Diagnosis
from bearingd.monitor.detectors.defects import evidence
from bearingd.monitor.detectors.defects.belief import Belief
from bearingd.monitor.detectors.defects.diagnoser import Conclusion

PART = "defects"
FIRST_RELEASE_PART = "defects-1"
USUAL_PART = "defects-usual-"  # and the number of an operating state
MIGRATED_LOG_ODDS = 4.0  # a migrated name takes two clean records to clear, as any other does


class Stored(msgspec.Struct, frozen=True):
    """A conclusion, and what it is about."""

    orders: tuple[Orders, ...]
    site_labels: tuple[str, ...]
    conclusion: Conclusion = Conclusion()
    designations: tuple[str, ...] | None = None  # of the bearings whose orders may be estimated
    accepted: bool = False  # an operator has said that the usual strikes are no defect

    def restored(self, part: bytes) -> "Stored":
        """A diagnosis outlasts a new model, but not other bearings."""
        old = msgspec.json.decode(part, type=Stored)
        if old.orders != self.orders or old.designations not in (self.designations, None):
            return self
        is_same_site = old.site_labels == self.site_labels
        conclusion = old.conclusion if is_same_site else replace(old.conclusion, site_belief=Belief())
        return replace(self, conclusion=conclusion, accepted=old.accepted)

    def migrated(self, part: bytes) -> Conclusion:
        old = msgspec.json.decode(part, type=_FirstRelease)
        fault = old.verdict.fault
        if old.orders not in (*self.orders, None) or fault == "unknown":
            return Conclusion()
        belief = Belief()
        if fault in DEFECTS and old.orders:
            log_odds = np.full(len(self.orders) * len(DEFECTS) + 1, -MIGRATED_LOG_ODDS)
            log_odds[self.orders.index(old.orders) * len(DEFECTS) + DEFECTS.index(fault)] = MIGRATED_LOG_ODDS
            belief = Belief(tuple(log_odds.tolist()), records=2)
        return Conclusion(old.verdict, evidence.reason(old.verdict), belief)


class _FirstRelease(msgspec.Struct, frozen=True):
    orders: Orders | None
    verdict: Diagnosis
