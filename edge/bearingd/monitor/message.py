"""The last stage: what the others found, as a health message."""

from msgspec import Struct

from bearingd.config.asset import AssetConfig
from bearingd.messages import (
    SCHEMA,
    ChannelReading,
    Condition,
    Diagnosis,
    Finding,
    Health,
    Maturity,
    Operating,
    Stamp,
    VelocityCondition,
)
from bearingd.monitor.detectors.defects import DefectReport
from bearingd.monitor.detectors.stage import Detection, Detectors
from bearingd.monitor.detectors.szlmp import to_hi
from bearingd.monitor.detectors.wear import EARLY, SOUND, Wear
from bearingd.monitor.measure.shaft import Shaft
from bearingd.monitor.operation.orders import velocity_at_mm_s
from bearingd.monitor.operation.stage import Operation
from bearingd.monitor.state import AssetState
from bearingd.monitor.wording import QUALITIES, duration

VELOCITY_CONDITIONS: tuple[VelocityCondition, ...] = ("ok", "warning", "alarm")
NO_BANDWIDTH = Diagnosis("unknown", None, "low_bandwidth")


class Step(Struct, frozen=True):
    """What the stages made of one window."""

    stamp: Stamp
    operating: Operating
    operation: Operation
    operating_state: int | None
    maturity: Maturity
    detection: Detection
    maintenance: bool


def compose(asset: AssetConfig, step: Step, state: AssetState, detectors: Detectors) -> Health:
    stamp, operation, report = step.stamp, step.operation, detectors.report
    findings = state.alarms.findings()
    is_commissioned = state.learning.commissioned_at_s is not None
    condition: Condition = findings[0].severity if findings else "ok" if is_commissioned else "learning"
    bearing, shaft = state.detectors.bearing, _speed(operation)
    diagnosis = _diagnosis(report, bearing.wear, condition, shaft)
    rise_db = bearing.wear.level_db if is_commissioned and report else None
    stage = _stage(report, bearing.wear, is_commissioned)
    return Health(
        schema=SCHEMA,
        asset=asset.name,
        epoch=stamp.epoch,
        seq=stamp.seq,
        historical=False,
        time=stamp.time,
        clock_synced=stamp.clock_synced,
        sample=stamp.sample,
        lost_samples=stamp.lost_samples,
        status=operation.status,
        rpm=_rpm(shaft.hz),
        rpm_source=shaft.source,
        rpm_found=_rpm(shaft.found_hz),
        operating_state=step.operating_state,
        assessed_at=state.assessed_at,
        condition=condition,
        findings=findings,
        reason=_reason(asset, step, findings, is_commissioned),
        hi=None if rise_db is None else round(to_hi(rise_db), 3),
        rise_db=None if rise_db is None else round(rise_db, 1),
        cause=state.alarms.cause(),
        baseline=step.maturity,
        maintenance=step.maintenance,
        fault=diagnosis.fault,
        confidence=diagnosis.confidence,
        unknown_because=diagnosis.unknown_because,
        evidence=diagnosis.evidence,
        impact_g=diagnosis.impact_g,
        bearing=diagnosis.bearing,
        strikes=diagnosis.strikes,
        estimated_order=diagnosis.estimated_order,
        strongest_at=None,
        velocity_condition=VELOCITY_CONDITIONS[state.alarms.level_of("velocity")] if state.assessed_at else None,
        velocity_zone=state.detectors.zone,
        temperature_c=step.operating.temperature_c,
        stage=stage,
        doubling_days=bearing.trend.doubling_days if stage else None,
        remaining_life=bearing.trend.remaining() if asset.remaining_life else None,
        channels={name: _reading(name, step, detectors) for name in operation.measurement.qualities},
    )


def _diagnosis(report: DefectReport | None, wear: Wear, condition: Condition, shaft: Shaft) -> Diagnosis:
    diagnosis = wear.diagnosis or (report.diagnosis if report else NO_BANDWIDTH)
    if diagnosis.fault == "normal" and shaft.found_hz:
        return Diagnosis("unknown", None, "no_speed")
    if diagnosis.fault == "normal" and (condition == "alarm" or wear.is_damaged):
        return Diagnosis("unknown", None, "inconclusive", diagnosis.rpm)
    return diagnosis


def _stage(report: DefectReport | None, wear: Wear, is_commissioned: bool) -> int | None:
    """None until there is a baseline, or the classifier has something to say."""
    if report is None or wear.is_damaged:
        return report and wear.stage
    if report.early_signs or report.has_strikes:  # those that have been accepted
        return EARLY
    return SOUND if is_commissioned or report.diagnosis.fault == "normal" else None


def why_not_judged(step: Step) -> str:
    """Empty if the window was."""
    operation = step.operation
    if operation.status == "no_data":
        return "no samples are arriving"
    if operation.status == "stopped":
        return "stopped, by its " + ("vibration" if operation.told_running is None else "run or speed signal")
    if step.maintenance:
        return "judgement is held for maintenance"
    if operation.channels:
        return ""
    qualities = operation.measurement.qualities
    faults = [f"{name} {QUALITIES[quality]}" for name, quality in qualities.items() if quality != "good"]
    return "; ".join(faults) or "starting or stopping: judgement is held"


def silent_signal(asset: AssetConfig, step: Step) -> str | None:
    """One that is configured, but has no value."""
    operating = step.operating
    values = {"run": operating.running, "speed": operating.rpm, "load": operating.load}
    return next((name for name, value in values.items() if value is None and getattr(asset, name)), None)


def _reason(asset: AssetConfig, step: Step, findings: tuple[Finding, ...], is_commissioned: bool) -> str:
    why = why_not_judged(step)
    parts = [why] if why else []
    if findings:
        parts.append(f"{findings[0].severity} for {findings[0].reason}" if why else findings[0].reason)
    elif not why and is_commissioned:
        parts.append("vibration is within its limits, with no lasting rise over the baseline")
    elif not why:
        parts.append(f"learning the baseline, which takes at least {duration(asset.learn_seconds)} of running")
    if signal := silent_signal(asset, step):
        parts.append(f"the {signal} signal is silent")
    return "; ".join(parts)


def _speed(operation: Operation) -> Shaft:
    """Only a signal or a tachometer can tell the speed of a machine that is not heard to run."""
    shaft = operation.shaft
    return shaft if operation.status == "running" or shaft.source in ("signal", "tachometer") else Shaft()


def _rpm(hz: float | None) -> float | None:
    return None if hz is None else round(60 * hz, 1)


def _reading(name: str, step: Step, detectors: Detectors) -> ChannelReading:
    operation, report = step.operation, detectors.report
    quality = operation.measurement.qualities[name]
    channel = operation.measurement.channels.get(name)
    if channel is None or quality == "flat":
        return ChannelReading(None, None, None, None, None, quality)
    orders = operation.orders.get(name)
    lines_g = report.line_g.get(name, ()) if report and name in operation.channels else ()
    level_db = step.detection.levels_db.get(name)
    return ChannelReading(
        None if level_db is None else round(to_hi(level_db), 3),
        _rounded(channel.survey.rms_g),
        _rounded(channel.survey.peak_g),
        _rounded(channel.survey.kurtosis),
        _rounded(channel.velocity_mm_s),
        quality,
        _rounded(velocity_at_mm_s(orders, 1)),
        _rounded(velocity_at_mm_s(orders, 2)),
        _rounded(step.detection.impacts_g.get(name)),
        *map(_rounded, lines_g),
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
