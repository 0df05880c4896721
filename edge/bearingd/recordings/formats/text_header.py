"""What the lines above a text file's samples say: the columns' names and units, the rate and the speed."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from bearingd import tables
from bearingd.recordings import units
from bearingd.recordings.contents import Column, Settings
from bearingd.recordings.formats.text_layout import Layout, cells_of, is_value, numbers_columns
from bearingd.recordings.formats.text_units import ASSIGNMENT, UNITS_LABEL, has_units, labelled_rows, with_units
from bearingd.recordings.settings import find_settings

HEADER_ROWS = 3  # the names are among the last of the rows above the samples

_NO_CHANNELS = ("X_Value", "Comment", "Start")  # headings that LabVIEW and Rigol put over empty columns
_NAMES_LABEL = re.compile(r"\W*(legend|(channel|signal|trace)[ _]?names?)\W*", re.IGNORECASE)
_THOUSANDS = re.compile(r"[^,]*|\d{1,3}(,\d{3})+")
_NAME_THEN_NUMBER = re.compile(
    r"\W*([^\d:=,;\t\"]+?)[\s:=,;\"]+(\d[\d., ]*?(?:[eE][-+]?\d+)?)[\s,;\"]*([^\d\s,;\"]*)\W*"
)
_RULE = re.compile(r"[-=_*+|: ]{3,}")  # a line drawn under the headings


class Description(NamedTuple):
    columns: list[Column]  # for each of the layout's places
    passed_over: list[str]  # the names of the columns that hold no numbers
    settings: Settings
    beside_samples: bool  # whether some of this stood beside the first samples, and not above them


def describe(layout: Layout) -> Description:
    if layout.width == 1:  # its samples show no separator, so the header must
        layout = layout._replace(separator=tables.find_separator(layout.above, len, "\t;,"))
    rows = cells_of(layout.above, layout.separator)
    header = [cells for cells in rows if any(cells) and not all(map(_RULE.fullmatch, filter(None, cells)))]
    beside = [cells[: layout.places[0]] for cells in layout.first_rows if any(cells[1 : layout.places[0]])]
    words = _constant_words(layout)
    names, unit_row = _names_and_units(header, layout)
    labels = {place + 1: word[:-1] for place, word in words.items() if word.endswith((":", "="))}
    if labels:
        beside = []
        names = labels if layout.labelled else names | labels
    columns = with_units(names, unit_row, [*header, *beside], words, layout)
    unread = (place for place in range(layout.width) if place not in layout.places)
    headed = (
        names.get(place) or ("" if place in words or beside else f"column {place + 1} (no numbers)") for place in unread
    )
    passed_over = [name for name in headed if name and name not in _NO_CHANNELS]
    settings = find_settings([*stated_pairs(layout.above, layout.separator), *((row[0], row[1]) for row in beside)])
    return Description(columns, passed_over, settings, bool(beside))


def _constant_words(layout: Layout) -> dict[int, str]:
    """By place, the columns that hold one word throughout, such as a label or a unit."""
    rows = [cells for cells in layout.first_rows if len(cells) >= layout.width]
    others = {place: {cells[place] for cells in rows} for place in range(layout.width) if place not in layout.places}
    return {place: min(cells) for place, cells in others.items() if len(cells) == 1}


def stated_pairs(lines: Sequence[str], separator: str) -> Iterator[tuple[str, str]]:
    """Whatever might be a name and its value: on one line, side by side, or one below the other."""
    rows = list(cells_of(lines, separator))
    for line, cells in zip(lines, rows, strict=False):
        match = _NAME_THEN_NUMBER.fullmatch(line[:200])
        if match and (separator != "," or _THOUSANDS.fullmatch(match[2].rstrip(", "))):
            yield match[1], f"{match[2]} {match[3]}"
        yield from ASSIGNMENT.findall(line[:1000])
        given = [*filter(None, cells), ""]
        for name, value, after in zip(given, given[1:], given[2:], strict=False):
            if is_value(value[-1]) or is_value(value[0]):
                yield name, f"{value} {after}" if units.known_unit(after) else value
        if separator != "," or len(given) > 4:  # a value for each channel; two could be the parts of 25,600
            yield from ((given[0], value) for value in given[2:-1] if all(map(is_value, given[1:3])))
    for upper, lower in pairwise(rows):
        if not any(map(is_value, upper)):
            yield from (pair for pair in zip(upper, lower, strict=False) if is_value(pair[1]))


def _names_and_units(header: list[list[str]], layout: Layout) -> tuple[dict[int, str], dict[int, str]]:
    """By place: the last row that has a heading for each column, and any row of units below it."""
    rows = [_rejoined(cells, layout) for cells in header[-HEADER_ROWS:]]
    unit_row: dict[int, str] = {}
    if rows and _is_unit_row(rows[-1], len(rows) > 1 and _is_name_row(rows[-2], layout), layout):
        unit_row = dict(enumerate(rows.pop()))
    else:  # names and units may have rows of details below them
        for names, below in pairwise(header[: -2 if rows and _is_name_row(rows[-1], layout) else -1]):
            if has_units(below, layout) and units.known_unit(below[0]) and _is_name_row(names, layout):
                rows, unit_row = [names], dict(enumerate(below))
    legend = next((row.cells for row in labelled_rows(_NAMES_LABEL, header, layout)), {})
    for cells in reversed(rows[-1:] if legend else rows):
        is_labelled = (
            UNITS_LABEL.fullmatch(cells[0])
            or _NAMES_LABEL.fullmatch(cells[0])
            or (cells[0].endswith(":") and len(cells) == 2)
        )
        if _is_name_row(cells, layout) and not is_labelled and not (legend and len(set(cells[1:])) < len(cells) - 1):
            return {place: "" if is_value(cell) else cell.lstrip("#% ") for place, cell in enumerate(cells)}, unit_row
    return legend, unit_row


def _rejoined(cells: list[str], layout: Layout) -> list[str]:
    """Headings between spaces, as in "# time x y" or "time (s)  x (g)"."""
    if layout.separator == tables.SPACES and len(cells) > layout.width > 1:
        return re.findall(r"[^\s#]+(?: [(\[].*?[)\]])?", " ".join(cells)) or cells
    return cells


def _headings(cells: list[str], layout: Layout) -> list[str]:
    return [cells[place] for place in layout.places if place < len(cells) and cells[place]]


def _is_name_row(cells: list[str], layout: Layout) -> bool:
    headings = _headings(cells, layout)
    unheaded_index = len(layout.places) > 1 and not cells[0]
    is_complete = len(headings) + unheaded_index >= len(layout.places)
    are_assignments = 2 * sum("=" in heading for heading in headings) > len(headings)
    is_setting = are_assignments or (layout.width == 1 and any(map(is_value, cells)))
    return is_complete and not is_setting and (numbers_columns(cells) or not any(map(is_value, headings)))


def _is_unit_row(cells: list[str], below_names: bool, layout: Layout) -> bool:
    """Single letters alone are not enough: H, V, A and C are also directions and phases."""
    headings = _headings(cells, layout)
    if UNITS_LABEL.fullmatch(cells[0]) or "H" in headings or any(map(is_value, headings)):
        return False
    spelled = [heading for heading in headings if units.known_unit(heading) or heading[0] in "([-"]
    plain = [unit for unit in spelled if len(unit) > 1 or unit in "sgV"]
    if below_names and len(layout.places) > 1:
        return len(spelled) == len(headings) > 0 or 2 * len(plain) >= len(headings) > 0 or headings[:1] == ["s"]
    return 2 * len(spelled) > len(headings) and bool(plain)
