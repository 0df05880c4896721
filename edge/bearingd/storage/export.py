"""History as CSV, and captures as a manifest."""

import csv
import shutil
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from msgspec.structs import astuple

from bearingd.bearings import Orders
from bearingd.messages import iso_time
from bearingd.storage.history import History
from bearingd.storage.lives import Life, life_at
from bearingd.storage.records import ChannelLevels, TrendPoint

MANIFEST_COLUMNS = (
    *("file", "rpm", "orders", "label", "specimen", "time", "reason", "model_label", "asset"),
    *("days_since_fitted", "days_to_replacement", "found", "verdict"),
)


def _write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows(map(_as_text, row) for row in chain([header], rows))


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_history_csv(history: History, asset: str, file: TextIO) -> None:
    """The point's own columns, then each channel's, named as `vertical/rms_g`. What is not known is left empty."""
    channels = history.channels(asset)
    no_levels = ChannelLevels()

    def row(point: TrendPoint) -> list[object]:
        levels = (level for channel in channels for level in point.channels.get(channel, no_levels))
        return [asset, iso_time(point.time_s), *point[1:-1], *levels]

    level_names = (f"{channel}/{level}" for channel in channels for level in ChannelLevels._fields)
    _write_csv(file, ("asset", "time", *TrendPoint._fields[1:-1], *level_names), map(row, history.whole_trend(asset)))


def write_events_csv(history: History, asset: str, file: TextIO) -> None:
    rows = ((asset, event.time, event.kind, event.before, event.after, event.reason) for event in history.events(asset))
    _write_csv(file, ("asset", "time", "kind", "from", "to", "reason"), rows)


def export_captures(history: History, assets: dict[str, Orders | None], folder: Path) -> int:
    """Copies the captures into the folder, with a manifest. They have a `label` where a fitter has seen the bearing."""
    rows = []
    for asset, orders in assets.items():
        listed = ",".join(f"{order:.4f}" for order in astuple(orders)) if orders else None
        lives = history.lives(asset)
        for capture in history.captures(asset):
            name = Path(capture.path.parent.name, capture.path.name)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(capture.path, folder / name)
            label, number, *outcome = _in_life(lives, capture.time_s)
            taken = (iso_time(capture.time_s), capture.reason, capture.fault)
            rows.append((f"./{name}", capture.rpm, listed, label, f"{asset} bearing {number}", *taken, asset, *outcome))
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "manifest.csv").open("x", newline="", encoding="utf-8") as file:
        _write_csv(file, MANIFEST_COLUMNS, rows)
    return len(rows)


def _in_life(lives: Sequence[Life], time_s: float) -> tuple[object, ...]:
    """A capture's label, its life's number, and the manifest's last four columns."""
    life = life_at(lives, time_s)
    start_s = life.start_s if life else lives[-1].end_s if lives else None
    days_in = start_s and round((time_s - start_s) / 86400, 3)
    if life is None:
        return None, len(lives) + 1, days_in, None, None, None
    return life.label(time_s), life.number, days_in, round((life.end_s - time_s) / 86400, 3), life.found, life.verdict
