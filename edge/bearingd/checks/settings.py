"""Settings that are allowed, but leave a machine poorly watched."""

from collections import Counter
from collections.abc import Iterator

from bearingd.checks.result import Result
from bearingd.config import AssetConfig, Config
from bearingd.config.sources import SerialSource

LOWEST_RATE_HZ = 10_000  # early damage rings a housing at 2 to 5 kHz and above
SLOWEST_RPM = 30.0
WIDEST_SPEED_RATIO = 10.0  # a nameplate's range is 6 to 1
SAMPLES_A_PULSE = 4  # two high and two low
SHORTEST_OUTAGE_S = 3600  # that the outbox should hold whole

# Each key with the value beyond which it is mentioned, and what follows from such a value.
TOO_LOW = {
    "learn_seconds": (120, "so short a baseline misses the machine's usual variation, and gives false warnings"),
    "persistence_seconds": (5, "a knock or a passing truck will raise a warning"),
    "provisional_hours": (1, "a usual way of working that is first met after that time is reported, and not learned"),
}
TOO_HIGH = {
    "learn_seconds": (86400, "wear is not followed for all that running time, and is learned as normal"),
    "persistence_seconds": (300, "a bearing that fails fast may be gone before it is reported"),
    "start_seconds": (600, "a run that is shorter than this is never judged"),
    "provisional_hours": (720, "for all that time, a step in vibration may be learned as normal"),
    "stopped_below_g": (0.05, "a smooth machine runs below this, and would be taken for stopped"),
    "warning_hi": (0.5, "the warning will come late in a bearing's life"),
    "alarm_hi": (0.9, "a bearing may fail without reaching it"),
    "velocity_warning_mm_s": (7.1, "ISO 20816-3 allows no class of machine to run for long above 7.1 mm/s"),
    "velocity_alarm_mm_s": (11, "ISO 20816-3 expects damage to any class of machine above 11 mm/s"),
    "impact_warning_g": (30, "a bearing that was bad from the start may never reach it"),
    "impact_alarm_g": (50, "many sensors clip before they reach it"),
    "temperature_alarm_c": (120, "common greases and bearing steels are not made for more than 120 °C"),
}


def check_settings(config: Config) -> Iterator[Result]:
    for asset in config.assets:
        for problem in (*_extreme_values(asset), *_idle_keys(asset), *_speed_problems(config, asset)):
            yield Result("warn", asset.name, problem)
    yield from _check_sources(config)
    for machine, count in Counter(asset.machine for asset in config.assets).items():
        if machine and count == 1 and (twin := _spelled_alike(machine, config)):
            yield Result("warn", machine, f"only one asset is on this machine: was {twin!r} meant?")
    sparkplug = config.mqtt.sparkplug
    if sparkplug and sparkplug.json is None and not config.mqtt.json_beside_sparkplug:
        yield Result("warn", "broker", "the overview needs the JSON topics: set json_client_id, or else json = false")
    outage_s = config.storage.outbox_messages / len(config.assets)
    if outage_s < SHORTEST_OUTAGE_S and not config.mqtt.by_exception:
        yield Result(
            "warn", "storage", f"outbox_messages holds only {outage_s:.0f} s of an outage before it is thinned"
        )


def _extreme_values(asset: AssetConfig) -> Iterator[str]:
    for key, (lowest, consequence) in TOO_LOW.items():
        if (value := getattr(asset, key)) is not None and value < lowest:
            yield f"{key} = {value:g} is low: {consequence}"
    for key, (highest, consequence) in TOO_HIGH.items():
        if (value := getattr(asset, key)) is not None and value > highest:
            yield f"{key} = {value:g} is high: {consequence}"


def _idle_keys(asset: AssetConfig) -> Iterator[str]:
    """Limits that the user has set, and that nothing will be compared with."""
    default = AssetConfig(name=asset.name)
    limits = (asset.temperature_warning_c, asset.temperature_alarm_c)
    if not asset.temperature and limits != (default.temperature_warning_c, default.temperature_alarm_c):
        yield "temperature limits are set, but there is no `temperature` signal"
    if not asset.iso_group and asset.iso_support != default.iso_support:
        yield "iso_support has no effect without iso_group"


def _speed_problems(config: Config, asset: AssetConfig) -> Iterator[str]:
    if not asset.rpm_range or not asset.nominal_rpm:
        return
    lowest, highest = asset.rpm_range
    if asset.nominal_rpm < SLOWEST_RPM:
        yield f"defects are not named below {SLOWEST_RPM:g} rpm. Was rpm given in Hz?"
    if highest > WIDEST_SPEED_RATIO * lowest and not (asset.speed or asset.tachometer):
        yield "so wide a range of rpm lets a harmonic pass for the speed: narrow it, or add a signal or a tachometer"
    if tachometer := asset.tachometer:
        rate_hz = next(source.rate for source in config.sources if tachometer.channel in source.channels)
        countable_rpm = 60 * rate_hz / (SAMPLES_A_PULSE * tachometer.pulses)
        if countable_rpm < highest:
            pulses = f"{tachometer.pulses:g} pulses a turn"
            yield f"at {rate_hz:g} Hz, {pulses} cannot be counted above {countable_rpm:.0f} rpm"


def _check_sources(config: Config) -> Iterator[Result]:
    watched = {channel for asset in config.assets for channel in config.vibration_channels(asset)}
    used = watched | config.tachometer_channels
    for source in config.sources:
        if unused := [channel for channel in source.channels if channel not in used]:
            yield Result("warn", source.label, f"no asset watches {', '.join(unused)}")
        if isinstance(source, SerialSource):
            for warning in filter(None, (source.flow_control_warning(), source.connector_warning())):
                yield Result("warn", source.label, warning)
        if source.rate < LOWEST_RATE_HZ and watched.intersection(source.channels):
            unseen = f"nothing above {source.rate / 2:g} Hz is seen, where early damage and a dry bearing show first"
            yield Result("warn", source.label, f"at a rate of {source.rate:g} Hz, {unseen}")


def _spelled_alike(machine: str, config: Config) -> str | None:
    """Another machine's name that differs only in case or punctuation: pump-7 and pump-8 are different machines."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    others = {asset.machine for asset in config.assets if asset.machine} - {machine}
    return next((other for other in sorted(others) if letters(other) == letters(machine)), None)
