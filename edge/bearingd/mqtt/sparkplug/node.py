"""The edge node's session: births, deaths, sequence numbers, Rebirth and the primary host."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from bearingd.config.mqtt import SPARKPLUG, SparkplugConfig
from bearingd.diagnostics import Diagnostics
from bearingd.errors import UserError
from bearingd.messages import Event, Health
from bearingd.mqtt.connection import BrokerError, Connection, Incoming, Outgoing, Receipt, TooLargeError
from bearingd.mqtt.publisher import Services
from bearingd.mqtt.sparkplug.device import Device
from bearingd.mqtt.sparkplug.metrics import Reporter, Tag, tags_of
from bearingd.mqtt.sparkplug.names import check_names, tag_name
from bearingd.mqtt.sparkplug.payload_pb2 import Payload
from bearingd.mqtt.sparkplug.primary_host import PrimaryHost
from bearingd.mqtt.sparkplug.wire import DataType, decode, value_of

BD_SEQ = Tag("bdSeq", DataType.INT64)
REBIRTH = Tag("Node Control/Rebirth", DataType.BOOLEAN)
INSTANCE = Tag("Properties/Instance", DataType.STRING)

BD_SEQ_FILE = "sparkplug-bdseq"
BIRTH_GAP_S = 1.0  # several hosts that ask at once share one rebirth
CLOCK_STEP_S = 2.0
LEAVING_S = 2.0


class EdgeNode:
    """Devices are known by their ids, which are the assets' names as `tag_name` gives them."""

    def __init__(self, services: Services, settings: SparkplugConfig) -> None:
        config = services.config
        check_names(config)
        self._services = services
        self._tag_name = partial(tag_name, config)
        self._group = self._tag_name(settings.group)
        self._node = self._tag_name(config.gateway)
        self._assets = {self._tag_name(asset.name): asset.name for asset in config.assets}
        self._devices = {
            self._tag_name(asset.name): Device(
                self._folders(config.vibration_channels(asset)),
                [signal for signal in services.signals if signal.asset == asset.name],
                config.mqtt.commands,
            )
            for asset in config.assets
        }
        self._writable = {self._topic("DCMD", id_): id_ for id_, device in self._devices.items() if device.writable}
        self._host = PrimaryHost(settings.primary_host) if settings.primary_host else None
        sources = {str(index + 1): index for index in range(len(config.sources))}
        self._diagnostics = Reporter(tags_of(Diagnostics, folders={"sources": sources}))
        self._bd_seq_path = config.state_dir / BD_SEQ_FILE
        self._bd_seq: int | None = None
        self._born_at: float | None = None
        self._birth_at = math.inf

    @property
    def may_send(self) -> bool:
        """Data stops as soon as a rebirth is asked for."""
        return self._born_at is not None and self._birth_at == math.inf

    @property
    def waiting_for(self) -> str | None:
        return self._host.waiting_for if self._host else None

    def will(self) -> Outgoing:
        if self._bd_seq is None:
            self._bd_seq = -1
            with suppress(OSError, ValueError):  # kept so that the last run's will does not match this one's birth
                self._bd_seq = int(self._bd_seq_path.read_text())
        self._bd_seq = (self._bd_seq + 1) % 256
        return self._death()

    def connected(self, connection: Connection) -> None:
        self._connection = connection
        self._born_at = None
        self._birth_at = math.inf if self._host else 0.0
        with suppress(OSError):
            self._bd_seq_path.write_text(str(self._bd_seq))
        connection.subscribe([self._topic("NCMD")])
        self._services.commands.subscribe(connection, self._writable, self._topic("DCMD", "+"))
        connection.subscribe([self._topic("NBIRTH"), self._topic("NDEATH")], qos=0)
        if self._host:
            self._host.connected()
            connection.subscribe([self._host.topic])

    def tick(self, now: float) -> float:
        if self.may_send and time.time() - time.monotonic() < self._clock_offset_s - CLOCK_STEP_S:
            self._ask_for_birth()  # live values must be in order of time, so a clock set back starts anew
        if now >= self._birth_at:
            self._birth(now)
        if not self.may_send:
            return self._birth_at
        for id_, device in self._devices.items():
            if now >= device.dies_at:
                self._device_death(id_)
        return min(device.dies_at for device in self._devices.values())

    def send(self, message: Health | Event, receipt: Receipt) -> None:
        id_ = self._tag_name(message.asset)
        device = self._devices[id_] if id_ in self._assets else self._former_device(id_, message)
        is_live_health = isinstance(message, Health) and not message.historical
        if isinstance(message, Health) and is_live_health:
            device.update(message)
        told_by_its_death = is_live_health and device.lost and not device.alive
        if not told_by_its_death:
            if not device.alive:
                self._device_birth(id_)
            payload = _new_payload()
            device.report(payload, message)
            try:
                self._publish_data("DDATA", payload, id_)
            except TooLargeError:
                if is_live_health:  # the host would go on showing the old values, so the node must die
                    raise
                receipt(False)
                return
        self._connection.after_round_trip(receipt)

    def send_diagnostics(self, diagnostics: Diagnostics) -> None:
        payload = _new_payload()
        self._diagnostics.report(payload, diagnostics, payload.timestamp)
        self._publish_data("NDATA", payload)

    def goodbye(self, timeout_s: float) -> None:
        if self._services.config.mqtt.version != "5":
            self._connection.leave(self._death(), timeout_s)
        elif self._connection.settle(timeout_s):
            self._connection.close(with_will=True)

    def receive(self, message: Incoming) -> None:
        if id_ := self._writable.get(message.topic):
            self._written_to(id_, message)
            return
        with suppress(ValueError, RecursionError):
            if self._host and message.topic == self._host.topic:
                if self._host.hear(message.payload):
                    self._follow_host(self._host)
            elif not message.retained and self._born_at is not None and self._calls_for_birth(message):
                self._ask_for_birth()

    def _calls_for_birth(self, message: Incoming) -> bool:
        clones = self._services.clones
        if message.topic == self._topic("NCMD"):
            return _find(message, REBIRTH) is True
        if message.topic == self._topic("NBIRTH"):
            return clones.heard(str(_find(message, INSTANCE) or "not bearingd"))
        if message.topic == self._topic("NDEATH"):  # a clone's, which a host may have taken for ours
            clones.one_left()
            return True
        return False

    def _follow_host(self, host: PrimaryHost) -> None:
        if host.online:
            self._ask_for_birth()
        elif self._born_at is None:
            self._birth_at = math.inf
        else:
            self._connection.discard_queued()
            self.goodbye(LEAVING_S)
            raise BrokerError(f"the primary host {host.name!r} went offline")

    def _written_to(self, id_: str, message: Incoming) -> None:
        device = self._devices[id_]
        take_command = partial(self._services.commands.receive, self._assets[id_], message)
        try:
            written = decode(message.payload)
        except ValueError as error:
            take_command(partial(_malformed, str(error)))
            return
        others = device.take_signals(written, message.retained)
        if others or not message.payload:
            take_command(partial(device.command, others, message.payload, written.HasField("timestamp")))
        if self.may_send and device.alive and not self._connection.busy:  # or else with its next health
            payload = _new_payload()
            device.report_signals(payload)
            self._publish_data("DDATA", payload, id_)

    def _ask_for_birth(self) -> None:
        self._connection.discard_queued()  # what it held is still in the outbox, and is replayed after the births
        self._birth_at = 0.0 if self._born_at is None else self._born_at + BIRTH_GAP_S

    def _birth(self, now: float) -> None:
        services = self._services
        self._born_at = now
        self._birth_at = math.inf
        self._seq = 0
        self._clock_offset_s = time.time() - time.monotonic()
        payload = _new_payload()
        for tag, value in ((BD_SEQ, self._bd_seq), (REBIRTH, False), (INSTANCE, services.clones.token)):
            tag.declare(payload, value, payload.timestamp)
        self._diagnostics.declare(payload, services.diagnostics(), payload.timestamp)
        self._publish("NBIRTH", payload)
        self._devices = {id_: self._devices[id_] for id_ in self._assets}
        for id_, asset in self._assets.items():
            self._devices[id_].update(services.sender.newest_health(asset))
            self._device_birth(id_)
        services.sender.begin(now)

    def _former_device(self, id_: str, message: Health | Event) -> Device:
        """For the backlog of a removed or renamed asset. Only its messages can say what channels it had."""
        device = self._devices.get(id_)
        channels = self._folders(message.channels) if isinstance(message, Health) else {}
        if device is None or not channels.keys() <= device.channels.keys():
            if device and device.alive:
                self._device_death(id_)
            device = self._devices[id_] = Device(channels, [], commands=False, former=True)
        return device

    def _device_birth(self, id_: str) -> None:
        payload = _new_payload()
        self._devices[id_].birth(payload)
        self._publish("DBIRTH", payload, id_)

    def _device_death(self, id_: str) -> None:
        self._devices[id_].die()
        self._publish("DDEATH", _new_payload(), id_)

    def _death(self) -> Outgoing:
        payload = Payload()
        payload.metrics.add(name=BD_SEQ.name, datatype=BD_SEQ.datatype, long_value=self._bd_seq)
        return Outgoing(self._topic("NDEATH"), payload.SerializeToString(), qos=1)

    def _publish_data(self, verb: str, payload: Payload, *device: str) -> None:
        if payload.metrics:
            self._publish(verb, payload, *device)

    def _publish(self, verb: str, payload: Payload, *device: str) -> None:
        payload.seq = self._seq
        self._connection.publish(Outgoing(self._topic(verb, *device), payload.SerializeToString(), qos=0))
        self._seq = (self._seq + 1) % 256

    def _topic(self, verb: str, *device: str) -> str:
        return "/".join((SPARKPLUG, self._group, verb, self._node, *device))

    def _folders(self, channels: Iterable[str]) -> dict[str, str]:
        return {self._tag_name(channel): channel for channel in channels}


def _new_payload() -> Payload:
    return Payload(timestamp=round(time.time() * 1000))


def _find(message: Incoming, tag: Tag) -> object:
    return next((value_of(metric) for metric in decode(message.payload).metrics if metric.name == tag.name), None)


def _malformed(why: str) -> NoReturn:
    raise UserError(f"malformed command: {why}")
