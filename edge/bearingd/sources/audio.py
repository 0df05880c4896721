"""USB accelerometers and IEPE interfaces that appear as sound cards."""

import importlib.metadata
import threading

import numpy as np

from bearingd.config.sources import AudioSource
from bearingd.errors import needs_extra
from bearingd.recordings.digiducer import find_calibration
from bearingd.samples import Block
from bearingd.sources.base import BATCH_S, Source, SourceError, StreamStats
from bearingd.sources.capture import CaptureProcess

_starting = threading.Lock()  # a card that one capture is trying looks busy to another


def full_scales(config: AudioSource, name: str) -> tuple[float, ...]:
    """Each channel's g at a sample of 1.0."""
    if config.full_scale_g or config.full_scale_v:
        return config.gains
    found = find_calibration(name)
    if not found or max(config.columns) > 1:
        raise SourceError(f"{name} carries no calibration: set full_scale_g, or full_scale_v and sensitivity_mv_per_g")
    if (found.unit == "V") != bool(config.sensitivity_mv_per_g):
        advice = "gives volts: set" if found.unit == "V" else "is calibrated in g: remove"
        raise SourceError(f"{name} {advice} sensitivity_mv_per_g")
    return tuple(found.full_scales[column] * gain for column, gain in zip(config.columns, config.gains, strict=True))


class SoundCard(Source):
    def __init__(self, config: AudioSource) -> None:
        with needs_extra("audio"):
            importlib.metadata.version("sounddevice")  # importing it would start PortAudio here
        self.stats = StreamStats()
        self._config = config
        self._columns = list(config.columns)
        self._inputs = max(config.columns) + 1
        self._capture = CaptureProcess("audio_capture.py", config.device, (1.0,) * self._inputs, self.stats)

    def open(self) -> None:
        with _starting:
            name = self._capture.start(self._config.device, self._config.rate, self._inputs, BATCH_S)
        self._scales = np.array(full_scales(self._config, name), np.float32)

    def read(self, wanted: int = 0) -> list[Block]:
        blocks = self._capture.read(wanted)
        return [block._replace(samples=block.samples.take(self._columns, axis=1) * self._scales) for block in blocks]

    def close(self) -> None:
        self._capture.stop()
