"""MATLAB's .mat: up to version 7 through SciPy, and 7.3, which is HDF5, through h5py."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bearingd.errors import needs_extra
from bearingd.recordings.contents import Contents
from bearingd.recordings.formats.variables import from_variables

HDF5_OFFSET = 512  # past the header, whose opening words are free text

_PICOSCOPE = {"Tstart", "Tinterval", "Length"}  # it saves its channels beside these, in volts, and does not say so


def read(path: Path) -> list[Contents]:
    with path.open("rb") as file:
        is_hdf5 = file.read(HDF5_OFFSET + 4)[HDF5_OFFSET:] == b"\x89HDF"
    with needs_extra("formats"):
        if is_hdf5:
            import h5py

            top = _from_hdf5(h5py.File(path))  # its arrays stay on the disk, and it closes with the last of them
        else:
            from scipy.io import loadmat

            top = loadmat(path, simplify_cells=True)
    variables = dict(_flatten(top, ""))
    if variables.keys() >= _PICOSCOPE:
        variables["unit"] = np.array("V")
    return from_variables(variables)


def _flatten(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """The fields of structs and the items of cell arrays, by their paths: `run.channels.2.data`."""
    for name, value in struct.items():
        if name.startswith("__") or name == "ans":
            continue
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = list(value.ravel())
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
            yield from _flatten({str(number): item for number, item in enumerate(value, 1)}, f"{prefix}{name}.")
        else:
            yield prefix + name, value if hasattr(value, "dtype") else np.asarray(value)


def _from_hdf5(node: Any) -> Any:
    """The same dictionaries, lists and strings as SciPy gives for an older file."""
    if isinstance(node, Mapping):
        fields = {name: _from_hdf5(child) for name, child in node.items() if not name.startswith("#")}
        # Each field of a struct array is a list of references, with no class of its own.
        is_listed = (getattr(node[x], "dtype", None) == "O" and "MATLAB_class" not in node[x].attrs for x in fields)
        if fields and all(is_listed):
            return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
        return fields
    if node.attrs.get("MATLAB_empty"):
        return ""
    if node.dtype == object:
        return [_from_hdf5(node.file[reference]) for reference in node[()].ravel()]
    if node.attrs.get("MATLAB_class") == b"char":
        letters = np.atleast_2d(node[()]).swapaxes(-1, -2)
        rows = ["".join(map(chr, row)).strip() for row in letters.reshape(-1, letters.shape[-1])]
        return rows[0] if len(rows) == 1 else rows
    return node[()].T if node.ndim == 3 else node  # axes are stored in reverse, which matters only for snapshots
