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
    bearings = [Bearing(str(name) or None, Orders(*row.tolist()), "the capture") for name, row in listed]
    bearings += [
        Bearing(name, None, "the capture", design_of(name)) for name in map(str, arrays.get("designations", ()))
    ]
    capture = _at_its_assets_speed(found[0]._replace(columns=columns, bearings=tuple(bearings)), arrays)
    if "time_s" in arrays:  # of the last sample
        capture = capture._replace(start_s=float(arrays["time_s"] - capture.rows / arrays["rate_hz"]))
    return [capture]


def _at_its_assets_speed(capture: Contents, arrays: dict[str, Any]) -> Contents:
    """A speed found in the vibration may have been wrong, so from format 3 on the search starts from the nameplate."""
    speeds = tuple(arrays["rpm_range"].tolist()) if "rpm_range" in arrays else ()
    if not speeds or (arrays["rpm"] and arrays["rpm_source"] in ("signal", "tachometer")):
        return capture._replace(settings=capture.settings._replace(rpm=float(arrays.get("rpm", 0)) or None))
    nominal_rpm = float(arrays["nominal_rpm"])  # the top of the range, if one was given outright
    capture = capture._replace(settings=capture.settings._replace(rpm=nominal_rpm))
    return capture._replace(rpm_range=speeds) if nominal_rpm == speeds[1] else capture


def _load(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as file:
        if member.file_size <= LARGEST_IN_MEMORY_BYTES:
            return read_array(file)  # refuses pickles, which could run code
        with tempfile.NamedTemporaryFile() as unpacked:  # the mapping outlives the name
            shutil.copyfileobj(file, unpacked)
            unpacked.flush()
            return np.asarray(open_memmap(unpacked.name, mode="r"))
