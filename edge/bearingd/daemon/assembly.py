"""The slow part of a start or a reload: loading the models and the compiled kernels that a config needs.

Numba's compiler keeps its memory for the life of a process. So kernels that are not yet in the cache on disk are
compiled by a child process, which is this module run as a program, and the daemon only loads them.
"""

import pickle
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import structlog
from numba.core import event

from bearingd.bearings import Bearing, reread_catalogue
from bearingd.config import AssetConfig, Config
from bearingd.config.machine import MachineConfig
from bearingd.config.sources import SourceConfig
from bearingd.dsp.ring import Ring
from bearingd.errors import ConfigError
from bearingd.monitor import Monitor
from bearingd.monitor.machine import MachineLink, link_machines
from bearingd.monitor.network import Models, load_models
from bearingd.samples import Block, Feed
from bearingd.sources import Link

log = structlog.get_logger()


@dataclass(frozen=True)
class MonitorSetup:
    """All that a monitor is built from. A reload that changes none of it hands on this same object."""

    asset: AssetConfig
    bearings: tuple[Bearing, ...]  # which change with the catalogue's file, and not only with the asset
    feeds: tuple[Feed, ...]
    models: Models
    machine: MachineConfig | None
    interval_s: float | None  # if it is judged by snapshots
    machine_link: MachineLink = field(compare=False)

    def build(self, saved: Mapping[str, bytes]) -> Monitor:
        return Monitor(self.asset, self.feeds, self.models, saved, self.machine_link)


class Assembly(NamedTuple):
    """A config with its parts loaded. Nothing in it has been opened or started by loading it."""

    config: Config
    models: dict[Path | None, Models]  # by folder; None for the shipped ones
    links: dict[SourceConfig, Link]  # in the config's order
    setups: dict[str, MonitorSetup]  # by asset


def feeds(config: Config, asset: AssetConfig) -> tuple[Feed, ...]:
    """The asset's channels, device by device. Raises ConfigError."""
    found = []
    wiring = config.wiring(asset)
    for index, columns in wiring.items():
        source = config.sources[index]
        if source.interval_seconds and len(wiring) > 1:
            raise ConfigError(
                f"asset {asset.name!r} takes snapshots from {source.label}, so it can have no other source: "
                "make two assets of it"
            )
        channels = tuple(source.channels[column] for column in columns)
        gains = tuple(source.gains[column] for column in columns)
        directions = tuple(source.directions[column] for column in columns) if source.directions else ()
        found.append(Feed(channels, source.rate, gains, directions))
    return tuple(found)


def assemble(config: Config, running: Assembly | None = None) -> Assembly:
    """Shares with the `running` assembly whatever has not changed. Raises ConfigError."""
    if running:
        _reread_catalogues(config)
    with suppress(_NotCached), event.install_listener("numba:compile", _RefuseToCompile()):
        return _load(config, running)
    log.info("compiling kernels, as is needed once after an install")
    # Should the child fail, or have nowhere to write, this process compiles them: that costs only memory.
    subprocess.run([sys.executable, "-P", "-m", __name__], input=pickle.dumps(config), capture_output=True)
    return _load(config, running)


def _reread_catalogues(config: Config) -> None:
    try:
        for path in {asset.catalogue for asset in config.assets if asset.catalogue}:
            reread_catalogue(path)
    except ValueError as error:
        raise ConfigError(str(error)) from error


def _load(config: Config, running: Assembly | None) -> Assembly:
    old = running or Assembly(config, {}, {}, {})
    models = {folder: _models(folder, old.models.get(folder)) for folder in {asset.model for asset in config.assets}}
    setups = _setups(config, models)
    unchanged = _by_machine(old.setups)
    for key, members in _by_machine(setups).items():
        if members == unchanged.get(key):
            setups |= {setup.asset.name: setup for setup in unchanged[key]}
            continue
        for setup in members:  # on a monitor that is thrown away; this also tries whether the models fit
            replace(setup, machine_link=MachineLink(setup.machine_link.drivetrain)).build({}).warm_up()
    list(Ring([0], 1).push(Block(0, np.zeros((1, 1), np.float32))))  # loads its kernel
    links = {source: old.links.get(source) or Link(source, for_judging=True) for source in config.sources}
    return Assembly(config, models, links, setups)


def _setups(config: Config, models: Mapping[Path | None, Models]) -> dict[str, MonitorSetup]:
    machines: dict[str | None, MachineConfig] = {machine.name: machine for machine in config.machines}
    intervals_s = {asset.name: config.sources[min(config.wiring(asset))].interval_seconds for asset in config.assets}
    links = link_machines(config.machines, config.assets)
    for name in filter(intervals_s.get, intervals_s):  # a speed or a stop from another time would mislead
        links[name] = MachineLink(links[name].drivetrain)
    return {
        asset.name: MonitorSetup(
            asset=asset,
            bearings=asset.bearings(),
            feeds=feeds(config, asset),
            models=_for_asset(models[asset.model], config, asset),
            machine=machines.get(asset.machine),
            interval_s=intervals_s[asset.name],
            machine_link=links[asset.name],
        )
        for asset in config.assets
    }


def _for_asset(models: Models, config: Config, asset: AssetConfig) -> Models:
    own = models.for_asset(config.gateway, asset.name, asset.renamed_from)
    if own.classifier is not models.classifier:
        log.warning("the site's classifier was not fitted on this asset, so the shipped one is used", asset=asset.name)
    return own


def _by_machine(setups: Mapping[str, MonitorSetup]) -> dict[MachineConfig | str, list[MonitorSetup]]:
    """The monitors of a [[machine]] are linked, so they are kept or rebuilt together. Any other asset is alone."""
    groups: dict[MachineConfig | str, list[MonitorSetup]] = {}
    for name, setup in setups.items():
        groups.setdefault(setup.machine or name, []).append(setup)
    return groups


def _models(folder: Path | None, in_use: Models | None) -> Models:
    """The files are read again, since a model may have been trained anew into the same folder."""
    models = load_models(folder)
    if in_use and [network.digest for network in in_use] == [network.digest for network in models]:
        return in_use
    return models


class _NotCached(BaseException):
    """Not an Exception, so that no handler between Numba and `assemble` takes it for a failure of its own."""


class _RefuseToCompile(event.Listener):  # type: ignore[misc]
    """Numba tells a listener of every thread's compiling; this one interrupts only the thread that made it."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, _: object) -> None:
        if threading.current_thread() is self._thread:
            raise _NotCached

    def on_end(self, _: object) -> None:
        pass


if __name__ == "__main__":
    _load(pickle.load(sys.stdin.buffer), None)
