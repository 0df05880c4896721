"""The rows of a text file as numbers. Arrow parses whatever is clean; a chunk that it refuses is read cell by cell, to
mend it or to name the line."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow
from pyarrow import csv

from bearingd import tables
from bearingd.errors import UserError
from bearingd.recordings.contents import Table
from bearingd.recordings.formats.text_header import describe
from bearingd.recordings.formats.text_layout import SHORT_EXPONENT, Layout, cells_of, kind_of, labels_apart, moment_s

LONGEST_FOOTER = 20  # lines; a footer, a row of totals or a line cut short by a power failure ends the samples

_MISSING = [spelled for cell in tables.MISSING for spelled in {cell, cell.upper()}]

pyarrow.enable_signal_handlers(False)  # setting them up is a fifth of the work on a small file, and no parse is long


class Parser:
    """Turns the text below the header into rows of numbers, a chunk at a time. It adds to `notes`."""

    def __init__(self, layout: Layout, notes: list[str]) -> None:
        self.layout = layout
        self._notes = notes
        self._telling: dict[int, bool] = {}  # by line of the header: whether the columns or the rate depend on it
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
        if first == len(self.layout.above) + 1:
            text = self._without_extras(text)
        if self.layout.labelled:
            text = labels_apart(text)
        if not self._footer:
            with suppress(ValueError):
                return self.parse_clean(text)
        text = self._without_headers(text, first)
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

    def finish(self) -> None:
        if self._footer:
            self._note(f"not read: {len(self._footer)} line(s) at its end, from {self._footer[0].partition(':')[0]}")

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _without_extras(self, text: str) -> str:
        """The first row may have details after its samples. Between commas, they could be a split number instead."""
        layout = self.layout
        extras = list(filter(None, layout.first_rows[0][layout.width :]))
        if not extras or layout.separator in (",", tables.SPACES):
            return text
        self._note(f"not read: {', '.join(extras[:8])}, which only its first row has")
        line, newline, rest = text.partition("\n")
        return layout.separator.join(line.split(layout.separator)[: layout.width]) + newline + rest

    def _without_headers(self, text: str, first: int) -> str:
        """Blanks the header where it comes again, as it does for each segment or in files joined end to end. Its lines
        are known by their first cells, in which only the digits may differ."""
        layout = self.layout
        gap = " \t" if layout.separator == tables.SPACES else re.escape(layout.separator)
        patterns = {}
        for number, (line, cells) in enumerate(
            zip(layout.above, cells_of(layout.above, layout.separator), strict=False)
        ):
            label = next(filter(None, cells), "")
            if label and kind_of(label) != "text":
                patterns[number] = re.escape(line)
            elif label.lower() not in tables.MISSING:
                pattern = re.sub(r"\d+", r"\\d+", re.escape(label))
                patterns[number] = rf'[ "{gap}]*+{pattern}"? *(?:[{gap}].*)?'

        def blank(match: re.Match[str]) -> str:
            if match[0] not in layout.above and not self._means_the_same(int(str(match.lastgroup)[1:]), match[0]):
                number = first + text.count("\n", 0, match.start())
                raise UserError(
                    f"line {number}: the header comes again with other columns, units or rate: split the file there"
                )
            self._note("its header comes again further down, and the parts are read end to end")
            return ""

        either = "|".join(f"(?P<n{number}>{pattern})" for number, pattern in reversed(patterns.items()))
        return re.sub(rf"(?m)^(?:{either})$", blank, text) if patterns else text

    def _means_the_same(self, number: int, line: str) -> bool:
        """Whether the header would, with this line in place of the one of that number."""
        above = self.layout.above

        def meaning(instead: str) -> object:
            found = describe(self.layout._replace(above=[*above[:number], instead, *above[number + 1 :]]))
            names = [column.name.casefold() for column in found.columns]
            return names * (len(names) > 1), [column.unit for column in found.columns], found.settings.rate_hz

        if number not in self._telling:
            self._telling[number] = meaning("") != meaning(above[number])
        return not self._telling[number] or meaning(line) == meaning(above[number])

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
        if short := SHORT_EXPONENT.fullmatch(cell):
            return float(f"{short[1]}e{short[2]}")
        if cell.lower() in tables.MISSING or cell.lower().lstrip("+-") in ("inf", "infinity", "nan", "∞"):
            return math.nan
        raise ValueError(f"{cell[:40]!r} is not a plain number: save it with no unit, brackets or thousands separator")
