"""The values that storage hands to MQTT and to the page."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

from bearingd.messages import Event, Health

# Why a bearing was not watched, least serious first. `unwatched`: it ran without being judged, or the reason was not
# stored. `offline`: the daemon was not running.
Unwatched = Literal["stopped", "maintenance", "unwatched", "no_data", "sensor_fault", "offline"]

# A message leaves the outbox once its only reader has taken it, or else both the first and the second.
ONLY_READER, FIRST_READER, SECOND_READER = range(3)

Taken = tuple[int, int]  # a message's id, and the reader that has had it acknowledged


class Entry(NamedTuple):
    """A message on its way to the broker. Ids rise; None means that the disk refused it, so it cannot be sent again."""

    id: int | None
    message: Health | Event


class Backlog(Protocol):
    """The outbox, as the sender sees it. Safe to call from any thread."""

    def pending(self, after_id: int, limit: int) -> list[Entry]:
        """Unacknowledged entries, oldest first. Reads the disk."""

    def acknowledge(self, ids: Iterable[int]) -> None:
        """Never blocks: they leave the disk with the next commit."""

    def published_assets(self) -> list[str]:
        """Every name that health was ever published under, whether or not it is still configured. Never blocks."""


class ChannelLevels(NamedTuple):
    """The highest of each of a channel's readings in a stretch of running; None where there was none."""

    rms_g: float | None = None
    peak_g: float | None = None
    velocity_mm_s: float | None = None
    velocity_1x_mm_s: float | None = None
    velocity_2x_mm_s: float | None = None
    impact_g: float | None = None
    bpfo_g: float | None = None
    bpfi_g: float | None = None
    bsf_g: float | None = None
    ftf_g: float | None = None


class TrendPoint(NamedTuple):
    """A stretch of history. If none of it was watched, it has no `hi`, and a condition only if one was raised."""

    time_s: int
    length_s: int
    running_share: float  # of the time that has messages
    condition: str | None  # the worst
    fault: str | None  # the last
    hi: float | None  # the highest
    rpm: float | None  # the last
    rms_g: float | None  # this and the next two: the highest of any channel
    peak_g: float | None
    velocity_mm_s: float | None
    status: Literal["running"] | Unwatched = "running"  # `running` if any of it was watched
    watched_share: float = 1.0  # of `length_s`
    unwatched: Unwatched | None = None  # the most serious reason why some of it was not watched
    temperature_c: float | None = None  # the highest
    stage: int | None = None  # the highest
    doubling_days: float | None = None  # the last
    channels: Mapping[str, ChannelLevels] = MappingProxyType({})
