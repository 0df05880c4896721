"""Reads an equipment list into rows of checked values, each of which knows its cell."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin
from unicodedata import normalize

import msgspec

from bearingd import tables
from bearingd.bearings import split_names
from bearingd.config.base import require_name
from bearingd.equipment.columns import COLUMNS, Column, heading
from bearingd.errors import UserError, did_you_mean
from bearingd.recordings import units
from bearingd.recordings.options import split_range

REQUIRED = ("gateway", "machine", "point", "device", "input")
NAMES = ("gateway", "machine", "point", "shaft", "driven_by")
MOST_ROWS = 10_000
MOST_MISTAKES = 20
LONGEST_CELL = 500
SLIP_OF_THE_PEN = 0.85  # how alike a heading must be to one of ours to be taken for a misspelling
DIRECTIONS = {"axial": "axial", **dict.fromkeys(("radial", "vertical", "horizontal", "tangential"), "radial")}
DIRECTIONS |= {word[0]: direction for word, direction in DIRECTIONS.items()}
YES_OR_NO = {"yes": True, "no": False}


class Cell(NamedTuple):
    value: Any
    place: str  # such as "cell E7 (Speed)"


class Row(NamedTuple):
    number: int
    cells: dict[str, Cell]  # those that hold something, by column

    def get(self, name: str) -> Any:
        return self.cells[name].value if name in self.cells else None


class Mistake(ValueError):
    def __init__(self, place: str, problem: object) -> None:
        super().__init__(f"{place}: {problem}")


class Mistakes:
    """Gathers them, so that one run names them all."""

    def __init__(self) -> None:
        self._found: list[str] = []

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """`place` is blamed for an error that names none of its own."""
        try:
            yield
        except ValueError as error:
            self._found.append(str(error if isinstance(error, Mistake) else Mistake(place, error)))

    def raise_any(self) -> None:
        found = list(dict.fromkeys(self._found))
        if len(found) > MOST_MISTAKES:
            found[MOST_MISTAKES:] = [f"and {len(found) - MOST_MISTAKES} more"]
        if found:
            raise UserError("\n  ".join(found if len(found) == 1 else ["nothing was written; please mend", *found]))


class EquipmentList:
    """Raises UserError. A gateway, machine or device that is left empty is the one above, as in merged cells."""

    def __init__(self, path: Path) -> None:
        sheet = tables.read_sheet(path, lambda cells: len({heading(cell)[0] for cell in cells} & set(COLUMNS)))
        if sheet is None:
            raise UserError("it has none of an equipment list's headings; `bearingd template` writes an example")
        self._header = sheet.header
        self._names = [heading(cell)[0] for cell in sheet.header]
        self._units = [unit and (_unit(unit) or unit) for _, unit in map(heading, sheet.header)]
        self._point_is_decimal = sheet.separator == "," or tables.is_workbook(path)
        self._spellings: dict[tuple[bool, str], str] = {}
        self.not_read = [cell for cell, name in zip(sheet.header, self._names, strict=True) if name not in COLUMNS]
        self._check_header()
        body = sheet.body
        if body and self._is_row_of_units(body[0][1]):
            for at, cell in enumerate(body.pop(0)[1][: len(self._units)]):
                self._units[at] = _unit(cell) or self._units[at]
        if not 0 < len(body) <= MOST_ROWS:
            raise UserError(f"it must list 1 to {MOST_ROWS:,} measuring points, not {len(body):,}")
        self.rows: list[Row] = []
        mistakes = Mistakes()
        for number, texts in body:
            self.rows.append(self._row(number, texts, mistakes))
        mistakes.raise_any()

    def place(self, row: Row, name: str) -> str:
        if name not in self._names:
            return f"row {row.number}"
        at = self._names.index(name)
        return f"cell {_letters(at)}{row.number} ({self._header[at]})"

    def _check_header(self) -> None:
        absent = [name for name in COLUMNS if name not in self._names]
        for at, (cell, name) in enumerate(zip(self._header, self._names, strict=True)):
            if name in COLUMNS and (first := self._names.index(name)) < at:
                raise UserError(f"columns {_letters(first)} and {_letters(at)} both give the {name}: keep one")
            if name not in COLUMNS and (meant := get_close_matches(name, absent, 1, SLIP_OF_THE_PEN)):
                raise UserError(f"column {_letters(at)} is headed {cell!r}: did you mean {meant[0]!r}?")
        if missing := [name for name in REQUIRED if name in absent]:
            raise UserError(f"no column is headed {missing[0]!r}; `bearingd template` writes an example")

    def _is_row_of_units(self, texts: Sequence[str]) -> bool:
        names_a_point = any(name in NAMES and text.strip("-") for name, text in zip(self._names, texts, strict=False))
        return any(map(_unit, texts)) and not names_a_point

    def _row(self, number: int, texts: Sequence[str], mistakes: Mistakes) -> Row:
        row = Row(number, {})
        with mistakes.at(f"row {number}"):
            if any(texts[len(self._names) :]):
                raise ValueError("it has more cells than the header: put quotes round any that holds the separator")
            for name, unit, text in zip(self._names, self._units, texts, strict=False):
                if name in COLUMNS and text.lower() not in tables.MISSING:
                    place = self.place(row, name)
                    with mistakes.at(place):
                        row.cells[name] = Cell(self._value(name, " ".join(normalize("NFC", text).split()), unit), place)
        above = self.rows[-1] if self.rows else row
        for name in ("gateway", "machine", "device"):
            is_same_gateway = row.get("gateway") in (None, above.get("gateway"))
            if name in above.cells and is_same_gateway:
                row.cells.setdefault(name, above.cells[name])
        return row

    def _value(self, name: str, text: str, unit: str | None) -> Any:
        column = COLUMNS[name]
        if len(text) > LONGEST_CELL:
            raise ValueError(f"it is longer than {LONGEST_CELL} characters")
        if name in NAMES:
            require_name(name, text)
            if name == "gateway" and text.startswith("."):
                raise ValueError("a gateway's name is also its folder's, so it cannot begin with a dot")
            return self._spellings.setdefault((name == "point", text.casefold()), text)
        if name == "bearing":
            names = split_names(tables.as_typed(text))
            return names[0] if len(names) == 1 else names
        if name == "direction":
            return tuple(_choose(word, DIRECTIONS) for word in re.split(r"[\s,;/]+", text))
        if name in ("sensitivity", "g_per_count"):
            each = re.split(r"[,;/]?\s+(?=[\d.])|[;/](?=[\d.])", text)
            return tuple(_checked(self._number(one, unit, column), column) for one in each)
        if name == "rpm" and len(ends := split_range(text)) > 1:
            unit = _split_unit(ends[1])[1] or unit  # in "10-30 Hz" it is that of both
            return _checked([self._number(end, unit, column) for end in ends], column)
        if choices := _choices(column.kind):
            return _choose(tables.as_typed(text), choices)
        if not column.scales:
            with suppress(msgspec.ValidationError):
                return msgspec.convert(text, column.kind)  # if it is meant to be text
        return _checked(self._number(text, unit, column), column)

    def _number(self, cell: str, unit: str | None, column: Column) -> float:
        text, own_unit = _split_unit(cell)
        unit = own_unit or (unit if column.scales else None)
        if unit and unit not in column.scales:
            raise ValueError(f"it cannot be in {unit}")
        scale = column.scales[unit] if unit else 1.0
        if tables.grouped_number(text):
            number: float | None = tables.typed_number(text, column.least / scale, self._point_is_decimal)
        else:
            number = tables.plain_number(text)
        if number is None:
            raise ValueError(f"{cell!r} is not a number")
        number = float(f"{scale * number:.12g}")
        return int(number) if number.is_integer() else number


def _unit(text: str) -> str | None:
    others = {unit.lower(): unit for unit in ("hp", "MW", "mV/g")}
    return others.get(text.lower().strip(" ()[]")) or units.known_unit(text)


def _split_unit(cell: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(.*\d)\s*(\D+)", cell)
    return (match[1], unit) if match and (unit := _unit(match[2])) else (cell, None)


def _choices(kind: Any) -> dict[str, Any]:
    if kind is bool:
        return YES_OR_NO | {"true": True, "false": False}
    if get_origin(kind) is Literal:
        return {str(choice): choice for choice in get_args(kind)}
    return next((_choices(each) for each in get_args(kind) if get_origin(each) is Literal), {})


def _choose(word: str, choices: dict[str, Any]) -> Any:
    if word.lower() not in choices:
        raise ValueError(f"it cannot be {word!r}; {did_you_mean(word.lower(), choices)}")
    return choices[word.lower()]


def _checked(value: Any, column: Column) -> Any:
    try:
        msgspec.convert(value, column.kind)
    except msgspec.ValidationError as error:
        limit = re.search(r"[<>]=? -?\d+(\.\d*[1-9]\d*)?", str(error))
        raise ValueError(f"{value} must be {limit[0] if limit else 'a whole number'}") from error
    return value


def _letters(column: int) -> str:
    """As a spreadsheet heads it: A for 0, AA for 26."""
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
