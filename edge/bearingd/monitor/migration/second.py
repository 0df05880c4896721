"""Reads monitor state 2, which release 2.0 saved."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field

from bearingd.config.asset import AssetConfig
from bearingd.messages import Cause
from bearingd.monitor import state
from bearingd.monitor.baseline.duties import OperatingState
from bearingd.monitor.baseline.usual import Baseline, lowered
from bearingd.monitor.detectors.szlmp import ONSET_FACTOR
from bearingd.monitor.detectors.wear import Wear
from bearingd.monitor.migration.common import duty_for, encoded, keep_wear, working_db
from bearingd.monitor.operation.point import OperatingPoint


class _Wear(Struct):
    held_db: float = 0.0
    before_db: float = 0.0
    detail: str = ""
    cause: Cause = "bearing_like"


class _SlowRise(Struct):
    carried_db: dict[int, float] = {}  # by operating state: the rise that its baseline had in it


class _Detectors(Struct):
    wear: dict[str, _Wear] = {}
    slow: dict[str, _SlowRise] = {}
    accepted: str | None = None


class _Asset(Struct):
    """The fields that today's AssetState does not read as they are."""

    detectors: _Detectors = field(default_factory=_Detectors)


class _Baseline(Baseline, kw_only=True):
    run_in_db: float = 0.0


class _State(Struct):
    number: int
    point: OperatingPoint
    from_step: bool = False
    baselines: dict[str, _Baseline] = {}
    seconds: float = 0.0


def converted(saved: Mapping[str, bytes], asset: AssetConfig) -> dict[str, bytes]:
    names = [name for name, part in saved.items() if name.startswith(state.STATE_PART) and part[:1] == b"\2"]
    is_old = saved.get(state.ASSET_PART, b"")[:1] == b"\2"
    if not (names or is_old):
        return {}
    old = state.decode(saved, state.ASSET_PART, _Asset).detectors if is_old else _Detectors()
    new = state.restore({state.ASSET_PART: saved.get(state.ASSET_PART, b"")})[0]
    states: list[OperatingState] = []
    for was in sorted((state.decode(saved, name, _State) for name in names), key=lambda each: each.number):
        for channel, baseline in was.baselines.items():
            carried_db = old.slow.get(channel, _SlowRise()).carried_db.get(was.number, 0.0)
            baseline.usual = lowered(
                baseline.usual, np.array(carried_db / ONSET_FACTOR - baseline.run_in_db, np.float32)
            )
        duty = was.number if was.from_step else duty_for(was.point, was.number, states, asset)
        states.append(
            OperatingState(
                number=was.number, duty=duty, point=was.point, baselines={**was.baselines}, seconds=was.seconds
            )
        )
    if is_old:
        _convert_wear(old, new, states, asset)
    return encoded(new, states)


def _convert_wear(old: _Detectors, new: state.AssetState, states: list[OperatingState], asset: AssetConfig) -> None:
    """Three detectors could each blame the bearing; now its wear alone does."""
    new.detectors.bearing.accepted = old.accepted
    blames = {name: alarms.pop("bearing") for name, alarms in new.alarms.by_detector.items() if "bearing" in alarms}
    if not (standing := [alarm for alarm in blames.values() if alarm.level]):
        return
    channel, worst = max(old.wear.items(), key=lambda item: item[1].held_db, default=("", _Wear()))
    wear = Wear(
        before_db=worst.before_db / ONSET_FACTOR,
        strikes=blames["defects"].symptom.reason if "defects" in blames else "",
        detail=worst.detail or standing[0].symptom.reason,
        cause=worst.cause,
        working_db=working_db(channel, states),
    )
    level = max(alarm.level for alarm in standing)
    keep_wear(new, asset, wear, worst.held_db, level, min(alarm.since for alarm in standing))
