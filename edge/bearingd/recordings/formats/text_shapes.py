"""Tables that do not have one row for each sample and one column for each channel."""

import re
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from bearingd import tables
from bearingd.errors import UserError
from bearingd.recordings.clock import climbs
from bearingd.recordings.contents import FEWEST_ROWS, MOST_CHANNELS, Column, Table
from bearingd.recordings.formats.text_layout import LONGEST_LINE, MOST_COLUMNS, Layout, first_lines

LARGEST_IN_ROWS = 32 << 20  # characters of a file whose samples run along its rows, which is held whole
FOLD_STEPS = 25  # from the foot of one column to the head of the next: a few short last rows may have been lost


def runs_along_rows(start: str) -> bool:
    lines = first_lines(start)
    has_a_table = (
        sum(any(map(str.isdigit, line[:80])) and len(line) <= 2 * MOST_COLUMNS for line in lines) > FEWEST_ROWS
    )
    return not has_a_table and len(re.findall(r"\d[,;\t ]+[-+.\d]", max(lines, key=len))) > 2 * MOST_COLUMNS


def transposed(text: str) -> str:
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


def unfolded(columns: Sequence[Column], rows: Table) -> Table | None:
    """One channel, if it is set like a newspaper: in pairs of columns, each going on where the one before ends."""
    pairs = len(columns) // 2
    if pairs < 2 or list(columns) != list(columns[:2]) * pairs or not all(map(climbs, rows[:, ::2].T)):
        return None
    firsts, lasts = rows[0, ::2], np.nanmax(rows[:, ::2], axis=0)
    steps = (firsts[1:] - lasts[:-1]) * len(rows) / (lasts[0] - firsts[0])
    if not ((steps >= 0) & (steps < FOLD_STEPS)).all():
        return None
    joined = np.concatenate(np.hsplit(rows, pairs))
    kept: Table = joined[~np.isnan(joined[:, 0])]
    return kept


def is_wrapped(layout: Layout, columns: Sequence[Column], rows: Table) -> bool:
    """Whether the header hints that unnamed columns are one channel, written several samples to a line."""
    if len(columns) < 2 or any(column.name for column in columns):
        return False
    counts = re.findall(r"(?i)(?:points|pts|samples|length|size)\W+(\d{1,9})", "\n".join(layout.above))
    return any(0 <= int(count) - rows.size < len(columns) for count in counts)
