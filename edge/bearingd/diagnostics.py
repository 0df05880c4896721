"""What a gateway says of itself."""

from typing import Literal

from msgspec import Struct

LinkStatus = Literal["opening", "streaming", "silent", "garbled", "mismatch", "failed"]


class LinkState(Struct, frozen=True):
    """One source. `problem` is the likely cause in words, or, while streaming, a rate that measures off."""

    name: str
    status: LinkStatus
    problem: str | None
    rate_hz: float
    measured_rate_hz: float | None
    lost_samples: int
    damaged_frames: int
    reopened: int

    @property
    def trouble(self) -> str | None:
        """The problem, with the device named once."""
        return self.problem and (self.problem if self.name in self.problem else f"{self.name}: {self.problem}")


class OutboxState(Struct, frozen=True):
    waiting: int
    dropped: int


class BrokerState(Struct, frozen=True):
    connected: bool
    problem: str | None
    connects: int
    name_conflict: bool


class Diagnostics(Struct, frozen=True, kw_only=True):
    """The gateway's own health."""

    schema: int
    gateway: str
    time: str
    clock_synced: bool
    version: str
    models: dict[str, str]
    uptime_s: float
    cpu_percent: float
    memory_mib: float
    store_problem: str | None
    sources: tuple[LinkState, ...]
    outbox: OutboxState
    broker: BrokerState
    hostname: str | None = None
    page_url: str | None = None  # of the gateway's own page, if that is on
    heartbeat_s: float | None = None  # with `by_exception`: the longest that an asset goes without a message
    assets: int | None = None  # how many it has
    output_problem: str | None = None  # a port that is not open, or a notification that could not be sent

    def problems(self) -> list[str]:
        """All that is wrong with the gateway itself, in words."""
        store = self.store_problem and f"store: {self.store_problem}"
        sources = (source.trouble for source in self.sources)
        return [text for text in (self.broker.problem, store, self.output_problem, *sources) if text]
