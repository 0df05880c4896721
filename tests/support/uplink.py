"""An uplink on a real store, as the daemon wires them, and a link to the broker that can be cut or narrowed."""

import json
import socket
import threading
import time
from contextlib import suppress

from bearingd.config import load_config
from bearingd.mqtt import Uplinks
from bearingd.signals import Signals
from bearingd.storage.store import Store
from tests.support.messages import event, health

SOURCE = """
[[source]]
type = "serial"
port = "/dev/null"
rate = 25600
g_per_count = 0.001
"""


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


def configure(folder, port, gateway="hall", assets=("pump",), signals=None, channels="vha", modbus=None, **mqtt):
    folder.mkdir(exist_ok=True)
    mqtt = {"port": port, "backlog_delay_seconds": 0} | mqtt
    lines = [f"gateway = {toml(gateway)}", 'state_dir = "."', f"mqtt = {toml(mqtt)}"]
    lines += [f"modbus = {toml(modbus)}"] * (modbus is not None)
    lines += [SOURCE, channel_list := f"channels = {toml(list(channels))}"]
    for name in assets:
        lines += ["[[asset]]", f"name = {toml(name)}", channel_list]
        own = signals(name) if callable(signals) else signals or {}
        lines += [f"{kind} = {toml(signal)}" for kind, signal in own.items()]
    (folder / "bearingd.toml").write_text("\n".join(lines))
    return load_config(folder / "bearingd.toml")


class Gateway:
    """Records what the uplink hands to the daemon in `commands` and `changes`."""

    def __init__(self, folder, port, **settings):
        self.config = configure(folder, port, **settings)
        self.commands, self.changes = [], []
        self.store = Store(folder, self.config.storage.outbox_messages)
        self.signals = Signals(self.config, self._on_change)
        self.uplink = Uplinks(self.config, self.store, self._on_command, self._on_change, self.signals)
        self.seq, self._offered = self.store.last_seq("pump"), threading.Event()
        self.store.start(self._offer, lambda _: None)

    def _on_command(self, asset, command):
        self.commands.append((asset, command))

    def _on_change(self, asset, change):
        self.changes.append((asset, change))

    def _offer(self, entries):
        self.uplink.offer(entries)
        self._offered.set()

    def start(self):
        self.uplink.start()
        return self

    def submit(self, *messages):
        """Commits and offers them now, without the store's one-second spacing."""
        for message in messages:
            self.store.submit(message.asset, [message])
        self._offered.clear()
        self.store._hurry.set()
        self.store.send()
        assert self._offered.wait(30)

    def report(self, count=1, **changes):
        """The asset's next health messages."""
        self.seq += count
        self.submit(*(health(seq, **changes) for seq in range(self.seq - count + 1, self.seq + 1)))

    def happen(self, number=1, **changes):
        self.submit(event(number, **changes))

    @property
    def waiting(self):
        if self.config.mqtt.json_beside_sparkplug:  # what two readers have taken is known only from a commit
            self.store._hurry.set()
            self.store.send()
        return self.store.outbox_state().waiting

    @property
    def connected(self):
        return self.uplink.state().connected

    @property
    def problem(self):
        return self.uplink.state().problem or ""

    def reasons(self, kind):
        return [change.reason for _, change in self.changes if change.kind == kind]

    def close(self):
        self.uplink.close()
        self.store.close()


class Link:
    """Forwards a loopback port to the broker.

    While `swallowing`, what the gateway sends is silently lost. While not `flowing`, it is held back.
    """

    def __init__(self, broker_port, bytes_per_s=None):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.up, self.swallowing = self._listener.getsockname()[1], True, False
        self._broker_port, self._bytes_per_s, self._ends = broker_port, bytes_per_s, []
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.up = self.swallowing = False
        while self._ends:
            with self._ends.pop() as end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if not self.up:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._broker_port))
                self._ends += [near, far]
                threading.Thread(target=self._pump, args=(near, far, True), daemon=True).start()
                threading.Thread(target=self._pump, args=(far, near, False), daemon=True).start()

    def _pump(self, source, sink, outbound):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(4096):
                self.flowing.wait(30)
                if outbound and self._bytes_per_s:
                    time.sleep(len(data) / self._bytes_per_s)
                if not (outbound and self.swallowing):
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
