"""One link to the broker: a thread that connects, sends, listens and connects again."""

import math
import os
import random
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable

import structlog
from msgspec.structs import replace

from bearingd.config import Config
from bearingd.config.mqtt import MqttConfig
from bearingd.diagnostics import BrokerState, Diagnostics
from bearingd.errors import ConfigError, needs_extra
from bearingd.messages import Change
from bearingd.mqtt import limits
from bearingd.mqtt.clones import Clones
from bearingd.mqtt.commands import CommandInbox, OnCommand
from bearingd.mqtt.connection import BrokerError, Connection, Incoming, connect
from bearingd.mqtt.json_topics import JsonPublisher
from bearingd.mqtt.login import read_password, tls_context
from bearingd.mqtt.publisher import Publisher, Services
from bearingd.mqtt.sender import Sender
from bearingd.mqtt.subscriptions import SignalSubscriptions
from bearingd.signals import OnChange, Signal
from bearingd.storage.records import Backlog, Entry

log = structlog.get_logger()

STALLED_S = 3.0  # longer than a satellite link's round trip; past it, messages wait on the disk and not in a socket
RETRY_SHARE = 0.2  # of the outage so far: a short one ends quickly, and a long one costs little
RETRY_RANGE_S = (0.25, 30.0)
STEADY_S = 30.0  # a connection that ends sooner has not ended the outage
BRIEF_SESSIONS = 4  # so many in a row, with a fixed client id, suggest two clients that push each other off
ECHO_S = 3.0  # for the broker to return the first message of a session
FLUSH_S = 0.25  # at a stop, for the live messages that a limit is holding back
GOODBYE_S = 0.6  # with that, within the second that a stop may take


