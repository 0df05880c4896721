"""What brokers allow: the limits that they announce when a client connects, and the rates that they only enforce."""

import math
import re
from collections import deque
from typing import NamedTuple

from paho.mqtt.properties import Properties

from bearingd.config import Config

CLOUD_HOST = re.compile(r".*\.(iot(-fips)?\.[\w-]+\.amazonaws\.com(\.cn)?|eventgrid\.azure\.net)\.?", re.IGNORECASE)
CLOUD_PUBLISHES = 100  # a second, at AWS IoT and Azure Event Grid; AWS discards the rest, at QoS 0 in silence
AZURE_REQUESTS = 5  # subscribes and unsubscribes a second, at Azure Event Grid
TOPICS_A_SUBSCRIBE = 8  # the most that AWS IoT takes in one packet
WINDOW_S = 1.02  # the broker's second, with a margin
BARRIER_GAP_S = 0.25  # between the requests that confirm QoS 0; it leaves one of Azure's five for subscribing
TURN_S = 1.25  # how long a publish holds its place in the limit: the window, and most of the wait for a barrier
BACKLOG_PER_SECOND = 200.0  # Mosquitto queues 1,000 messages for a subscriber, which may thus pause for 5 s
LEAST_BACKLOG_PER_SECOND = 10.0
SPARE_PUBLISHES = 10  # a second, that the backlog leaves for events, diagnostics and its own bursts


class BrokerLimits(NamedTuple):
    """From an MQTT 5 CONNACK. A broker that announces nothing, as in 3.1.1, has the defaults."""

    in_flight: int = 65535
    packet_bytes: float = math.inf
    qos: int = 1
    retain: bool = True
    wildcards: bool = True

    @classmethod
    def announced(cls, connack: Properties | None) -> "BrokerLimits":
        default = cls()
        return cls(
            in_flight=getattr(connack, "ReceiveMaximum", default.in_flight),
            packet_bytes=getattr(connack, "MaximumPacketSize", default.packet_bytes),
            qos=getattr(connack, "MaximumQoS", default.qos),
            retain=bool(getattr(connack, "RetainAvailable", default.retain)),
            wildcards=bool(getattr(connack, "WildcardSubscriptionAvailable", default.wildcards)),
        )


class RateLimit:
    """At most `per_second` packets in any second, as the broker sees them. A burst within that never waits.

    A packet counts until a second after it is known to have arrived. Counted from when they were sent, those that a
    stalled link delivers all at once would be over the limit.
    """

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._confirmed_at: deque[float] = deque(maxlen=int(per_second) if math.isfinite(per_second) else 0)
        self._unconfirmed = 0

    @property
    def free_at(self) -> float:
        """Infinite while a confirmation must come first."""
        oldest = len(self._confirmed_at) + self._unconfirmed - self._per_second  # the one that must leave the window
        if oldest < 0:
            return -math.inf
        return self._confirmed_at[int(oldest)] + WINDOW_S if oldest < len(self._confirmed_at) else math.inf

    def use(self) -> None:
        self._unconfirmed += 1

    def confirm(self, count: int, at: float) -> None:
        self._unconfirmed -= count
        self._confirmed_at.extend([at] * count)


def publish_limit(config: Config) -> float:
    """Publishes a second, of every kind.

    A cloud broker cannot be recognised behind a custom domain, so every gateway that can keeps to its limit.
    One that asks for more must be meant for another broker, and has none.
    """
    mqtt = config.mqtt
    if mqtt.max_per_second:
        return mqtt.max_per_second
    needed = len(config.assets) + (mqtt.backlog_per_second or LEAST_BACKLOG_PER_SECOND)
    fits = needed * TURN_S <= CLOUD_PUBLISHES
    return CLOUD_PUBLISHES if fits or CLOUD_HOST.fullmatch(mqtt.host) else math.inf


def backlog_pace(config: Config) -> float:
    """Messages a second. A window can hold two rounds of live messages, and neither should wait for the backlog."""
    limit, assets = publish_limit(config), len(config.assets)
    share = max(limit - 2 * assets - SPARE_PUBLISHES, (limit - assets) / 2, 1)
    return min(config.mqtt.backlog_per_second or BACKLOG_PER_SECOND, share / TURN_S)


def overload(config: Config) -> str | None:
    """Says so if live messages alone are more than the limit."""
    limit, assets = publish_limit(config), len(config.assets)
    if config.mqtt.by_exception or assets * TURN_S < limit:
        return None
    return (
        f"{assets} assets are too many for a limit of {limit:g} messages a second, so the outbox will fill: "
        "set by_exception = true, or raise max_per_second if the broker allows it"
    )
