"""All that a gateway publishes: the JSON topics, Sparkplug, or both.

Each format has a connection of its own, since each needs its own will, and Sparkplug may be waiting for its host.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from bearingd.config import Config
from bearingd.diagnostics import BrokerState, Diagnostics
from bearingd.messages import Health
from bearingd.mqtt.commands import OnCommand
from bearingd.mqtt.deadband import Deadband
from bearingd.mqtt.uplink import Uplink
from bearingd.signals import OnChange, Signals
from bearingd.storage.records import FIRST_READER, ONLY_READER, SECOND_READER, Entry

if TYPE_CHECKING:
    from bearingd.storage.store import Store  # it brings NumPy, which the overview does without


class Reader(NamedTuple):
    """The outbox as one connection sees it."""

    store: Store
    number: int

    def pending(self, after_id: int, limit: int) -> list[Entry]:
        return self.store.pending(after_id, limit, self.number)

    def acknowledge(self, ids: Iterable[int]) -> None:
        self.store.acknowledge(ids, self.number)

    def published_assets(self) -> list[str]:
        return self.store.published_assets()


class Uplinks:
    """Every method may be called from any thread, and none but `close` blocks."""

    def __init__(
        self, config: Config, store: Store, on_command: OnCommand, on_change: OnChange, signals: Signals
    ) -> None:
        mqtt = config.mqtt
        self._deadband = Deadband(mqtt.heartbeat_seconds) if mqtt.by_exception else None
        json_beside = mqtt.json_beside_sparkplug
        first = Reader(store, FIRST_READER if json_beside else ONLY_READER)
        self._links = [Uplink(config, mqtt, first, on_command, on_change, signals, self.state)]
        if json_beside:
            second = Reader(store, SECOND_READER)
            self._links.append(Uplink(config, json_beside, second, on_command, on_change, (), self.state))

    def start(self) -> None:
        for link in self._links:
            link.start()

    def close(self) -> None:
        deadlines = [link.stop() for link in self._links]
        for link, deadline in zip(self._links, deadlines, strict=True):
            link.join(deadline)

    def wanted(self, health: Health) -> bool:
        """Whether to publish it. Called by one thread only."""
        return self._deadband is None or self._deadband.wanted(health)

    def offer(self, entries: list[Entry]) -> None:
        for link in self._links:
            link.offer(entries)

    def publish_diagnostics(self, diagnostics: Diagnostics) -> None:
        if self._deadband is None or self._deadband.wanted_diagnostics(diagnostics):
            for link in self._links:
                link.publish_diagnostics(diagnostics)

    def state(self) -> BrokerState:
        first, *beside = states = [link.state for link in self._links]
        problems = [first.problem, *(state.problem and f"JSON topics: {state.problem}" for state in beside)]
        return BrokerState(
            connected=all(state.connected for state in states),
            problem=next(filter(None, problems), None),
            connects=max(state.connects for state in states),
            name_conflict=any(state.name_conflict for state in states),
        )
