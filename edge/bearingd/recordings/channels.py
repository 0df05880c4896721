"""Which of a file's columns are vibration, which gives the speed, and which of them the user wants."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bearingd.errors import UserError, did_you_mean
from bearingd.recordings import units
from bearingd.recordings.contents import MOST_CHANNELS, Column, Table, require_one_row_a_sample
from bearingd.recordings.options import ReadOptions
from bearingd.recordings.pulses import pulse_period

# Words in the name of a column that has no unit of acceleration. These say that it is not vibration...
_QUANTITY_WORDS = {"rpm", "tacho", "tach", "tachometer", "keyphasor", "encoder", "trigger", "temp", "temperature"}
_QUANTITY_WORDS |= {"torque", "force", "pressure", "current", "strain", "displacement", "humidity", "gyro", "gyroscope"}
_QUANTITY_WORDS |= {"magnetometer", "mic", "microphone", "acoustic"}
_VIBRATION_WORDS = {"acc", "accel", "acceleration", "accelerometer", "vib", "vibration"}  # ...unless these are there.
_VAGUE_WORDS = {"speed", "load", "label", "class", "fault", "status", "id"}  # So do these...
_POSITION_WORDS = {"bearing", "side", "end"}  # ...unless it is "load side" or "high-speed bearing".

_LABEL_WORDS = {"channel", "chan", "ch", "sensor", "axis", "id", "node"}  # of a column that says whose each row is

_RAW_UNITS = {None, units.COUNTS, units.FULL_SCALE, *units.VOLTAGES_MV}


class NotAmongThese(UserError):
    """The channels wanted are not among these columns, though they may be elsewhere in the file."""


class SpeedColumn(NamedTuple):
    number: int  # among the columns
    name: str
    rpm_each: float | None  # rpm for each unit of its values; None if it holds pulses
    period: float | None = None  # of its pulses in samples, if the start of the file shows it
    rpm: float | None = None  # typical at the start of the file, if it holds speeds


class Choice(NamedTuple):
    vibration: list[int]
    speed: SpeedColumn | None
    pulse_trains: list[int]
    left_out: list[str]  # the other columns in words, if the choice was ours


def words_of(name: str) -> set[str]:
    """MotorCurrent_2 has "motor", "current" and "2"."""
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def name_all(columns: Sequence[Column]) -> list[Column]:
    """Gives each a name of its own."""
    names = [column.name for column in columns]
    return [
        column if names.count(column.name) == 1 and column.name else column._replace(name=f"{column.name or 'ch'}{n}")
        for n, column in enumerate(columns, 1)
    ]


def choose(columns: Sequence[Column], head: Sequence[Table], options: ReadOptions) -> Choice:
    """`head` has the first values of each column."""
    for column, values in zip(columns, head, strict=True):
        if words_of(column.name) <= _LABEL_WORDS and column.name:
            require_one_row_a_sample(values[: 4 * MOST_CHANNELS].tolist())
    periods = {n: period for n, values in enumerate(head) if (period := pulse_period(values)) is not None}
    named = find(options.channels, columns, "--channels")
    speed = _speed_column(columns, head, {n: p for n, p in periods.items() if n not in named}, options)
    if speed and speed.number in named:
        if options.tachometer or options.speed:
            raise UserError(f"{speed.name} gives the speed, so it cannot be one of --channels")
        speed = None
    others = {*periods, *([speed.number] if speed else [])}
    described = [_described(column, n in periods) for n, column in enumerate(columns)]
    chosen = named or _vibration({n: column for n, column in enumerate(columns) if n not in others})
    if not chosen:
        found = ", ".join(described[:12]) or "only time"
        raise NotAmongThese(f"no column looks like vibration: it has {found}; name one with --channels")
    if len(chosen) > MOST_CHANNELS:
        raise UserError(f"it has {len(chosen)} channels: choose up to {MOST_CHANNELS} with --channels")
    used = {*chosen, *([speed.number] if speed else [])}
    left_out = [] if named else [text for n, text in enumerate(described) if n not in used]
    return Choice(chosen, speed, list(periods), left_out)


def _described(column: Column, is_pulses: bool) -> str:
    if is_pulses:
        return f"{column.name} (a pulse train)"
    if column.unit in units.QUANTITIES:
        return f"{column.name} ({units.QUANTITIES[column.unit]}, in {column.unit})"
    return f"{column.name} (in {column.unit})" if column.unit else column.name


def _bare_words(name: str) -> set[str]:
    return {word.rstrip("0123456789") for word in words_of(name)}


def _names_another_signal(name: str) -> bool:
    words = _bare_words(name)
    is_another = words & _QUANTITY_WORDS or (words & _VAGUE_WORDS and not words & _POSITION_WORDS)
    return bool(is_another and not words & _VIBRATION_WORDS)


def _vibration(columns: dict[int, Column]) -> list[int]:
    """Those in a unit of acceleration; else those in volts, counts or no unit; else those in a unit of velocity. One
    in an unknown unit is among them, to be refused by name, unless it is plainly some other signal."""
    accelerations = {n for n, column in columns.items() if column.unit in units.ACCELERATIONS_G}
    possible = {n: column for n, column in columns.items() if not _names_another_signal(column.name)}
    unknown = {n for n, column in possible.items() if column.unit and not units.known_unit(column.unit)}
    if accelerations:
        return sorted(accelerations | {n for n in unknown if _bare_words(columns[n].name) & _VIBRATION_WORDS})
    raw = {n for n, column in possible.items() if column.unit in _RAW_UNITS}
    return sorted(raw | unknown) or [n for n, column in possible.items() if column.unit in units.VELOCITIES_M_S]


def _speed_column(
    columns: Sequence[Column], head: Sequence[Table], periods: dict[int, float], options: ReadOptions
) -> SpeedColumn | None:
    """The one that the user names; else the slowest pulse train; else the first that states a speed."""
    if options.tachometer and options.speed:
        raise UserError("give only one of --tachometer and --speed")
    if options.speed:
        [number] = find([options.speed], columns, "--speed")
        return _speeds(number, columns[number], head[number])
    if options.tachometer:
        [number] = find([options.tachometer], columns, "--tachometer")
        return SpeedColumn(number, columns[number].name, None, periods.get(number))
    if periods:
        number = max(periods, key=periods.__getitem__)
        return SpeedColumn(number, columns[number].name, None, periods[number])
    for number, column in enumerate(columns):
        words = _bare_words(column.name)
        in_rpm = column.unit == "rpm" or ("rpm" in words and not column.unit and not words & _VIBRATION_WORDS)
        in_hz = column.unit == "Hz" and "speed" in words
        if (in_rpm or in_hz) and (found := _speeds(number, column, head[number])).rpm:
            return found
    return None


def _speeds(number: int, column: Column, values: Table) -> SpeedColumn:
    if (column.unit or "rpm") not in units.SPEEDS_RPM:
        raise UserError(f"--speed: {column.name} is in {column.unit}, not in rpm or Hz")
    rpm_each = column.factor * units.SPEEDS_RPM[column.unit or "rpm"]
    known = np.abs(values[np.isfinite(values)])
    return SpeedColumn(number, column.name, rpm_each, rpm=rpm_each * float(np.median(known)) if len(known) else None)


def find(wanted: Sequence[str], columns: Sequence[Column], option: str) -> list[int]:
    """Each by its name in any letter case, else its number from 1, else a word of its name (DE for X105_DE_time)."""
    names = [column.name.casefold() for column in columns]
    chosen: list[int] = []
    for text in wanted:
        word = units.split_unit(text)[0].casefold()
        found = [n for n, column in enumerate(columns) if column.name == text]
        found = found or [n for n, name in enumerate(names) if word in (name, columns[n].alias.casefold() or name)]
        found = found or [n for n in range(len(names)) if word == str(n + 1)]
        found = found or [n for n, column in enumerate(columns) if word in words_of(column.name) and not word.isdigit()]
        if len(found) > 1:
            raise UserError(f"{option} {text} could be {' or '.join(columns[n].name for n in found)}")
        if not found:
            advice = did_you_mean(text, (column.name for column in columns))
            raise NotAmongThese(f"{option}: {text!r} is none of its {len(names)} channels, counted from 1; {advice}")
        if found[0] in chosen:
            raise UserError(f"{option} names {columns[found[0]].name} twice")
        chosen += found
    return chosen
