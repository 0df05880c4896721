"""The Modbus threads' processor time, polling a simulated drive and answering a client."""

import socket
import struct
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from bearingd.modbus import Polling
from bearingd.modbus.server import serve
from bearingd.signals import Signals
from tests.support import free_port, wait_for
from tests.support.messages import health
from tests.support.modbus import Drive
from tests.support.uplink import configure

ROUNDS = 5
READS = 1000


def newest_clock():
    *_, thread = (thread for thread in threading.enumerate() if thread.name == "modbus")
    return time.pthread_getcpuclockid(thread.ident)


def gateway(count):
    """Each asset has a speed register of its own, and a slot."""
    names = [f"a{number}" for number in range(count)]
    settings = {"port": free_port(), "slots": {name: slot for slot, name in enumerate(names, 1)}}
    latest = [health(asset=name) for name in names]
    with tempfile.TemporaryDirectory() as folder, Drive() as drive:
        drive.registers |= dict.fromkeys(range(count), 1480)
        speeds = {name: {"modbus": "127.0.0.1", "port": drive.port, "address": i} for i, name in enumerate(names)}
        config = configure(Path(folder), 1, assets=names, modbus=settings, signals=lambda name: {"speed": speeds[name]})
        with closing(Polling(Signals(config, print))) as polling, serve(config.modbus, lambda: latest):
            serving = newest_clock()
            polling.start()
            clock = newest_clock()
            wait_for(lambda: len(drive.requests) >= count)
            before = time.clock_gettime(clock)
            wait_for(lambda: len(drive.requests) >= (ROUNDS + 1) * count)
            polled = time.clock_gettime(clock)
            idle = time.clock_gettime(serving)
            with socket.create_connection(("127.0.0.1", settings["port"])) as plc:
                for number in range(READS):
                    plc.sendall(struct.pack(">HHHBBHH", number, 0, 6, 1, 3, 100 * count, 32))
                    plc.recv(73, socket.MSG_WAITALL)
            read_ms = 1000 * (time.clock_gettime(serving) - idle) / READS
    return (
        f"polling {1000 * (polled - before) / ROUNDS:.1f} ms of processor a second, {read_ms:.2f} ms a read of a slot"
    )


def measure():
    for count in (1, 128):
        yield f"Modbus, {count} assets", gateway(count)


if __name__ == "__main__":
    for figure, value in measure():
        print(f"{figure}: {value}")
