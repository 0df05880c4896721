"""What the uplink asks of a payload format: JSON, or Sparkplug B."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from bearingd.config import Config
from bearingd.diagnostics import Diagnostics
from bearingd.messages import Event, Health
from bearingd.mqtt.clones import Clones
from bearingd.mqtt.commands import CommandInbox
from bearingd.mqtt.connection import Connection, Incoming, Outgoing, Receipt
from bearingd.mqtt.sender import Sender
from bearingd.signals import Signal
from bearingd.storage.records import Backlog


class Services(NamedTuple):
    """What the uplink lends to its publisher. All of it outlives a connection."""

    config: Config
    backlog: Backlog
    sender: Sender
    signals: Iterable[Signal]
    commands: CommandInbox
    clones: Clones
    diagnostics: Callable[[], Diagnostics | None]


class Publisher(Protocol):
    """Called only on the uplink's thread."""

    @property
    def may_send(self) -> bool: ...

    @property
    def waiting_for(self) -> str | None:
        """Why nothing may be sent, if the user should know."""

    def will(self) -> Outgoing:
        """Asked for once for each CONNECT."""

    def connected(self, connection: Connection) -> None:
        """Subscribes. Publishing starts with the first `tick`."""

    def receive(self, message: Incoming) -> None: ...

    def tick(self, now: float) -> float:
        """Does what is due, and returns when to call again."""

    def send(self, message: Health | Event, receipt: Receipt) -> None: ...

    def send_diagnostics(self, diagnostics: Diagnostics) -> None: ...

    def goodbye(self, timeout_s: float) -> None:
        """Says that the gateway is going offline, and disconnects."""
