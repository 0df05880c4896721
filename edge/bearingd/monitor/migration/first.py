"""Reads monitor state 1, which release 1.0 saved."""

import math
from collections.abc import Mapping
from contextlib import suppress

import msgspec
import numpy as np
from msgspec import Struct, field

from bearingd.config.asset import AssetConfig
from bearingd.dsp.bands import BANDS
from bearingd.messages import Cause, Condition, Diagnosis
from bearingd.monitor import state
from bearingd.monitor.alarms import ALARM, SEVERITIES, WARNING, Moment
from bearingd.monitor.baseline.duties import OperatingState
from bearingd.monitor.baseline.usual import Baseline, joined
from bearingd.monitor.detectors.limits import VELOCITY_ADVICE
from bearingd.monitor.detectors.symptom import NEVER, SHAFT_KINDS, Symptom
from bearingd.monitor.detectors.wear import Wear
from bearingd.monitor.measure.channels import measure
from bearingd.monitor.measure.levels import FLOOR, IMPACTS, POWER, SUSTAINED, VELOCITY, WIDTH
from bearingd.monitor.migration.common import duty_for, encoded, keep_wear, working_db
from bearingd.monitor.operation.point import OperatingPoint
from bearingd.samples import Feed, Floats, Window

OLD_PARTS = ("baseline/", "waveform/")
DIAGNOSIS_PART = "defects-1"
OLD_WIDTH = 2 * BANDS + 2  # each band's floor, each band's power, the RMS and the kurtosis


class _Wear(Struct):
    held_db: float = 0.0
    cause: Cause | None = None


class _Channel(Struct):
    gain: float
    wear: _Wear
    commissioned: bool = False
    detail: str = ""
    trim_db: float = 0.0  # levels were kept in the units of the first sensitivity


class _Threshold(Struct):
    rung: int | None = None


class _Velocity(Struct):
    condition: _Threshold = field(default_factory=_Threshold)


class _Asset(Struct):
    condition: Condition = "learning"
    assessed_at: str | None = None
    channels: dict[str, _Channel] = {}
    diagnosis: bytes | None = None
    defect: str = ""
    accepted: str | None = None
    maintenance_s: float = 0.0
    shaking: _Velocity = field(default_factory=_Velocity)


class _Diagnosis(Struct):
    verdict: Diagnosis


class _Levels(Struct):
    rate_hz: float
    levels: Floats
    age_s: float = 0.0

    def __post_init__(self) -> None:
        if len(self.levels) != OLD_WIDTH:
            raise ValueError(f"a baseline has {OLD_WIDTH} levels")


class _Baseline(Struct):
    channel: str
    range: OperatingPoint
    baseline: _Levels


class _Waveform(Struct):
    rate_hz: float
    samples: Floats


def converted(saved: Mapping[str, bytes], asset: AssetConfig) -> dict[str, bytes]:
    old_names = [name for name, part in saved.items() if part and name.startswith(OLD_PARTS)]
    if not old_names and saved.get(state.ASSET_PART, b"")[:1] != b"\1":
        return {}
    old = state.decode(saved, state.ASSET_PART, _Asset) if saved.get(state.ASSET_PART) else _Asset()
    new = state.AssetState(assessed_at=old.assessed_at, maintenance_s=old.maintenance_s)
    new.detectors.bearing.accepted = old.accepted
    states = _operating_states(saved, [name for name in old_names if name.startswith("baseline/")], old, new, asset)
    if any(channel.commissioned for channel in old.channels.values()):
        new.learning.commissioned_at_s = 0.0
    _set_alarms(old, new, states, asset)
    _note_what_was_reported(old, new, asset)
    gone = dict.fromkeys(old_names, b"")
    return gone | {DIAGNOSIS_PART: old.diagnosis or b""} | encoded(new, list(states.values()))


