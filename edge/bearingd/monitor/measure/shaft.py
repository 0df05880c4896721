"""How the shaft turned during a window."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from bearingd.messages import RpmSource

TURN_POINTS = 17  # enough to draw the angle of a shaft that is changing speed


class Shaft(Struct, frozen=True):
    """A `nominal` speed is not credible: it is the nameplate's, given because nothing better was found."""

    hz: float | None = None  # the mean over the window
    source: RpmSource | None = None
    turns: Sequence[float] | None = None  # of `tracked_hz`, at evenly spaced times from the window's start to its end
    held: bool = False  # its lines were smeared or hidden, as in a quick change: `hz` is an earlier window's
    found_hz: float | None = None  # while two speeds fit: the one that the lines favour

    @property
    def credible(self) -> bool:
        return self.hz is not None and self.source != "nominal"

    @property
    def tracked_hz(self) -> float | None:
        """What this window showed. Even if it is another shaft's speed, it moves as this one's does."""
        return None if self.held else self.hz if self.credible else self.found_hz

    def times(self, factor: float) -> "Shaft":
        turns = self.turns and [factor * each for each in self.turns]
        return replace(self, hz=self.hz and factor * self.hz, turns=turns)


class Settled(Struct, frozen=True):
    """A speed that a whole record bears out, by a named defect or by lines too faint for one window."""

    hz: float
    tracked_hz: float | None  # the mean of its windows' own
