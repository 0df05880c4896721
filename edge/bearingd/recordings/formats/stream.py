"""Standard input: interleaved little-endian float32, in g, for as long as it lasts."""

import sys
from collections.abc import Iterator

import numpy as np

from bearingd.errors import UserError
from bearingd.recordings.contents import SPOT_MEASUREMENT_S, Column, Contents, Table, chunk_rows
from bearingd.recordings.options import ReadOptions

OPENING_CHUNKS = 12  # held, to learn whether it is a spot measurement: a minute of eight channels at 25.6 kHz
ENDLESS_ROWS = 1 << 62
POSSIBLE_G = (1e-30, 1e6)  # the bytes of other kinds of number mostly fall outside these


def read(options: ReadOptions) -> Contents:
    """Its chunks can be read to the end only once."""
    if not options.rate_hz:
        raise UserError("standard input states no rate: give --rate, in Hz")
    names = options.channels or ("",)
    if len(names) == 1 and names[0].isdigit() and names[0] != "1":
        raise UserError(f"--channels {names[0]}: give each channel of standard input a name, as in --channels x,y,z")
    notes: list[str] = []
    rest = _tables(len(names), notes)
    opening: list[Table] = []
    rows = 0
    for table in rest:
        opening.append(table)
        rows += len(table)
        if rows > SPOT_MEASUREMENT_S * options.rate_hz or len(opening) == OPENING_CHUNKS:
            rows = ENDLESS_ROWS
            break
    if opening and not _is_float32(opening[0]):
        raise UserError("standard input is not little-endian float32 in g; name a file of any other format")

    def chunks() -> Iterator[Table]:
        yield from opening
        yield from rest

    columns = [Column(name, None if name in (options.tachometer, options.speed) else "g") for name in names]
    return Contents(columns, rows, chunks, notes=notes)


def _tables(channels: int, notes: list[str]) -> Iterator[Table]:
    while data := sys.stdin.buffer.read(4 * channels * chunk_rows(channels)):
        rows, spare = divmod(len(data), 4 * channels)
        if spare:
            notes.append(f"its last {spare} bytes are no whole sample of {channels} channel(s), and were not read")
        if rows:
            yield np.frombuffer(data, "<f4", rows * channels).reshape(rows, channels)


def _is_float32(table: Table) -> bool:
    start = table[:1024].tobytes()
    if start.startswith((b"\x93NUMPY", b"RIFF")) or (start.isascii() and b"\n" in start and b"\0" not in start):
        return False
    sizes = np.abs(table[np.isfinite(table) & (table != 0)])
    return int(np.count_nonzero((sizes < POSSIBLE_G[0]) | (sizes > POSSIBLE_G[1]))) <= len(sizes) / 10
