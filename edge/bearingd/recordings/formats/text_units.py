"""Which unit each column of a text file is in. One that is not plainly the column's own comes with a doubt."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bearingd import tables
from bearingd.recordings import units
from bearingd.recordings.contents import Column, stated_column
from bearingd.recordings.formats.text_layout import Layout, is_value

Cells = list[str]

# Labels of rows that hold a unit for each channel, such as LabVIEW's Y_Unit_Label, and of those that hold the time's.
UNITS_LABEL = re.compile(r"\W*(?!.*per.?unit)[a-z _.-]*units?([ _]label)?\W*", re.IGNORECASE)
_TIME_AXIS = re.compile(r"\W*(x|h|horizontal|time|abscissa|z)[ _.-]*(axis)?[ _.-]*unit", re.IGNORECASE)
_IN_A_SENTENCE = re.compile(  # "Acceleration in G-s", but not "Velocity (mm/s): 2.3"
    r"\b(?:accel\w*|vibration|velocity|displacement|voltage|amplitudes?|values|data)"
    r"(?: (?:are )?in | are | ?[(\[])([^\s,;)\]]++)[)\]]?(?!\S*\s*[\d.])",
    re.IGNORECASE,
)
ASSIGNMENT = re.compile(r"(?<![^:=,;\t])([^:=,;\t]+)[:=]\s*([^:=,;\t]+(?:,\d[^:=,;\t]*(?![^\t;]))?)")
_NOT_G = {*units.ACCELERATIONS_G, *units.VELOCITIES_M_S, *units.VOLTAGES_MV} - {"g"}
_OF_TIME = {*units.DURATIONS_S, *units.RATES_HZ}


class Row(NamedTuple):
    """A row of the header that says something of each column."""

    cells: dict[int, str]  # by place
    is_guessed: bool  # whether it does not plainly say which column a cell is about


def with_units(
    names: dict[int, str], unit_row: dict[int, str], header: list[Cells], words: dict[int, str], layout: Layout
) -> list[Column]:
    """`words` are the columns that hold one word throughout, by place."""
    details = [cells for cells in header if not _TIME_AXIS.match(cells[0])]
    after = {
        place - 1: word
        for place, word in words.items()
        if _is_plain_unit(word) or UNITS_LABEL.fullmatch(names.get(place, ""))
    }
    rows = list(labelled_rows(UNITS_LABEL, details, layout))
    if not rows and not unit_row:
        rows = [Row(_by_place(cells, layout).cells, True) for cells in reversed(details) if has_units(cells, layout)]
    of_one = [cells for cells in details if len(set(filter(None, cells)) & set(names.values())) == 1]
    columns = []
    for place in layout.places:
        name, in_heading = units.split_unit(names.get(place, ""))
        listed = (cell for cells in of_one if name and name in cells for cell in _only_unit(cells, name))
        own = [in_heading, *map(units.stated_unit, (unit_row.get(place, ""), after.get(place, ""), *listed))]
        columns.append(Column(name, "s") if place in layout.moments else _column(name, place, own, rows))

    stated = {column.unit for column in columns if column.unit} - _OF_TIME
    ends_each_line = list(after) == layout.places[-1:] and stated <= units.ACCELERATIONS_G.keys()
    if stated and not ends_each_line:
        return columns
    mentioned = " or ".join(sorted(stated or _mentioned(details)))  # several are no unit, and are refused by name
    if mentioned:
        return [column if column.unit else _borrowing(column, mentioned) for column in columns]
    words_above = set(re.findall(r"[^\s,;:=()\[\]]{2,12}", " ".join(map(" ".join, details))))
    others = " and ".join(sorted(_NOT_G.intersection(map(units.known_unit, words_above))))
    doubt = others and f"taken to be in g, though the header mentions {others}"
    return [column if column.unit else column._replace(doubt=doubt) for column in columns]


def _column(name: str, place: int, own: list[str | None], rows: list[Row]) -> Column:
    guessed: dict[str, bool] = {}  # by unit
    for row in rows:
        if unit := units.likely_unit(row.cells.get(place, "").rpartition(":")[2]):  # "CH1:V"
            guessed.setdefault(unit, row.is_guessed)
    ranked = sorted(guessed, key=lambda unit: (unit not in units.ACCELERATIONS_G, not units.known_unit(unit)))
    column = stated_column(name, *own, *ranked)
    if column.unit and not any(own) and not column.doubt and guessed[column.unit]:
        return _borrowing(column, column.unit)
    return column


def _borrowing(column: Column, unit: str) -> Column:
    return column._replace(unit=unit, doubt=f"read in {unit}, a unit found elsewhere in the header")


def _only_unit(cells: Cells, name: str) -> Cells:
    """In a table of channels, the unit in a channel's row; not that of "Range, 16, g"."""
    pairs = zip(["", *cells], cells, strict=False)
    found = [cell for before, cell in pairs if cell != name and _is_plain_unit(cell) and not is_value(before)]
    return found if len(found) == 1 and units.known_unit(found[0]) not in _OF_TIME else []


def _mentioned(details: list[Cells]) -> set[str]:
    """Units of the samples under a label that is not known here, or in a sentence."""
    found: set[str | None] = set()
    for cells, below in zip(details, [*details[1:], []], strict=False):
        if not any(map(is_value, cells)):
            found |= set(map(units.known_unit, cells)) & units.ACCELERATIONS_G.keys()
        if not below or not all(map(is_value, below)):  # else it heads a figure of its own
            found |= set(map(units.known_unit, _IN_A_SENTENCE.findall(" ".join(cells))))
    return set(filter(None, found)) - _OF_TIME


def _is_plain_unit(cell: str) -> bool:
    """A single letter may also be a direction, a phase or a flag."""
    return (len(cell) > 1 or cell == "g") and bool(units.known_unit(cell))


def has_units(cells: Cells, layout: Layout) -> bool:
    """Whether it has a cell for each column, and several are units."""
    if len(cells) < len(layout.places) or any(map(is_value, cells)):
        return False
    known = [units.known_unit(cell) for cell in cells if _is_plain_unit(cell)]
    return bool(set(known) - _OF_TIME) and len(known) + sum(cell in ("s", "V", "A", "N") for cell in cells) > 1


def labelled_rows(label: re.Pattern[str], rows: list[Cells], layout: Layout) -> Iterator[Row]:
    """Those that have this label, last first."""
    for cells in reversed(rows):
        if any(cells[1:]) and label.fullmatch(cells[0]):
            yield _by_place(cells, layout)
            continue
        for name, value in ASSIGNMENT.findall((" " if layout.separator == tables.SPACES else ";").join(cells)):
            if label.fullmatch(name[-80:]):
                yield _by_place(["", value.strip()], layout)


def _by_place(cells: Cells, layout: Layout) -> Row:
    """The row may begin with a label. One cell alone stands for every column."""
    places = layout.places
    values = list(filter(None, cells[1:]))
    if units.known_unit(cells[0]):
        return Row(dict(enumerate(cells)), False)
    if len(values) == len(places):  # the label has pushed them one place along
        return Row(dict(zip(places, values, strict=True)), False)
    if len(values) == 1:
        return Row(dict.fromkeys(places, values[0]), True)
    return Row(dict(enumerate(cells[1:], 1)), False)
