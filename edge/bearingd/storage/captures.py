"""Raw waveforms on disk, within a quota. The files are their own index, so they outlive a damaged store."""

import itertools
import math
import os
import queue
import re
import shutil
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import structlog
from msgspec.structs import astuple

from bearingd.bearings import Bearing
from bearingd.messages import Change
from bearingd.samples import Floats

FORMAT = 3
FOLDER = "captures"
KEEP_FREE_BYTES = 200_000_000  # captures never take the room that state and the outbox need
GIVEN_UP_IN_TURN = ("schedule", "command", "warning", "alarm", "commissioning")  # when over quota
QUEUE_LENGTH = 32
QUEUED_BYTES = 64e6
HEADER_BYTES = 8192  # more than a file holds beside its samples
DAMAGED = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)  # what reading a broken file raises

log = structlog.get_logger()


class Capture(NamedTuple):
    asset: str
    time_s: float  # of the last sample
    reason: str
    rate_hz: float
    rpm: float | None
    fault: str
    channels: tuple[str, ...]
    samples: Floats  # (channels, samples)
    phase: str = ""  # "before", "after" or "during" its warning or alarm
    rpm_source: str | None = None
    bearings: tuple[Bearing, ...] = ()
    nominal_rpm: float | None = None  # the nameplate's, since `rpm` may have been misjudged
    rpm_range: tuple[float, float] | None = None


class CaptureInfo(NamedTuple):
    """A capture on the disk, without its samples."""

    path: Path
    asset: str
    time_s: float
    reason: str  # commissioning, schedule, command, warning, alarm
    rate_hz: float
    rpm: float | None
    fault: str
    size_bytes: int
    phase: str
    channels: tuple[str, ...]


def asset_folder(state_dir: Path, asset: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9-]", "_", asset)
    return state_dir / FOLDER / f"{readable}-{zlib.crc32(asset.encode()):08x}"


def list_captures(state_dir: Path, asset: str) -> list[CaptureInfo]:
    """Oldest first, passing over any that is damaged or was deleted meanwhile."""
    found = []
    for path in sorted(asset_folder(state_dir, asset).glob("*.npz")):
        with suppress(*DAMAGED):
            found.append(_read_info(path, asset, path.stat().st_mtime_ns))
    return found


@lru_cache(maxsize=4096)
def _read_info(path: Path, asset: str, _version: int) -> CaptureInfo:
    with np.load(path) as file:
        time_s, reason, rate_hz, rpm, fault = (file[k].item() for k in ("time_s", "reason", "rate_hz", "rpm", "fault"))
        phase = file["phase"].item() if "phase" in file else ""  # format 1 has none
        channels = tuple(file["channels"].tolist())
    return CaptureInfo(path, asset, time_s, reason, rate_hz, rpm or None, fault, path.stat().st_size, phase, channels)


def read_channels(path: Path) -> dict[str, Floats]:
    """Each channel's samples in g; empty if the file is damaged or was deleted meanwhile."""
    with suppress(*DAMAGED), np.load(path) as file:
        return dict(zip(file["channels"].tolist(), file["samples"].T, strict=True))
    return {}


def last_capture_s(state_dir: Path, asset: str) -> float | None:
    return max((path.stat().st_mtime for path in asset_folder(state_dir, asset).glob("*.npz")), default=None)


def write_capture(state_dir: Path, capture: Capture, quota_bytes: float) -> Path:
    folder = asset_folder(state_dir, capture.asset)
    folder.mkdir(parents=True, exist_ok=True)
    _make_room(state_dir / FOLDER, capture, quota_bytes)
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(capture.time_s))
    label = f"{capture.phase}_{capture.reason}" if capture.phase else capture.reason
    names = (folder / f"{stamp}_{number}_{label}.npz" for number in itertools.count(1))
    path = next(name for name in names if not name.exists())
    partial = state_dir / FOLDER / "partial"
    with partial.open("wb") as file:
        np.savez(file, **_arrays(capture))
        file.flush()
        os.fsync(file.fileno())
    return partial.rename(path)


