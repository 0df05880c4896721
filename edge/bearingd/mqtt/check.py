"""Tries the broker for `bearingd check`, without disturbing a running daemon."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing

from bearingd.config import Config
from bearingd.config.mqtt import MqttConfig
from bearingd.errors import UserError, needs_extra
from bearingd.messages import Change
from bearingd.mqtt.connection import BrokerError, Connection, Outgoing, connect
from bearingd.mqtt.json_topics import topic_root
from bearingd.mqtt.limits import overload
from bearingd.mqtt.sparkplug.names import check_names
from bearingd.mqtt.subscriptions import SignalSubscriptions
from bearingd.signals import Signal, Signals

LISTEN_S = 3.0  # for signals, which most PLCs publish every second or two
SUBSCRIBE_S = 20.0  # several hundred topics, at the rate that brokers allow


class BrokerRefusal(UserError):
    """The broker could not be reached, or did not allow something."""


def probe(config: Config, ids_in_use: bool = True) -> str:
    """A line that says what worked, or UserError with the cause.

    With `ids_in_use` it takes a client id of its own, since a broker would drop the daemon for a second use of one.
    """
    mqtt = config.mqtt
    if mqtt.sparkplug:
        with needs_extra("sparkplug"):
            import bearingd.mqtt.sparkplug.wire  # noqa: F401
        check_names(config)
    if problem := overload(config):
        raise UserError(problem)
    complaints: list[Change] = []
    subscriptions = SignalSubscriptions(Signals(config, lambda _, change: complaints.append(change)))
    try:
        with _connected(mqtt, ids_in_use) as connection:
            heard = _listen(connection, subscriptions, lambda: bool(complaints))
            if not mqtt.sparkplug:  # its namespace has no room for a trial message
                heard += _try_publishing(connection, topic_root(config.gateway))
        if json_beside := mqtt.json_beside_sparkplug:
            with _connected(json_beside, ids_in_use) as connection:
                heard += _try_publishing(connection, topic_root(config.gateway))
    except BrokerError as error:
        raise BrokerRefusal(str(error)) from None
    if complaints:
        raise UserError(complaints[0].reason)
    how = (" over TLS" if mqtt.tls else "") + (f" as {mqtt.username}" if mqtt.username else "")
    return "; ".join([f"connected to {mqtt.address}{how}", *heard])


def _connected(mqtt: MqttConfig, ids_in_use: bool) -> closing[Connection]:
    fixed_id = None if ids_in_use else mqtt.client_id
    return closing(connect(mqtt, fixed_id or f"bearingd-check-{secrets.token_hex(4)}"))


def _listen(connection: Connection, subscriptions: SignalSubscriptions, failed: Callable[[], bool]) -> list[str]:
    awaited = subscriptions.signals
    subscriptions.connected(connection)
    connection.settle(SUBSCRIBE_S, subscriptions.receive)
    deadline = time.monotonic() + LISTEN_S
    while (now := time.monotonic()) < deadline and not failed() and any(s.value(now) is None for s in awaited):
        connection.wait(deadline - now, hear=subscriptions.receive)
    if connection.refusal:
        raise BrokerError(connection.refusal)
    return [_in_words(signal, signal.value(now)) for signal in awaited]


def _in_words(signal: Signal, value: float | None) -> str:
    heard = f"not heard in {LISTEN_S:g} s" if value is None else f"is {value:g}"
    return f"{signal.asset} {signal.kind} {heard}"


def _try_publishing(connection: Connection, root: str) -> list[str]:
    """MQTT 5 tells of a refusal, and AWS IoT hangs up. Gateways ignore a message with no token on this topic."""
    advice = f"its ACL must let this user write to {root}/#, and retain there (on AWS IoT, iot:RetainPublish)"
    try:
        connection.publish(Outgoing(f"{root}/instance", b"", retain=True))  # being empty, it is not kept
        connection.settle(LISTEN_S)
    except BrokerError as error:
        raise BrokerError(f"{error} at a trial message; {advice}") from None
    if connection.refusal:
        raise BrokerError(f"{connection.refusal}; {advice}")
    if connection.limits.retain:
        return []
    return ["it retains nothing, so a subscriber sees an asset only from its next message"]
