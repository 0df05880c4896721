"""Universal File Format: time responses in data set 58, as text or binary, and the units of data set 164.

Its fields have fixed widths, which NumPy reads a chunk at a time. pyuff would hold the whole file, several times
over, and convert each number in Python.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from bearingd.errors import UserError
from bearingd.recordings import units
from bearingd.recordings.clock import round_rate
from bearingd.recordings.contents import Column, Contents, Settings, Table, chunk_rows

SCAN_BYTES = 1 << 20
LONGEST_LINE = 256  # the format's are 80
VISIT_S = 3600  # records further apart than this are not of one measurement

_DELIMITER = re.compile(rb"\n    -1 *\r?(\n|\Z)")  # before and after each data set
_GENERAL, _TIME_RESPONSE = 0, 1  # kinds of function
_SINGLE, _DOUBLE = 2, 4  # kinds of real ordinate
_VELOCITY, _ACCELERATION, _TIME = 11, 12, 17  # quantities on an axis
# The other quantities, each by a unit of its own, so that its channel is left out for what it is.
_OTHER_UNITS = {2: "Pa", 3: "strain", 5: "K", 8: "m", 9: "N", 13: "N", 15: "Pa", 19: "rpm", 21: "Pa"}
_DIRECTIONS = {1: "X", 2: "Y", 3: "Z"}


class _Function(NamedTuple):
    """One channel: what its header says, and where its numbers are."""

    title: str
    response: str  # the name of what was measured
    node: str
    direction: str
    date: str
    start_s: float | None
    points: int
    step_s: float | None  # None if each point has its own time
    time_unit: str
    unit: str | None
    factor: float
    offset: int  # of its numbers in the file
    point: "np.dtype[np.void]"  # a value, after its time if it has one; as text or as floats


def read(path: Path) -> list[Contents]:
    sets: dict[tuple[int, float | None], list[_Function]] = {}
    with path.open("rb") as file:
        for function in _functions(file):
            sets.setdefault((function.points, function.step_s), []).append(function)
    if not sets:
        raise UserError("it holds no time response in a data set 58; a spectrum cannot be analysed")
    found = []
    for functions in sets.values():
        visits = _visits(functions)
        is_series = len(visits) > 1 and len({tuple(map(_place, visit)) for visit in visits}) == 1
        if is_series and functions[0].step_s:
            found.append(_series(path, visits))
        else:
            found += [_contents(path, visit, dated=len(visits) > 1) for visit in reversed(visits)]
    return found


def _place(function: _Function) -> tuple[str, str, str, str]:
    return function.response, function.node, function.direction, function.unit or ""


def _visits(functions: list[_Function]) -> list[list[_Function]]:
    """The records that were taken together, oldest first, each visit's in the order of the first's."""
    visits: list[list[_Function]] = []
    for function in sorted(functions, key=lambda each: each.start_s or 0):
        visit = visits[-1] if visits else []
        is_later = visit and function.start_s and function.start_s - (visit[-1].start_s or 0) > VISIT_S
        is_again = any(
            (_place(each), each.title) == (_place(function), function.title) and each.date != function.date
            for each in visit
        )
        if is_later or is_again or not visit:
            visits.append([])
        visits[-1].append(function)
    order = list(dict.fromkeys(map(_place, functions)))
    return [sorted(visit, key=lambda each: (order.index(_place(each)), each.offset)) for visit in visits]


def _series(path: Path, visits: list[list[_Function]]) -> Contents:
    """The same points measured again and again, as snapshots."""
    parts = [_contents(path, visit) for visit in visits]
    dates_s = [part.start_s for part in parts if part.start_s]
    return parts[0]._replace(
        rows=sum(part.rows for part in parts),
        chunks=lambda: (np.concatenate(list(part.chunks())) for part in parts),
        snapshots=len(parts),
        snapshot_times_s=dates_s if len(dates_s) == len(parts) else (),
    )


def _functions(file: BinaryIO) -> Iterator[_Function]:
    metres = None  # in the file's unit of length, once a data set 164 has said
    while line := file.readline(LONGEST_LINE):
        if line.strip() != b"-1":
            continue
        kind = file.readline(LONGEST_LINE)
        if kind[:6].strip() == b"164":
            file.readline(LONGEST_LINE)
            metres = 1 / float(file.readline(LONGEST_LINE).split()[0].upper().replace(b"D", b"E"))
        elif kind[:6].strip() == b"58":
            header = [_text(file.readline(LONGEST_LINE)) for _ in range(11)]
            binary = [int(field) for field in kind[7:43].split()] if kind[6:7].lower() == b"b" else None
            if function := _function(header, binary, metres, file.tell()):
                yield function
            if binary:
                file.seek(binary[3], 1)
                while (rest := file.readline(LONGEST_LINE)) and not rest.rstrip().endswith(b"-1"):
                    pass  # the closing delimiter need not begin a line
                continue
        _skip_to_end(file)


def _text(line: bytes) -> str:
    """The format asks for ASCII, and programs write m/s² in their own encodings."""
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1")


def _skip_to_end(file: BinaryIO) -> None:
    """From the start of a line of text to just past the data set's closing delimiter."""
    while block := file.read(SCAN_BYTES) + file.readline(LONGEST_LINE):
        if match := _DELIMITER.search(b"\n" + block):
            file.seek(match.end() - 1 - len(block), 1)
            return


