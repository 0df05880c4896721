"""CSV, TSV and their kin, and workbooks. Arrow parses whatever is clean; a chunk that it refuses is read cell by
cell, to mend it or to name the line."""

import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow
from pyarrow import csv

from bearingd import tables
from bearingd.errors import UserError
from bearingd.recordings.contents import MOST_CHANNELS, Contents, Table
from bearingd.recordings.formats.text_header import describe, stated_pairs
from bearingd.recordings.formats.text_layout import MOST_COLUMNS, SURVEY_LINES, Layout, find_layout, kind_of, moment_s
from bearingd.recordings.settings import find_settings

CHUNK_CHARACTERS = 1 << 20
FIRST_CHUNKS = 4  # the first is this much longer, since the columns are told apart by it
LONGEST_LINE = 1 << 14
LONGEST_FOOTER = 20  # lines; a footer, a row of totals or a line cut short by a power failure ends the samples
LARGEST_IN_ROWS = 32 << 20  # characters of a file whose samples run along its rows, which is held whole

_FORMATS = "WAV, FLAC, MAT, NPY, NPZ, Parquet, TDMS, UFF or a workbook"
_MISSING = [spelled for cell in tables.MISSING for spelled in {cell, cell.upper()}]

pyarrow.enable_signal_handlers(False)  # setting them up is a fifth of the work on a small file, and no parse is long


def read(path: Path) -> list[Contents]:
    if tables.is_workbook(path):
        return _read_workbook(path)
    try:
        encoding = tables.text_encoding(path)
    except UserError as error:
        raise UserError(f"{error}; give it its extension if it is {_FORMATS}") from error
    return [_read_text(partial(path.open, encoding=encoding, errors="replace"), path.stat().st_size, encoding)]


def _read_workbook(path: Path) -> list[Contents]:
    """Each sheet of samples, the largest first. The rate may be on a sheet of details."""
    sheets = tables.workbook_sheets(path)
    tops = (text.split("\n", SURVEY_LINES)[:SURVEY_LINES] for text in sheets.values())
    stated = find_settings(pair for lines in tops if len(lines) < SURVEY_LINES for pair in stated_pairs(lines, "\t"))
    found: list[Contents] = []
    for name, text in sorted(sheets.items(), key=lambda sheet: -len(sheet[1])):
        try:
            contents = _read_text(partial(io.StringIO, text), len(text))
        except UserError as error:
            if not found:
                raise UserError(f"sheet {name}: {error}") from error
            continue
        if found:
            contents = contents._replace(columns=[c._replace(name=f"{name}.{c.name}") for c in contents.columns])
        if not found or contents.rows >= SURVEY_LINES:
            found.append(contents._replace(rate_hz=contents.rate_hz or stated.rate_hz, rpm=contents.rpm or stated.rpm))
    return found


def _read_text(reopen: Callable[[], TextIO], size: int, encoding: str | None = None) -> Contents:
    with reopen() as file:
        start = _whole_lines(file, FIRST_CHUNKS)
        whole = not file.read(1)
        if _runs_along_rows(start):
            file.seek(0)
            text = _transposed(file.read(LARGEST_IN_ROWS + 1))
            return _read_text(partial(io.StringIO, text), len(text))
    layout = find_layout(start)
    description = describe(layout)

    def chunks() -> Iterator[Table]:
        parser = _Parser(layout)
        with reopen() as file:
            for _ in layout.above:
                file.readline()
            text = _whole_lines(file, FIRST_CHUNKS)
            while text:
                rows = parser.parse(text)
                text = _whole_lines(file)
                if len(rows):
                    yield rows if text else _without_totals(rows)

    rows = int(size * start.count("\n") / len(start))
    rate_hz, rpm = description.settings
    contents = Contents(description.columns, rows, chunks, rate_hz, rpm=rpm, passed_over=description.passed_over)
    if whole and (parsed := list(chunks())):
        contents = _holding(contents, parsed[0])
        if encoding and not description.beside_samples:
            contents = contents._replace(read_alike=partial(_read_alike, contents, _Parser(layout), encoding))
    return contents


def _without_totals(rows: Table) -> Table:
    """A last row with nothing in its first column sums the others."""
    return rows[:-1] if len(rows) > 1 and math.isnan(rows[-1, 0]) else rows


def _holding(contents: Contents, rows: Table) -> Contents:
    return contents._replace(rows=len(rows), chunks=lambda: iter([rows]))


def _read_alike(model: Contents, parser: "_Parser", encoding: str, path: Path) -> Contents | None:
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


def _runs_along_rows(start: str) -> bool:
    longest = max(start.split("\n", SURVEY_LINES)[:SURVEY_LINES], key=len)
    return len(re.findall(r"\d[,;\t ]+[-+.\d]", longest[:LONGEST_LINE])) > 2 * MOST_COLUMNS


