"""One connection to the broker: holds each packet until the broker's limits allow it, and says what got through."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from bearingd.config.mqtt import MqttConfig
from bearingd.mqtt.limits import AZURE_REQUESTS, BARRIER_GAP_S, TOPICS_A_SUBSCRIBE, RateLimit
from bearingd.mqtt.transport import Answer, BrokerError, Incoming, Outgoing, Transport, Will, log_in

__all__ = ["BrokerError", "Connection", "Incoming", "Outgoing", "Receipt", "TooLargeError", "connect"]

NEVER_SUBSCRIBED = "bearingd/barrier"
QUEUEING_S = 0.2  # a round trip this much longer than the best means that the link is full
HEADER_BYTES = 10  # the most that a PUBLISH adds to its topic and payload

Receipt = Callable[[bool], None]  # called with whether the broker took the message


class TooLargeError(BrokerError):
    """A message was not sent, since the broker would hang up on it. The connection is still good."""


class Request(NamedTuple):
    """A packet that the broker has yet to answer."""

    sent_at: float
    topics: list[str]
    receipts: list[Receipt]
    publishes: int  # that its answer confirms
    is_publish: bool = False


class Connection:
    """Belongs to one thread.

    Nothing answers a message at QoS 0. But TCP keeps order, so the answer to any later request confirms it. The
    barrier is such a request, and changes nothing.
    """

    def __init__(self, transport: Transport, max_per_second: float) -> None:
        self.limits = transport.limits
        self.congested = False  # whether the last answer was held up by a queue on the link
        self._transport = transport
        self._config = transport.config
        self._refused: tuple[str, str] | None = None  # the last topic and why, until that topic is accepted
        self._too_large: str | None = None  # stays, as that message does in the outbox
        self._publish_rate = RateLimit(max_per_second)
        self._request_rate = RateLimit(AZURE_REQUESTS)
        self._queue: deque[tuple[Outgoing | None, Receipt | None]] = deque()  # held back by a limit
        self._to_subscribe: dict[str, int] = {}  # each topic's QoS
        self._barrier_receipts: list[Receipt] | None = None  # None: no barrier is needed
        self._barrier_publishes = 0
        self._barrier_at = -math.inf  # the earliest time for the next
        self._awaited: dict[int, Request] = {}  # by packet id, oldest first
        self._in_flight = 0
        self._best_trip_s = math.inf

    @property
    def busy(self) -> bool:
        """Whether a limit is holding messages back. Whoever can wait should, since this queue has no priorities."""
        return bool(self._queue)

    @property
    def refusal(self) -> str | None:
        """Why a message or a subscription did not get through."""
        return "the broker refuses {}: {}".format(*self._refused) if self._refused else self._too_large

    @property
    def reports_refusals(self) -> bool:
        """In 3.1.1, a broker acknowledges what its ACL discards. At QoS 0 it says nothing either way."""
        return self._config.version == "5" and self.limits.qos > 0

    def publish(self, message: Outgoing, receipt: Receipt | None = None) -> None:
        """Messages go in order, each as soon as the limits allow. Raises TooLargeError."""
        if HEADER_BYTES + len(message.topic.encode()) + len(message.payload) > self.limits.packet_bytes:
            why = f"it is over the broker's maximum packet size of {self.limits.packet_bytes} bytes"
            error = TooLargeError(f"cannot send {message.topic}: {why}")
            self._too_large = self._too_large or str(error)
            raise error
        qos = min(message.qos, self.limits.qos)
        retain = message.retain and self.limits.retain
        self._queue.append((Outgoing(message.topic, message.payload, qos, retain), receipt))
        self._send_queued()

    def after_round_trip(self, receipt: Receipt | None) -> None:
        """Calls `receipt` once the broker has read all that was published so far, QoS 0 included."""
        self._queue.append((None, receipt))
        self._send_queued()

    def discard_queued(self) -> None:
        """Forgets the messages that a limit has held back. Their receipts are never called."""
        self._queue.clear()

    def subscribe(self, topics: Iterable[str], qos: int = 1, receipt: Receipt | None = None) -> None:
        """Calls `receipt` once the broker has sent what it had retained on them."""
        self._to_subscribe |= dict.fromkeys(topics, min(qos, self.limits.qos))
        if receipt:
            self._confirm_by_barrier(receipt)

    def unanswered_s(self, now: float) -> float:
        """How long the broker has owed an answer."""
        return now - next(iter(self._awaited.values())).sent_at if self._awaited else 0.0

    def wait(
        self, timeout_s: float, wake_fd: int | None = None, hear: Callable[[Incoming], None] | None = None
    ) -> None:
        """Sleeps until there is traffic or `wake_fd` is written, then calls `hear` and the receipts that are due."""
        self._send_subscriptions()
        self._send_barrier()
        held_s = min(self._next_publish_at(), self._next_request_at()) - time.monotonic()
        incoming, answers = self._transport.exchange(min(timeout_s, held_s), wake_fd)
        if hear:
            for message in incoming:
                hear(message)
        for answer in answers:
            self._take_answer(answer)
        self._transport.require_open()
        patience_s = self._config.keepalive_seconds
        if self.unanswered_s(time.monotonic()) > patience_s:
            raise BrokerError(f"{self._config.address} has not answered for {patience_s} s")
        self._send_queued()

    def settle(self, timeout_s: float, hear: Callable[[Incoming], None] | None = None) -> bool:
        """Sends all that is held back, and waits for every answer. False if the time ran out."""
        deadline = time.monotonic() + timeout_s
        while self._queue or self._to_subscribe or self._awaited or self._barrier_receipts is not None:
            if time.monotonic() >= deadline:
                return False
            self.wait(deadline - time.monotonic(), hear=hear)
        return True

    def leave(self, will: Outgoing, timeout_s: float) -> None:
        """Publishes the will and disconnects. If the broker does not confirm it in time, it is left to publish it."""
        confirmed: list[bool] = []
        self.publish(will, confirmed.append)
        self.settle(timeout_s)
        if confirmed:
            self.close()

    def close(self, with_will: bool = False) -> None:
        """Says goodbye. Only MQTT 5 can ask for the will as well."""
        self._transport.close(with_will)

    def drop(self) -> None:
        """Hangs up, so that the broker publishes the will."""
        self._transport.drop()

    def _next_publish_at(self) -> float:
        """Infinite with nothing to send, or while an acknowledgement must come first."""
        if not self._queue:
            return math.inf
        message, _ = self._queue[0]
        if message is None:
            return -math.inf
        return math.inf if message.qos and self._in_flight >= self.limits.in_flight else self._publish_rate.free_at

    def _next_request_at(self) -> float:
        if self._to_subscribe:
            return self._request_rate.free_at
        return math.inf if self._barrier_receipts is None else max(self._request_rate.free_at, self._barrier_at)

    def _send_queued(self) -> None:
        self._send_subscriptions()  # first, so that the replies to a message are heard
        while self._next_publish_at() <= (now := time.monotonic()):
            message, receipt = self._queue.popleft()
            if message is None:
                self._confirm_by_barrier(receipt)
            else:
                self._write(message, receipt, now)

    def _write(self, message: Outgoing, receipt: Receipt | None, now: float) -> None:
        packet_id = self._transport.publish(message)
        self._publish_rate.use()
        if message.qos:
            self._in_flight += 1
            self._awaited[packet_id] = Request(now, [message.topic], [receipt] if receipt else [], 1, is_publish=True)
        else:
            self._barrier_publishes += 1
            self._confirm_by_barrier(receipt)

    def _send_subscriptions(self) -> None:
        while self._to_subscribe and self._request_rate.free_at <= (now := time.monotonic()):
            topics = list(islice(self._to_subscribe, TOPICS_A_SUBSCRIBE))
            packet_id = self._transport.subscribe([(topic, self._to_subscribe.pop(topic)) for topic in topics])
            self._await(packet_id, Request(now, topics, [], self._barrier_publishes))

    def _confirm_by_barrier(self, receipt: Receipt | None) -> None:
        self._barrier_receipts = self._barrier_receipts or []
        if receipt:
            self._barrier_receipts.append(receipt)

    def _send_barrier(self) -> None:
        now = time.monotonic()
        if self._barrier_receipts is None or self._to_subscribe or self._next_request_at() > now:
            return
        packet_id = self._transport.unsubscribe(NEVER_SUBSCRIBED)
        self._await(packet_id, Request(now, [], self._barrier_receipts, self._barrier_publishes))
        self._barrier_receipts = None
        self._barrier_at = now + BARRIER_GAP_S

    def _await(self, packet_id: int | None, request: Request) -> None:
        self._request_rate.use()
        self._barrier_publishes = 0
        if packet_id is not None:  # None if the socket has closed, which `wait` reports
            self._awaited[packet_id] = request

    def _take_answer(self, answer: Answer) -> None:
        packet_id, reasons = answer
        if (request := self._awaited.pop(packet_id, None)) is None:
            return  # paho reports QoS 0 as published once it is written
        now = time.monotonic()
        self._best_trip_s = min(self._best_trip_s, now - request.sent_at)
        self.congested = now - request.sent_at > self._best_trip_s + QUEUEING_S
        as_if_sent_at = now - self._best_trip_s  # over a link with no delay beyond its least
        self._publish_rate.confirm(request.publishes, as_if_sent_at)
        if request.is_publish:
            self._in_flight -= 1
        else:
            self._request_rate.confirm(1, as_if_sent_at)
        for topic, reason in zip(request.topics, reasons, strict=False):
            if reason.is_failure:
                self._refused = (topic, str(reason).lower())
            elif self._refused and self._refused[0] == topic:
                self._refused = None
        for receipt in request.receipts:
            receipt(not any(reason.is_failure for reason in reasons))


def connect(
    config: MqttConfig, client_id: str, will: Will | None = None, max_per_second: float = math.inf
) -> Connection:
    return Connection(log_in(config, client_id, will), max_per_second)
