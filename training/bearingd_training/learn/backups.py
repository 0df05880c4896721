"""The captures in gateways' backups, with the labels that their fitters' findings give them."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from bearingd.analysis.assets import assets_for
from bearingd.config import AssetConfig
from bearingd.errors import UserError
from bearingd.messages import DEFECTS
from bearingd.recordings import ReadOptions, Row, open_recording
from bearingd.storage import History
from bearingd.storage.backup import model_folder, unpack
from bearingd.storage.captures import read_channels
from bearingd.storage.lives import Life, life_at
from bearingd_training.general_cases import Case

T = TypeVar("T")

MOST_OF_A_LABEL = 12  # of one bearing's captures: more of it teach nothing
MOST_FOR_HEALTH = 20  # of one asset's captures, labelled or not


class Sample(NamedTuple):
    """A labelled capture."""

    gateway: str
    asset: str
    life: int
    label: str
    path: Path
    found_nothing: bool  # the fitter saw this bearing sound; any other `normal` is inferred
    model: Path | None  # the folder of the site model that its asset has in use

    @property
    def place(self) -> tuple[str, str]:
        return self.gateway, self.asset

    @property
    def bearing(self) -> str:
        return f"{self.gateway}/{self.asset}, life {self.life}"


class Site(NamedTuple):
    samples: list[Sample]  # each asset's oldest first
    captures: list[Path]  # for the health network
    lives: list[Life]


def read_backups(paths: Sequence[Path], scratch: Path) -> Site:
    """Leaves in `scratch` only the captures that are used."""
    site = Site([], [], [])
    sources: dict[str, Path] = {}
    for number, path in enumerate(paths):
        folder = scratch / f"backup-{number}"
        gateway = unpack(path, folder)
        if gateway in sources:
            raise UserError(
                f"{sources[gateway]} and {path} are both of {gateway!r}: give the newer, or name the gateways apart"
            )
        sources[gateway] = path
        history = History(folder)
        for asset in sorted(history.assets()):
            _add_asset(site, history, gateway, asset, model_folder(folder, asset))
        for unused in {*folder.glob("captures/*/*")} - {*site.captures, *(each.path for each in site.samples)}:
            unused.unlink()
    if not site.samples:
        known = sum(bool(life.found) for life in site.lives)
        raise UserError(
            f"no capture has a label: of {len(site.lives)} replaced bearing(s), {known} "
            "have what was found. Record that with `bearingd command ASSET inspected --found PART`, and back up again"
        )
    return site


def _add_asset(site: Site, history: History, gateway: str, asset: str, model: Path) -> None:
    lives = history.lives(asset)
    captures = [capture for capture in history.captures(asset) if _is_whole(capture.path)]
    samples = [
        Sample(
            gateway, asset, life.number, label, each.path, life.found == "nothing", model if model.is_dir() else None
        )
        for each in captures
        if (life := life_at(lives, each.time_s)) and (label := life.label(each.time_s))
    ]
    for _, alike in groupby(samples, lambda sample: (sample.life, sample.label)):
        site.samples.extend(_spread(list(alike), MOST_OF_A_LABEL))
    site.captures.extend(_spread([capture.path for capture in captures], MOST_FOR_HEALTH))
    site.lives.extend(lives)


def _is_whole(path: Path) -> bool:
    """A capture is also taken of a sensor that has failed."""
    channels = read_channels(path).values()
    if not channels or not all(np.isfinite(samples).all() and samples.std() > 0 for samples in channels):
        return False
    try:
        open_recording(path, ReadOptions())
    except UserError:
        return False
    return True


def _spread(items: list[T], most: int) -> list[T]:
    return [items[place] for place in np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


def read_sample(sample: Sample) -> tuple[Case, AssetConfig]:
    """Its vibration, and its asset as the capture describes it. The case's `rpm` is 0 if the gateway knew none."""
    recording = open_recording(sample.path, ReadOptions())
    row = Row(sample.path, "capture", ReadOptions())
    (asset,) = assets_for(row, recording, AssetConfig(name=row.name), each_channel=False)
    samples = np.concatenate([each.window.samples.T.copy() for each in recording.windows() if each.window])
    bearings = asset.bearings()
    orders = bearings[0].orders if len(bearings) == 1 else None  # a fitter does not say which of several it was
    with np.load(sample.path) as file:
        rpm = float(file["rpm"])
    parts = (sample.label,) if sample.label in DEFECTS else ()
    return Case(samples, recording.rate_hz, rpm, orders, parts, ("site",)), replace(asset, tachometer=None)
