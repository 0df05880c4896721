"""The [[source]] tables: one type for each kind of device."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from bearingd.config.base import Positive, Rate, Section, require_name

T = TypeVar("T")

PerChannel = Positive | tuple[Positive, ...]
Direction = Literal["radial", "axial"]
Encoding = Literal["int16", "int24", "int32", "uint16", "float32", "float64"]
ByteOrder = Literal["little", "big"]

BITS_A_BYTE = 10  # 8N1: a start bit, eight of data, a stop bit
UART = re.compile(r"rfc2217://.*|/dev/(serial\d|tty(?!ACM|GS)[A-Za-z]+\d+)")  # USB-CDC, ptys and sockets ignore baud
BUILT_IN_UART = re.compile(r"/dev/tty(AMA|S)\d+")
FLOW_CONTROL_BAUD = 921_600  # from here a Pi's UART overruns its FIFO of 16 or 32 bytes, unless it can pause the sender
PI5_DEBUG_UART = "/dev/ttyAMA10"
URL = re.compile(r"(socket|rfc2217)://[^/?]+:\d+(\?.*)?|hwgrep://.*")
SYNC = re.compile(r"\s*((0x)?[0-9a-f]{2}[\s,]*){1,8}", re.IGNORECASE)
MCC172_CLOCK_HZ = 51200
SILENT_S = 2.0  # twice the longest frame that makes sense for a monitor that reports every second
OVERDUE = 1.5  # intervals: a battery sensor keeps poor time, and a route is not walked to the hour

Interval = Annotated[float, Meta(ge=1, le=366 * 86400)]


def value_bytes(encoding: Encoding) -> int:
    return int(encoding[-2:]) // 8


class SourceBase(Section, frozen=True, kw_only=True, tag_field="type"):
    rate: Rate
    channels: Annotated[tuple[str, ...], Meta(min_length=1, max_length=8)]
    direction: Direction | tuple[Direction, ...] | None = None
    interval_seconds: Interval | None = None  # between snapshots

    def __post_init__(self) -> None:
        if self.interval_seconds and not isinstance(self, SerialSource | PipeSource | FolderSource):
            raise ValueError("interval_seconds is for a serial port, a pipe or a folder: this source never pauses")
        for channel in self.channels:
            require_name("channel", channel)
        if len(self.gains) != len(self.channels):
            raise ValueError(
                f"{len(self.gains)} sensitivities for {len(self.channels)} channels: give one, or one for each"
            )
        if self.direction is not None and len(self.directions) != len(self.channels):
            raise ValueError(
                f"{len(self.directions)} directions for {len(self.channels)} channels: give one, or one for each"
            )

    @property
    def directions(self) -> tuple[Direction, ...]:
        """Each channel's direction relative to the shaft. Empty if the config does not say."""
        return () if self.direction is None else self._each(self.direction)

    @property
    def silent_s(self) -> float:
        """How long it may give nothing."""
        return SILENT_S + OVERDUE * (self.interval_seconds or 0)

    @property
    def label(self) -> str:
        """How logs and diagnostics name the device."""
        raise NotImplementedError

    @property
    def gains(self) -> tuple[float, ...]:
        """Each channel's g per raw unit."""
        raise NotImplementedError

    @property
    def claims(self) -> tuple[str, ...]:
        """The hardware that no other source may use."""
        return (self.label,)

    def with_tachometers(self, names: set[str]) -> Self:
        """This source, knowing which of the gateway's channels carry a tachometer's pulses. Most need not know."""
        return self

    def _each(self, value: T | tuple[T, ...]) -> tuple[T, ...]:
        return value if isinstance(value, tuple) else (value,) * len(self.channels)

    def _per_volt(self, mv_per_g: float | tuple[float, ...]) -> tuple[float, ...]:
        return tuple(1000 / sensitivity for sensitivity in self._each(mv_per_g))


