"""One reader for each format: a module with `read(path) -> list[Contents]`, imported when it is needed."""

from importlib import import_module
from pathlib import Path

from bearingd.errors import needs_extra
from bearingd.recordings.contents import Contents
from bearingd.recordings.formats import stream
from bearingd.recordings.options import STANDARD_INPUT, ReadOptions

READERS = {
    ".npy": "arrays",
    ".npz": "arrays",
    ".wav": "sound",
    ".w64": "sound",
    ".rf64": "sound",
    ".flac": "sound",
    ".mat": "matlab",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".tdms": "tdms",
    ".uff": "uff",
    ".unv": "uff",
    ".uff58": "uff",
    ".uff58b": "uff",
    ".bunv": "uff",
    ".buff": "uff",
}


def read_contents(path: Path, options: ReadOptions) -> list[Contents]:
    """A file with any other extension, or with none, is taken to be a table: text, or a workbook."""
    if path == STANDARD_INPUT:
        return [stream.read(options)]
    path.stat()  # so that a missing file is reported in the same words in every format
    with needs_extra("formats"):
        reader = import_module(f"{__name__}.{READERS.get(path.suffix.lower(), 'text')}")
    found: list[Contents] = reader.read(path)
    return found
