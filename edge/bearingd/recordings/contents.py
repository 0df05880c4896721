"""What a format's reader finds in a file, before anything is chosen or converted."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.bearings import Bearing
from bearingd.errors import UserError
from bearingd.recordings.units import known_unit

Table = NDArray[Any]  # (rows, columns) of real numbers

CHUNK_VALUES = 1 << 20  # read at once: a few megabytes
MOST_CHANNELS = 32
SPOT_MEASUREMENT_S = 60  # the length of a shorter recording must be known: its findings wait half of it
FEWEST_ROWS = 256  # an array shorter than this is a setting, not a signal


class Column(NamedTuple):
    name: str = ""
    unit: str | None = None  # as `units` spells it, or as the file does if it is unknown
    factor: float = 1.0  # that turns the stored numbers into that unit
    doubt: str = ""  # what the user is told of how the unit was chosen, unless an option overrides it
    alias: str = ""  # another name that it may be chosen by


class Settings(NamedTuple):
    """What a file states beside its samples."""

    rate_hz: float | None = None
    rpm: float | None = None
    rates_hz: tuple[float, ...] = ()  # all that it states
    scale: str = ""  # a gain or a sensitivity in its own words, which does not say whether it has been applied


class Contents(NamedTuple):
    """Columns of one length and one rate. A reader returns a list of these, since some formats hold several."""

    columns: Sequence[Column]
    rows: int  # in all; an estimate in a large text file
    chunks: Callable[[], Iterator[Table]]
    settings: Settings = Settings()
    start_s: float | None = None
    snapshots: int | None = None  # how many, if each chunk is one
    snapshot_times_s: Sequence[float] = ()  # if it dates them
    count_rows: Callable[[int], int] | None = None  # where `rows` is an estimate; it may stop at the number given
    passed_over: Sequence[str] = ()  # columns and arrays that hold no signal
    rpm_range: tuple[float, float] | None = None  # of a capture whose asset had one
    bearings: tuple[Bearing, ...] = ()
    notes: Sequence[str] = ()  # what was assumed or not understood; reading the chunks may add to them
    # Reads another file faster, if that is laid out just as this one is.
    read_alike: "Callable[[Path], Contents | None] | None" = None


def stated_column(name: str, *stated: str | None) -> Column:
    """In the first of the units that the file states for it."""
    unit, *others = list(dict.fromkeys(filter(None, stated))) or [""]
    also = " and ".join(filter(known_unit, others))
    return Column(name, unit or None, doubt=also and f"read in {unit}, though the file also says {also}")


def require_one_row_a_sample(labels: Sequence[object]) -> None:
    """Raises UserError if a column's first labels take turns, as when each row holds one of several channels."""
    period = len(set(labels))
    if 1 < period <= len(labels) / 2 and "" not in labels and labels[period:] == labels[:-period]:
        turns = ", ".join(map(str, labels[: min(period, 4)]))
        raise UserError(f"its rows take turns between {turns}: save one column for each channel")


def chunk_rows(columns: int) -> int:
    return max(CHUNK_VALUES // columns, 1)


def as_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Dates and durations become seconds."""
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values