class SerialSource(SourceBase, frozen=True, kw_only=True, tag="serial"):
    port: Annotated[str, Meta(min_length=1)]
    baud: Annotated[int, Meta(gt=0, le=1_000_000_000)] = 3_000_000
    rtscts: bool = False
    g_per_count: PerChannel
    format: Literal["frame", "packet", "text"] = "frame"
    sync: str | None = None
    samples_per_packet: Annotated[int, Meta(ge=1, le=4096)] = 1
    header_bytes: Annotated[int, Meta(ge=0, le=256)] = 0
    trailer_bytes: Annotated[int, Meta(ge=0, le=256)] = 0
    encoding: Encoding = "int16"
    byte_order: ByteOrder = "little"
    skip_columns: Annotated[int, Meta(ge=0, le=8)] = 0
    pulse_channels: tuple[str, ...] = ()  # the gateway's config fills this in from its tachometers

    def __post_init__(self) -> None:
        super().__post_init__()
        if "://" in self.port and not URL.fullmatch(self.port):
            raise ValueError(
                f"port {self.port!r} is not a known URL: a server is socket://HOST:PORT or rfc2217://HOST:PORT"
            )
        layout = (self.samples_per_packet, self.header_bytes, self.trailer_bytes, self.encoding, self.byte_order)
        if self.format != "packet" and (self.sync, *layout) != (None, 1, 0, 0, "int16", "little"):
            raise ValueError('sync, encoding and the other keys of a packet need format = "packet"')
        if self.format != "text" and self.skip_columns:
            raise ValueError('skip_columns needs format = "text"')
        if self.format == "packet" and not SYNC.fullmatch(self.sync or ""):
            raise ValueError('format = "packet" needs sync: 1 to 8 bytes in hex, in the order sent, such as "AA 55"')
        if problem := self.baud_problem():
            raise ValueError(problem)

    @property
    def label(self) -> str:
        return self.port

    @property
    def gains(self) -> tuple[float, ...]:
        return self._each(self.g_per_count)

    @property
    def device(self) -> str:
        """The port, with symbolic links followed."""
        return self.port if "://" in self.port else os.path.realpath(self.port)

    @property
    def claims(self) -> tuple[str, ...]:
        return (self.device,)

    @property
    def sync_bytes(self) -> bytes:
        return bytes.fromhex(re.sub("0x|,", "", (self.sync or "").lower()))

    @property
    def packet_bytes(self) -> int:
        values = self.samples_per_packet * len(self.channels) * value_bytes(self.encoding)
        return len(self.sync_bytes) + self.header_bytes + values + self.trailer_bytes

    def with_tachometers(self, names: set[str]) -> Self:
        return replace(self, pulse_channels=tuple(channel for channel in self.channels if channel in names))

    def baud_problem(self) -> str | None:
        """The arithmetic, if the port is a UART and too slow for even the most compact stream of this format."""
        least = 2 * (len(self.channels) + self.skip_columns)  # 16 bits, or a digit and a separator
        sample_bytes = self.packet_bytes / self.samples_per_packet if self.format == "packet" else least
        needed = self.rate * sample_bytes * BITS_A_BYTE
        enough = self.baud >= needed if self.format == "packet" else self.baud > needed
        if enough or not UART.fullmatch(self.device):
            return None
        return (
            f"baud {self.baud} is too low for {self.port}: {self.rate:g} Hz × {sample_bytes:.4g} bytes a sample "
            f"({len(self.channels)} channels) × {BITS_A_BYTE} bits a byte = {needed:.0f} baud, at the very least"
        )

    def flow_control_warning(self) -> str | None:
        if self.rtscts or self.baud < FLOW_CONTROL_BAUD or not BUILT_IN_UART.fullmatch(self.device):
            return None
        return f"a built-in UART drops bytes at {self.baud} baud: wire its RTS to the sensor, and set rtscts = true"

    def connector_warning(self) -> str | None:
        """A Pi 5 points /dev/serial0 at its debug connector. Whoever names that UART outright means it."""
        if self.port == PI5_DEBUG_UART or self.device != PI5_DEBUG_UART:
            return None
        return f"on a Pi 5, {self.port} is the debug connector: for GPIO 14 and 15, use /dev/ttyAMA0"


class PipeSource(SourceBase, frozen=True, kw_only=True, tag="pipe"):
    path: Path | None = None  # standard input
    g_per_count: PerChannel
    encoding: Encoding = "int16"
    byte_order: ByteOrder = "little"

    @property
    def label(self) -> str:
        return str(self.path or "standard input")

    @property
    def gains(self) -> tuple[float, ...]:
        return self._each(self.g_per_count)

    @property
    def claims(self) -> tuple[str, ...]:
        return (os.path.realpath(self.path) if self.path else self.label,)


