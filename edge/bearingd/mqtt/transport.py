"""The socket to the broker: the login, and packets in and out. One thread drives it.

paho only speaks the protocol here. Its own thread, queue and retries are not used, and each connection has a new
client: what was not confirmed is sent again from the outbox, marked as historical, and never from memory.
"""

import os
import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from bearingd.config.mqtt import MqttConfig
from bearingd.mqtt.limits import BrokerLimits
from bearingd.mqtt.login import explain_failure, read_password, tls_context

CONNECT_TIMEOUT_S = 10.0  # for each of TCP, TLS and the login, on a slow mobile link
# A broker announces its limits only after the login, and refuses a login whose will is beyond them.
WILL_CHANGES: dict[str, dict[str, Any]] = {"QoS not supported": {"qos": 0}, "Retain not supported": {"retain": False}}


class BrokerError(Exception):
    """The connection failed or ended. The text is for the user, and holds no secret."""


class ProtocolError(BrokerError):
    """The broker was reached, and answered as one might that does not know this version of MQTT."""


class WillError(BrokerError):
    def __init__(self, text: str, change: dict[str, Any]) -> None:
        super().__init__(text)
        self.change = change  # to the will's fields, that would get it accepted


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False


class Incoming(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


Will = Callable[[], Outgoing]  # asked for only once a CONNECT is sure to be sent
Answer = tuple[int, list[ReasonCode]]  # a packet's id, and the verdict on each of its topics


class Transport:
    """Connects and logs in, or raises BrokerError. Each method that sends returns the packet's id."""

    def __init__(self, config: MqttConfig, client_id: str, will: Will | None) -> None:
        self.config = config
        self.limits = BrokerLimits()
        self._corked = False
        self._answers: list[Answer] = []
        self._incoming: list[Incoming] = []
        self._login: ReasonCode | None = None
        self._farewell: ReasonCode | None = None
        self._client = self._new_client(client_id, will)
        try:
            self._log_in()
        except BaseException:
            self.drop()
            raise

    def publish(self, message: Outgoing) -> int:
        self._cork(True)
        if message.qos and self._client.on_publish is None:  # not sooner, as paho also calls it, at a cost, for QoS 0
            self._client.on_publish = lambda _c, _u, mid, reason, _p: self._answers.append((mid, [reason]))
        return self._client.publish(*message).mid

    def subscribe(self, topics: list[tuple[str, int]]) -> int | None:
        """None if the socket has closed."""
        return self._client.subscribe(topics)[1]

    def unsubscribe(self, topic: str) -> int | None:
        return self._client.unsubscribe(topic)[1]

    def exchange(self, timeout_s: float, wake_fd: int | None = None) -> tuple[list[Incoming], list[Answer]]:
        """Sleeps until there is traffic or the eventfd `wake_fd` is written, and returns what has come."""
        self._cork(False)
        if (sock := self._client.socket()) is not None:
            keepalive_s = self._client.keepalive or self.config.keepalive_seconds  # the broker may have set its own
            self._poll(sock, min(timeout_s, keepalive_s / 4), wake_fd)  # often enough for paho to ping in time
        arrived = (self._incoming, self._answers)
        self._incoming = []
        self._answers = []
        return arrived

    def require_open(self) -> None:
        if self._client.socket() is None:
            why = f": {str(self._farewell).lower()}" if self._farewell else ""
            raise BrokerError(f"lost the connection to {self.config.address}{why}")

    def close(self, with_will: bool) -> None:
        self._client.disconnect(ReasonCode(PacketTypes.DISCONNECT, identifier=4 if with_will else 0))
        self.drop()

    def drop(self) -> None:
        if (sock := self._client.socket()) is not None:
            sock.close()

    def _new_client(self, client_id: str, will: Will | None) -> Client:
        config = self.config
        protocol = MQTTProtocolVersion.MQTTv5 if config.version == "5" else MQTTProtocolVersion.MQTTv311
        client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False)
        client.connect_timeout = CONNECT_TIMEOUT_S
        if config.username is not None:
            client.username_pw_set(config.username, read_password(config))
        if context := tls_context(config):
            client.tls_set_context(context)
        client.max_inflight_messages = 0  # paho's limit knows nothing of the broker's

        def opened(client: Client, _: Any, sock: Any) -> None:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if will:
                client.will_set(*will())

        def heard(_client: Client, _: Any, message: MQTTMessage) -> None:
            self._incoming.append(Incoming(message.topic, bytes(message.payload), bool(message.retain)))

        def logged_in(_client: Client, _: Any, _flags: Any, reason: ReasonCode, connack: Properties | None) -> None:
            self._login = reason
            self.limits = BrokerLimits.announced(connack)

        def disconnected(_client: Client, _: Any, flags: Any, reason: ReasonCode, _properties: Any) -> None:
            self._farewell = reason if flags.is_disconnect_packet_from_server else None

        client.on_socket_open = opened
        client.on_message = heard
        client.on_connect = logged_in
        client.on_disconnect = disconnected
        client.on_subscribe = lambda _c, _u, mid, reasons, _p: self._answers.append((mid, reasons))
        client.on_unsubscribe = lambda _c, _u, mid, _reasons, _p: self._answers.append((mid, []))
        return client

    def _log_in(self) -> None:
        config = self.config
        try:
            self._client.connect(config.host, config.port, config.keepalive_seconds)
        except OSError as error:
            raise BrokerError(explain_failure(error, config)) from None
        deadline = time.monotonic() + min(CONNECT_TIMEOUT_S, config.keepalive_seconds)
        while self._login is None and self._client.socket() and time.monotonic() < deadline:
            self.exchange(deadline - time.monotonic())
        if self._login is None and time.monotonic() >= deadline:
            raise ProtocolError(f"{config.address} accepts connections but does not answer: is it an MQTT broker?")
        if self._login is None:
            advice = "does it need a client certificate" if config.tls else "does it need tls = true"
            raise ProtocolError(f"{config.address} hung up before the login: is it restarting, or {advice}?")
        refused = f"{config.address} refused the login: {str(self._login).lower()}"
        if change := WILL_CHANGES.get(str(self._login)):
            raise WillError(refused, change)
        if self._login == "Unsupported protocol version":
            raise ProtocolError(refused)
        if self._login.is_failure:
            raise BrokerError(refused)

    def _cork(self, corked: bool) -> None:
        """What is published between two waits shares packets, and wakes the broker once."""
        if corked != self._corked and isinstance(sock := self._client.socket(), socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corked)
            self._corked = corked

    def _poll(self, sock: Any, timeout_s: float, wake_fd: int | None) -> None:
        client = self._client
        decrypted = isinstance(sock, ssl.SSLSocket) and sock.pending()
        poller = select.poll()
        poller.register(sock, select.POLLIN | (select.POLLOUT if client.want_write() else 0))
        if wake_fd is not None:
            poller.register(wake_fd, select.POLLIN)
        ready = dict(poller.poll(0 if decrypted else max(timeout_s, 0) * 1000))
        if wake_fd in ready:
            os.eventfd_read(wake_fd)
        if decrypted or ready.get(sock.fileno(), 0) & ~select.POLLOUT:
            client.loop_read()
        if client.want_write():
            client.loop_write()
        client.loop_misc()


def log_in(config: MqttConfig, client_id: str, will: Will | None) -> Transport:
    """Unless the config says which, asks for MQTT 5 first: there a broker must say when it refuses a message."""
    if config.version is None:
        with suppress(ProtocolError):
            return log_in(replace(config, version="5"), client_id, will)
    changes: dict[str, Any] = {}
    changed_will = will and (lambda: will()._replace(**changes))
    while True:
        try:
            return Transport(config, client_id, changed_will)
        except WillError as error:
            if error.change.keys() <= changes.keys():
                raise
            changes |= error.change
