"""Modbus TCP: signals in from a PLC's registers, which needs the extra `modbus`, and a read-only register map out."""

from contextlib import ExitStack
from functools import partial

from bearingd.config import Config
from bearingd.errors import UserError, needs_extra
from bearingd.messages import Change
from bearingd.signals import KINDS, Signal, Signals


def in_use(config: Config) -> bool:
    signals = (getattr(asset, kind) for asset in config.assets for kind in KINDS)
    return config.modbus is not None or any(signal and signal.modbus for signal in signals)


class Polling:
    """Does nothing, and imports no library, unless a signal comes from a register."""

    def __init__(self, signals: Signals) -> None:
        self._start = None
        self._running = ExitStack()
        if polled := _polled(signals):
            with needs_extra("modbus"):
                from bearingd.modbus.poller import poll_for_ever
                from bearingd.modbus.worker import Worker
            self._start = partial(Worker, partial(poll_for_ever, polled))

    def start(self) -> None:
        if self._start:
            self._running.callback(self._start().close)

    def close(self) -> None:
        self._running.close()


def probe(config: Config, daemon_running: bool = False) -> str:
    """For `bearingd check`: reads each register once, and tries the map's port unless the daemon holds it."""
    from bearingd.modbus.server import listen

    complaints: list[Change] = []
    found = []
    if polled := _polled(Signals(config, lambda _, change: complaints.append(change))):
        with needs_extra("modbus"):
            from bearingd.modbus.poller import read_once
        found = read_once(polled)
    if complaints:
        raise UserError(complaints[0].reason)
    if config.modbus:
        if not daemon_running:
            listen(config.modbus).close()
        found.append(f"the register map is on {config.modbus.host} port {config.modbus.port}")
    return "; ".join(found)


def _polled(signals: Signals) -> list[Signal]:
    return [signal for signal in signals if signal.config.modbus]
