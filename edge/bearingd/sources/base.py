"""The protocol that every kind of device is behind, and the table that finds it."""

from pkgutil import resolve_name
from typing import Protocol

from bearingd.config.sources import SourceConfig
from bearingd.samples import Block

# By the config's `type`. Named, not imported: a gateway loads only the drivers and libraries that it uses.
DRIVERS = {
    "serial": "bearingd.sources.serial:SerialPort",
    "pipe": "bearingd.sources.pipe:Pipe",
    "mcc172": "bearingd.sources.mcc172:Mcc172",
    "audio": "bearingd.sources.audio:SoundCard",
    "replay": "bearingd.sources.replay:Replay",
    "folder": "bearingd.sources.folder:Folder",
}

BATCH_S = 0.05  # what a thread or process hands over at once: waking costs more than the arithmetic
FAST_FROM = 9.0  # up to eight channels that are read as one


class SourceError(Exception):
    """The device cannot be used now. The text is the likely cause, in a user's words."""


class StreamStats:
    """What a source has received besides good samples, from which its link tells what is wrong."""

    def __init__(self) -> None:
        self.received_bytes = 0
        self.damaged_frames = 0
        self.mismatch: str | None = None  # how the stream last disagreed with the config, with both values

    def add_bytes(self, count: int) -> None:
        self.received_bytes += count

    def add_damaged(self, count: int) -> None:
        self.damaged_frames += count

    def report_mismatch(self, text: str) -> None:
        self.mismatch = text

    def clear_mismatch(self) -> None:
        self.mismatch = None


class Source(Protocol):
    """Built from its config with no device present; that loads its kernels, and may raise ConfigError.

    It may be opened again after `close`. `open` and `close` run on the link's own thread, and may be slow.
    A driver that inherits from this class gets the defaults below.
    """

    stats: StreamStats
    blocking: bool = False  # whether `read` may block; if so, it too runs on the link's thread
    can_wait: bool = False  # whether it loses nothing by not being read; if so, it is read no faster than it is judged
    fast_from: float = 0.0  # times its rate, from which it is a recording played fast; 0 if its rate is beyond doubt
    states_rate: bool = False  # in its stream, where that has been compared with the config
    reopen_if_silent: bool = True
    silent_advice: str = "no samples arrive: is the device powered and connected?"
    garbled_advice: str = "bytes arrive but no samples"

    def resume(self, time_s: float) -> None:
        """Before `open`: a reader has had all up to this time."""
        return

    def open(self) -> None: ...

    def read(self, wanted: int = 0) -> list[Block]:
        """What has arrived, in g, in arrays that are the caller's to keep. The counter may wrap at 2**32.

        It may give nothing until about `wanted` samples have gathered.
        """

    def reset(self) -> None:
        """The next byte has nothing to do with the last."""
        return

    def close(self) -> None:
        """Also called after an `open` that failed part-way."""


def make_source(config: SourceConfig) -> Source:
    source: Source = resolve_name(DRIVERS[str(config.__struct_config__.tag)])(config)
    return source