def _arrays(capture: Capture) -> dict[str, Any]:
    """Numbers and text alone, so that the file opens without unpickling."""
    known = [(bearing.name or "", astuple(bearing.orders)) for bearing in capture.bearings if bearing.orders]
    estimated = [bearing.name for bearing in capture.bearings if bearing.is_known and not bearing.orders]
    return capture._asdict() | {
        "format": FORMAT,
        "samples": np.ascontiguousarray(capture.samples.T),
        "rpm": capture.rpm or 0.0,
        "nominal_rpm": capture.nominal_rpm or 0.0,
        "rpm_range": np.array(capture.rpm_range or (), float),
        "designations": np.array(estimated, str),
        "rpm_source": capture.rpm_source or "",
        "bearings": np.array([name for name, _ in known], str),
        "orders": np.array([orders for _, orders in known], float).reshape(-1, 4),
    }


def _make_room(folder: Path, capture: Capture, quota_bytes: float) -> None:
    """Deletes no capture that matters more than the new one, and none at all unless that makes it fit."""
    sizes = {path: path.stat().st_size for path in folder.glob("*/*.npz")}
    room = min(quota_bytes - sum(sizes.values()), shutil.disk_usage(folder).free - KEEP_FREE_BYTES)
    missing_bytes = capture.samples.nbytes + HEADER_BYTES - room
    to_delete = []
    for path in _spare_first(sizes, capture) if missing_bytes > 0 else ():
        if missing_bytes > 0:
            missing_bytes -= sizes[path]
            to_delete.append(path)
    if missing_bytes > 0:
        raise OSError("no room within capture_mb and the disk's free space")
    for path in to_delete:
        path.unlink()


def _spare_first(paths: Iterable[Path], new: Capture) -> list[Path]:
    """Those that may make way for the new one. Within a reason, the first to go leave the least gap for their age.

    So an asset's captures thin out with age, and some are left of every part of each past bearing's life.
    """
    worth = {reason: rank for rank, reason in enumerate(GIVEN_UP_IN_TURN)}
    series: dict[tuple[int, Path], dict[float, list[Path]]] = {}  # each of an asset's devices has a file at one time
    for path in paths:
        if (rank := worth.get(path.stem.rpartition("_")[2], 0)) <= worth[new.reason]:
            series.setdefault((rank, path.parent), {}).setdefault(_stamp_s(path), []).append(path)
    ranked = []
    for (rank, _), at_time in series.items():
        times_s = [-math.inf, *sorted(at_time), math.inf]
        for before_s, time_s, after_s in zip(times_s, times_s[1:], times_s[2:], strict=False):
            gap = (after_s - before_s) / (abs(new.time_s - time_s) + 1)
            ranked += [(rank, gap, time_s, path) for path in at_time[time_s]]
    return [path for *_, path in sorted(ranked)]


def _stamp_s(path: Path) -> float:
    """A file that someone else has named counts as the oldest."""
    with suppress(ValueError):
        return datetime.fromisoformat(path.name.partition("_")[0]).timestamp()
    return 0.0


class CaptureWriter:
    """Writes on a thread of its own, so that megabytes never delay a message."""

    def __init__(self, state_dir: Path, quota_mb: float, on_change: Callable[[str, Change], None]) -> None:
        self._state_dir = state_dir
        self._quota_bytes = quota_mb * 1e6
        self._on_change = on_change
        self._queue: queue.Queue[Capture | None] = queue.Queue(QUEUE_LENGTH)
        self._given_bytes = self._done_bytes = 0  # each is written by one thread
        self._thread = threading.Thread(target=self._work, name="captures", daemon=True)
        self._thread.start()

    def has_room(self, captures: int) -> bool:
        return self._queue.qsize() + captures < QUEUE_LENGTH and self._given_bytes - self._done_bytes < QUEUED_BYTES

    def save(self, capture: Capture) -> None:
        """Only after `has_room`."""
        self._given_bytes += capture.samples.nbytes
        self._queue.put_nowait(capture)

    def close(self, seconds: float) -> None:
        self._queue.put_nowait(None)
        self._thread.join(seconds)

    def _work(self) -> None:
        while capture := self._queue.get():
            try:
                path = write_capture(self._state_dir, capture, self._quota_bytes)
                log.info("waveform saved", asset=capture.asset, file=str(path))
            except OSError as error:
                log.warning("waveform not saved", asset=capture.asset, reason=capture.reason, problem=str(error))
                if capture.reason == "command":  # the operator has been told that it was done
                    self._on_change(capture.asset, Change("command", None, "refused", f"capture not saved: {error}"))
            self._done_bytes += capture.samples.nbytes
