"""A Modbus TCP server that stands for a drive, and an independent client. Neither uses pymodbus."""

import re
import socket
import socketserver
import struct
import subprocess
import threading
import time
from contextlib import suppress

from tests.support.broker import program

TABLES = {1: "coils", 2: "discrete_inputs", 3: "registers", 4: "input_registers"}


class Drive:
    """`with Drive() as drive: drive.registers[10] = 1480`. While `frozen` it takes requests and answers none.

    `exceptions` makes it a serial gateway: by unit, the code that it answers with, and after how many seconds.
    """

    def __init__(self, port=0, unit=1):
        self.coils, self.discrete_inputs, self.registers, self.input_registers = {}, {}, {}, {}
        self.exceptions = {}
        self.unit, self.frozen, self.requests, self.connections = unit, False, [], []
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", port), self._serve, bind_and_activate=False)
        self._server.allow_reuse_address = self._server.daemon_threads = True
        self._server.server_bind()
        self._server.server_activate()
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _serve(self, connection, *_):
        self.connections.append(connection)
        with suppress(OSError):
            while len(request := connection.recv(12, socket.MSG_WAITALL)) == 12:
                transaction, _, _, unit, function, address, count = struct.unpack(">HHHBBHH", request)
                self.requests.append((function, address, count))
                if unit in self.exceptions:
                    code, delay_s = self.exceptions[unit]
                    time.sleep(delay_s)
                    connection.sendall(struct.pack(">HHHBBB", transaction, 0, 3, unit, function | 0x80, code))
                elif unit == self.unit and not self.frozen:
                    reply = self._reply(function, address, count)
                    connection.sendall(struct.pack(">HHHB", transaction, 0, len(reply) + 1, unit) + reply)

    def _reply(self, function, address, count):
        values = [getattr(self, TABLES[function]).get(address + i) for i in range(count)]
        if None in values:
            return bytes([function | 0x80, 2])
        if function <= 2:
            return bytes([function, 1, sum(bit << i for i, bit in enumerate(values))])
        return struct.pack(f">BB{count}H", function, 2 * count, *(value & 0xFFFF for value in values))

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class ModbusRefusal(Exception):
    pass


def mbpoll(port, address, count=1, table="4", unit=1, write=()):
    """Debian's mbpoll, once. Tables are its own: 0 coils, 3 input and 4 holding registers. Values come back signed."""
    options = ["-m", "tcp", "-p", port, "-a", unit, "-t", table, "-0", "-r", address, "-1", "-o", 10]
    command = [program("mbpoll"), *options, *(() if write else ("-c", count)), "127.0.0.1", *write]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise ModbusRefusal(done.stderr)
    values = map(int, re.findall(r"^\[\d+\]:\s+(\d+)", done.stdout, re.MULTILINE))
    return [value - 0x10000 * (value >= 0x8000) for value in values]