def _operating_states(
    saved: Mapping[str, bytes], names: list[str], old: _Asset, new: state.AssetState, asset: AssetConfig
) -> dict[OperatingPoint, OperatingState]:
    """One for each range of speed and load. A baseline that was still being learned starts again."""
    states: dict[OperatingPoint, OperatingState] = {}
    for name in names:
        placed = state.decode(saved, name, _Baseline)
        channel, levels = old.channels.get(placed.channel), placed.baseline
        waveform_name = name.replace("baseline/", "waveform/", 1)
        waveform = state.decode(saved, waveform_name, _Waveform) if saved.get(waveform_name) else None
        if channel is None or np.isnan(levels.levels[: 2 * BANDS + 1]).any():
            continue
        vector = joined(_levels(levels.levels + np.float32(channel.trim_db), waveform), None)
        number = len(states) + 1
        duty = duty_for(placed.range, number, list(states.values()), asset)
        each = states.setdefault(placed.range, OperatingState(number=number, duty=duty, point=placed.range))
        each.baselines[placed.channel] = Baseline(usual=vector, scatter=np.zeros_like(vector), complete=True)
        each.seconds = levels.age_s
        new.sensors[placed.channel] = state.Sensor(levels.rate_hz, channel.gain)
        new.learning.channels[placed.channel] = 1.0
        new.learning.seconds = max(new.learning.seconds, levels.age_s)
    return states


def _levels(old: Floats, waveform: _Waveform | None) -> Floats:
    """The bands are as they were. The kurtosis and velocity are measured on the piece of waveform kept with them."""
    levels = np.zeros(WIDTH, np.float32)
    levels[VELOCITY] = -math.inf
    if waveform and len(waveform.samples) > WIDTH:
        window = Window(waveform.samples[None], True)
        for channel in measure([Feed(("",), waveform.rate_hz, (1.0,))], [window], (), 10.0).channels.values():
            levels[IMPACTS] = channel.levels[IMPACTS]
            levels[VELOCITY] = channel.levels[VELOCITY]
    levels[FLOOR] = old[:BANDS]
    levels[POWER] = old[BANDS : 2 * BANDS]
    levels[SUSTAINED] = old[2 * BANDS]
    return levels


def _set_alarms(
    old: _Asset, new: state.AssetState, states: Mapping[OperatingPoint, OperatingState], asset: AssetConfig
) -> None:
    """What stood then stands now."""
    since = old.assessed_at or ""
    if old.condition in ("warning", "alarm") and old.channels:
        name, worst = max(old.channels.items(), key=lambda item: item[1].wear.held_db)
        wear = Wear(
            strikes=old.defect,
            detail=worst.detail or ("" if old.defect else "worn"),
            cause=worst.wear.cause or "bearing_like",
            working_db=working_db(name, list(states.values())),
        )
        keep_wear(new, asset, wear, worst.wear.held_db, ALARM if old.condition == "alarm" else WARNING, since)
    if level := old.shaking.condition.rung:
        alarm_db = 0.0 if level > 1 else NEVER
        reason = "velocity is over its limit"
        symptom = Symptom("vibration", 0.0, alarm_db, reason, VELOCITY_ADVICE, "", True, SHAFT_KINDS)
        new.alarms.update({"velocity": [symptom]}, Moment(since, 0.0, None, ()), asset.persistence_s, has_baseline=True)


def _note_what_was_reported(old: _Asset, new: state.AssetState, asset: AssetConfig) -> None:
    """Release 1.0 did not save that, but it had reported all of this, so none of it is an event again."""
    findings = new.alarms.findings()
    new.announced |= {f"finding/{finding.kind}": finding.severity for finding in findings}
    if findings or old.condition != "learning":
        new.announced["condition"] = findings[0].severity if findings else old.condition
    if level := new.alarms.level_of("velocity"):
        new.announced["velocity"] = SEVERITIES[level]
    if new.learning.commissioned_at_s is not None:
        is_settled = new.learning.seconds >= 3600 * asset.provisional_hours
        new.announced["baseline"] = "settled" if is_settled else "provisional"
    if old.diagnosis:
        with suppress(msgspec.DecodeError):  # the defect detector names the damage
            new.announced["fault"] = msgspec.json.decode(old.diagnosis, type=_Diagnosis).verdict.fault
