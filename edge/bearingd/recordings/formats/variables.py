"""Named arrays, as in a MATLAB file or an .npz: the signals among them, and what the other variables say of each.

A struct's field is named by its path, as in `run.channels.2.data`. An array need only be sliceable, so that it can
stay on the disk.
"""

import mmap
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bearingd.recordings import units
from bearingd.recordings.contents import (
    FEWEST_ROWS,
    MOST_CHANNELS,
    Column,
    Contents,
    Settings,
    Table,
    as_numbers,
    chunk_rows,
    stated_column,
)
from bearingd.recordings.settings import find_settings

# Each is matched against the end of a path in lower case. Simcenter Testlab keeps a unit in `quantity.label`.
_UNIT = re.compile(r"(^|\.)(y_?|eng(ineering)?_?)?(units?|unit_string)$|(?<!x_values)\.quantity\.label$")
_FACTOR = re.compile(r"(^|\.)scale_?factor$|(?<!x_values)\.quantity\.unit_transformation\.factor$")
_COUNT_FACTOR = re.compile(rf"(^|\.)scale$|{_FACTOR.pattern}")  # beside floats, a `scale` has mostly been applied
_NAME = re.compile(r"(^|\.)((channel|signal)_?)?(names?|channels|title|(?<!quantity\.)labels?)$")
_NAMELESS = re.compile(r"(.*\.)?(data|values?|y_?(data|values)|samples|signal|waveform)", re.IGNORECASE)
_CWRU_RECORD = re.compile(r"X\d{3}(?!\d)")  # some of its files hold another record's variables too


def from_variables(variables: Mapping[str, Any]) -> list[Contents]:
    """The signals, grouped by length and rate."""
    signals = {path: array for path, array in variables.items() if _is_signal(array)}
    remarks = {
        path: np.asarray(array).ravel().tolist()
        for path, array in variables.items()
        if array.dtype.kind in "iufU" and 0 < array.size <= MOST_CHANNELS
    }
    groups: dict[object, list[tuple[Any, list[Column], Settings]]] = {}
    for path, array in signals.items():
        about = _about(path, remarks)
        own = [(key, values) for key, values in about if not _is_anothers(key, path, signals)]
        nearest = _settings(about)
        settings = _settings(own)._replace(rate_hz=nearest.rate_hz, rpm=nearest.rpm)
        record = _CWRU_RECORD.match(path)
        group = path if array.ndim == 3 else (_shape(array)[0], settings.rate_hz, record and record[0])
        groups.setdefault(group, []).append((array, _columns(path, array, own, len(signals) == 1), settings))
    others = [
        f"{path} ({array.dtype.name} shaped {array.shape})"
        for path, array in variables.items()
        if path not in signals and array.dtype.kind in "iufc" and array.size >= FEWEST_ROWS
    ]
    return [_contents(members)._replace(passed_over=others) for members in groups.values()]


def _settings(about: list[tuple[str, list[Any]]]) -> Settings:
    return find_settings((key.rpartition(".")[2], values[0]) for key, values in about if len(set(values)) == 1)


def _shape(array: Any) -> tuple[int, int]:
    """Rows and channels. Time runs along an array's longer axis: there are always more samples than channels."""
    channels, rows = sorted((1, *array.shape)[-2:])
    return rows, channels


def _is_signal(array: Any) -> bool:
    if array.dtype.kind not in "iufmM" or not 1 <= array.ndim <= 3 or not array.size:
        return False
    rows, channels = _shape(array)
    return channels <= MOST_CHANNELS and rows >= FEWEST_ROWS


def _length_shared(one: Sequence[str], other: Sequence[str]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _depth_shared(one: str, other: str) -> int:
    return _length_shared(one.split("."), other.split("."))


def _about(signal: str, remarks: Mapping[str, list[Any]]) -> list[tuple[str, list[Any]]]:
    """The remarks that may be about a signal, nearest first. `x_unit` is taken as `x.unit`, and those of another
    element of a struct array are left out."""
    found = []
    for path, values in remarks.items():
        if path.startswith(f"{signal}_"):
            path = f"{signal}.{path[len(signal) + 1 :]}"
        if not any(part.isdigit() for part in path.split(".")[_depth_shared(path, signal) :]):
            found.append((path, values))
    return sorted(found, key=lambda item: (-_depth_shared(item[0], signal), -_length_shared(item[0], signal)))


def _is_anothers(remark: str, signal: str, signals: Mapping[str, Any]) -> bool:
    return any(_depth_shared(remark, other) > _depth_shared(remark, signal) for other in signals)


def _columns(path: str, array: Any, about: list[tuple[str, list[Any]]], alone: bool) -> list[Column]:
    width = _shape(array)[1]

    def said(pattern: re.Pattern[str], kind: Any, shared: bool) -> list[Any]:
        """A value for each column, from the nearest remark that has them. If `shared`, one may do for all."""
        for key, values in about:
            fits = len(values) == width or (shared and len(values) == 1)
            if fits and isinstance(values[0], kind) and pattern.search(key.lower()):
                return values * (width // len(values))
        return [None] * width

    name, own_unit = units.split_unit(path)
    titles = said(_NAME, str, shared=False) if width > 1 or _NAMELESS.fullmatch(path) else [None]
    stated = said(_UNIT, str, shared=True)
    factors = said(_COUNT_FACTOR if array.dtype.kind in "iu" else _FACTOR, int | float, shared=True)
    columns = []
    for number in range(width):
        untitled = name if width == 1 else "" if alone else f"{name}.{number + 1}"
        title, title_unit = units.split_unit(titles[number] or "")
        found = ["s"] if array.dtype.kind in "mM" else [own_unit, title_unit, units.stated_unit(stated[number] or "")]
        factor = factors[number] if stated[number] else None  # a factor with no unit could lead anywhere
        columns.append(stated_column(title or untitled, *found)._replace(factor=factor or 1.0))
    return columns


def _contents(members: list[tuple[Any, list[Column], Settings]]) -> Contents:
    arrays = [array for array, _, _ in members]
    columns = [column for _, own, _ in members for column in own]
    first, _, settings = members[0]
    rows = _shape(first)[0]
    snapshots = len(first) if first.ndim == 3 else None

    def chunks() -> Iterator[Table]:
        step = chunk_rows(len(columns))
        for index in range(snapshots) if snapshots else range(0, rows, step):
            if snapshots:
                yield first[index] if first.shape[1] == rows else first[index].T
            else:
                parts = [_part(array, slice(index, index + step)) for array in arrays]
                yield parts[0] if len(parts) == 1 else np.hstack(parts)
            for array in arrays:
                _release(array)

    return Contents(columns, rows * (snapshots or 1), chunks, settings, snapshots=snapshots)


def _part(array: Any, rows: slice) -> Table:
    part = array[rows] if len(array) == max(array.shape) else array[:, rows].T
    return as_numbers(part).reshape(len(part), -1)


def _release(array: Any) -> None:
    """The pages of a mapped file count as our memory until they are handed back."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap):
        array.madvise(mmap.MADV_DONTNEED)
