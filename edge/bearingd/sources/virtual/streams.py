"""What the virtual sensor sends, a simulated machine or a recording, and where: into a pty or a file."""

import itertools
import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from bearingd import simulator
from bearingd.bearings import Orders
from bearingd.errors import UserError
from bearingd.recordings import ReadOptions
from bearingd.samples import Direction, Floats
from bearingd.simulator.troubles import AXIAL
from bearingd.sources.replay import batches, end_to_end
from bearingd.sources.virtual.sensor import PtySensor, frames

BATCH_S = 0.1
WIDEST_BYTES = 3  # a frame takes 24 bits a value when 16 would clip
RATES_HZ = (4000, 52000)
USUAL_NAMES = ("vertical", "horizontal", "axial")


class Stream(NamedTuple):
    parts: Iterator[Floats]
    rate_hz: float
    channels: tuple[str, ...]
    directions: tuple[Direction, ...] = ()  # a recording does not say

    def cut(self, seconds: float) -> "Stream":
        return self if seconds == math.inf else self._replace(parts=_first(self.parts, round(seconds * self.rate_hz)))


def _first(parts: Iterator[Floats], count: int) -> Iterator[Floats]:
    while count > 0 and (part := next(parts, None)) is not None:
        yield part[:count]
        count -= len(part)


def _require_sensor(rate_hz: float, channels: int) -> None:
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1] or not 1 <= channels <= 8:
        raise UserError(
            f"a sensor has 1 to 8 channels at {RATES_HZ[0]} to {RATES_HZ[1]} Hz, not {channels} at {rate_hz:g} Hz"
        )


def recorded(path: Path, options: ReadOptions, loop: bool) -> Stream:
    recording = end_to_end(path, options)
    _require_sensor(recording.rate_hz, len(recording.channels))
    return Stream(batches(recording, round(BATCH_S * recording.rate_hz), loop), recording.rate_hz, recording.channels)


def simulated(
    options: ReadOptions,
    rpm: float | None,
    orders: Orders | None,
    fault: str,
    severity: float | None,
    life_s: float | None,
    seed: int,
) -> Stream:
    usual = simulator.Machine()
    names = options.channels or USUAL_NAMES
    count = int(names[0]) if len(names) == 1 and names[0].isdecimal() else len(names)
    rate_hz = options.rate_hz or usual.rate_hz
    _require_sensor(rate_hz, count)
    if names[0].isdecimal():
        names = USUAL_NAMES[:count] if count <= len(USUAL_NAMES) else tuple(f"ch{n + 1}" for n in range(count))
    if rpm and not 1 <= rpm <= 60000:
        raise UserError(f"cannot simulate {rpm:g} rpm: give 1 to 60000")
    machine = simulator.Machine(rate_hz=rate_hz, channels=count, orders=orders or usual.orders).built_for(
        rpm or usual.rpm
    )
    read = simulator.Simulator(machine, seed).read
    steady = simulator.Damage(fault, 0.5 if severity is None else severity)
    directions: tuple[Direction, ...] = tuple("axial" if n == AXIAL else "radial" for n in range(count))
    damages = (simulator.life(n * BATCH_S / life_s, fault) if life_s else steady for n in itertools.count())
    return Stream((read(round(BATCH_S * rate_hz), damage) for damage in damages), rate_hz, names, directions)


def write(stream: Stream, path: Path, g_per_count: float) -> float:
    """In bounded memory, and whole or not at all. Returns the seconds written."""
    as_array = path.suffix.lower() == ".npy"
    draft = path.with_name(f"{path.name}.part")
    count = 0
    try:
        with draft.open("wb") as file:
            if as_array:
                _write_header(file, 0, len(stream.channels))
            for part in stream.parts:
                file.write(
                    part.tobytes() if as_array else frames(count, stream.rate_hz, part, g_per_count, WIDEST_BYTES)
                )
                count += len(part)
            if as_array:
                _write_header(file, count, len(stream.channels))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return count / stream.rate_hz


def _write_header(file: BinaryIO, samples: int, channels: int) -> None:
    """NumPy pads it so that the first axis can grow in place."""
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (samples, channels)})


@contextmanager
def on_pty(
    stream: Stream, g_per_count: float, speed: float, link: Path | None
) -> Iterator[tuple[str, Callable[[], None]]]:
    """A port's name, and a function that plays the stream into it, to the end or until Ctrl-C."""
    ended = np.empty((0, len(stream.channels)), np.float32)
    sensor = PtySensor(
        lambda _: next(stream.parts, ended), stream.rate_hz, g_per_count, width=WIDEST_BYTES, speed=speed
    )

    def play() -> None:
        sensor.await_reader()
        sensor.start()
        sensor.finished.wait()
        if sensor.error:
            raise sensor.error

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(sensor.stop)
        if link:
            if link.is_symlink() and link.readlink().parent == Path(sensor.device).parent:
                link.unlink()  # left by a simulator that was killed
            elif link.exists():
                raise UserError(f"{link} exists, and is not a link to a pty")
            link.symlink_to(sensor.device)
            stack.callback(link.unlink, missing_ok=True)
        yield str(link.absolute()) if link else sensor.device, play


def source_table(stream: Stream, port: str, g_per_count: float) -> str:
    """What a config needs to read the stream."""
    keys = {
        "type": "serial",
        "port": port,
        "rate": round(stream.rate_hz),
        "channels": stream.channels,
        "direction": stream.directions,
        "g_per_count": g_per_count,
    }
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if value)
    return "\n".join(("# Waiting for a reader. In its config:", "[[source]]", *lines))
