"""The [[asset]] table: one monitored bearing."""

import unicodedata
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from bearingd.bearings import Bearing, Geometry, Orders, resolve_bearings
from bearingd.config.base import LONGEST_NAME, Positive, Section
from bearingd.config.signals import SignalConfig

Threshold = Annotated[float, Meta(ge=0.05, le=0.99)]
Rpm = Annotated[float, Meta(gt=0, le=60000)]
RpmRange = Annotated[tuple[Rpm, ...], Meta(min_length=2, max_length=2)]  # a fixed tuple in a union crashes msgspec
Celsius = Annotated[float, Meta(ge=-50, le=400)]

PERSISTENCE_S = 30.0  # longer than a knock or a passing truck; bearings that fail fast have little more to spare
PERSISTENCE_SHARE = 0.25  # of a short `learn_seconds`: a trial wants its answer in proportion

NAMEPLATE_RANGE = (0.2, 1.2)  # what a drive may make of the nameplate's speed
GROUP_1_ABOVE_KW = 300  # ISO 20816-3
GROUP_2_ABOVE_KW = 15
LONGEST_TEXT = 200


class TachometerConfig(Section, frozen=True, kw_only=True):
    """A channel of one of the sources that carries pulses, and is not judged as vibration."""

    channel: str
    pulses: Annotated[float, Meta(gt=0, le=10000)] = 1  # a turn; not whole for an asset on a geared shaft


class Settings(Section, frozen=True, kw_only=True):
    """What an asset may say of itself, or a machine of all its assets."""

    name: str
    tag: Annotated[str, Meta(max_length=LONGEST_NAME)] | None = None  # the plant's own, such as P-101A
    description: Annotated[str, Meta(max_length=LONGEST_TEXT)] | None = None
    rpm: Rpm | RpmRange | None = None
    bearing: str | tuple[str, ...] | None = None
    orders: Orders | None = None
    geometry: Geometry | None = None
    catalogue: Path | None = None  # a CSV of the site's own bearings
    model: Path | None = None
    learn_seconds: Positive = 600.0
    provisional_hours: Annotated[float, Meta(ge=0, le=10000)] = 72.0
    warning_hi: Threshold = 0.25
    alarm_hi: Threshold = 0.7
    persistence_seconds: Annotated[float, Meta(ge=1, le=3600)] | None = None
    start_seconds: Annotated[float, Meta(ge=0, le=86400)] | None = None
    stopped_below_g: Annotated[float, Meta(ge=0, le=10)] | None = None
    speed: SignalConfig | None = None
    run: SignalConfig | None = None
    load: SignalConfig | None = None
    temperature: SignalConfig | None = None
    tachometer: TachometerConfig | None = None
    speed_step_percent: Annotated[float, Meta(ge=1, le=100)] = 10.0
    load_step: Positive = 20.0
    power_kw: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    iso_group: Literal[1, 2, "small"] | None = None
    iso_support: Literal["rigid", "flexible"] = "rigid"
    velocity_warning_mm_s: Positive | None = None
    velocity_alarm_mm_s: Positive | None = None
    impact_warning_g: Positive | None = None
    impact_alarm_g: Positive | None = None
    temperature_warning_c: Celsius = 85.0
    temperature_alarm_c: Celsius = 100.0
    remaining_life: bool = False

    def __post_init__(self) -> None:
        for key in ("tag", "description"):
            if text := getattr(self, key):
                force_setattr(self, key, _one_line(key, text))
        if isinstance(self.rpm, tuple) and self.rpm[0] > self.rpm[1]:
            raise ValueError(f"rpm is the lowest speed and then the highest, not {list(self.rpm)}")


class AssetConfig(Settings, frozen=True, kw_only=True):
    renamed_from: str | None = None
    machine: str | None = None
    shaft: str | None = None
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Settings.__post_init__(self)
        self.bearings()
        if self.power_kw and not self.iso_group:
            force_setattr(self, "iso_group", _iso_group(self.power_kw))
        if self.warning_hi >= self.alarm_hi:
            raise ValueError(f"warning_hi ({self.warning_hi:g}) must be below alarm_hi ({self.alarm_hi:g})")
        for key in ("velocity_{}_mm_s", "impact_{}_g", "temperature_{}_c"):
            warning_key, alarm_key = key.format("warning"), key.format("alarm")
            warning, alarm = getattr(self, warning_key), getattr(self, alarm_key)
            if warning is not None and alarm is not None and warning >= alarm:
                raise ValueError(f"{warning_key} ({warning:g}) must be below {alarm_key} ({alarm:g})")

    def bearings(self) -> tuple[Bearing, ...]:
        return resolve_bearings(self.bearing, self.orders, self.geometry, self.catalogue)

    @property
    def nominal_rpm(self) -> float | None:
        """The nameplate's speed, or the top of a range."""
        return self.rpm[1] if isinstance(self.rpm, tuple) else self.rpm

    @property
    def rpm_range(self) -> tuple[float, float] | None:
        if self.rpm is None:
            return None
        if isinstance(self.rpm, tuple):
            return self.rpm[0], self.rpm[1]
        return NAMEPLATE_RANGE[0] * self.rpm, NAMEPLATE_RANGE[1] * self.rpm

    @property
    def persistence_s(self) -> float:
        return self.persistence_seconds or min(PERSISTENCE_S, PERSISTENCE_SHARE * self.learn_seconds)


def _iso_group(power_kw: float) -> int | str:
    return 1 if power_kw > GROUP_1_ABOVE_KW else 2 if power_kw > GROUP_2_ABOVE_KW else "small"


def _one_line(key: str, text: str) -> str:
    """It goes into log lines and the subjects of e-mails."""
    line = " ".join(text.split())
    if any(unicodedata.category(character) == "Cc" for character in line):
        raise ValueError(f"{key} {line!r} has a control character in it")
    return line
