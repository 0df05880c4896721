"""The cause of a rise: damage to the bearing, flow noise, poor lubrication, or none that can be told."""

from msgspec import Struct
from msgspec.structs import replace

from bearingd.monitor.baseline.states import LOAD_DB
from bearingd.monitor.detectors import flow, lubrication, vibration
from bearingd.monitor.detectors.masking import Mask
from bearingd.monitor.detectors.rise import IMPACTS_DB, Rise
from bearingd.monitor.detectors.symptom import Symptom
from bearingd.monitor.detectors.wear import RiseLimits


class Circumstances(Struct, frozen=True, kw_only=True):
    """What else is known of the channel that has risen."""

    has_strikes: bool  # a defect's steady strikes have been found
    strikes_were_sought: bool  # in enough of the vibration since it changed
    can_time_strikes: bool  # False in snapshots too short to show a rhythm
    is_worn: bool  # wear is already held at a warning or more
    is_in_step: bool  # most of its impacts keep time with a shaft
    is_shaken: bool  # a trouble of the shaft is over its alarm limit, which rattles every band
    mask: Mask | None


def other_cause(rise: Rise, known: Circumstances, limits: RiseLimits) -> Symptom | None:
    """None if the rise is damage to the bearing. The first explanation that fits is taken."""
    mask = None if known.is_in_step else known.mask
    is_rattle = known.is_shaken and not known.has_strikes
    if not (mask or is_rattle) and _is_damage(rise, known, limits):
        return None
    if is_rattle or known.is_in_step or not known.strikes_were_sought:
        return vibration.symptom(rise, limits.warning_db)
    if mask:
        return (flow.symptom if mask == "flow" else lubrication.symptom)(rise, limits.warning_db, known.has_strikes)
    # Only the want of strikes suggests these two, so they give way as soon as a defect is found.
    if flow.is_flow(rise):
        return replace(flow.symptom(rise, limits.warning_db, False), explained_by=("bearing",))
    if rise.level_db >= rise.tone_db and lubrication.is_dry(rise):
        return replace(lubrication.symptom(rise, limits.warning_db, False), explained_by=("bearing", "flow"))
    return vibration.symptom(rise, limits.warning_db)


def _is_damage(rise: Rise, known: Circumstances, limits: RiseLimits) -> bool:
    if known.has_strikes or (rise.median_db >= LOAD_DB and not rise.is_knocking):
        return True
    if rise.is_knocking or (known.can_time_strikes and flow.is_flow(rise)):
        return False
    if known.is_worn:
        return True
    is_high = rise.level_db >= limits.alarm_db
    if known.can_time_strikes:
        may_be_onset = rise.wide_impacts_db >= IMPACTS_DB and rise.top_db < limits.alarm_db  # of knocks or bubbles
        return rise.has_impacts and is_high and not may_be_onset
    return rise.has_impacts or (is_high and rise.bursts_db >= IMPACTS_DB)
