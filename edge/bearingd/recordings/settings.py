"""What a file says beside its samples, under whatever name its instrument gives it."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from bearingd import tables
from bearingd.recordings import units
from bearingd.recordings.clock import round_rate
from bearingd.recordings.contents import Settings

LEAST_PLAIN_RATE_HZ = 1000  # a lower "rate" is the shaft's, as in the MFPT set

_RATE = re.compile(r"fs|sr|srate|odr|\w*(sample|sampling|samp|scan)(rate|freq|frequency)|samplespersecond|abtastrate")
_PLAIN_RATE = re.compile(r"(data|acquisition)?rate")
_INTERVAL = re.compile(
    r"dt|dx|ts|delta[tx]|[tx](axis)?delta|timestep|hresolution|(wf|x|time)?inc(rement)?"
    r"|(t|time|sample|sampling|horizontal)?interval|(sample|sampling)(period|time)"
)
_SCALE = re.compile(r"(?!full)\w*(sensitivity|scale|scaling|gain|multiplier|(scale|scaling|cal\w*|conversion)factor)")
_LONGEST_INTERVAL_S = 0.1  # a longer one is between records; LabVIEW writes 1 for "not set"
_NUMBER_AND_UNIT = re.compile(r"(?:ch\d:)?\s*([-+]?[\d.,][\d., ]*?(?:e[-+]?\d+)?)\s*([^\d.,\s]\D*)?", re.IGNORECASE)


def find_settings(pairs: Iterable[tuple[str, object]]) -> Settings:
    """From names and their values, which may be numbers or text such as "25.6 kHz". The first to say a thing wins,
    but a rate wins over an interval, which is often rounded."""
    found: dict[str, list[float]] = {"rate": [], "interval": [], "rpm": []}
    scale = ""
    for heading, value in pairs:
        name, unit = units.split_unit(heading[:80].strip(" #%:="))
        key = re.sub("[^a-z]", "", name.lower()).removesuffix("hz")
        if _SCALE.fullmatch(key) and re.match(r"(?!1([.,]0*)?(e\+?0+)?\s*$)[\d.]", str(value), re.IGNORECASE):
            scale = scale or f"{name} of {str(value).strip()[:40]}"
        with suppress(ValueError, KeyError):  # not a number, or in another quantity's unit
            if setting := _setting(key, unit, value):
                found[setting[0]].append(setting[1])
    rates_hz = tuple(dict.fromkeys(found["rate"] + found["interval"]))
    return Settings(next(iter(rates_hz), None), next(iter(found["rpm"]), None), rates_hz, scale)


def _setting(key: str, unit: str | None, value: object) -> tuple[str, float] | None:
    """Which setting it is, and its value in Hz or rpm."""
    if _RATE.fullmatch(key) or _PLAIN_RATE.fullmatch(key):
        rate_hz = _measure(value, unit or "Hz", units.RATES_HZ, LEAST_PLAIN_RATE_HZ)
        return ("rate", rate_hz) if rate_hz >= LEAST_PLAIN_RATE_HZ or _RATE.fullmatch(key) else None
    if _INTERVAL.fullmatch(key):
        interval_s = _measure(value, unit or "s", units.DURATIONS_S, 0)
        return ("interval", round_rate(1 / interval_s)) if interval_s < _LONGEST_INTERVAL_S else None
    if key.endswith("rpm") or unit == "rpm":
        return "rpm", _measure(value, "rpm", units.SPEEDS_RPM, 10)
    if key.endswith("speed"):  # only with its unit: it may be a belt's, or a percentage
        return "rpm", _measure(value, unit or "", units.SPEEDS_RPM, 10)
    return None


def _measure(value: object, unit: str, scales: dict[str, float], least: float) -> float:
    """The value in the base unit of `scales`. Its own unit, if it has one, wins over `unit`."""
    if isinstance(value, int | float):
        if not 0 < value < math.inf:
            raise ValueError(value)
        return value * scales[unit]
    match = _NUMBER_AND_UNIT.fullmatch(str(value).strip()[:80])
    if not match:
        raise ValueError(value)
    scale = scales[units.stated_unit(match[2] or "") or unit]
    text = match[1] if least else match[1].replace(",", ".")  # an interval has no thousands
    return scale * tables.typed_number(text, least / scale, point_is_decimal=True)
