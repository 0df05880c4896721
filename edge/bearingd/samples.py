"""Vibration on its way from a device or a file to a monitor. Always float32, in g."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.config.sources import Direction as Direction

Floats = NDArray[np.float32]
Complexes = NDArray[np.complex64]

LONGEST_SNAPSHOT_S = 30  # a snapshot is held whole, and more of it would add nothing


class Origin(NamedTuple):
    """The file in a watched folder that a block is from."""

    name: str
    time_s: float  # of its last sample
    arrived_s: float
    notes: Sequence[str]  # on how it was read or, if the block is empty, why it could not be


class Block(NamedTuple):
    """Consecutive samples, of any length. A jump in `first_sample` from one block to the next is a gap."""

    first_sample: int  # the device's counter, unwrapped
    samples: Floats  # (samples, channels)
    fresh: bool = False  # the stream begins here: this counter says nothing about the one before
    origin: Origin | None = None


class Window(NamedTuple):
    """What a monitor judges at once: a second of a stream, the longest unbroken part of one, or a snapshot.

    The samples may be a view of a ring buffer: copy what must outlive the call.
    """

    samples: Floats  # (channels, samples), C-contiguous, never spanning a gap
    follows: bool  # whether it continues the previous window with no sample missing


class Feed(NamedTuple):
    """Those channels of an asset that share one device, and so one clock."""

    channels: tuple[str, ...]
    rate_hz: float
    gains: tuple[float, ...]  # each channel's configured g per raw unit, so that a changed sensitivity can be told
    directions: tuple[Direction, ...] = ()  # each channel's, or empty where the config does not say
    shaft_only: bool = False  # a velocity, or too low a rate to show a bearing: only the shaft's troubles are judged

    def only(self, rows: Sequence[int]) -> "Feed":
        return self._replace(
            channels=tuple(self.channels[row] for row in rows),
            gains=tuple(self.gains[row] for row in rows),
            directions=tuple(self.directions[row] for row in rows) if self.directions else (),
        )
