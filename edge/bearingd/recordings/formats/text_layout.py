"""Where the samples begin in a text file, and how its cells are separated."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from bearingd import tables
from bearingd.errors import UserError
from bearingd.recordings.contents import require_one_row_a_sample

SURVEY_LINES = 400  # the samples must begin within these
TYPICAL_LINES = 48  # from the end of the survey: enough to outvote a segment's header that falls there
SETTLED_LINES = 16  # rows of numbers in a row, after which no header is expected
MOST_COLUMNS = 512
LONGEST_LINE = 1 << 14  # and of a cell, that is looked at: the rest is some remark
LONGEST_CELL = 120

_TIME_OF_DAY = re.compile(r"(?:.*[ T])?(?:(\d\d?):)?(\d\d?):(\d\d?(?:[.,]\d+)?)(?: ?([AP])M)?", re.IGNORECASE)
# Also numbers that we will refuse, such as (1.5), 1,200.5 or 0.3 g: their column must not pass for one of words.
_NUMBER_LIKE = re.compile(r"[-+−(]?(\d{1,3}([,. '\xa0\u202f]\d{3})*|\d*)[.,]\d+[)-]?(\s?[^\W\d][\w/^]{0,4})?")
SHORT_EXPONENT = re.compile(r"([-+]?\d*\.\d+)([-+]\d{1,3})")  # 5.9-5, as Fortran fits 5.9e-5 into a narrow field
_LABEL = re.compile(r"(?<![\w.:+-])([^\W\d]\w*)[:=]")
_LABELLED_LINE = re.compile(r"([\d:.]+ -> )?([^\W\d]\w*[:=] ?[-+]?[\d.]++(e[-+]?\d+)?([,;\s]++|$))+\S*\s*")


class Layout(NamedTuple):
    separator: str
    decimal_comma: bool
    width: int  # cells in a row
    places: list[int]  # of the cells that hold numbers or times
    moments: list[int]  # of those that hold times in words
    above: list[str]  # the lines before the samples
    first_rows: list[list[str]]  # of samples, beside which an oscilloscope may list its settings
    labelled: bool  # whether each value has its name before it, as in X:0.12,Y:0.3


def moment_s(cell: str) -> float:
    """An ISO date and time, in UTC unless it says. With a date that might be day or month first, only the time."""
    cell = cell.strip()
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        if not (match := _TIME_OF_DAY.fullmatch(cell)):
            raise ValueError(f"{cell[:40]!r} is not a time") from None
        hour = int(match[1] or 0) % 12 + 12 * (match[4].upper() == "P") if match[4] else int(match[1] or 0)
        return hour * 3600 + int(match[2]) * 60 + float(match[3].replace(",", "."))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def first_lines(text: str) -> list[str]:
    return [line[:LONGEST_LINE] for line in text.split("\n", SURVEY_LINES)[:SURVEY_LINES]]


def cells_of(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    """As much of each line as can be a heading or a setting."""
    return ([cell[:LONGEST_CELL] for cell in row[: MOST_COLUMNS + 1]] for row in tables.split_rows(lines, separator))


def labels_apart(text: str) -> str:
    """Makes each label a cell of its own, between spaces."""
    return re.sub("[,;]", " ", _LABEL.sub(r"\1: ", text))


def find_layout(text: str) -> Layout:
    lines = first_lines(text)
    typical = list(islice(filter(re.compile(r"\d").search, reversed(lines)), TYPICAL_LINES))
    if not typical:
        raise UserError("it holds no samples")
    labelled = sum(bool(_LABELLED_LINE.fullmatch(line)) for line in typical) > max(len(typical) / 2, SETTLED_LINES)
    if labelled:
        lines = [labels_apart(line) if _LABELLED_LINE.fullmatch(line) else line for line in lines]
        typical = list(map(labels_apart, typical))
    separator = tables.find_separator(typical[::6], lambda cells: sum(map(is_value, cells)))
    if labelled:
        separator = tables.SPACES
    elif separator == "," and _is_one_column(typical):
        separator = ";"
    rows = list(tables.split_rows(typical, separator))
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width > MOST_COLUMNS:
        raise UserError(f"it has {width} columns: a recording has one row for each sample")
    rows = [row for row in rows if len(row) == width]
    kinds = [Counter(map(kind_of, cells)).most_common(1)[0][0] for cells in zip(*rows, strict=True)]
    places = [place for place, kind in enumerate(kinds) if kind != "text"]
    first = _first_sample(cells_of(lines, separator), places, width) if places else None
    if first is None:
        raise UserError(f"no rows of numbers in its first {SURVEY_LINES} lines")
    moments = [place for place in places if kinds[place] == "moment"]
    decimal_comma = _has_decimal_commas([row[place] for row in rows for place in places])
    first_rows = list(cells_of(lines[first : first + 2 * SETTLED_LINES], separator))
    for place in set(range(width)) - set(places):
        require_one_row_a_sample([row[place] for row in reversed(rows)])
    return Layout(separator, decimal_comma, width, places, moments, lines[:first], first_rows, labelled)


def is_value(cell: str) -> bool:
    return tables.plain_number(cell) is not None or (":" in cell and kind_of(cell) == "moment")


def kind_of(cell: str) -> str:
    if len(cell) >= LONGEST_CELL:
        return "text"
    if tables.plain_number(cell) is not None or cell.lower() == "nan":
        return "number"
    if _NUMBER_LIKE.fullmatch(cell) or SHORT_EXPONENT.fullmatch(cell):
        return "number"
    with suppress(ValueError):
        if ":" in cell and not re.search(r"[;\t]", cell):
            moment_s(cell)
            return "moment"
    return "text"


def _has_decimal_commas(cells: list[str]) -> bool:
    """Beside decimal points, the comma of 1,480 is not one."""
    numbers = [cell for cell in cells if tables.plain_number(cell) is not None]
    has_points = any("." in cell for cell in numbers)
    return any("," in cell and not (has_points and tables.grouped_number(cell)) for cell in numbers)


def _is_one_column(lines: list[str]) -> bool:
    """Whether the only comma is a decimal mark, as in -0,25 and 1,05. No pair of whole numbers is written so."""
    paired = all(re.fullmatch(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?", line.strip()) for line in lines)
    return paired and any(re.search(r"^-0,|,0\d", line) for line in lines)


def _first_sample(rows: Iterable[list[str]], places: list[int], width: int) -> int | None:
    """Export details may be numbers too, so the samples are those with no row of words close below them."""
    first = None
    for number, cells in enumerate(rows):
        given = [cells[place] for place in places if place < len(cells) and cells[place].lower() not in tables.MISSING]
        if first is None:
            first = number if len(cells) >= width - 1 and _are_samples(given) and not numbers_columns(cells) else None
        elif number - first > SETTLED_LINES:
            break
        elif given and all(map(_is_word, given)):
            first = None
    return first


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and kind_of(cell) == "text" and cell.lower() not in ("inf", "infinity")


def _are_samples(cells: list[str]) -> bool:
    """Mostly numbers, and not a labelled row of them such as "Volts/Unit, 1, 1". "About 0.5" is a bad sample."""
    values = sum(kind_of(cell) != "text" for cell in cells)
    return 2 * values > len(cells) and (not _is_word(cells[0]) or bool(re.search(r" -?\d+[.,]\d+$", cells[0])))


def numbers_columns(cells: list[str]) -> bool:
    """Whether it is a header like "time,1,2,3", or the "0,1,2" that pandas writes."""
    numbers = [cell for cell in cells if is_value(cell)]
    return len(numbers) > 1 and any(numbers == list(map(str, range(n, n + len(numbers)))) for n in (0, 1))
