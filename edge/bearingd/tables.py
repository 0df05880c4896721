"""Tables as people save them: what recordings, manifests and catalogues have in common."""

import csv
import json
import re
import subprocess
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bearingd.errors import UserError, needs_extra

SPACES = " "  # as a separator: any run of them
SEPARATORS = (";", "\t", "|", SPACES, ",")  # the comma last: it loses a tie, since it may be a decimal mark
MISSING = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none"}
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
LARGEST_SHEET_BYTES = 16 << 20
HEADER_WITHIN_LINES = 100

_SWOLLEN = (
    "it takes far more memory than a workbook of its size should: "
    "delete any cells far from the table and any very long texts, or save the sheet as CSV"
)
_TOTALS = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|average|mean|count)(\W*|[ :]+\(?\d+[ \w]*\)?)", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


class Sheet(NamedTuple):
    """A small table that a person keeps, such as a manifest or a catalogue."""

    separator: str
    header: list[str]
    body: list[tuple[int, list[str]]]  # each row that holds something, with its number from 1


def text_encoding(path: Path, within_bytes: int = 1 << 14) -> str:
    """Raises UserError if the file is not text."""
    import chardet

    with path.open("rb") as file:
        encoding = chardet.detect(file.read(within_bytes), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise UserError("it is not text")
    return encoding


def is_workbook(path: Path) -> bool:
    """Some instruments give plain text a workbook's extension, so that Excel opens it."""
    if path.suffix.lower() not in WORKBOOKS:
        return False
    with path.open("rb") as file:
        return file.read(2) in (b"PK", b"\xd0\xcf")  # a ZIP archive, or the older compound file


def workbook_sheets(path: Path) -> dict[str, str]:
    """Each sheet by its name, as tab-separated text."""
    with needs_extra("formats"):
        import python_calamine  # noqa: F401
    script = Path(__file__).with_name("workbook.py")
    done = subprocess.run([sys.executable, "-P", script, path], stdin=subprocess.DEVNULL, capture_output=True)
    answer: dict[str, str] | str = json.loads(done.stdout) if done.returncode == 0 else _SWOLLEN
    if isinstance(answer, str):
        raise UserError(answer)
    return answer


def read_sheet(path: Path, merit: Callable[[list[str]], int]) -> Sheet | None:
    """The table under the row that has the most merit as a header, in a text file or on the first such sheet of a
    workbook. None if no row has any."""
    if path.stat().st_size > LARGEST_SHEET_BYTES:
        raise UserError(f"it is larger than {LARGEST_SHEET_BYTES >> 20} MiB")
    try:
        if is_workbook(path):
            texts = list(workbook_sheets(path).values())
        else:
            texts = [path.read_text(text_encoding(path, LARGEST_SHEET_BYTES), "replace")]
        return next(filter(None, (_find_sheet(text.splitlines(keepends=True), merit) for text in texts)), None)
    except (UserError, OSError):
        raise
    except Exception as error:  # those of `csv` and of the codecs share no narrower base
        raise UserError(f"it is not a table ({error})") from error


def _find_sheet(lines: list[str], merit: Callable[[list[str]], int]) -> Sheet | None:
    separator = find_separator(lines[:HEADER_WITHIN_LINES], merit, ",;\t|")
    rows = list(split_rows(lines, separator))
    merits = [merit(cells) for cells in rows[:HEADER_WITHIN_LINES]]
    if not any(merits):
        return None
    top = merits.index(max(merits))
    below = enumerate(rows[top + 1 :], top + 2)
    body = [(number, cells) for number, cells in below if "".join(cells).strip("`") and cells != rows[top]]
    if body and _TOTALS.fullmatch(next(filter(None, body[-1][1]))):
        body.pop()
    return Sheet(separator, rows[top], body)


def split_rows(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    """Each row's cells, trimmed."""
    if separator == SPACES:
        return ([cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)] for line in lines)
    return ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))


def find_separator(lines: Sequence[str], merit: Callable[[list[str]], int], among: Sequence[str] = SEPARATORS) -> str:
    """The one that gives the rows of most merit."""
    return max(among, key=lambda separator: sum(map(merit, split_rows(lines, separator))))


def plain_number(cell: str) -> float | None:
    """With either decimal mark, and no thousands separator."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def grouped_number(cell: str) -> float | None:
    """With thousands separators, as in 1,480.5 or 25 600."""
    text = unicodedata.normalize("NFKC", cell)
    match = _GROUPED.fullmatch(text)
    return float(text.replace(match[1], "").replace(",", ".")) if match else None


def typed_number(cell: str, least: float, point_is_decimal: bool) -> float:
    """A positive number, perhaps with a thousands separator. 25,600 is 25600 if 25.6 is under `least`, the least
    that makes sense. Raises ValueError."""
    plain = plain_number(cell)
    if grouped := grouped_number(cell):
        if plain is None or plain < least:
            return grouped
        if not ("." in cell and point_is_decimal):
            raise ValueError(f"{cell!r} could be {plain:g} or {grouped:g}: write it as one of these")
    if plain is None or not 0 < plain < float("inf"):
        raise ValueError(f"{cell!r} is not a number above 0")
    return plain


def as_typed(cell: str) -> str:
    """A designation that a spreadsheet took for a number: 6205 from 6205.0 or 6,205."""
    match = re.fullmatch(r"(\d{1,2})[.,'\s](\d{3})(?:[.,]0+)?", cell)
    return match[1] + match[2] if match else re.sub(r"^(\d+)[.,]0+$", r"\1", cell)
