"""The odds that one record gives each part of each bearing.

The network says what makes each family of lines. Two things that it cannot know are weighed in: which parts could
strike at that rate, and whether the lines have grown.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bearingd.bearings import Bearing, Orders, orders_striking_at, possible_orders
from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis
from bearingd.monitor.detectors.defects.belief import MOST_LOG_ODDS, UNVOUCHED_LOG_ODDS
from bearingd.monitor.detectors.defects.families import SLIP_RANGE, Family, defects
from bearingd.monitor.detectors.defects.usual import Growth
from bearingd.monitor.network import Network

# What a family can be: a sound machine's; noise, in a machine that is damaged elsewhere; strikes that do not show their
# part, being a harmonic, a sideband or at a wrong speed; a part's; or a race's, as faint as a sound bearing's may be.
CLASSES = ("sound", "elsewhere", "strikes", *DEFECTS, "faint_inner_race", "faint_outer_race")
_NONE, _STRIKES, _PARTS, _FAINT = slice(2), 2, slice(3, 7), slice(7, 9)

UNFITTING = 0.05  # what a part's likelihood counts for at the very order of another part
VOUCHING_SLIPS = (0.012, 0.024)  # over which that order ceases to speak for its part
UNTYPICAL, IMPOSSIBLE = 0.1, 0.03  # and at the ends of the range that its designation allows, and beyond
FAINT_SHARE = 0.02  # of faint strikes counts as a defect, and all of them once they have grown
QUIRK_LOG_ODDS = -2.0  # for lines that are no deeper than they always were
LOG_ODDS_A_DB, MOST_GROWTH_LOG_ODDS = 2.0, 8.0  # for growth that has lasted
UNUSUAL_DB = 4.0  # by which one record's lines are no longer the usual ones


class Odds(NamedTuple):
    """An entry for each of DEFECTS in each bearing, and a last for strikes at any order."""

    log_odds: np.ndarray
    families: list[Family | None]
    growth_db: list[float]  # over the usual spectrum, in this record
    estimates: dict[int, Orders]  # by entry: the orders that its strikes imply, where they are not those sought
    resemblance: dict[str, float]  # of the strikes at any order to those of each race and of an element
    doubts: np.ndarray  # the log odds that the machine is not sound, and that there are strikes, however faint

    @property
    def suggests(self) -> str:
        return max(self.resemblance, key=self.resemblance.__getitem__)


def weigh(
    analysis: EnvelopeAnalysis, network: Network, bearings: Sequence[Bearing], growth: Growth | None, accepted: bool
) -> Odds:
    """`accepted`: an operator has said that the usual strikes at any order are no defect."""
    found = np.array([family is not None for family in analysis.families])
    chances = network.run(analysis.features)[0].astype(float) + 1e-9
    chances[~found, 1:] = 1e-9
    gains = np.exp(_growth_log_odds(growth)) if growth else np.ones(len(found))
    faint = np.pad(chances[:, _FAINT], ((0, 0), (0, 2)))
    grown = np.minimum(FAINT_SHARE * gains, 1)[:, None]
    parts, unplaced = chances[:, _PARTS] + grown * faint, chances[:, _STRIKES]
    against = (chances[:, _NONE].sum(axis=1) + ((1 - grown) * faint).sum(axis=1)) / gains

    def log_odds(row: int, part: int, priors: np.ndarray, doubt: float = 1.0) -> float:
        likelihoods = parts[row] * priors / priors[part]
        return float(
            np.log(likelihoods[part] / (doubt * against[row] + unplaced[row] + np.delete(likelihoods, part).sum()))
        )

    entries: list[tuple[float, int, Family | None]] = []
    estimates: dict[int, Orders] = {}
    sought = iter(range(len(found) - 1))
    is_usual = bool(growth and growth.now_db[-1] < UNUSUAL_DB and gains[-1] < 1)
    for bearing in bearings:
        implied = {} if is_usual else _implied_orders(analysis, bearing)
        priors = np.array([implied[part][1] if part in implied else IMPOSSIBLE for part in range(len(DEFECTS))])
        for part in range(len(DEFECTS)):
            entry: tuple[float, int, Family | None] = (-MOST_LOG_ODDS, -1, None)
            if bearing.orders:
                row = next(sought)
                entry = log_odds(row, part, _priors_at_order(analysis, row, part)), row, analysis.families[row]
            # Most rates fit some possible order, so they vouch for the strikes no more than any other rate does.
            if part in implied and (estimated := log_odds(-1, part, priors, np.exp(UNVOUCHED_LOG_ODDS))) > entry[0]:
                assert analysis.families[-1]
                orders = estimates[len(entries)] = implied[part][0]
                entry = estimated, -1, analysis.families[-1]._replace(defect=defects(orders)[part])
            entries.append(entry)
    strikes = float(np.log((parts[-1, :3].sum() + unplaced[-1]) / against[-1]))
    entries.append((min(strikes, QUIRK_LOG_ODDS) if is_usual else strikes, -1, analysis.families[-1]))

    signs = chances[:, _STRIKES:].sum(axis=1) / chances[:, _NONE].sum(axis=1) * np.maximum(gains, 1)
    damage = (1 - chances[found, 0]).sum() / chances[found, 0].sum() if found.any() else 1.0
    return Odds(
        log_odds=np.array([entry[0] for entry in entries]),
        families=[entry[2] for entry in entries],
        growth_db=[float(growth.now_db[entry[1]]) if growth else 0.0 for entry in entries],
        estimates=estimates,
        resemblance=dict(zip(DEFECTS[:3], chances[-1, _PARTS] + faint[-1], strict=False)),
        doubts=np.log([max(damage, 1e-9), signs[: -1 if accepted and is_usual else None].max(initial=1e-9)]),
    )


def _priors_at_order(analysis: EnvelopeAnalysis, row: int, part: int) -> np.ndarray:
    """Strikes right at a part's order are that part's, whatever their sidebands. Beside it, the sidebands decide."""
    family, speed = analysis.families[row], analysis.search.speed
    slip = (
        abs(family.rate_hz / speed.hz / family.defect.order - 1)
        if family and speed.credible
        else np.mean(VOUCHING_SLIPS)
    )
    return np.where(np.arange(len(DEFECTS)) == part, 1, np.interp(slip, VOUCHING_SLIPS, (UNFITTING, 1)))


def _growth_log_odds(growth: Growth) -> np.ndarray:
    """One record can show that its lines are not the usual ones. Only many can show that they have grown."""
    unusual = QUIRK_LOG_ODDS * (1 - np.minimum(growth.now_db / UNUSUAL_DB, 1))
    grown = np.minimum(QUIRK_LOG_ODDS + LOG_ODDS_A_DB * growth.lasting_db, MOST_GROWTH_LOG_ODDS)
    return np.asarray(np.maximum(unusual, grown))


def _implied_orders(analysis: EnvelopeAnalysis, bearing: Bearing) -> dict[int, tuple[Orders, float]]:
    """For each part that could make the strongest strikes, the bearing's orders then, and how typical they are.

    There are none for strikes that are already sought as one of its parts.
    """
    family, speed = analysis.families[-1], analysis.speed
    if not (bearing.design and family and speed and speed.credible):
        return {}
    order = round(family.rate_hz / speed.hz, 3)
    if bearing.orders and any(abs(order / own - 1) < SLIP_RANGE / 2 for own in bearing.orders.strikes().values()):
        return {}
    implied = {}
    for part, exact in enumerate(({"bpfi": order}, {"bpfo": order}, {"bsf": order / 2})):
        if orders := orders_striking_at(bearing.design, DEFECTS[part], order):
            possible = [each.strikes()[DEFECTS[part]] for each in possible_orders(bearing.design)]
            share_below = float(np.mean(np.array(possible) < order))
            implied[part] = replace(orders, **exact), UNTYPICAL + (1 - UNTYPICAL) * (1 - abs(2 * share_below - 1))
    return implied
