"""Publish by exception: which messages say something new."""

from msgspec.structs import replace

from bearingd.diagnostics import Diagnostics
from bearingd.messages import ChannelReading, Health, unix_time

HI_STEP = 0.02  # a fiftieth of the way to failure
RELATIVE_STEP = 0.2  # 1.6 dB: above the second-to-second scatter of a steady machine
TEMPERATURE_STEP_C = 1.0
RPM_STEP = 0.02  # more than an induction motor's slip wanders
# Below these a change is the sensor's own noise, as on a stopped machine.
SMALLEST_G = 0.01
SMALLEST_MM_S = 0.2


class Deadband:
    """Compares each message with the last that was published, so that a slow drift is reported too."""

    def __init__(self, heartbeat_s: float) -> None:
        self._heartbeat_s = heartbeat_s
        self._published: dict[str, Health] = {}
        self._diagnostics: Diagnostics | None = None

    def wanted(self, health: Health) -> bool:
        last = self._published.get(health.asset)
        if last and self._recent(last.time, health.time) and _alike(last, health):
            return False
        self._published[health.asset] = health
        return True

    def wanted_diagnostics(self, diagnostics: Diagnostics) -> bool:
        last = self._diagnostics
        if last and self._recent(last.time, diagnostics.time) and _troubles(last) == _troubles(diagnostics):
            return False
        self._diagnostics = diagnostics
        return True

    def _recent(self, then: str, now: str) -> bool:
        return 0 <= unix_time(now) - unix_time(then) < self._heartbeat_s


def _troubles(diagnostics: Diagnostics) -> tuple[object, ...]:
    sources = [source.status for source in diagnostics.sources]
    return diagnostics.store_problem, diagnostics.output_problem, diagnostics.broker, diagnostics.assets, sources


def _states(health: Health) -> tuple[object, ...]:
    return (
        (health.status, health.condition, health.fault, health.cause, health.baseline, health.maintenance),
        (health.velocity_condition, health.strongest_at, health.clock_synced, health.epoch),
        (health.rpm_source, health.operating_state, health.bearing, health.stage),
        (health.doubling_days is None, health.rpm_found is None),
        # Without the words, whose figures change every second.
        [replace(finding, reason="", advice="") for finding in health.findings],
        [(name, reading.quality) for name, reading in health.channels.items()],
    )


def _alike(old: Health, new: Health) -> bool:
    return (
        _states(old) == _states(new)
        and _near(old.hi, new.hi, 0, HI_STEP)
        and _near(old.rpm, new.rpm, RPM_STEP, 1)
        and _near(old.temperature_c, new.temperature_c, 0, TEMPERATURE_STEP_C)
        and all(map(_channel_alike, old.channels.values(), new.channels.values()))
    )


def _channel_alike(old: ChannelReading, new: ChannelReading) -> bool:
    return (
        _near(old.rms_g, new.rms_g, RELATIVE_STEP, SMALLEST_G)
        and _near(old.velocity_mm_s, new.velocity_mm_s, RELATIVE_STEP, SMALLEST_MM_S)
        and _near(old.velocity_1x_mm_s, new.velocity_1x_mm_s, RELATIVE_STEP, SMALLEST_MM_S)
        and _near(old.velocity_2x_mm_s, new.velocity_2x_mm_s, RELATIVE_STEP, SMALLEST_MM_S)
    )


def _near(old: float | None, new: float | None, share: float, least: float) -> bool:
    if old is None or new is None:
        return old is new
    return abs(new - old) < max(share * abs(old), least)
