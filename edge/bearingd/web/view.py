"""What the page and the report are shown of a gateway or a recording."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from bearingd.diagnostics import Diagnostics
    from bearingd.messages import Event, Health
    from bearingd.monitor.outlook import Outlook
    from bearingd.samples import Floats
    from bearingd.storage import History
    from bearingd.storage.records import TrendPoint
    from bearingd.web.verdict import Verdict


class Inspection(NamedTuple):
    """A close look at one asset."""

    health: Health
    outlook: Outlook
    waveforms: dict[str, tuple[float, Floats]]  # by channel: the rate in Hz, and a few unbroken seconds in g; copies
    sources: tuple[str, ...] = ()  # the names of the links that feed it
    label: str = ""  # the plant's own tag and description


class AssetRecord(NamedTuple):
    """All that a report is told of one asset or recording."""

    verdict: Verdict
    inspection: Inspection  # of a recording: the last of the machine while it ran
    trend: list[TrendPoint]
    events: list[Event]
    origin: str  # the file or the gateway


class Gateway(Protocol):
    """A running daemon. Called on the server's threads."""

    @property
    def name(self) -> str: ...

    @property
    def history(self) -> History: ...

    def asset_names(self) -> list[str]:
        """All that are configured, also before their first message."""

    def latest(self) -> list[Health]:
        """The newest message of each asset."""

    def diagnostics(self) -> Diagnostics: ...

    def inspect(self, asset: str) -> Inspection | None:
        """None if there is no such asset, or nothing to show of it yet."""
