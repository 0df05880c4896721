"""Feeds the signals that come from the broker's topics."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bearingd.errors import needs_extra
from bearingd.mqtt.connection import Connection, Incoming
from bearingd.mqtt.values import Reading, find_reading, parse_payload
from bearingd.signals import Signal

if TYPE_CHECKING:
    from bearingd.mqtt.sparkplug.follower import Follower


class SignalSubscriptions:
    def __init__(self, signals: Iterable[Signal]) -> None:
        self._over_mqtt = [signal for signal in signals if not signal.config.modbus]  # by DCMD too
        self.signals = [signal for signal in signals if signal.config.topic]
        self._by_topic: dict[str, list[Signal]] = defaultdict(list)
        self._followers: dict[str, list[Follower]] = defaultdict(list)
        for signal in self.signals:
            if signal.config.from_sparkplug:
                with needs_extra("sparkplug"):
                    from bearingd.mqtt.sparkplug import follower
                listener = follower.Follower(signal)
                for topic in listener.topics:
                    self._followers[topic].append(listener)
            else:
                self._by_topic[str(signal.config.topic)].append(signal)

    def connected(self, connection: Connection) -> None:
        connection.subscribe(sorted({*self._by_topic, *self._followers}), qos=0)  # only the newest value matters
        for signal in self._over_mqtt:
            signal.expect()

    def disconnected(self) -> None:
        """A value without a timeout may change unheard from now on."""
        for signal in self._over_mqtt:
            if signal.config.lifetime_s == math.inf:
                signal.forget()

    def receive(self, message: Incoming) -> None:
        for follower in self._followers.get(message.topic, ()):
            follower.receive(message)
        document = None
        for signal in self._by_topic.get(message.topic, ()):
            try:
                document = parse_payload(message.payload) if document is None else document
                if reading := find_reading(document, signal.config.field):
                    _take(signal, reading, message.retained)
            except (ValueError, RecursionError) as error:
                signal.reject(str(error))

    def tick(self, now: float) -> None:
        for signal in self._over_mqtt:
            signal.report_if_overdue(now, "if it is published only on change, set timeout_seconds = 0")


def _take(signal: Signal, reading: Reading, retained: bool) -> None:
    """The publisher of a retained value may have died long ago. Only a time stamp can show otherwise."""
    lifetime_s = signal.config.lifetime_s
    if not retained or lifetime_s == math.inf:
        signal.take(reading.value)
    elif reading.time_s is not None and (age_s := abs(time.time() - reading.time_s)) < lifetime_s:
        signal.take(reading.value, age_s)
