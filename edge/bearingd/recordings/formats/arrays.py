"""NumPy's .npy and .npz, and so our own captures."""

import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap, read_array
from numpy.typing import NDArray

from bearingd.bearings import Bearing, Orders
from bearingd.designations import design_of
from bearingd.errors import UserError
from bearingd.recordings.contents import FEWEST_ROWS, MOST_CHANNELS, Column, Contents
from bearingd.recordings.formats.variables import from_variables

LARGEST_IN_MEMORY_BYTES = 32 << 20


def read(path: Path) -> list[Contents]:
    if path.suffix.lower() == ".npz":
        return _read_archive(path)
    array = np.asarray(open_memmap(path, mode="r"))
    found = from_variables({name: array[name] for name in array.dtype.names or ()} or {"": array})
    if not found:
        raise UserError(
            f"it holds {array.dtype.name} shaped {array.shape}, not real numbers shaped (samples, channels) or "
            f"(snapshots, samples, channels), with {FEWEST_ROWS} samples or more and up to {MOST_CHANNELS} channels"
        )
    return found


def _read_archive(path: Path) -> list[Contents]:
    with zipfile.ZipFile(path) as archive:
        arrays = {member.filename.removesuffix(".npy"): _load(archive, member) for member in archive.infolist()}
    found = from_variables(arrays)
    if len(found) != 1 or not {"samples", "rate_hz", "channels"} <= arrays.keys():
        return found
    columns = [Column(str(name), "g") for name in arrays["channels"]]
    listed = zip(arrays.get("bearings", ()), arrays.get("orders", ()), strict=False)  # from format 2 on
    bearings = tuple(_bearing(str(name), orders) for name, orders in listed)
    capture = found[0]._replace(columns=columns, bearings=bearings)
    if "time_s" in arrays:  # of the last sample
        capture = capture._replace(start_s=float(arrays["time_s"] - capture.rows / arrays["rate_hz"]))
    return [capture]


def _bearing(name: str, orders: NDArray[Any]) -> Bearing:
    """One whose orders are not numbers is known only by its designation."""
    if np.isnan(orders).any():
        return Bearing(name, None, "the capture", design_of(name))
    return Bearing(name or None, Orders(*orders.tolist()), "the capture")


def _load(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as file:
        if member.file_size <= LARGEST_IN_MEMORY_BYTES:
            return read_array(file)  # refuses pickles, which could run code
        with tempfile.NamedTemporaryFile() as unpacked:  # the mapping outlives the name
            shutil.copyfileobj(file, unpacked)
            unpacked.flush()
            return np.asarray(open_memmap(unpacked.name, mode="r"))
