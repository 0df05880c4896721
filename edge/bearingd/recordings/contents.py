"""What a format's reader finds in a file, before anything is chosen or converted."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.bearings import Bearing

Table = NDArray[Any]  # (rows, columns) of real numbers

CHUNK_VALUES = 1 << 20  # read at once: a few megabytes
MOST_CHANNELS = 32
FEWEST_ROWS = 256  # an array shorter than this is a setting, not a signal


class Column(NamedTuple):
    name: str = ""
    unit: str | None = None  # as `units` spells it, or as the file does if it is unknown
    factor: float = 1.0  # that turns the stored numbers into that unit


class Contents(NamedTuple):
    """Columns of one length and one rate. A reader returns a list of these, since some formats hold several."""

    columns: Sequence[Column]
    rows: int  # in all; an estimate in a large text file
    chunks: Callable[[], Iterator[Table]]
    rate_hz: float | None = None
    start_s: float | None = None
    rpm: float | None = None
    snapshots: int | None = None  # how many, if each chunk is one
    passed_over: Sequence[str] = ()  # columns that hold no numbers
    bearings: tuple[Bearing, ...] = ()
    notes: Sequence[str] = ()  # what was assumed or not understood; reading the chunks may add to them
    # Reads another file faster, if that is laid out just as this one is.
    read_alike: "Callable[[Path], Contents | None] | None" = None


def chunk_rows(columns: int) -> int:
    return max(CHUNK_VALUES // columns, 1)


def as_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Dates and durations become seconds."""
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values
