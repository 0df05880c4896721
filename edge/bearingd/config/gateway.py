"""The whole config, and the rules between its tables."""

import os
import socket
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import force_setattr, replace

from bearingd.config.asset import AssetConfig
from bearingd.config.base import Port, Positive, Section, require_name
from bearingd.config.machine import MachineConfig, resolve_assets
from bearingd.config.modbus import ModbusConfig
from bearingd.config.mqtt import ClientId, MqttConfig
from bearingd.config.notify import NotifyConfig
from bearingd.config.sources import SourceConfig
from bearingd.errors import did_you_mean

WEB_ADDRESS = r"^https?://[\w.:\[\]-]+(/[\w.~%/-]*)?\Z"  # no user, query or script: the overview links to it

WebAddress = Annotated[str, Meta(pattern=WEB_ADDRESS, max_length=500)]


def default_state_dir() -> Path:
    if systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(systemd)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "bearingd")


class WebConfig(Section, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Port = 8080
    url: WebAddress | None = None  # where others reach the page, if not at this host and port

    @property
    def address(self) -> str:
        """The page's URL, as the gateway publishes it for the overview."""
        host = socket.gethostname() if self.host in ("0.0.0.0", "::", "") else self.host
        return self.url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}/"


class OverviewConfig(Section, frozen=True, kw_only=True):
    """Read by `bearingd overview` alone."""

    host: str = "127.0.0.1"
    port: Port = 8090
    client_id: ClientId | None = None  # not that of [mqtt], which may be a gateway's


class StorageConfig(Section, frozen=True, kw_only=True):
    outbox_messages: Annotated[int, Meta(ge=100)] = 7 * 86400  # a week for one asset
    capture_mb: Positive = 1000.0
    capture_every_hours: Positive = 24.0


class Config(Section, frozen=True, kw_only=True):
    gateway: str = field(default_factory=socket.gethostname)
    state_dir: Path = field(default_factory=default_state_dir)
    catalogue: Path | None = None  # for the assets that name none of their own
    mqtt: MqttConfig = field(default_factory=MqttConfig)
    modbus: ModbusConfig | None = None
    web: WebConfig | None = None
    notify: NotifyConfig | None = None
    overview: OverviewConfig = field(default_factory=OverviewConfig)
    storage: StorageConfig = field(default_factory=StorageConfig)
    sources: Annotated[tuple[SourceConfig, ...], Meta(min_length=1)] = field(name="source")
    machines: tuple[MachineConfig, ...] = field(name="machine", default=())
    assets: Annotated[tuple[AssetConfig, ...], Meta(min_length=1)] = field(name="asset")

    def __post_init__(self) -> None:
        assets = [replace(asset, catalogue=asset.catalogue or self.catalogue) for asset in self.assets]
        force_setattr(self, "assets", resolve_assets(self.machines, assets))
        tachometers = self.tachometer_channels
        force_setattr(self, "sources", tuple(source.with_tachometers(tachometers) for source in self.sources))
        require_name("gateway", self.gateway)
        _require_unique("channel", self.channels)
        _require_unique("device", (claim for source in self.sources for claim in source.claims))
        _require_unique("asset", (asset.name for asset in self.assets))
        _require_unique("renamed_from", (asset.renamed_from for asset in self.assets if asset.renamed_from))
        names = {asset.name for asset in self.assets}
        for asset in self.assets:
            require_name("asset", asset.name)
            self._check_channels(asset)
            asset.bearings()  # reads the catalogue
            if asset.renamed_from in names:
                raise ValueError(f"asset {asset.name!r} is renamed_from {asset.renamed_from!r}, which is still in use")
        if self.modbus:
            self.modbus.check_slots([asset.name for asset in self.assets])

    def _check_channels(self, asset: AssetConfig) -> None:
        _require_unique(f"{asset.name}'s channel", asset.channels)
        if not asset.channels and len(self.assets) > 1:
            raise ValueError(f"asset {asset.name!r} must list its channels, since it is not the only asset")
        known = self.channels
        for channel in (*asset.channels, *_tachometer_channel(asset)):
            if channel not in known:
                advice = did_you_mean(channel, known)
                raise ValueError(f"asset {asset.name!r} lists channel {channel!r}, which no source has; {advice}")
        if not self.vibration_channels(asset):
            raise ValueError(f"asset {asset.name!r} has a tachometer, but no channel of vibration")

    @property
    def channels(self) -> list[str]:
        return [channel for source in self.sources for channel in source.channels]

    @property
    def tachometer_channels(self) -> set[str]:
        return {asset.tachometer.channel for asset in self.assets if asset.tachometer}

    def vibration_channels(self, asset: AssetConfig) -> list[str]:
        """The channels that the asset's messages report on: all of its own but a tachometer's."""
        tachometers = self.tachometer_channels
        return [channel for channel in asset.channels or self.channels if channel not in tachometers]

    def wiring(self, asset: AssetConfig) -> dict[int, list[int]]:
        """For each source that the asset uses, by index and in the asset's order, the columns that it takes.

        A tachometer comes last, so that a device with vibration sets the pace.
        """
        columns: dict[int, list[int]] = {}
        for channel in (*self.vibration_channels(asset), *_tachometer_channel(asset)):
            index = next(i for i, source in enumerate(self.sources) if channel in source.channels)
            columns.setdefault(index, []).append(self.sources[index].channels.index(channel))
        return columns


class OverviewFile(Config, frozen=True, kw_only=True):
    """What `bearingd overview` reads: a gateway's config, or a file with no sources and no assets."""

    sources: tuple[SourceConfig, ...] = field(name="source", default=())
    assets: tuple[AssetConfig, ...] = field(name="asset", default=())


def _tachometer_channel(asset: AssetConfig) -> list[str]:
    return [asset.tachometer.channel] if asset.tachometer else []


def _require_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} {name!r} is named {count} times")
