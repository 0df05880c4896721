"""From the odds of one record after another to the diagnosis that is published."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bearingd.bearings import Bearing, Orders
from bearingd.messages import DEFECTS, Diagnosis, UnknownBecause
from bearingd.monitor.detectors.defects import evidence
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis
from bearingd.monitor.detectors.defects.belief import HOLDING_LOG_ODDS, Belief, choose_fault, probability
from bearingd.monitor.detectors.defects.families import UNIDENTIFIED
from bearingd.monitor.detectors.defects.odds import Odds
from bearingd.monitor.detectors.defects.site import SiteClassifier, site_examples
from bearingd.samples import Floats

NORMAL_LOG_ODDS = -0.5  # 62% sound, since a false all-clear is the worst mistake
MOST_DOUBT = 2.5  # in log odds: no record is as sure of soundness, so more would take many records to undo


def unknown(because: UnknownBecause, rpm: float | None = None) -> Diagnosis:
    return Diagnosis("unknown", None, because, rpm)


class Conclusion(Struct, frozen=True):
    """What the records so far have shown."""

    diagnosis: Diagnosis = unknown("too_little_data")
    reason: str = ""  # empty unless there is a fault
    belief: Belief = Belief()  # the shipped network's
    site_belief: Belief = Belief()
    doubts: Belief = Belief()
    early_signs: bool = False
    estimates: dict[str, Orders] = {}  # by designation: the orders that its own strikes have shown

    def afresh(self) -> "Conclusion":
        """Its verdict, without the records behind it."""
        return Conclusion(self.diagnosis, early_signs=self.early_signs, estimates=self.estimates)


class Look(Struct, frozen=True):
    """One record, or the beginning of one."""

    analysis: EnvelopeAnalysis
    odds: Odds
    statistics: Sequence[Floats]  # the site model's inputs, if there is one
    margin: float  # the log odds that a new fault needs to spare
    is_usual: bool  # the usual spectrum is known, and nothing has grown over it
    accepted: bool  # an operator has said that it shows no defect


class Diagnoser:
    def __init__(self, bearings: Sequence[Bearing], site: SiteClassifier | None, catalogue: Path | None) -> None:
        self._bearings = [bearing for bearing in bearings if bearing.is_known]
        self._all_known = 0 < len(self._bearings) == len(bearings)
        self._has_orders = any(bearing.orders for bearing in bearings)
        self._site = site
        self._catalogue = catalogue

    def bearings(self, conclusion: Conclusion) -> list[Bearing]:
        """Those whose parts can be named, with the orders that have been estimated."""
        return [replace(each, orders=conclusion.estimates.get(each.name or "", each.orders)) for each in self._bearings]

    def conclude(self, before: Conclusion, look: Look) -> Conclusion:
        """With one more record."""
        conclusion = self._by_shipped_network(before, look)
        site, analysis = self._site, look.analysis
        if not site or not sum(map(len, look.statistics)) or not site.has_seen(analysis.speed and analysis.speed.hz):
            return conclusion
        if site.needs_orders and not (self._has_orders and analysis.speed):
            return conclusion
        examples = site_examples(look.statistics, analysis.summary() if site.needs_orders else None)
        conclusion = replace(conclusion, site_belief=before.site_belief.after(site.log_probabilities(examples)))
        label, chance = site.choose(conclusion.site_belief, before.diagnosis.fault)
        if not _site_label_adds(label, conclusion.diagnosis, look.odds.suggests in site.labels):
            return conclusion
        diagnosis = Diagnosis(label, round(chance, 3), None, conclusion.diagnosis.rpm)
        return replace(conclusion, diagnosis=diagnosis, reason="" if label == "normal" else evidence.site_reason(label))

    def _by_shipped_network(self, before: Conclusion, look: Look) -> Conclusion:
        analysis, odds, standing = look.analysis, look.odds, before.diagnosis.fault
        after = replace(
            before,
            belief=before.belief.after(odds.log_odds),
            doubts=before.doubts.after(np.minimum(odds.doubts, MOST_DOUBT)),
        )
        chosen = choose_fault(np.array(after.belief.log_odds), standing, look.margin)
        if chosen is None:
            return self._without_fault(after, look)

        fault, entry = chosen
        confidence, family = probability(after.belief.log_odds[entry]), odds.families[entry]
        if fault == standing and odds.log_odds[entry] < 0:  # not in this record: the evidence stands
            return replace(after, diagnosis=replace(before.diagnosis, confidence=confidence))
        diagnosis = Diagnosis(fault, confidence, None, _rpm(analysis, fault))
        if fault in DEFECTS:
            name = self._bearings[entry // len(DEFECTS)].name
            if name and entry in odds.estimates:
                after = replace(after, estimates=after.estimates | {name: odds.estimates[entry]})
            orders = after.estimates.get(name or "")
            order = orders and round(orders.strikes().get(fault, orders.ftf), 3)
            diagnosis = replace(diagnosis, bearing=name, estimated_order=order)
        if family:
            lines, impact_g = evidence.cited_lines(analysis.search, family)
            strikes = (
                evidence.describe_strikes(analysis, family, odds.resemblance, self._catalogue) if entry < 0 else None
            )
            diagnosis = replace(diagnosis, evidence=lines, impact_g=impact_g, strikes=strikes)
        reason = evidence.reason(diagnosis, odds.growth_db[entry])
        return replace(after, diagnosis=diagnosis, reason=reason, early_signs=False)

    def _without_fault(self, after: Conclusion, look: Look) -> Conclusion:
        damage, signs = after.doubts.log_odds
        early_signs = signs + HOLDING_LOG_ODDS * after.early_signs >= 0
        seems_sound = damage - HOLDING_LOG_ODDS * (after.diagnosis.fault == "normal") <= NORMAL_LOG_ODDS
        is_deep = look.analysis.search.has_deep_strikes() and not (look.accepted and look.is_usual)
        rpm = _rpm(look.analysis, "normal")
        diagnosis = Diagnosis("normal", probability(-min(damage, signs) if look.is_usual else -damage), None, rpm)
        if because := self._not_looked_for(look.analysis):
            diagnosis = unknown(because, rpm)
        elif early_signs or is_deep or choose_fault(look.odds.log_odds, "normal") or not (seems_sound or look.is_usual):
            diagnosis = unknown("inconclusive", rpm)
        return replace(after, diagnosis=diagnosis, reason="", early_signs=early_signs)

    def _not_looked_for(self, analysis: EnvelopeAnalysis) -> UnknownBecause | None:
        """`normal` says that every bearing's defects were looked for, at a credible speed."""
        if analysis.unreadable:
            return analysis.unreadable
        if analysis.speed and not self._all_known:
            return "no_geometry"
        return None if _rpm(analysis, "normal") else "no_speed"


def _rpm(analysis: EnvelopeAnalysis, fault: str) -> float | None:
    """A speed that only some strikes imply stands or falls with their name."""
    speed = analysis.speed
    return round(60 * speed.hz, 1) if speed and (fault in DEFECTS or speed.stands_alone) else None


def _site_label_adds(label: str, shipped: Diagnosis, knows_part: bool) -> bool:
    """A site's label can add a fault, or stand in for a missing speed or bearing. It never clears strikes.

    `knows_part`: it has been taught the part that the strikes are most like. If not, it would give them another's name.
    """
    if label == "normal":
        return shipped.unknown_because in ("no_speed", "no_geometry", "too_little_data")
    if shipped.fault == UNIDENTIFIED:
        return label in DEFECTS and knows_part
    return label != "unknown" and shipped.fault not in DEFECTS
