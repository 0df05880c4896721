"""WAV and FLAC."""

from collections.abc import Iterator
from pathlib import Path

import soundfile

from bearingd.recordings.contents import Column, Contents, Settings, Table, chunk_rows
from bearingd.recordings.digiducer import find_calibration
from bearingd.recordings.units import FULL_SCALE

MOST_CHUNKS = 64


def read(path: Path) -> list[Contents]:
    info = soundfile.info(path)

    def chunks() -> Iterator[Table]:
        with soundfile.SoundFile(path) as file:
            while len(chunk := file.read(chunk_rows(info.channels), "float32", always_2d=True)):
                yield chunk

    columns = [Column(unit=None if info.subtype in ("FLOAT", "DOUBLE") else FULL_SCALE)] * info.channels
    notes = []
    if text := _riff_chunk(path, b"CAL1"):
        calibration = find_calibration(text)
        if calibration and info.channels == len(calibration.full_scales):
            columns = [Column("", calibration.unit, full_scale) for full_scale in calibration.full_scales]
        else:
            notes.append(f"its calibration, {text!r}, is not applied: it is of an unknown form, or for other channels")
    return [Contents(columns, info.frames, chunks, Settings(float(info.samplerate)), notes=notes)]


def _riff_chunk(path: Path, name: bytes) -> str:
    """The start of a chunk that libsndfile passes over."""
    with path.open("rb") as file:
        if not file.read(12).startswith(b"RIFF"):
            return ""
        for _ in range(MOST_CHUNKS):
            heading = file.read(8)
            size = int.from_bytes(heading[4:], "little")
            if heading[:4] == name:
                return file.read(min(size, 80)).decode("latin-1").replace("\0", " ").strip()
            file.seek(size + size % 2, 1)
    return ""
