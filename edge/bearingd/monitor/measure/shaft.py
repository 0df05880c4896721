"""How the shaft turned during a window."""

from collections.abc import Sequence

from msgspec import Struct

from bearingd.messages import RpmSource

TURN_POINTS = 17  # enough to draw the angle of a shaft that is changing speed


class Shaft(Struct, frozen=True):
    """A `nominal` speed is not credible: it is the nameplate's, given because nothing better was found."""

    hz: float | None = None  # the mean over the window
    source: RpmSource | None = None
    turns: Sequence[float] | None = None  # since the window began, at evenly spaced times from its start to its end
    held: bool = False  # its lines were smeared or hidden, as in a quick change: `hz` is an earlier window's

    @property
    def credible(self) -> bool:
        return self.hz is not None and self.source != "nominal"
