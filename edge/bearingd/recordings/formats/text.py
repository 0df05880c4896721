"""CSV, TSV and their kin, and workbooks."""

import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TextIO

from bearingd import tables
from bearingd.errors import UserError
from bearingd.recordings.contents import Contents, Settings, Table
from bearingd.recordings.formats.text_header import describe, stated_pairs
from bearingd.recordings.formats.text_layout import LONGEST_LINE, SURVEY_LINES, find_layout, first_lines
from bearingd.recordings.formats.text_parser import Parser
from bearingd.recordings.formats.text_shapes import LARGEST_IN_ROWS, is_wrapped, runs_along_rows, transposed, unfolded
from bearingd.recordings.settings import find_settings

CHUNK_CHARACTERS = 1 << 20
FIRST_CHUNKS = 4  # the first is this much longer, since the columns are told apart by it

_FORMATS = "WAV, FLAC, MAT, NPY, NPZ, Parquet, TDMS, UFF or a workbook"
_UNREAD_FORMATS = {
    b"\x89HDF": "HDF5",
    b"\x1f\x8b": "gzip",
    b"SQLite format": "SQLite",
    b"%PDF": "PDF",
    b"MDF   ": "MDF",
}
_EMPTY_ROW = re.compile(r"\n[^\d\n]*(?=\n)")


def read(path: Path) -> list[Contents]:
    if tables.is_workbook(path):
        return _read_workbook(path)
    with path.open("rb") as file:
        start = file.read(16)
    for mark, name in _UNREAD_FORMATS.items():
        if start.startswith(mark):
            raise UserError(f"it is {name}, which is not read: save it as CSV, {_FORMATS}")
    try:
        encoding = tables.text_encoding(path)
    except UserError as error:
        raise UserError(f"{error}; give it its extension if it is {_FORMATS}") from error
    return [_read_text(partial(path.open, encoding=encoding, errors="replace"), path.stat().st_size, encoding)]


def _read_workbook(path: Path) -> list[Contents]:
    """Each sheet of samples, the largest first. The rate may be on a sheet of details."""
    sheets = tables.workbook_sheets(path)
    tops = map(first_lines, sheets.values())
    stated = find_settings(pair for lines in tops if len(lines) < SURVEY_LINES for pair in stated_pairs(lines, "\t"))
    found: list[Contents] = []
    unread: list[str] = []
    for name, text in sorted(sheets.items(), key=lambda sheet: -len(sheet[1])):
        try:
            contents = _read_text(partial(io.StringIO, text), len(text))
        except UserError as error:
            if not found:
                raise UserError(f"sheet {name}: {error}") from error
            unread += [f"sheet {name} ({error})"] * (text.count("\n") >= SURVEY_LINES)
            continue
        if found:
            contents = contents._replace(columns=[c._replace(name=f"{name}.{c.name}") for c in contents.columns])
        if not found or contents.rows >= SURVEY_LINES:
            own = contents.settings
            rates_hz = tuple(dict.fromkeys(own.rates_hz + stated.rates_hz))
            merged = Settings(own.rate_hz or stated.rate_hz, own.rpm or stated.rpm, rates_hz, own.scale or stated.scale)
            found.append(contents._replace(settings=merged))
    return [contents._replace(passed_over=[*contents.passed_over, *unread]) for contents in found]


def _read_text(reopen: Callable[[], TextIO], size: int, encoding: str | None = None) -> Contents:
    with reopen() as file:
        start = _whole_lines(file, FIRST_CHUNKS)
        whole = not file.read(1)
        if runs_along_rows(start):
            file.seek(0)
            text = transposed(file.read(LARGEST_IN_ROWS + 1))
            return _read_text(partial(io.StringIO, text), len(text))
    layout = find_layout(start)
    description = describe(layout)
    notes: list[str] = []

    def chunks() -> Iterator[Table]:
        parser = Parser(layout, notes)
        with reopen() as file:
            for _ in layout.above:
                file.readline()
            text = _whole_lines(file, FIRST_CHUNKS)
            while text:
                rows = parser.parse(text)
                text = _whole_lines(file)
                if len(rows):
                    yield rows if text else _without_totals(rows)
        parser.finish()

    def count_rows(enough: int) -> int:
        counted = -sum(any(map(str.isdigit, line)) for line in layout.above)
        with reopen() as file:
            while counted < enough and (text := _whole_lines(file)):
                counted += text.count("\n") - len(_EMPTY_ROW.findall(f"\n{text}"))
        return counted

    rows = int(size * start.count("\n") / len(start))
    columns, passed_over, settings, beside_samples = description
    contents = Contents(columns, rows, chunks, settings, count_rows=count_rows, passed_over=passed_over, notes=notes)
    if not (whole and (parsed := list(chunks()))):
        return contents
    if (joined := unfolded(columns, parsed[0])) is not None:
        notes.append(
            f"its {len(columns) // 2} pairs of columns follow one another in time, and are read as one channel"
        )
        return _holding(contents._replace(columns=columns[:2]), joined)
    if is_wrapped(layout, columns, parsed[0]):
        notes.append("its header counts all its values as one record, but each column is read as a channel")
    contents = _holding(contents, parsed[0])
    if encoding and not (beside_samples or layout.labelled):
        contents = contents._replace(read_alike=partial(_read_alike, contents, Parser(layout, notes), encoding))
    return contents


def _without_totals(rows: Table) -> Table:
    """A last row with nothing in its first column sums the others."""
    return rows[:-1] if len(rows) > 1 and math.isnan(rows[-1, 0]) else rows


def _holding(contents: Contents, rows: Table) -> Contents:
    return contents._replace(rows=len(rows), chunks=lambda: iter([rows]), count_rows=None)


def _read_alike(model: Contents, parser: Parser, encoding: str, path: Path) -> Contents | None:
    """A small file with the model's very header, and nothing but clean rows below it, needs no survey."""
    header = "".join(f"{line}\n" for line in parser.layout.above)
    with path.open(encoding=encoding, errors="replace") as file:
        text = _whole_lines(file, FIRST_CHUNKS)
        if file.read(1) or not text.startswith(header):
            return None
    with suppress(ValueError):
        return _holding(model, _without_totals(parser.parse_clean(text[len(header) :])))
    return None


def _whole_lines(file: TextIO, chunks: int = 1) -> str:
    return file.read(chunks * CHUNK_CHARACTERS) + file.readline(LONGEST_LINE)
