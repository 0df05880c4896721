"""Serves the register map. Nothing can be written to it.

Each client gets one answer at a time, and its next request is not read until it has taken that. pymodbus's server
queues requests and answers without limit, and has functions that cannot be turned off, so it is not used.
"""

import asyncio
import socket
import struct
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import partial

from bearingd.config.modbus import REGISTERS_A_SLOT, ModbusConfig
from bearingd.messages import Health
from bearingd.modbus.registers import asset_registers
from bearingd.modbus.worker import Worker
from bearingd.ports import claim_port

HEADER = struct.Struct(">HHHB")  # transaction, protocol, the length of the unit and all after it, unit
READ = struct.Struct(">BHH")  # function, address, count
READ_FUNCTIONS = (3, 4)  # holding and input registers, which hold the same values
LONGEST_REQUEST = 253
MOST_REGISTERS = 125
ILLEGAL_FUNCTION, ILLEGAL_ADDRESS, ILLEGAL_VALUE = 1, 2, 3

MOST_CLIENTS = 100
IDLE_S = 600.0  # a PLC that loses power leaves its connection open
PAUSE_S = 0.001  # after each answer, so that a client that never waits leaves time for the others and the monitors

Latest = Callable[[], Iterable[Health]]


def listen(settings: ModbusConfig) -> socket.socket:
    return claim_port("modbus", settings.host, settings.port, "modbus")


def serve(settings: ModbusConfig, latest: Latest) -> ExitStack:
    """The port is free again once the result is closed. `latest` is called on another thread, at each read."""
    assets = {slot: asset for asset, slot in settings.slots.items()}
    stack = ExitStack()
    listener = stack.enter_context(listen(settings))
    listener.setblocking(False)
    stack.callback(Worker(partial(_accept, listener, partial(_answer, assets, latest))).close)
    return stack


async def _accept(listener: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    clients: set[asyncio.Task[None]] = set()
    async with asyncio.TaskGroup() as group:
        while True:
            await asyncio.sleep(PAUSE_S)
            with suppress(OSError):
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                clients = {task for task in clients if not task.done()}
                if len(clients) < MOST_CLIENTS:
                    clients.add(group.create_task(_converse(client, answer)))
                else:
                    client.close()


async def _converse(client: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    with suppress(OSError, EOFError), ExitStack() as stack:
        reader, writer = await asyncio.open_connection(sock=client)
        stack.callback(writer.transport.abort)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            async with asyncio.timeout(IDLE_S):
                transaction, protocol, length, unit = HEADER.unpack(await reader.readexactly(HEADER.size))
                if protocol != 0 or not 1 <= length - 1 <= LONGEST_REQUEST:
                    return  # nothing marks where the next request would begin
                reply = answer(await reader.readexactly(length - 1))
                writer.write(HEADER.pack(transaction, protocol, len(reply) + 1, unit) + reply)
                await writer.drain()
            await asyncio.sleep(PAUSE_S)


def _answer(assets: Mapping[int, str], latest: Latest, request: bytes) -> bytes:
    function = request[0]
    if function not in READ_FUNCTIONS:
        return _exception(function, ILLEGAL_FUNCTION)
    _, address, count = READ.unpack(request) if len(request) == READ.size else (function, 0, 0)
    if not 1 <= count <= MOST_REGISTERS:
        return _exception(function, ILLEGAL_VALUE)
    first_slot, offset = divmod(address, REGISTERS_A_SLOT)
    slots = range(first_slot, (address + count - 1) // REGISTERS_A_SLOT + 1)
    if not all(slot in assets for slot in slots):
        return _exception(function, ILLEGAL_ADDRESS)
    newest = {health.asset: health for health in latest()}
    registers = [value for slot in slots for value in asset_registers(newest.get(assets[slot]))]
    return struct.pack(f">BB{count}H", function, 2 * count, *registers[offset : offset + count])


def _exception(function: int, code: int) -> bytes:
    return bytes([function | 0x80, code])
