"""Runs the shaft's detectors, and reports a rise in its orders that none of them explains."""

import math

from msgspec.structs import replace

from bearingd.monitor.detectors import gear, looseness, misalignment, unbalance
from bearingd.monitor.detectors.shaft_view import ShaftView, dominant_orders
from bearingd.monitor.detectors.symptom import SHAFT_KINDS, Symptom
from bearingd.monitor.operation.orders import STRIKE_SHARE

DETECTORS = (unbalance.detect, misalignment.detect, looseness.detect, gear.detect)
ONSET_DB = 6.0  # looseness accounts for knocks from this far under its own limit
ADVICE = "Find what has changed in the process, the mounting or the drive. If harmless, give the accept command."


def detect_all(view: ShaftView) -> list[Symptom]:
    named = [symptom for detect in DETECTORS if (symptom := detect(view))]
    unclear = None if named else unexplained_rise(view)
    return [unclear] if unclear else named


def unexplained_rise(view: ShaftView) -> Symptom | None:
    excess = view.worst
    if excess is None or not excess.is_rise or not dominant_orders(view, excess.channel):
        return None
    return replace(view.symptom("vibration", excess, ADVICE, ", in no clear pattern"), explained_by=SHAFT_KINDS)


def knocking_share(view: ShaftView, channel: str) -> float:
    """How much of a channel's impacts, from 0 to 1, is a shaft's knocking and not a bearing's wear.

    An inner race that strikes only in the load zone also sounds once a turn. So new knocks on the asset's own shaft
    count only where a gear or looseness accounts for them.
    """
    if channel not in view.levels:
        return 0.0
    are_new = view.strike_rise_db(channel) > looseness.KNOCK_RISE_DB
    if are_new and not view.machine.rotors[0].meshes:
        excess = view.excess(channel)
        if excess.warning_db < -ONSET_DB or not looseness.is_loose(view, excess):
            return in_step_share(view, channel, first_rotor=1)
    return in_step_share(view, channel)


def in_step_share(view: ShaftView, channel: str, first_rotor: int = 0) -> float:
    shares_db = view.levels[channel][STRIKE_SHARE][first_rotor:].tolist() if channel in view.levels else []
    return min(sum(10 ** (db / 10) for db in shares_db if not math.isnan(db)), 1.0)
