"""Decides what is sent when: live messages first, the backlog paced, and nothing forgotten before it is confirmed."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from bearingd.config import Config
from bearingd.messages import Event, Health, unix_time
from bearingd.mqtt.connection import Connection, Receipt
from bearingd.mqtt.limits import backlog_pace
from bearingd.storage.records import Backlog, Entry

LATE_S = 2.5  # a message not sent within this is history; a connection at start-up takes less
INBOX_ENTRIES = 2048  # several seconds of the largest gateway; what spills is read back from the disk
MOST_IN_FLIGHT = 1024  # bounds the memory that a frozen broker can hold
FIRST_WINDOW = 4.0  # backlog messages in flight; the window grows until the link is full
WIDEST_WINDOW = 256  # the fastest default pace over a round trip of more than 1 s
BURST_S = 0.05  # the backlog goes in bursts this far apart, which a subscriber's queue never notices
PAGE_ENTRIES = 200  # read from the disk at a time, in a few milliseconds
RETRY_S = 10.0  # after the broker has refused a message
MOST_REPEATED = 50_000  # several overlaps at the default pace; any beyond it are only sent once more
SWEEP_S = 60.0  # the outbox is looked at again this often, in case a read of it failed

Send = Callable[[Health | Event, Receipt], None]


class Offer(NamedTuple):
    number: int  # rises from 1; an entry that the disk refused has no id to order it by
    offered_at: float
    entry: Entry


class Sender:
    """`offer` may be called from any thread; the rest belongs to the uplink's.

    With an overlap, a confirmed message stays in the outbox for that long, so that the next session repeats it.
    """

    def __init__(self, config: Config, backlog: Backlog, overlap_s: float = 0.0) -> None:
        self._backlog = backlog
        self._assets = {asset.name for asset in config.assets}
        self._pace = backlog_pace(config)
        self._delay_s = config.mqtt.backlog_delay_seconds
        self._overlap_s = overlap_s
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._inbox: deque[Offer] = deque(maxlen=INBOX_ENTRIES)
        self._spilled = False
        self._newest: dict[str, Offer] = {}  # each asset's health
        self._newest_id: int | None = None
        self._held: deque[tuple[float, int]] = deque()  # confirmed, and when each may leave the outbox
        self._repeated: set[int] = set()  # confirmed in an earlier session
        self._session = 0
        self.begin(0.0)

    def offer(self, entries: list[Entry], now: float) -> None:
        with self._lock:
            self._spilled |= len(self._inbox) + len(entries) > INBOX_ENTRIES
            for entry in entries:
                offer = Offer(next(self._numbers), now, entry)
                self._inbox.append(offer)
                if isinstance(entry.message, Health) and entry.message.asset in self._assets:
                    self._newest[entry.message.asset] = offer
                if entry.id is not None:
                    self._newest_id = entry.id

    def newest_health(self, asset: str) -> Health | None:
        offer = self._newest.get(asset)
        return offer.entry.message if offer and isinstance(offer.entry.message, Health) else None

    def begin(self, now: float) -> None:
        """Starts a session: whatever is still in the outbox is to be sent again."""
        self._session += 1
        self._repeated = set(sorted(self._repeated.union(id_ for _, id_ in self._held))[-MOST_REPEATED:])
        self._held.clear()
        self._sent: set[int] = set()  # in this session, and still in the outbox
        self._sent_live: dict[str, int] = {}  # by asset, the number of the last health that went out live
        self._behind: deque[str] = deque()  # assets whose newest health goes next, ahead of their older ones
        self._in_flight = 0
        self._replays_in_flight = 0
        self._interrupted = True
        self._resumed_at = now
        self._cursor, self._until = 0, 0.0  # the backlog is the ids in (cursor, until]
        self._page: deque[Entry] = deque()
        self._rescan = True
        self._replay_at = now + self._delay_s
        self._window = FIRST_WINDOW

    def pump(self, now: float, connection: Connection, send: Send, stalled: bool) -> float:
        """Sends what is due, and returns when to call again if nothing else happens."""
        self._release(now)
        if stalled:
            self._interrupted = True
            return math.inf
        if self._interrupted or self._spilled:
            self._resume(now)
        while not connection.busy and self._in_flight < MOST_IN_FLIGHT:
            entry = self._next_live()
            if entry is None:
                return self._replay(now, connection, send)
            self._dispatch(entry, connection, send)
        return math.inf

    def _resume(self, now: float) -> None:
        with self._lock:
            self._behind = deque(self._newest)
            self._spilled = False
        self._interrupted = False
        self._resumed_at = now
        self._rescan = True

    def _next_live(self) -> Entry | None:
        """What is passed over here is in the outbox, and goes with the backlog."""
        while self._behind or self._inbox:
            with self._lock:
                offer = self._newest[self._behind.popleft()] if self._behind else self._inbox.popleft()
            message = offer.entry.message
            if isinstance(message, Event) or message.asset not in self._assets:
                if message.asset in self._assets and self._resumed_at - offer.offered_at < LATE_S:
                    return offer.entry
                self._rescan = True
            elif offer.number <= (last_sent := self._sent_live.get(message.asset, 0)):
                self._rescan |= offer.number < last_sent
            elif self._is_late(message):
                self._behind.append(message.asset)  # so that on a link too slow for all, each still has its turn
                self._rescan = True
            else:
                self._sent_live[message.asset] = offer.number
                return offer.entry
        return None

    def _is_late(self, health: Health) -> bool:
        newest = self._newest[health.asset].entry.message
        return newest is not health and unix_time(newest.time) - unix_time(health.time) >= LATE_S

    def _replay(self, now: float, connection: Connection, send: Send) -> float:
        has_backlog = self._page or self._rescan or self._cursor < self._until
        if not has_backlog and now < self._replay_at + SWEEP_S:
            return self._replay_at + SWEEP_S
        if now < self._replay_at:
            return self._replay_at
        allowed = min(math.ceil(self._pace * BURST_S), int(self._window) - self._replays_in_flight)
        if allowed <= 0:
            return math.inf
        if len(self._page) < allowed:
            self._read_page()
        sent = 0
        while self._page and sent < allowed and not connection.busy:
            entry = self._page.popleft()
            self._dispatch(Entry(entry.id, replace(entry.message, historical=True)), connection, send)
            sent += 1
        self._replay_at = max(self._replay_at, now - BURST_S) + sent / self._pace
        return self._replay_at

    def _read_page(self) -> None:
        if self._cursor >= self._until:
            if self._page:
                return
            with self._lock:
                # Stops short of what is still to go live. Before the first offer, all is from an earlier run.
                unsent = (offer.entry.id - 1 for offer in self._inbox if offer.entry.id is not None)
                self._until = next(unsent, math.inf if self._newest_id is None else self._newest_id)
            self._cursor = 0
            self._rescan = False
        entries = self._backlog.pending(self._cursor, max(PAGE_ENTRIES, math.ceil(self._pace * BURST_S)))
        if self._until == math.inf and self._newest_id is not None:  # the first offer has come meanwhile
            self._until = 0
            self._rescan = True
            return
        for entry in entries:
            if entry.id is not None:
                self._cursor = entry.id
                if entry.id <= self._until and entry.id not in self._sent:
                    self._page.append(entry)
        if not entries:
            self._until = 0

    def _dispatch(self, entry: Entry, connection: Connection, send: Send) -> None:
        historical = entry.message.historical
        self._in_flight += 1
        self._replays_in_flight += historical
        if entry.id is not None:
            self._sent.add(entry.id)
        send(entry.message, partial(self._answered, self._session, connection, entry.id, historical))

    def _answered(
        self, session: int, connection: Connection, id_: int | None, historical: bool, accepted: bool
    ) -> None:
        if session != self._session:
            return
        now = time.monotonic()
        self._in_flight -= 1
        self._replays_in_flight -= historical
        if historical:
            step = -0.5 if connection.congested else 0.5
            self._window = min(max(self._window + step, 1), WIDEST_WINDOW)
        if id_ is None:
            return
        if not accepted:
            self._sent.discard(id_)
            self._rescan = True
            if historical:
                self._window = 1
                self._replay_at = now + RETRY_S
        elif self._overlap_s and id_ not in self._repeated:
            self._held.append((now + self._overlap_s, id_))
        else:  # repeating only once lets a link that keeps dropping still get through its backlog
            self._forget(id_)

    def _release(self, now: float) -> None:
        while self._held and self._held[0][0] <= now:
            self._forget(self._held.popleft()[1])

    def _forget(self, id_: int) -> None:
        self._backlog.acknowledge((id_,))
        self._sent.discard(id_)
        self._repeated.discard(id_)
