"""What both earlier formats become."""

from collections.abc import Sequence

import numpy as np

from bearingd.config.asset import AssetConfig
from bearingd.monitor import state
from bearingd.monitor.alarms import ALARM, OFF_DELAYS, Alarm
from bearingd.monitor.baseline.duties import OWN_STEPS, OperatingState
from bearingd.monitor.detectors.szlmp import ONSET_FACTOR
from bearingd.monitor.detectors.wear import DAMAGED, Wear
from bearingd.monitor.measure.levels import FLOOR, VELOCITY
from bearingd.monitor.operation.point import OperatingPoint


def keep_wear(new: state.AssetState, asset: AssetConfig, wear: Wear, held_db: float, level: int, since: str) -> None:
    """For a bearing that had a finding at this `level`. `held_db` was the rise of the highest bands; `hi` is kept."""
    wear.stage = DAMAGED
    wear.level_db = held_db / ONSET_FACTOR
    wear.advance(asset, is_beyond_limits=level == ALARM)
    (symptom,) = wear.symptoms()
    new.detectors.bearing.wear = wear
    new.alarms.by_detector["wear"] = {
        "bearing": Alarm(symptom=symptom, level=level, since=since, off_delay_s=OFF_DELAYS * asset.persistence_s)
    }
    new.announced["stage"] = str(wear.stage)


def working_db(channel: str, states: Sequence[OperatingState]) -> dict[str, float]:
    """Only a day's work at the loudest of the baselines can show that the damage was another machine's."""
    levels_db = [each.level_db(channel) for each in states if channel in each.baselines]
    return {channel: max(levels_db)} if levels_db else {}


def duty_for(point: OperatingPoint, number: int, earlier: Sequence[OperatingState], asset: AssetConfig) -> int:
    """That of an earlier state at another speed, or else one of its own."""
    others = (each for each in earlier if each.point.steps_to(point, asset) > OWN_STEPS)
    return next((each.duty for each in others if each.duty == 1), number if earlier else 1)


def encoded(new: state.AssetState, states: Sequence[OperatingState]) -> dict[str, bytes]:
    quietest_db = new.operation.running.quietest_db
    for each in states:
        for name, baseline in each.baselines.items():
            if baseline.complete:
                floor_db, velocity_db = quietest_db.get(name, (np.inf, np.inf))
                usual = baseline.usual
                quietest_db[name] = min(floor_db, float(usual[FLOOR].mean())), min(velocity_db, usual.item(VELOCITY))
    parts = {f"{state.STATE_PART}{each.number}": state.encode(each) for each in states}
    return parts | {state.ASSET_PART: state.encode(new)}
