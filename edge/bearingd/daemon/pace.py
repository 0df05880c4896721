"""How long the loop may sleep. Waking costs more than the arithmetic, so as long as the devices allow."""

from collections.abc import Sequence

from bearingd.config.sources import FileSource, SourceConfig
from bearingd.daemon.intake import Inlet
from bearingd.samples import Block

BUFFERED_BYTES = 17_000  # in a pty, the smallest buffer that we read
VALUE_BYTES = 3  # until a device's own figure has been measured
POLL_RANGE_S = (0.02, 0.1)
MEASURED_S = 0.5  # of samples, from which to tell the bytes that a second takes
DUE_MARGIN_S = 0.006  # about a frame: wake when the second's last sample has surely come
AHEAD_S = 0.075  # of real time, and more than a capture process's batch: a backlog, or a recording played fast
HURRY_S = 1.5  # how long devices are then polled faster: until another second has shown whether it is over


class Pace:
    def __init__(self, sources: Sequence[SourceConfig], first_inlet: Inlet | None) -> None:
        """The loop wakes as each second of `first_inlet` completes; other devices' seconds wait for the next poll."""
        self._bytes_per_s = [
            0 if isinstance(source, FileSource) else source.rate * len(source.channels) * VALUE_BYTES
            for source in sources
        ]
        self.poll_s = _poll_s(self._bytes_per_s)  # how long the devices may go unread
        self._received_bytes = [0] * len(sources)
        self._rates_hz = [source.rate for source in sources]
        self._first_inlet = first_inlet
        self._heard_at = [0.0] * len(sources)
        self._hurried_poll_s = 0.0
        self._hurry_until = 0.0

    def note(self, source: int, blocks: Sequence[Block], received_bytes: int, now: float) -> None:
        """Takes account of what a device has just given. `received_bytes` is its running total."""
        given_s = sum(len(block.samples) for block in blocks) / self._rates_hz[source]
        taken_s = now - self._heard_at[source]
        self._heard_at[source] = now
        if given_s >= MEASURED_S:
            self._bytes_per_s[source] = (received_bytes - self._received_bytes[source]) / given_s
            self.poll_s = _poll_s(self._bytes_per_s)
        self._received_bytes[source] = received_bytes
        if given_s > taken_s + AHEAD_S:
            self._hurried_poll_s = self.poll_s * taken_s / given_s / 2
            self._hurry_until = now + HURRY_S

    def wake_at(self, now: float) -> float:
        """`now` is when the devices were last read."""
        sleep_s = self._hurried_poll_s if now < self._hurry_until else self.poll_s
        if inlet := self._first_inlet:
            due_s = inlet.heard_at + inlet.ring.samples_to_go / inlet.rate_hz + DUE_MARGIN_S - now
            sleep_s = min(max(abs(due_s), DUE_MARGIN_S), sleep_s)  # once overdue, each wait doubles
        return now + sleep_s


def _poll_s(bytes_per_s: Sequence[float]) -> float:
    shortest_s, longest_s = POLL_RANGE_S
    return min(max(BUFFERED_BYTES / max(*bytes_per_s, 1), shortest_s), longest_s)
