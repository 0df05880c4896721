"""A serial port, on this machine or behind a serial-over-Ethernet server."""

import termios
from contextlib import ExitStack, closing
from io import FileIO

import serial

from bearingd.config.sources import SerialSource
from bearingd.samples import Block
from bearingd.sources.base import FAST_FROM, Source, SourceError, StreamStats
from bearingd.sources.causes import why_not_open
from bearingd.sources.decoder import Decoder, Readable
from bearingd.sources.frame import FrameDecoder
from bearingd.sources.packets import PacketDecoder
from bearingd.sources.relay import Relay, is_throttled, load_kernel
from bearingd.sources.rfc2217 import Rfc2217
from bearingd.sources.text import TextDecoder

UNITS = {"frame": "frames", "packet": "clean packets", "text": "clean lines"}
VALUE_BYTES = {"frame": 3, "packet": 4, "text": 7}  # on the high side, for how fast a tty fills
CONTROL_CHARACTERS = 6  # their place in the list that tcgetattr gives
FRAMES_FAST_FROM = 1.5  # a frame states its rate and channels, so only its clock can be wrong
SILENT = "the port is open but no bytes arrive"


def make_decoder(config: SerialSource, stats: StreamStats) -> Decoder:
    if config.format == "frame":
        return FrameDecoder(config, stats)
    return PacketDecoder(config, stats) if config.format == "packet" else TextDecoder(config, stats)


class SerialPort(Source):
    """However a port is opened, it becomes a stream that never blocks, and the decoder reads that."""

    def __init__(self, config: SerialSource) -> None:
        self.stats = StreamStats()
        self._config = config
        self._decoder = make_decoder(config, self.stats)
        self.states_rate = config.format == "frame"
        self.fast_from = FRAMES_FAST_FROM if self.states_rate else FAST_FROM
        self._opened = ExitStack()
        self._stream: Readable | None = None
        if is_throttled(config):
            load_kernel()

    def open(self) -> None:
        """What kind of port it is may show only now: its name may be a link that was absent at start."""
        config = self._config
        if problem := config.baud_problem():
            raise SourceError(problem)
        wiring = "is the sensor powered, and its TX wired to RX?"
        self.silent_advice = f"{SILENT}: {config.connector_warning() or wiring}"
        self.garbled_advice = (
            f"bytes arrive but no {UNITS[config.format]}: baud (set to {config.baud}), format or wiring?"
        )
        if warning := config.flow_control_warning():
            self.garbled_advice += f" Or {warning}"
        self._decoder.reset()
        try:
            self._stream = self._open_stream()
        except OSError as error:
            raise SourceError(why_not_open(config.port, error)) from error

    def _open_stream(self) -> Readable:
        config = self._config
        if config.port.startswith("rfc2217://"):
            return self._opened.enter_context(closing(Rfc2217(config.port, config.baud, config.rtscts)))
        port = serial.serial_for_url(config.port, config.baud, rtscts=config.rtscts, exclusive=True)
        self._opened.callback(port.close)
        file = FileIO(port.fileno(), closefd=False)  # pyserial's own read costs a select and a copy each time
        if file.isatty():
            settings = termios.tcgetattr(file)
            settings[CONTROL_CHARACTERS][termios.VMIN] = 1  # at 0, an idle port reads like one that was unplugged
            termios.tcsetattr(file, termios.TCSANOW, settings)
        if not is_throttled(config):
            return file
        bytes_per_s = config.rate * len(config.channels) * VALUE_BYTES[config.format]
        return self._opened.enter_context(closing(Relay(port.fileno(), bytes_per_s))).file

    def read(self, wanted: int = 0) -> list[Block]:
        assert self._stream is not None
        try:
            return self._decoder.drain(self._stream, wanted)
        except (OSError, EOFError) as error:
            raise SourceError("the port hung up: unplugged, or its server closed the connection?") from error

    def reset(self) -> None:
        self._decoder.reset()

    def close(self) -> None:
        self._stream = None
        self._opened.close()
