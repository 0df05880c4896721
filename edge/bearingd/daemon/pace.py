"""How long the loop may sleep. Waking costs more than the arithmetic, so as long as the devices allow."""

from collections.abc import Sequence

from bearingd.config.sources import SourceConfig
from bearingd.daemon.intake import SILENT_S, Inlet
from bearingd.samples import Block
from bearingd.sources.drainer import LATE

BUFFERED_BYTES = 17_000  # in a pty, the smallest buffer that we read
VALUE_BYTES = 3  # until a device's own figure has been measured
POLL_RANGE_S = (0.02, 0.1)
MEASURED_S = 0.5  # of samples, from which to tell the bytes that a second takes
DUE_MARGIN_S = 0.006  # about a frame: wake when the second's last sample has surely come
AHEAD = 1.25  # a device that gives this many times real time has a backlog, or is a recording played fast
HURRY_S = 1.5  # how long devices are polled faster when they may have a backlog: until a second has shown it


class Pace:
    def __init__(self, sources: Sequence[SourceConfig], first_inlet: Inlet) -> None:
        """The loop wakes as each second of `first_inlet` completes; other devices' seconds wait for the next poll."""
        self._bytes_per_s = [source.rate * len(source.channels) * VALUE_BYTES for source in sources]
        self._poll_s = _poll_s(self._bytes_per_s)
        self._received_bytes = [0] * len(sources)
        self._rates_hz = [source.rate for source in sources]
        self._first_inlet = first_inlet
        self._heard_at = [0.0] * len(sources)
        self._hurried_poll_s = 0.0
        self._hurry_until = 0.0

    @property
    def poll_s(self) -> float:
        """How long the devices may go unread."""
        return self._poll_s

    def note(self, source: int, blocks: Sequence[Block], received_bytes: int, now: float) -> None:
        """Takes account of what a device has just given. `received_bytes` is its running total."""
        given_s = sum(len(block.samples) for block in blocks) / self._rates_hz[source]
        taken_s = now - self._heard_at[source]
        self._heard_at[source] = now
        if given_s >= MEASURED_S:
            self._bytes_per_s[source] = (received_bytes - self._received_bytes[source]) / given_s
            self._poll_s = _poll_s(self._bytes_per_s)
        self._received_bytes[source] = received_bytes
        if given_s > AHEAD * taken_s + self._poll_s:
            self._hurry(self._poll_s * taken_s / given_s / 2, now)
        elif taken_s >= SILENT_S:  # what gathered while it was not read would take long to clear at the usual pace
            self._hurry(self._poll_s / 2, now)

    def interval_s(self, now: float, read_before_at: float) -> float:
        """Until the next read, given the times of the last two."""
        was_late = now - read_before_at > LATE * self._poll_s
        if was_late and now >= self._hurry_until:
            self._hurry(self._poll_s / 2, now)
        return self._hurried_poll_s if now < self._hurry_until else self._poll_s

    def wake_at(self, now: float, interval_s: float) -> float:
        due_s = due_at(self._first_inlet) - now
        return now + min(max(abs(due_s), DUE_MARGIN_S), interval_s)  # once overdue, each wait doubles

    def _hurry(self, poll_s: float, now: float) -> None:
        self._hurried_poll_s = poll_s
        self._hurry_until = now + HURRY_S


def due_at(inlet: Inlet) -> float:
    """When its next second should have come."""
    return inlet.heard_at + inlet.ring.samples_to_go / inlet.rate_hz + DUE_MARGIN_S


def _poll_s(bytes_per_s: Sequence[float]) -> float:
    shortest_s, longest_s = POLL_RANGE_S
    return min(max(BUFFERED_BYTES / max(*bytes_per_s, 1), shortest_s), longest_s)