def _function(header: list[str], binary: list[int] | None, metres: float | None, offset: int) -> _Function | None:
    """None if it is not a time response. `binary` has the byte order first, and the number of bytes fourth."""
    kind = int(header[5][:5])
    axis = int(header[7][:10])
    ordinate, points, even = (int(header[6][at : at + 10]) for at in (0, 10, 20))
    is_waveform = kind == _TIME_RESPONSE or (kind == _GENERAL and axis == _TIME)
    if not is_waveform or ordinate not in (_SINGLE, _DOUBLE) or not points:
        return None
    if binary:
        order = "<" if binary[0] == 1 else ">"
        time = f"{order}f{8 if binary[3] >= 16 * points else 4}"
        value = f"{order}f{4 if ordinate == _SINGLE else 8}"
    else:
        time = "S13"
        value = "S13" if ordinate == _SINGLE else "S20"
    point = np.dtype([("value", value)] if even else [("time", time), ("value", value)])
    time_unit = units.known_unit(header[7][46:]) or "s"
    step = float(header[6][43:56].upper().replace("D", "E"))
    step_s = step * units.DURATIONS_S.get(time_unit, 1.0) if even else None
    unit, factor = _unit(int(header[8][:10]), header[8][46:].strip(), metres)
    return _Function(
        title=_given(header[0]),
        response=_given(header[5][31:41]),
        node=header[5][41:51].strip(),
        direction=_DIRECTIONS.get(abs(int(header[5][51:55].strip() or 0)), ""),
        date=header[2].strip(),
        start_s=_date_s(header[2]),
        points=points,
        step_s=step_s,
        time_unit=time_unit,
        unit=unit,
        factor=factor,
        offset=offset,
        point=point,
    )


def _given(field: str) -> str:
    return "" if field.strip().upper() == "NONE" else field.strip()


def _unit(quantity: int, label: str, metres: float | None) -> tuple[str | None, float]:
    """The axis's label if it is a unit that we know, else its quantity in the file's system of units."""
    if known := units.known_unit(label):
        return (_OTHER_UNITS.get(quantity, known) if known in units.VOLTAGES_MV else known), 1.0
    if quantity in _OTHER_UNITS:
        return _OTHER_UNITS[quantity], 1.0
    if metres and quantity in (_ACCELERATION, _VELOCITY) and not units.stated_unit(label):
        return "m/s2" if quantity == _ACCELERATION else "m/s", metres
    return units.stated_unit(label) or ("some velocity" if quantity == _VELOCITY else None), 1.0


def _date_s(line: str) -> float | None:
    for form in ("%d-%b-%y %H:%M:%S", "%d-%b-%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S", "%d-%b-%y"):
        with suppress(ValueError):
            return datetime.strptime(line.strip(), form).replace(tzinfo=UTC).timestamp()
    return None


def _names(functions: list[_Function]) -> list[str]:
    """The first way of naming them that tells them all apart."""
    ways = [
        [each.response for each in functions],
        [each.response and f"{each.response} {each.direction}".strip() for each in functions],
        [each.title for each in functions],
        [f"{each.response} {each.node}{each.direction}".strip() for each in functions],
    ]
    return next((names for names in ways if len(set(names) - {""}) == len(names)), ways[-1])


def _contents(path: Path, functions: list[_Function], dated: bool = False) -> Contents:
    first = functions[0]
    columns = [
        Column(f"{name} {each.date}" if dated else name, each.unit, each.factor, alias=each.title)
        for name, each in zip(_names(functions), functions, strict=True)
    ]
    if first.step_s is None:
        columns.append(Column("time", first.time_unit))

    def chunks() -> Iterator[Table]:
        step = 12 * max(chunk_rows(len(columns)) // 48, 1)  # whole lines, of 2, 3, 4 or 6 points; text is bulky
        for parts in zip(*(_points(path, function, step) for function in functions), strict=True):
            times = [parts[0]["time"]] if first.step_s is None else []
            yield np.column_stack([field.astype(float) for field in (*(part["value"] for part in parts), *times)])

    rate_hz = round_rate(1 / first.step_s) if first.step_s else None
    is_repeated = len({(_place(each), each.title) for each in functions}) < len(functions)
    notes = ["several records have the same point, title and date, and are read as separate channels"] * is_repeated
    return Contents(columns, first.points, chunks, Settings(rate_hz), first.start_s, notes=notes)


def _points(path: Path, function: _Function, step: int) -> Iterator[Table]:
    size = function.point.itemsize
    with path.open("rb") as file:
        file.seek(function.offset)
        for done in range(0, function.points, step):
            count = min(step, function.points - done)
            if function.point["value"].kind == "S":
                in_a_line = 80 // size
                lines = np.array(list(islice(file, -(-count // in_a_line))), f"S{in_a_line * size}")
                data = lines.tobytes().replace(b"D", b"E")
            else:
                data = file.read(count * size)
            if len(data) < count * size:
                raise UserError(f"it ends before the {function.points} points that its header promises")
            yield np.frombuffer(data, function.point, count)
