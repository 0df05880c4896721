"""What a user may say about a recording."""

import os
import re
from pathlib import Path

from msgspec import Struct

STANDARD_INPUT = Path("-")
ISO_GROUPS = {"1": 1, "2": 2, "small": "small"}  # as typed, and as an asset has it
ISO_SUPPORTS = ("rigid", "flexible")


class ReadOptions(Struct, frozen=True):
    """Each overrides what the file says. `interval_s` applies only to snapshots. A column is given by its name, or by
    its number from 1."""

    rate_hz: float | None = None
    interval_s: float | None = None
    channels: tuple[str, ...] = ()
    unit: str | None = None
    sensitivity_mv_per_g: float | None = None
    g_per_count: float | None = None
    tachometer: str | None = None  # a column of pulses
    pulses: int | None = None  # a turn
    speed: str | None = None  # a column of speeds
    axial: tuple[str, ...] = ()  # the channels along the shaft; the others are then radial


def split_range(text: str) -> list[str]:
    """The two ends of "600-1800" or "600 to 1800", or the text alone."""
    match = re.fullmatch(r"(.*\d\D*?)(?<![eE])\s*(?:-|–|\.\.|to)\s*(\d.*)", text.strip())
    return [match[1].strip(), match[2]] if match else [text]


def recording_name(path: Path) -> str:
    """The file's stem. The end of a name like 2004.02.12.10.32.39 is no extension, and a folder has none."""
    if path == STANDARD_INPUT:
        return "stdin"
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises for a name that is too long)
        return path.resolve().name
    return path.name if path.suffix[1:].isdigit() else path.stem
