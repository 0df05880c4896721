"""The asset that a recording is judged as: from the options, then its row of the manifest, then the file itself."""

from typing import Any

from msgspec.structs import asdict, replace

from bearingd.bearings import Bearing
from bearingd.config.asset import AssetConfig, TachometerConfig
from bearingd.errors import UserError
from bearingd.recordings import Recording, Row

FASTEST_RPM = 60000  # as in the config
SLOW_RPM = 100  # a speed under this may well be a shaft's frequency in Hz
SAME_SPEED = 0.03  # a motor's slip
FASTEST_LIKELY_RPM = 6000  # with no speed given, faster pulses than this are more likely several to a turn

_BEARING_A_CHANNEL = (
    "IMS files hold four bearings, which were judged here as one: "
    "--each-channel judges each channel apart, and --channels picks one bearing's"
)


class RecordedAsset(AssetConfig, frozen=True, kw_only=True):
    captured: tuple[Bearing, ...] = ()  # the bearings that a capture lists

    def bearings(self) -> tuple[Bearing, ...]:
        return AssetConfig.bearings(self) or self.captured


def assets_for(row: Row, recording: Recording, defaults: AssetConfig, each_channel: bool) -> list[AssetConfig]:
    """One asset, or one for each channel. What was assumed or overridden is added to the recording's notes."""
    given: dict[str, Any] = {"name": row.name, "captured": recording.bearings, "rpm": row.rpm or defaults.rpm}
    if row.bearing or row.orders:
        given |= {"bearing": row.bearing, "orders": row.orders}
    if not recording.calibrated:  # faint may then mean only a low gain
        given["stopped_below_g"] = 0.0
    try:
        asset = RecordedAsset(**asdict(defaults) | given | row.settings)
    except ValueError as error:
        raise UserError(f"{row.path}: {error}") from error
    if (asset.nominal_rpm or recording.rpm or 0) > FASTEST_RPM:
        raise UserError(f"{row.path}: {asset.nominal_rpm or recording.rpm:g} rpm is more than {FASTEST_RPM}")
    _note_doubts(asset, recording)
    asset = replace(
        asset,
        rpm=asset.rpm or recording.rpm_range or recording.rpm,
        tachometer=_use_speed_column(asset, recording, row),
        persistence_seconds=asset.persistence_seconds or _persistence_s(asset, recording),
    )
    if each_channel:
        return [replace(asset, name=f"{row.name}.{name}", channels=(name,)) for name in recording.channels]
    if recording.bearing_a_channel:
        recording.note(_BEARING_A_CHANNEL)
    return [asset]


def _persistence_s(asset: AssetConfig, recording: Recording) -> float | None:
    """A handheld's few seconds must not end before a finding has had time to be raised."""
    half_s = max(1.0, recording.seconds / 2)
    return half_s if half_s < asset.persistence_s else None


def _note_doubts(asset: AssetConfig, recording: Recording) -> None:
    for bearing in asset.bearings():
        if not bearing.is_known:
            recording.note(f"{bearing.origin}; give --orders or a --catalogue to have its parts named")
    if not asset.rpm or not asset.nominal_rpm:
        return
    speeds = asset.rpm if isinstance(asset.rpm, tuple) else (asset.rpm,)
    given = "-".join(f"{rpm:g}" for rpm in speeds)
    if recording.rpm and not speeds[0] * (1 - SAME_SPEED) <= recording.rpm <= speeds[-1] * (1 + SAME_SPEED):
        recording.note(f"the given {given} rpm is used, though it says {recording.rpm:g} rpm")
    elif asset.nominal_rpm < SLOW_RPM and not recording.rpm:
        in_rpm = "-".join(f"{60 * rpm:g}" for rpm in speeds)
        recording.note(f"judged at {given} rpm: was {given} Hz meant? If so, give --rpm {in_rpm}")


def _use_speed_column(asset: AssetConfig, recording: Recording, row: Row) -> TachometerConfig | None:
    """The tachometer, if the column is one. A column that the user did not ask for is dropped if it shows a speed
    that the shaft cannot have: it is then another shaft's, or has several pulses a turn."""
    column, options = recording.speed, row.options
    if column is None:
        if options.pulses:
            raise UserError(f"{row.path}: --pulses is given, but no pulse train was found; name it with --tachometer")
        return None
    is_pulses = column.rpm_each is None
    pulses = options.pulses or 1
    rpm = 60 * recording.rate_hz / column.period / pulses if column.period else column.rpm
    known = replace(asset, rpm=asset.rpm or recording.rpm_range or recording.rpm).rpm_range
    fastest_rpm = known[1] if known else FASTEST_LIKELY_RPM if is_pulses else FASTEST_RPM
    is_asked_for = options.tachometer or options.speed or options.pulses
    what = f"{column.name}, a tachometer's pulse train" if is_pulses else f"the column {column.name}"
    if rpm and rpm > fastest_rpm and not is_asked_for:
        remedy = "give its --pulses a turn" if is_pulses else f"to use it, give --speed {column.name}"
        recording.ignore_speed(f"the speed is not taken from {what}, which would make it {rpm:.0f} rpm; {remedy}")
        return None
    if not is_asked_for:
        assumed = ", taken to be one pulse a turn; --pulses changes that" if is_pulses else ""
        recording.note(f"the speed is from {what}{assumed}")
    return TachometerConfig(channel=column.name, pulses=pulses) if is_pulses else None
