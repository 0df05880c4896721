"""Reads signals from the registers of PLCs and drives."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu

from bearingd.config.signals import SignalConfig
from bearingd.errors import UserError
from bearingd.signals import Signal

POLL_S = 1.0  # the monitors take their signals once a second
REPLY_S = 2.0  # room for a gateway that passes the request down a serial line
# What an analog input reads when it is out of range or its wire is broken.
INVALID = {
    "int16": (-(2**15), 2**15 - 1),
    "uint16": (2**16 - 1,),
    "int32": (-(2**31), 2**31 - 1),
    "uint32": (2**32 - 1,),
    "float32": (),
}
REFUSALS = {  # by exception code
    1: "the device does not have that `table`",
    2: "the device has no such address (addresses count from 0, so a manual's 40001 is holding 0)",
}
# These say no more of the value than silence does, so it holds until its timeout.
SILENCES = {
    5: "the device is busy",
    6: "the device is busy",
    10: "the gateway has no path to that `unit`",
    11: "that `unit` does not answer the gateway",
}
DEAD_AFTER = 2  # silences in a row

# It would log every failed attempt, once a second for as long as a PLC is off. Events report those instead.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Request(NamedTuple):
    unit: int
    table: str
    address: int
    length: int


@dataclass
class Unit:
    """Signals that share a register share its read."""

    requests: dict[Request, list[Signal]] = field(default_factory=lambda: defaultdict(list))
    silences: int = 0  # in a row, up to DEAD_AFTER
    cause: str | None = None  # of the last
    tried_at: float = 0.0


class Poller:
    """One connection to one device, since many accept only a few."""

    def __init__(self, host: str, port: int, signals: Iterable[Signal]) -> None:
        self._client = AsyncModbusTcpClient(host, port=port, timeout=REPLY_S, retries=0, reconnect_delay=0)
        self._units: dict[int, Unit] = defaultdict(Unit)
        for signal in signals:
            config = signal.config
            request = Request(config.unit, config.table, config.address or 0, config.registers)
            self._units[config.unit].requests[request].append(signal)
            signal.expect()

    async def run(self) -> None:
        try:
            while True:
                began = time.monotonic()
                for signal, cause in await self.poll():
                    signal.report_if_overdue(time.monotonic(), cause)
                await asyncio.sleep(began + POLL_S - time.monotonic())
        finally:
            self.close()

    def close(self) -> None:
        self._client.close()

    async def poll(self) -> list[tuple[Signal, str]]:
        """One round. Returns the signals of the units that are silent, each with the cause.

        Units that answer come first, and the others in turn. A silence that makes the round late ends it, so any number
        of dead units costs the others one timeout a round.
        """
        began = time.monotonic()
        units = sorted(self._units.values(), key=lambda unit: (unit.silences, unit.tried_at))
        for unit in units:
            unit.cause = await self._poll_unit(unit)
            unit.silences = min(unit.silences + 1, DEAD_AFTER) if unit.cause else 0
            unit.tried_at = time.monotonic()
            if unit.cause and unit.tried_at - began >= POLL_S:
                break
        return [(signal, unit.cause) for unit in units if unit.cause for signal in chain(*unit.requests.values())]

    async def _poll_unit(self, unit: Unit) -> str | None:
        """Gives up at its first silence, and returns the cause."""
        if not (self._client.connected or await self._client.connect()):
            return "the device cannot be reached, or accepts no more connections"
        for request, signals in unit.requests.items():
            try:
                reply = await self._read(request)
            except ModbusException:
                self._client.close()  # it may be half open, as after the device has lost power
                return "the device accepts the connection but does not answer; check `unit`, and that it is Modbus TCP"
            if cause := SILENCES.get(_exception_code(reply)):
                return cause
            for signal in signals:
                try:
                    signal.take(_number(reply, signal))
                except ValueError as error:
                    signal.reject(str(error))
        return None

    async def _read(self, request: Request) -> ModbusPdu:
        read = {
            "holding": self._client.read_holding_registers,
            "input": self._client.read_input_registers,
            "coil": self._client.read_coils,
            "discrete": self._client.read_discrete_inputs,
        }[request.table]
        return await read(request.address, count=request.length, device_id=request.unit)


async def poll_for_ever(signals: list[Signal]) -> None:
    await asyncio.gather(*(poller.run() for poller in _pollers(signals)))


def _pollers(signals: Iterable[Signal]) -> list[Poller]:
    """One for each device. Must be called in a running event loop."""
    asyncio.get_running_loop().set_exception_handler(_unless_undecodable)
    by_device = defaultdict(list)
    for signal in signals:
        by_device[str(signal.config.modbus), signal.config.port].append(signal)
    return [Poller(host, port, of_device) for (host, port), of_device in by_device.items()]


def _unless_undecodable(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """pymodbus raises into the event loop at a reply that it cannot decode. The request then counts as unanswered."""
    if "protocol" not in context:
        loop.default_exception_handler(context)


def read_once(signals: list[Signal]) -> list[str]:
    """Each signal's value in words. Raises UserError for a device that does not answer."""

    async def read_all() -> None:
        for poller in _pollers(signals):
            unanswered = await poller.poll()
            poller.close()
            for signal, cause in unanswered:
                raise UserError(f"the {signal.kind} signal of {signal.asset} ({signal.config.origin}): {cause}")

    began = time.monotonic()
    asyncio.run(read_all())
    values = ((signal, signal.value(began)) for signal in signals)
    return [f"{signal.asset} {signal.kind} is {value:g}" for signal, value in values if value is not None]


def _exception_code(reply: ModbusPdu) -> int:
    return getattr(reply, "exception_code", 0) if reply.isError() else 0


def _number(reply: ModbusPdu, signal: Signal) -> float:
    config = signal.config
    if reply.isError():
        number = _exception_code(reply)
        raise ValueError(REFUSALS.get(number, f"the device answers with exception {number}"))
    values = reply.bits if config.is_single_bit else reply.registers
    if len(values) < config.registers:
        raise ValueError("the device's reply is too short")
    if config.is_single_bit:
        return values[0]
    value = _from_registers(list(values[: config.registers]), config)
    is_analog = signal.kind != "run" and config.bit is None
    if is_analog and value in INVALID[config.type]:
        raise ValueError(f"{value} is the end of the range of {config.type}, which stands for a failed input")
    return value


def _from_registers(registers: list[int], config: SignalConfig) -> float:
    datatype = AsyncModbusTcpClient.DATATYPE[config.type.upper()]
    value = AsyncModbusTcpClient.convert_from_registers(
        registers, datatype, "big" if config.word_order == "high_first" else "little"
    )
    assert isinstance(value, int | float)
    return value
