"""Strikes that a fitter has found to be no damage on this asset: a neighbour's, or a sound bearing's own.

They are known by their rate in Hz, so they hide little at any other speed, and only up to a strength: a real defect
that strikes at the same rate is found once it is plainly stronger.
"""

from collections.abc import Sequence

from bearingd.messages import Diagnosis, Evidence, Strikes
from bearingd.monitor.detectors.defects.evidence import cited_lines
from bearingd.monitor.detectors.defects.families import FOREIGN_SLIP, UNIDENTIFIED, Defect, Family, FamilySearch
from bearingd.monitor.network import Harmless

# Of `most_g`. Their sidebands may lie anywhere, so weaker strikes at no order of this bearing are put down to them.
STRAY_SHARE = 0.7


def is_harmless(known: Sequence[Harmless], search: FamilySearch, family: Family) -> bool:
    """Whether the family is such strikes, or a harmonic or a sideband of them. Even at its own bearing's order."""
    impact_g = cited_lines(search, family)[1] or 0.0
    anonymous = family._replace(defect=family.defect._replace(fault=UNIDENTIFIED))
    for each in known:
        order = each.rate_hz / search.speed.hz
        if impact_g <= each.most_g and search.is_foreign(anonymous, [order]):
            return True
        if family.defect.fault == UNIDENTIFIED and impact_g <= STRAY_SHARE * each.most_g and _is_heard(search, order):
            return True
    return False


def _is_heard(search: FamilySearch, order: float) -> bool:
    family = search.at_order(Defect(UNIDENTIFIED, "strikes", 1, order, 1, 0))
    return search.is_foreign(family, [order])


def was_harmless(known: Sequence[Harmless], diagnosis: Diagnosis) -> bool:
    """Whether a diagnosis that was made under an earlier model rests on such strikes."""
    rate_hz = strikes_hz(diagnosis.strikes, diagnosis.evidence)
    if not (rate_hz and diagnosis.impact_g):
        return False
    return any(abs(rate_hz / each.rate_hz - 1) < FOREIGN_SLIP and diagnosis.impact_g <= each.most_g for each in known)


def strikes_hz(strikes: Strikes | None, evidence: Sequence[Evidence]) -> float | None:
    """The rate behind a diagnosis; None if it shows no line."""
    if strikes or not evidence:
        return strikes.rate_hz if strikes else None
    line = evidence[0]
    multiple = int(line.line.rpartition("×")[0] or 1)
    return line.found_hz / multiple * (2 if line.line.endswith("BSF") else 1)
