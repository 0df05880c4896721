"""The parts of a gateway that talk to the plant's network: the broker, Modbus and the page."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bearingd.config import Config
from bearingd.config.gateway import WebConfig
from bearingd.config.modbus import ModbusConfig
from bearingd.errors import ConfigError
from bearingd.modbus import Polling
from bearingd.mqtt import Uplinks
from bearingd.mqtt.commands import OnCommand
from bearingd.mqtt.login import fingerprint
from bearingd.signals import OnChange, Signals
from bearingd.storage.store import Store
from bearingd.web.view import Gateway

REOPEN_S = 2.0

Close = Callable[[], None]


class Outputs:
    """A reload replaces them together, and only if it must: SCADA sees the gateway go offline for that moment."""

    def __init__(
        self, config: Config, store: Store, gateway: Gateway, on_command: OnCommand, on_change: OnChange
    ) -> None:
        """Raises ConfigError. Opens nothing, so it may be built while the one that it replaces still runs."""
        self._settings = _settings(config)
        self.signals = Signals(config, on_change)
        self.uplink = Uplinks(config, store, on_command, on_change, self.signals)
        self.polling = Polling(self.signals)
        self.ports = Ports(config, gateway)

    def fits(self, config: Config) -> bool:
        """Whether this config, with the secrets that are on the disk now, would build the same."""
        return _settings(config) == self._settings

    def close_in_background(self) -> None:
        """All but the uplink, for a stop, which a slow visitor must not delay."""
        for close in (self.ports.close, self.polling.close):
            threading.Thread(target=close, name="close ports", daemon=True).start()


class Ports:
    """The register map and the page. From `open` until `close`, one that could not be opened is tried again."""

    def __init__(self, config: Config, gateway: Gateway) -> None:
        self.problem: str | None = None
        self._servers: list[Callable[[], Close]] = []
        if config.modbus:
            self._servers.append(partial(_serve_registers, gateway, config.modbus))
        if config.web:
            self._servers.append(partial(_serve_page, gateway, config.web))
        self._open: dict[Callable[[], Close], Close] = {}
        self._retry: threading.Timer | None = None
        self._lock = threading.RLock()

    def open(self) -> None:
        """Opens each that is not open. Raises ConfigError if any is left."""
        with self._lock:
            problems = []
            for serve in self._servers:
                try:
                    self._open[serve] = self._open.get(serve) or serve()
                except ConfigError as error:
                    problems.append(str(error))
            self.problem = "; ".join(problems) or None
            if problems:
                self._retry = threading.Timer(REOPEN_S, self._reopen)
                self._retry.daemon = True
                self._retry.start()
                raise ConfigError(self.problem)

    def open_or_retry(self) -> None:
        with suppress(ConfigError):  # the diagnostics have the `problem`
            self.open()

    def close(self) -> None:
        with self._lock:
            self._retry = None
            while self._open:
                self._open.popitem()[1]()

    def _reopen(self) -> None:
        with self._lock:
            if self._retry is threading.current_thread():  # not closed, or tried by another, meanwhile
                self.open_or_retry()


def _serve_registers(gateway: Gateway, settings: ModbusConfig) -> Close:
    from bearingd.modbus.server import serve

    return serve(settings, gateway.latest).close


def _serve_page(gateway: Gateway, settings: WebConfig) -> Close:
    from bearingd.web.server import serve  # an extra, and 20 MiB

    return serve(gateway, settings).close


def _settings(config: Config) -> tuple[object, ...]:
    assets = [(asset.name, config.vibration_channels(asset)) for asset in config.assets]
    signals = [
        (asset.speed, asset.run, asset.load, asset.load and asset.load_step, asset.temperature)
        for asset in config.assets
    ]
    tables = (config.mqtt, config.modbus, config.web)
    return config.gateway, tables, len(config.sources), assets, signals, fingerprint(config.mqtt)