class Uplink:
    """`mqtt` is this connection's settings. Its diagnostics report the `gateway_state`, of all connections."""

    def __init__(
        self,
        config: Config,
        mqtt: MqttConfig,
        backlog: Backlog,
        on_command: OnCommand,
        on_change: OnChange,
        signals: Iterable[Signal],
        gateway_state: Callable[[], BrokerState],
    ) -> None:
        self.state = BrokerState(connected=False, problem=None, connects=0, name_conflict=False)
        self._config = mqtt
        read_password(mqtt)  # a bad secret is an error now, and not a retry for ever
        tls_context(mqtt)
        self._on_change = on_change
        self._gateway_state = gateway_state
        # Its own for each process, so that two gateways with one name do not push each other off the broker.
        self._client_id = mqtt.client_id or f"bearingd-{config.gateway}-{secrets.token_hex(3)}"
        self._publish_limit = limits.publish_limit(config)
        self._overload = limits.overload(config)
        self._sender = Sender(config, backlog, mqtt.sparkplug.overlap_seconds if mqtt.sparkplug else 0.0)
        self._subscriptions = SignalSubscriptions(signals)
        self._clones = Clones(config.gateway, self._report)
        self._diagnostics: Diagnostics | None = None
        commands = CommandInbox(on_command, on_change)
        services = Services(config, backlog, self._sender, signals, commands, self._clones, lambda: self._diagnostics)
        self._publisher = _publisher(services, mqtt)
        self._brief_sessions = 0
        self._closing = threading.Event()
        self._wake_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        weakref.finalize(self, os.close, self._wake_fd).atexit = False
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> float:
        """Returns by when it should have said goodbye. A look-up or handshake that hangs is left behind."""
        self._closing.set()
        self._wake()
        return time.monotonic() + FLUSH_S + GOODBYE_S + 0.1

    def join(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(deadline - time.monotonic())

    def offer(self, entries: list[Entry]) -> None:
        if entries:
            self._sender.offer(entries, time.monotonic())
            self._wake()

    def publish_diagnostics(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._wake()

    def _wake(self) -> None:
        os.eventfd_write(self._wake_fd, 1)

    def _report(self, change: Change) -> None:
        self._on_change(None, change)

    def _run(self) -> None:
        outage_began = time.monotonic()
        while not self._closing.is_set():
            attempt_began = time.monotonic()
            earlier_connects = self.state.connects
            try:
                self._connect_and_serve()
                problem = None
            except (BrokerError, ConfigError) as error:
                problem = str(error)
            except Exception as error:  # this thread must outlive any fault, or nothing would ever be sent again
                problem = f"internal error: {type(error).__name__}"
                if problem != self.state.problem:
                    log.exception("the link to the broker failed")
            self._subscriptions.disconnected()
            self._clones.renew()
            if self.state.connects > earlier_connects:
                steady = time.monotonic() - attempt_began >= STEADY_S
                self._brief_sessions = 0 if steady else self._brief_sessions + 1
                if steady or not earlier_connects:
                    outage_began = time.monotonic()
            self._set_state(False, problem)
            shortest_s, longest_s = RETRY_RANGE_S
            pause_s = min(max(RETRY_SHARE * (time.monotonic() - outage_began), shortest_s), longest_s)
            self._closing.wait(pause_s * random.uniform(0.5, 1))  # so that a fleet does not return all at once

    def _connect_and_serve(self) -> None:
        connection = connect(self._config, self._client_id, self._publisher.will, self._publish_limit)
        try:
            self._publisher.connected(connection)
            self._subscriptions.connected(connection)
            self._serve(connection)
        finally:
            connection.drop()

    def _serve(self, connection: Connection) -> None:
        publisher = self._publisher
        sent_diagnostics = None
        is_json = self._config.sparkplug is None
        reports_refusals = is_json and connection.reports_refusals  # Sparkplug's data is QoS 0, which has no answer
        ready_at = connected_at = time.monotonic()
        leave_by = math.inf
        while True:
            leaving = self._closing.is_set()
            now = time.monotonic()
            stalled = connection.unanswered_s(now) > STALLED_S
            wake_at = now + STALLED_S if stalled else publisher.tick(now)
            if now - connected_at >= STEADY_S:
                self._brief_sessions = 0
            if publisher.waiting_for:
                ready_at = now
            # Until our own first message comes back, an ACL may be discarding all that the broker acknowledges.
            unproven = not (self._clones.echoed or reports_refusals)
            echo_is_late = now - ready_at > ECHO_S
            awaiting_echo = is_json and unproven and not echo_is_late
            may_send = publisher.may_send and not awaiting_echo
            if awaiting_echo:
                wake_at = ready_at + ECHO_S
            if may_send:
                wake_at = min(wake_at, self._sender.pump(now, connection, publisher.send, stalled))
            self._set_state(True, self._trouble(connection, stalled, unproven and echo_is_late))
            diagnostics = self._diagnostics
            if may_send and not stalled and diagnostics and diagnostics is not sent_diagnostics:
                sent_diagnostics = diagnostics
                publisher.send_diagnostics(replace(diagnostics, broker=self._gateway_state()))
            if leaving:
                leave_by = min(leave_by, now + FLUSH_S)
                if not connection.busy or now >= leave_by:
                    break
            self._subscriptions.tick(now)
            connection.wait(min(wake_at, leave_by) - now, self._wake_fd, self._hear)
        publisher.goodbye(GOODBYE_S)

    def _hear(self, message: Incoming) -> None:
        self._subscriptions.receive(message)
        self._publisher.receive(message)

    def _trouble(self, connection: Connection, stalled: bool, unheard: bool) -> str | None:
        if stalled:
            return "the broker is slow to answer; messages wait in the outbox"
        if problem := connection.refusal or self._publisher.waiting_for:
            return problem
        if unheard:
            return "the broker does not return this gateway's own messages, and may be discarding them: check its ACL"
        return self._overload

    def _set_state(self, connected: bool, problem: str | None) -> None:
        old = self.state
        conflict = self._clones.problem
        if self._config.client_id and self._brief_sessions >= BRIEF_SESSIONS:
            conflict = f"the connection keeps being cut: does another gateway use client_id {self._client_id!r}?"
            if not old.name_conflict:
                self._report(Change("gateway", None, "name_conflict", conflict))
        problem = conflict or problem
        if (connected, problem) == (old.connected, old.problem):
            return
        is_new_connection = connected and not old.connected
        self.state = BrokerState(connected, problem, old.connects + is_new_connection, conflict is not None)
        if problem and problem != old.problem:
            log.warning(problem)
        elif connected and not problem:
            log.info("connected to the broker", address=self._config.address)


def _publisher(services: Services, mqtt: MqttConfig) -> Publisher:
    if mqtt.sparkplug is None:
        return JsonPublisher(services)
    with needs_extra("sparkplug"):
        from bearingd.mqtt.sparkplug.node import EdgeNode
    return EdgeNode(services, mqtt.sparkplug)
