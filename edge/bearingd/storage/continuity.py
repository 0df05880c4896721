"""A small file that tells whether `seq` can carry on from the store, or the epoch must change.

Routine commits are not synced, so they survive a kill but maybe not a power cut, and a failing card may lose any of
them. The file's first line says how the daemon stopped. Its second holds the counters of the last commit, so that a
store that has gone back in time is noticed.
"""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

MARKER = "continuity"
CLOSED = "closed"
COPIED_AFTER_S = 1.0  # a file that changed this long after the daemon wrote it is a copy, maybe of an old one

Counters = dict[str, int]


class Marker(NamedTuple):
    closed: bool = False  # the last stop was clean
    current: bool = False  # nothing was published after it was written: no power cut since, and it is not a copy
    counters: Counters | None = None  # format 1 had none


class _Progress(msgspec.Struct):
    time_s: float
    counters: Counters


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def read(state_dir: Path) -> Marker:
    path = state_dir / MARKER
    try:
        stop, _, rest = path.read_text("utf-8").partition("\n")
        progress = msgspec.json.decode(rest.partition("\n")[0], type=_Progress) if rest else None
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return Marker()
    copied = progress is not None and path.stat().st_ctime > progress.time_s + COPIED_AFTER_S
    current = stop in (CLOSED, _boot_id()) and not copied
    return Marker(stop == CLOSED, current, progress.counters if progress else None)


def write(state_dir: Path, counters: Counters, *, closed: bool, sync: bool) -> None:
    """In place and in one call, so that a kill leaves it whole and the card sees one page each half minute."""
    descriptor = os.open(f"{state_dir}/{MARKER}", os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        progress = msgspec.json.encode(_Progress(time.time(), counters))
        length = os.write(descriptor, b"%b\n%b\n" % ((CLOSED if closed else _boot_id()).encode(), progress))
        if sync:
            os.ftruncate(descriptor, length)
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(state_dir: Path) -> None:
    """For when messages went out that the store does not know of. Needs no disk space."""
    with suppress(OSError):
        (state_dir / MARKER).unlink()
