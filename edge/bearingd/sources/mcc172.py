"""MCC 172 DAQ HATs: two IEPE inputs a board, and several boards on one clock."""

import importlib

from bearingd.config.sources import Mcc172Source
from bearingd.errors import needs_extra
from bearingd.samples import Block
from bearingd.sources.base import BATCH_S, Source, StreamStats
from bearingd.sources.capture import CaptureProcess


class Mcc172(Source):
    def __init__(self, config: Mcc172Source) -> None:
        with needs_extra("daqhats"):
            importlib.import_module("daqhats")
        self.stats = StreamStats()
        self._config = config
        self._capture = CaptureProcess("mcc172_capture.py", f"the {config.label}", config.gains, self.stats)

    def open(self) -> None:
        config = self._config
        self._capture.start(config.rate, len(config.channels), int(config.iepe), BATCH_S, *config.boards)

    def read(self, wanted: int = 0) -> list[Block]:
        return self._capture.read(wanted)

    def close(self) -> None:
        self._capture.stop()
