"""Plays a machine's life to a real daemon, and prints what a subscriber receives."""

import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import click
import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from bearingd.demo.broker import start_broker
from bearingd.errors import UserError
from bearingd.messages import DEFECTS, Event, Health
from bearingd.samples import Floats
from bearingd.simulator import Machine, Simulator, life
from bearingd.sources.virtual import PtySensor
from bearingd.web.verdict import status_line
from bearingd.web.wording import words

LIFE_S = 60.0
LAST_MESSAGES = 5  # shown after the alarm
ONLY_WARNED_OF = ("lubrication", "flow")
G_PER_COUNT = 0.001
COLOURS = {"learning": None, "ok": "green", "warning": "yellow", "alarm": "red"}

CONFIG = """\
gateway = "demo"
state_dir = "state"

[mqtt]
port = {broker_port}
version = "3.1.1"

[web]
port = {page_port}

[[source]]
type = "serial"
port = "{device}"
rate = {machine.rate_hz}
channels = ["vertical", "horizontal", "axial"]
direction = ["radial", "radial", "axial"]
g_per_count = {g_per_count}

[[asset]]
name = "pump-drive-end"
bearing = "6205"
learn_seconds = 10
persistence_seconds = {persistence_s}
"""
DIRECT_DRIVE = "rpm = {machine.rpm}\n"
GEARBOX = """\
machine = "pump"
shaft = "input"

[[machine]]
name = "pump"
rpm = {machine.rpm}

[[machine.shaft]]
name = "input"

[[machine.shaft]]
name = "output"
teeth = [{machine.gear_teeth}, 57]
"""


class AgeingMachine:
    """It stays new until `start_ageing`, however long the daemon's kernels take to compile."""

    def __init__(self, fault: str, seed: int) -> None:
        self.machine = Machine()
        self.age_s = 0.0
        self._ageing = False
        self._fault = fault
        self._simulator = Simulator(self.machine, seed)

    def start_ageing(self) -> None:
        self._ageing = True

    def read(self, samples: int) -> Floats:
        if self._ageing:
            self.age_s += samples / self.machine.rate_hz
        return self._simulator.read(samples, life(min(self.age_s / LIFE_S, 1.0), self._fault))


def config_text(fault: str, machine: Machine, device: str, broker_port: int, page_port: int) -> str:
    template = CONFIG + (GEARBOX if fault == "gear" else DIRECT_DRIVE)
    ports = {"broker_port": broker_port, "page_port": page_port}
    persistence_s = 1 if fault in ONLY_WARNED_OF else 2.5  # these two wait for an hour by default
    return template.format(
        device=device, machine=machine, g_per_count=G_PER_COUNT, persistence_s=persistence_s, **ports
    )


def is_final(health: Health, fault: str) -> bool:
    """Whether the trouble is named, and as severe as it will get."""
    if fault in DEFECTS:
        return health.condition == "alarm" and health.fault == fault
    named = any(finding.kind == fault for finding in health.findings)
    return named and (health.condition == "alarm" or fault in ONLY_WARNED_OF)


def run_demo(fault: str, seed: int, *, jsonl: bool, stay: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pump = AgeingMachine(fault, seed)
    broker_port, page_port = _free_ports()
    with ExitStack() as stack:
        start_broker(broker_port)
        sensor = PtySensor(pump.read, pump.machine.rate_hz, G_PER_COUNT)
        sensor.start()
        stack.callback(sensor.stop)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bearingd-demo-")))
        config = folder / "bearingd.toml"
        log = folder / "daemon.log"
        config.write_text(config_text(fault, pump.machine, sensor.device, broker_port, page_port))
        command = [sys.executable, "-m", "bearingd", "run", "--config", str(config)]
        daemon = stack.enter_context(subprocess.Popen(command, stderr=stack.enter_context(log.open("w"))))
        stack.callback(daemon.terminate)
        click.echo(
            f"Sensor  {sensor.device}: a pump on a 6205 bearing; its trouble will be: {words(fault)}\n"
            f"Broker  mosquitto_sub -p {broker_port} -v -t 'bearingd/#'\n"
            "Starting the daemon (the first start compiles its kernels) ...",
            err=True,
        )
        final_messages = 0
        for number, message in enumerate(_received(broker_port, daemon)):
            if number == 0:
                _announce_page(page_port)
            if health := _show(message, jsonl):
                if health.status == "running":
                    pump.start_ageing()
                final_messages += is_final(health, fault)
            if final_messages > LAST_MESSAGES and not stay:
                return
            if pump.age_s > 2 * LIFE_S and not final_messages:
                raise UserError(f"the simulated machine's trouble ({words(fault)}) was not reported as it should be")
        raise UserError(f"the daemon stopped:\n{log.read_text()}")


def _announce_page(port: int) -> None:
    """Once it has answered. The daemon listens before it publishes anything."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/")
        connection.getresponse().read()
    click.echo(f"Page    http://127.0.0.1:{port}/\n", err=True)


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _received(port: int, daemon: "subprocess.Popen[bytes]") -> Iterator[MQTTMessage]:
    """Each asset message, for as long as the daemon lives."""
    inbox: list[MQTTMessage] = []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: inbox.append(message)
    client.connect("127.0.0.1", port)
    client.subscribe("bearingd/demo/+/+", qos=1)
    while daemon.poll() is None:
        client.loop(0.5)
        yield from inbox
        inbox.clear()


def _show(message: MQTTMessage, jsonl: bool) -> Health | None:
    if message.topic.endswith("/event"):
        event = msgspec.json.decode(message.payload, type=Event)
        click.secho(
            f"{event.time[11:19]} event: {event.kind} {event.after or 'cleared'}: {event.reason}", bold=True, err=jsonl
        )
        return None
    health = msgspec.json.decode(message.payload, type=Health)
    line = click.style(f"{health.time[11:19]} {status_line(health)}", fg=COLOURS[health.condition])
    click.echo(message.payload if jsonl else line)
    return health
