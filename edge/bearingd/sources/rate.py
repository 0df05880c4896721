"""Keeps from the monitors a stream that is far from its configured rate, in which one defect would pass for another."""

import statistics
from collections.abc import Sequence
from itertools import pairwise

from bearingd.samples import Block
from bearingd.sources.counter import JITTER_S, Mark

FAR_OFF = 0.04  # as far as a speed signal may be off, and a defect still be named rightly
RECENT_MARKS = 12  # of about a second each
MOST_HELD_S = 45  # of samples: only a recording that is played fast gives more before it has been measured


class RateGate:
    """A defect can be named in the first second, so a stream that does not state its rate is held until that is known.

    From `fast_from` times its rate, a stream is taken for a recording that is played fast.
    """

    def __init__(self, rate_hz: float, fast_from: float, holds: bool) -> None:
        self.problem: str | None = None
        self._rate_hz = rate_hz
        self._fast_from = fast_from
        self._holds = holds
        self._is_right = False  # whether this stream has been found to keep its rate
        self._held: list[Block] = []
        self._held_samples = 0

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def admit(self, blocks: list[Block], has_paused: bool) -> list[Block]:
        """A stream that pauses before it could be measured is given the benefit of the doubt."""
        if any(block.fresh for block in blocks):
            self._is_right = False
            self.problem = None
        if self._holds and not (self._is_right or self.problem or has_paused):
            self._held += blocks
            self._held_samples += sum(len(block.samples) for block in blocks)
            self._is_right = self._held_samples > MOST_HELD_S * self._rate_hz
            return []
        if self._held:
            blocks = self._held + blocks
            self._held = []
            self._held_samples = 0
        return [] if self.problem else blocks

    def measure(self, marks: Sequence[Mark]) -> None:
        marks = marks[-RECENT_MARKS:]
        is_full = len(marks) == RECENT_MARKS
        if len(marks) < 3 or (self._is_right and not is_full):
            return
        whole = self._ratio(marks[0], marks[-1])
        typical = statistics.median(self._ratio(*pair) for pair in pairwise(marks))  # which one stall does not move
        is_backlog = whole >= self._fast_from or (whole > 1 and self._is_right)  # no clock speeds up as it runs
        allowed = FAR_OFF + (0 if self.problem else JITTER_S / (marks[-1].time_s - marks[0].time_s))
        if not is_backlog and abs(whole - 1) > allowed and abs(typical - 1) > FAR_OFF:
            measured = f"{whole * self._rate_hz:.0f} Hz"
            self.problem = f"the rate measures {measured}, too far from the config's {self._rate_hz:g} Hz to be judged"
        elif is_backlog or is_full or abs(whole - 1) <= FAR_OFF:
            self._is_right = True
            self.problem = None

    def _ratio(self, earlier: Mark, later: Mark) -> float:
        return (later.sample - earlier.sample) / (later.time_s - earlier.time_s) / self._rate_hz