def _transposed(text: str) -> str:
    """A row for each channel, as MATLAB saves a row vector, becomes a column. Shorter lines stay above them."""
    lines = text.split("\n")
    above = [line for line in lines if len(line) <= 2 * MOST_COLUMNS]
    long = [line for line in lines if len(line) > 2 * MOST_COLUMNS]
    if len(text) > LARGEST_IN_ROWS or len(long) > MOST_CHANNELS + 1:
        limits = f"up to {MOST_CHANNELS} rows and {LARGEST_IN_ROWS >> 20} MiB"
        raise UserError(f"its samples run along its rows, which is read for {limits}: save one row for each sample")
    separator = next((mark for mark in ";\t|" if mark in long[0]), None)
    separator = separator or ("," if re.search(r",\s|\.\d+,|^[^ ]*$", long[0][:LONGEST_LINE]) else tables.SPACES)
    columns = tables.split_rows([line.rstrip(f"{separator} ") for line in long], separator)
    return "\n".join([*above, *map("\t".join, zip_longest(*columns, fillvalue=""))]) + "\n"


class _Parser:
    """Turns the text below the header into rows of numbers, a chunk at a time."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._line = len(layout.above)
        self._footer: list[str] = []  # what is wrong with each line since the last good one
        self._names = [str(place) for place in range(layout.width)]
        self._numeric = [number for number, place in enumerate(layout.places) if place not in layout.moments]
        types = {str(n): pyarrow.string() if n in layout.moments else pyarrow.float64() for n in layout.places}
        self._parsing = csv.ParseOptions(delimiter="\t" if layout.separator == tables.SPACES else layout.separator)
        self._converting = csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=_MISSING,
            decimal_point="," if layout.decimal_comma else ".",
        )

    def parse(self, text: str) -> Table:
        first = self._line + 1
        self._line += text.count("\n")
        if not self._footer:
            with suppress(ValueError):
                return self.parse_clean(text)
        text = self._without_headers(text)
        if not self._footer:
            with suppress(ValueError):
                return self.parse_clean(text)
        rows = self._parse_carefully(text.split("\n"), first)
        return np.array(list(rows)).reshape(-1, len(self.layout.places))

    def parse_clean(self, text: str) -> Table:
        """Raises ValueError unless every row has the usual cells."""
        layout = self.layout
        if layout.separator == tables.SPACES:
            text = "\n".join(map("\t".join, map(str.split, text.split("\n"))))
        data = text.encode()
        reading = csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(data) + 1)
        parsed = csv.read_csv(pyarrow.BufferReader(data), reading, self._parsing, self._converting)
        rows = np.empty((len(layout.places), parsed.num_rows)).T
        for place in layout.moments:
            rows[:, layout.places.index(place)] = list(map(moment_s, parsed[str(place)].to_pylist()))
        if self._numeric:  # as a tensor, since `to_numpy` imports pandas if it is installed: 0.2 s and 40 MB
            for all_rows in parsed.select(self._numeric).combine_chunks().to_batches():
                rows[:, self._numeric] = all_rows.to_tensor(null_to_nan=True, row_major=False)
        if all(column.null_count for column in parsed.columns):
            raise ValueError("some rows may be empty")
        return rows

    def _without_headers(self, text: str) -> str:
        """Blanks the header where it comes again, as it does for each segment or in files joined end to end. Its lines
        are known by their first cells, in which only the digits may differ."""
        layout = self.layout
        gap = " \t" if layout.separator == tables.SPACES else re.escape(layout.separator)
        lines = []
        for line, cells in zip(layout.above, tables.split_rows(layout.above, layout.separator), strict=False):
            label = next(filter(None, cells), "")
            if label and kind_of(label) != "text":
                lines.append(re.escape(line))
            elif label.lower() not in tables.MISSING:
                pattern = re.sub(r"\d+", r"\\d+", re.escape(label))
                lines.append(rf'[ "{gap}]*{pattern}"? *(?:[{gap}].*)?')
        return re.sub(rf"(?m)^(?:{'|'.join(lines)})$", "", text) if lines else text

    def _parse_carefully(self, lines: Sequence[str], first: int) -> Iterator[list[float]]:
        for number, cells in enumerate(tables.split_rows(lines, self.layout.separator), first):
            if not any(cells):
                continue
            try:
                row = self._values(cells)
            except ValueError as error:
                self._footer.append(f"line {number}: {error}")
                if len(self._footer) <= LONGEST_FOOTER:
                    continue
            if self._footer:
                raise UserError(self._footer[0])
            yield row

    def _values(self, cells: list[str]) -> list[float]:
        layout = self.layout
        if len(cells) <= layout.places[-1] or any(cells[layout.width :]):
            raise ValueError(f"{len(cells)} cells, where the other lines have {layout.width}")
        return [
            moment_s(cells[place]) if place in layout.moments and cells[place] else self._number(cells[place])
            for place in layout.places
        ]

    def _number(self, cell: str) -> float:
        """A missing value is NaN, which the monitor reports as it would from a sensor."""
        if (number := tables.plain_number(cell)) is not None and (self.layout.decimal_comma or "," not in cell):
            return number
        if number is None and (grouped := tables.grouped_number(cell)):  # only where it cannot be a decimal mark
            return grouped
        if cell.lower() in tables.MISSING or cell.lower().lstrip("+-") in ("inf", "infinity", "nan", "∞"):
            return math.nan
        raise ValueError(f"{cell[:40]!r} is not a plain number: save it with no unit, brackets or thousands separator")
