"""Text lines, one sample to a line, as an Arduino sketch prints them."""

import re

import numpy as np

from bearingd.config.sources import SerialSource
from bearingd.dsp.jit import kernel
from bearingd.recordings.units import ACCELERATIONS_G, known_unit
from bearingd.samples import Floats
from bearingd.sources.base import StreamStats
from bearingd.sources.decoder import Bytes, Integers
from bearingd.sources.screen import ScreenedDecoder

LONGEST_LINE = 512
MISMATCH_RUN = 100  # lines in a row with one wrong number of values, before that is called a mismatch
READABLE_BYTES = 200  # of plain text on end, which a wrong baud rate never gives
MISREAD_SHARE = 0.25  # of lines: more than a noisy cable spoils
UNITS = ("g", "G", "mg", "mG", "m/s^2", "m/s2", "m/s²", "m/s/s")  # that a sketch may print after a value
SAME_UNIT = 2.0  # a g_per_count within this factor of a unit's is that unit's, with a calibration

# What the kernel remembers between calls.
NUMBER, MID_LINE, OTHER_COLUMNS, REPEATS, BAD_LINE = range(5)

OTHER, SEPARATOR, LABEL_END, LINE_END = range(4)
KINDS = np.zeros(256, np.uint8)
KINDS[list(b",; \t")] = SEPARATOR
KINDS[list(b":=")] = LABEL_END
KINDS[list(b"\r\n")] = LINE_END
PLUS, MINUS, POINT, ZERO, EXPONENT, COMMENT = b"+-.0e#"
LOWER = 0x20  # the bit that makes a letter lower case
NAN, INF, OVF = (int.from_bytes(word) for word in (b"nan", b"inf", b"ovf"))  # the last is Arduino's "too large"
POWERS = 10.0 ** np.arange(-60, 61)


@kernel
def _is_unit(data: Bytes, at: int, end: int, units: Integers) -> bool:
    word = 0
    for i in range(at, min(end, at + 7)):
        word = word << 8 | data[i]
    return bool((units == word).any())


@kernel
def _number(data: Bytes, at: int, end: int, units: Integers) -> tuple[float, bool]:
    """The value of one word, and whether it is a number, perhaps with one of the `units` attached."""
    sign = -1.0 if data[at] == MINUS else 1.0
    at += data[at] == MINUS or data[at] == PLUS
    if end - at == 3 and data[at] > ZERO + 9:
        word = (data[at] | LOWER) << 16 | (data[at + 1] | LOWER) << 8 | data[at + 2] | LOWER
        return np.nan, word in (NAN, INF, OVF)
    value = 0.0
    digits = decimals = 0
    after_point = False
    while at < end and (ZERO <= data[at] <= ZERO + 9 or (data[at] == POINT and not after_point)):
        if data[at] == POINT:
            after_point = True
        else:
            value = 10 * value + (data[at] - ZERO)
            digits += 1
            decimals += after_point
        at += 1
    power = 0
    if at + 1 < end and data[at] | LOWER == EXPONENT:
        negative = data[at + 1] == MINUS
        at += 1 + (at + 2 < end and (negative or data[at + 1] == PLUS))
        while at < end and ZERO <= data[at] <= ZERO + 9 and power < 1000:
            power = 10 * power + (data[at] - ZERO)
            at += 1
        power = -power if negative else power
    is_number = digits > 0 and (at == end or _is_unit(data, at, end, units))
    return sign * value * POWERS[min(max(power - decimals, -60), 60) + 60], is_number


@kernel
def _lines(
    data: Bytes, skip: int, gains: Floats, units: Integers, state: Integers, out: Floats, numbers: Integers
) -> tuple[int, int, int]:
    """(bytes done with, samples, bad lines). `out` has a spare row, for the line in hand."""
    line = word = rows = columns = damaged = 0
    numeric = True
    for at in range(len(data)):
        kind = KINDS[data[at]]
        if kind == OTHER:
            continue
        if at > word and kind != LABEL_END:
            value, is_number = _number(data, word, at, units)
            if is_number or columns == 0 or not _is_unit(data, word, at, units):
                numeric = numeric and (is_number or columns < skip)
                if 0 <= columns - skip < len(gains):
                    out[rows, columns - skip] = value * gains[columns - skip]
                columns += 1
        word = at + 1
        if kind == LINE_END:
            if state[MID_LINE] or at == line or data[line] == COMMENT:
                state[MID_LINE] = 0
            else:
                if numeric and columns == skip + len(gains):
                    numbers[rows] = state[NUMBER]
                    state[REPEATS] = 0
                    rows += 1
                else:
                    state[REPEATS] = state[REPEATS] + 1 if numeric and columns == state[OTHER_COLUMNS] else 0
                    state[OTHER_COLUMNS] = columns
                    state[BAD_LINE] = line
                    damaged += 1
                state[NUMBER] += 1
            line = at + 1
            columns = 0
            numeric = True
    if len(data) - line > LONGEST_LINE:
        state[NUMBER] += not state[MID_LINE]
        line = len(data)
        state[MID_LINE] = 1
    return line, rows, damaged


class TextDecoder(ScreenedDecoder):
    def __init__(self, config: SerialSource, stats: StreamStats) -> None:
        self._skip = config.skip_columns
        fitting = (unit for unit in UNITS if all(_fits(unit, gain) for gain in config.gains))
        self._units = np.array([int.from_bytes(unit.encode()) for unit in fitting], np.int64)
        self._state = np.zeros(5, np.int64)
        super().__init__(config, LONGEST_LINE, 1, stats)

    def reset(self) -> None:
        super().reset()
        self._state[MID_LINE] = 1  # the end of a line may look like a whole one

    def _parse(self, end: int) -> tuple[Floats, Integers, int]:
        channels = len(self._gains)
        most = end // (2 * channels) + 1
        out = np.empty((most, channels), np.float32)
        numbers = np.empty(most, np.int64)
        data = self._buffer[:end]
        used, rows, damaged = _lines(data, self._skip, self._gains, self._units, self._state, out, numbers)
        self._stats.add_damaged(damaged)
        if self._state[REPEATS] >= MISMATCH_RUN:
            self._stats.report_mismatch(
                f"the device sends {self._state[OTHER_COLUMNS]} values a line, "
                f"but the config has {channels} channels and skip_columns = {self._skip}"
            )
        elif damaged > MISREAD_SHARE * (rows + damaged):
            self._quote(data[:used].tobytes())
        return out[:rows], numbers[:rows], used

    def _quote(self, data: bytes) -> None:
        """Lines that a person could read have come through the wire unharmed, whatever else is wrong with them."""
        text = data[-READABLE_BYTES:].decode(errors="replace")[1:]  # it may begin inside a character
        if len(data) < READABLE_BYTES or "\ufffd" in text or not "".join(text.split()).isprintable():
            return
        line = data[self._state[BAD_LINE] :].splitlines()[0].decode(errors="replace")
        unit = next((word for word in re.findall(r"[a-zA-Z][^\s,;:=]*", line)[::-1] if word in UNITS), None)
        if unit and not all(_fits(unit, gain) for gain in self._gains):
            problem = f"its unit needs g_per_count = {_in_g(unit):.5g}"
        else:
            problem = f"the config expects {len(self._gains)} numbers after skip_columns = {self._skip}"
        self._stats.report_mismatch(f"the device sends lines such as {line[:80]!r}, but {problem}")


def _in_g(unit: str) -> float:
    return ACCELERATIONS_G[known_unit(unit) or ""]


def _fits(unit: str, gain: float) -> bool:
    return 1 / SAME_UNIT < gain / _in_g(unit) < SAME_UNIT