class Mcc172Source(SourceBase, frozen=True, kw_only=True, tag="mcc172"):
    sensitivity_mv_per_g: PerChannel
    addresses: tuple[Annotated[int, Meta(ge=0, le=7)], ...] = ()
    iepe: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        divisor = MCC172_CLOCK_HZ / self.rate
        if abs(MCC172_CLOCK_HZ / round(divisor) - self.rate) >= 1:
            nearest = {f"{MCC172_CLOCK_HZ / max(1, n):g}" for n in (math.floor(divisor), math.ceil(divisor))}
            raise ValueError(
                f"an MCC 172 samples at {MCC172_CLOCK_HZ}/n Hz, not {self.rate:g}: use {' or '.join(sorted(nearest))}"
            )
        needed = math.ceil(len(self.channels) / 2)
        if not len(set(self.boards)) == len(self.boards) == needed:
            raise ValueError(f"{len(self.channels)} channels need {needed} different addresses, two channels a board")

    @property
    def boards(self) -> tuple[int, ...]:
        """The first one drives the clock."""
        return self.addresses or tuple(range(math.ceil(len(self.channels) / 2)))

    @property
    def label(self) -> str:
        return f"MCC 172 at {'+'.join(map(str, self.boards))}"

    @property
    def gains(self) -> tuple[float, ...]:
        return self._per_volt(self.sensitivity_mv_per_g)

    @property
    def claims(self) -> tuple[str, ...]:
        shared = ("the MCC 172 boards' clock wire",) if len(self.boards) > 1 else ()  # two masters can do damage
        return (*(f"MCC 172 at {address}" for address in self.boards), *shared)


class AudioSource(SourceBase, frozen=True, kw_only=True, tag="audio"):
    device: Annotated[str, Meta(min_length=1)]
    inputs: tuple[Annotated[int, Meta(ge=1, le=32)], ...] = ()
    full_scale_g: PerChannel | None = None
    full_scale_v: Positive | None = None
    sensitivity_mv_per_g: PerChannel | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not len(set(self.columns)) == len(self.columns) == len(self.channels):
            raise ValueError(f"{len(self.channels)} channels need as many different inputs, not {list(self.inputs)}")
        if (self.full_scale_g and self.sensitivity_mv_per_g) or (self.full_scale_v and not self.sensitivity_mv_per_g):
            raise ValueError("give either full_scale_g, or full_scale_v with sensitivity_mv_per_g")

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(number - 1 for number in self.inputs) or tuple(range(len(self.channels)))

    @property
    def label(self) -> str:
        return self.device

    @property
    def gains(self) -> tuple[float, ...]:
        """Without a full scale, the raw unit is that of the calibration in the device's name."""
        if self.sensitivity_mv_per_g:
            return tuple((self.full_scale_v or 1) * gain for gain in self._per_volt(self.sensitivity_mv_per_g))
        return self._each(self.full_scale_g or 1.0)


class FileSource(SourceBase, frozen=True, kw_only=True):
    columns: tuple[str, ...] = ()
    unit: str | None = None
    sensitivity_mv_per_g: Positive | None = None
    g_per_count: Positive | None = None

    @property
    def gains(self) -> tuple[float, ...]:
        return self._each(self.g_per_count or 1000 / (self.sensitivity_mv_per_g or 1000))

    @property
    def claims(self) -> tuple[str, ...]:
        return ()


class ReplaySource(FileSource, frozen=True, kw_only=True, tag="replay"):
    file: Path
    loop: bool = False

    @property
    def label(self) -> str:
        return str(self.file)


class FolderSource(FileSource, frozen=True, kw_only=True, tag="folder"):
    path: Path  # its last part may be a pattern, such as pump-7_*.csv
    rate: Annotated[float, Meta(ge=4000, le=200_000)]
    interval_seconds: Interval

    @property
    def label(self) -> str:
        return str(self.path)

    @property
    def folder_and_pattern(self) -> tuple[Path, str]:
        return (self.path.parent, self.path.name) if set(self.path.name) & set("*?") else (self.path, "*")


SourceConfig = SerialSource | PipeSource | Mcc172Source | AudioSource | ReplaySource | FolderSource
