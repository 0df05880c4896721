"""Stands in front of a real Mosquitto, and enforces the rules of stricter brokers on the client that connects to it."""

import math
import select
import socket
import time
from collections import deque
from contextlib import suppress

from tests.support.uplink import Link

CONNECT, PUBLISH, PUBACK, SUBSCRIBE, UNSUBSCRIBE = 1, 3, 4, 8, 10


def packets(source):
    """Each MQTT packet as its type, body and bytes, with the earliest and latest time at which it can have come."""
    data, earliest = b"", time.monotonic()
    while True:
        asked_at = time.monotonic()
        if not select.select([source], [], [], 0.02)[0]:
            earliest = earliest if data else asked_at
            continue
        if not (more := source.recv(1 << 20)):
            return
        data, latest = data + more, time.monotonic()
        while (head := next((i for i in range(1, min(len(data), 5)) if data[i] < 128), None)) is not None:
            end = head + 1 + sum((byte & 127) << 7 * i for i, byte in enumerate(data[1 : head + 1]))
            if end > len(data):
                break
            yield data[0] >> 4, data[head + 1 : end], data[:end], (earliest, latest)
            data = data[end:]
        earliest = earliest if data else asked_at


class Quota:
    """So many in any second. A packet is refused only if it is sure to be over, so a busy machine refuses none."""

    def __init__(self, per_second):
        self._earliest = deque([-math.inf] * per_second, maxlen=per_second)

    def admits(self, earliest, latest):
        if latest - self._earliest[0] < 1:
            return False
        self._earliest.append(earliest)
        return True


class StrictBroker(Link):
    """For MQTT 3.1.1 or 5. `broken` lists each breach of a rule.

    - AWS IoT discards publishes past 100 a second, and hangs up past 8 topics a SUBSCRIBE or 50 in all.
    - Azure Event Grid allows 5 subscribes or unsubscribes a second.
    - With a `client_id` or without `retain`, it hangs up as AWS IoT does where a policy does not allow something.
    - HiveMQ hangs up when more are unacknowledged than its Receive Maximum, which Mosquitto behind must announce.
    """

    def __init__(self, broker_port, receive_maximum=math.inf, delay_s=0.0, client_id="", retain=True):
        self._client_id, self._retain = client_id.encode(), retain
        self.broken, self._receive_maximum, self._delay_s = [], receive_maximum, delay_s
        self._published = self._acknowledged = 0
        super().__init__(broker_port)

    def _pump(self, source, sink, outbound):
        with suppress(OSError, ValueError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (self._from_client if outbound else self._from_broker)(source, sink)
            sink.shutdown(socket.SHUT_RDWR)

    def _from_broker(self, source, sink):
        for kind, _, packet, (_, arrived) in packets(source):
            time.sleep(max(arrived + self._delay_s - time.monotonic(), 0))
            self._acknowledged += kind == PUBACK
            sink.sendall(packet)

    def _from_client(self, source, sink):
        publishes, requests, subscribed, version = Quota(100), Quota(5), set(), None
        self._published = self._acknowledged = 0
        for kind, body, packet, arrival in packets(source):
            version = version or body[6]  # of the CONNECT
            if kind == PUBLISH and not publishes.admits(*arrival):
                self.broken.append("a publish was discarded")
                continue
            self._published += kind == PUBLISH and bool(packet[0] & 6)
            topics = list(_topics(body[3 if version == 5 else 2 :])) if kind == SUBSCRIBE else []
            subscribed.update(topics)
            rules = {
                "another client id": kind == CONNECT and self._client_id not in body,
                "a retained message": kind == PUBLISH and packet[0] & 1 and not self._retain,
                "receive maximum exceeded": self._published - self._acknowledged > self._receive_maximum,
                "too many requests a second": kind in (SUBSCRIBE, UNSUBSCRIBE) and not requests.admits(*arrival),
                "too many subscriptions": len(topics) > 8 or len(subscribed) > 50,
            }
            if any(rules.values()):
                self.broken += [rule for rule, broken in rules.items() if broken]
                source.shutdown(socket.SHUT_RDWR)
                return
            sink.sendall(packet)


def _topics(filters):
    while filters:
        end = 2 + int.from_bytes(filters[:2])
        yield filters[2:end]
        filters = filters[end + 1 :]
