"""Bearings by designation. A designation fixes only the outside, so each entry says whose inside it describes."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bearingd import tables
from bearingd.errors import UserError

INCH_MM = 25.4


class Entry(NamedTuple):
    """As its source gives it: elements, their diameter and the pitch diameter in mm, and the angle; or the orders."""

    source: str
    geometry: tuple[int, float, float, float] | None = None
    orders: tuple[float, float, float, float] | None = None  # BPFO, BPFI, BSF, FTF


# Timken Ball Bearing Housed Unit Catalog, table A-9, by basic outer-ring size: its 206K has the rings of a 6206. Left
# out are 305K, whose figures contradict one another, and 306K, which repeats 304K.
_TIMKEN = {
    202: (3.125, 4.875, 2.175, 0.391),
    204: (3.052, 4.948, 1.992, 0.382),
    206: (3.568, 5.432, 2.311, 0.396),
    207: (3.565, 5.435, 2.303, 0.396),
    208: (3.547, 5.453, 2.256, 0.394),
    209: (3.621, 5.379, 2.461, 0.402),
    210: (4.093, 5.907, 2.665, 0.409),
    211: (4.078, 5.922, 2.620, 0.408),
    212: (4.066, 5.934, 2.584, 0.407),
    213: (4.099, 5.901, 2.685, 0.410),
    214: (4.104, 5.896, 2.702, 0.410),
    303: (2.545, 4.455, 1.696, 0.364),
    304: (2.574, 4.426, 1.757, 0.368),
    307: (3.006, 4.994, 1.888, 0.376),
    308: (3.023, 4.977, 1.925, 0.378),
    309: (3.037, 4.963, 1.955, 0.380),
    310: (3.047, 4.953, 1.981, 0.381),
    311: (3.057, 4.943, 2.002, 0.382),
    312: (3.064, 4.936, 2.020, 0.383),
    314: (3.076, 4.924, 2.050, 0.385),
    315: (3.081, 4.919, 2.062, 0.385),
    316: (3.086, 4.914, 2.073, 0.386),
    318: (3.093, 4.907, 2.091, 0.387),
}
_CWRU = "SKF's, from the Case Western Reserve University Bearing Data Center"
_SEOUL = "from the University of Seoul data set, Data in Brief 57:110940"

CATALOGUE = {
    "6203": Entry(_CWRU, (8, 0.2656 * INCH_MM, 1.122 * INCH_MM, 0)),
    "6205": Entry(_CWRU, (9, 0.3126 * INCH_MM, 1.537 * INCH_MM, 0)),
    **{f"6{size}": Entry(f"Timken's {size}K, from its housed unit catalog", None, x) for size, x in _TIMKEN.items()},
    "30204": Entry(_SEOUL, (15, 6.2, 35.8, 12.6)),
    "N204": Entry(_SEOUL, (11, 7.5, 34, 0)),
    "NJ204": Entry(_SEOUL, (11, 7.5, 34, 0)),
    "ER10K": Entry("MB's, from the PHM Society's 2009 gearbox data set", (8, 0.3125 * INCH_MM, 1.319 * INCH_MM, 0)),
    "ER16K": Entry("MB's, from the University of Ottawa data set", (9, 7.94, 38.52, 0)),
    "PRONOSTIA": Entry("the FEMTO-ST rig's, from Energies 14(8):2322", (13, 3.5, 25.6, 0)),
    "UER204": Entry("LDK's, from the XJTU-SY data set", (8, 7.92, 34.55, 0)),
    "ZA2115": Entry("Rexnord's, from papers on the IMS data set", (16, 0.331 * INCH_MM, 2.815 * INCH_MM, 15.17)),
}

_MAKERS = "SKF|FAG|INA|NSK|NTN|KOYO|JTEKT|NACHI|TIMKEN|FAFNIR|SNR|ZKL|NKE|LDK|MB|REXNORD|SCHAEFFLER"
_GAP = r"[\s_‐‑–-]*"  # noqa: RUF001  (the dashes that a word processor puts in)


_HOUSED = re.compile(r"^UC[A-Z]{1,3}")  # a UCP208 is a UC208 insert in a pillow block
# An insert has the balls and raceways of the plain bearing of its size. Under 204, sizes share one outer ring.
_INSERT = re.compile(r"^UC[\s-]*(?=[23](?!0[0-3])\d\d)")

_ORDERS = ("bpfo", "bpfi", "bsf", "ftf")
_GEOMETRY = ("elements", "element_mm", "pitch_mm")
_NAME_HEADINGS = ("bearing", "name", "designation")


def plain_designation(name: str) -> str:
    """In capitals, with no maker in front, one space for each gap, and an insert as the plain bearing of its size."""
    return re.sub(_GAP.replace("*", "+"), " ", _spellings(name)[-1])


def _spellings(name: str) -> tuple[str, ...]:
    """From the name as it is written to the plainest."""
    written = name.upper().strip()[:100]
    bare = re.sub(rf"^({_MAKERS}){_GAP}", "", written)
    insert = _HOUSED.sub("UC", bare)
    return written, bare, insert, _INSERT.sub("6", insert)


def find_bearing(name: str, among: Iterable[str] = CATALOGUE) -> str | None:
    """The longest designation that the name begins with. Case, spaces, a maker in front, and suffixes for seals, cage
    and clearance make no difference. None if it is not listed."""
    longest_first = sorted(among, key=len, reverse=True)
    for text in _spellings(name):
        for designation in longest_first:
            pattern = _GAP.join(map(re.escape, re.sub(_GAP, "", designation.upper())))
            if text[:1] == designation[:1].upper() and re.match(pattern + r"(?:(?!\d)|2[RZN])", text):  # as in 62052RS
                return designation
    return None


def read_catalogue(path: Path) -> dict[str, Entry]:
    """A site's own bearings, each by its orders or its geometry. Raises ValueError, naming the file and the row."""
    try:
        sheet = tables.read_sheet(path, lambda cells: len({"bearing", *_ORDERS, *_GEOMETRY} & set(_headings(cells))))
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except UserError as error:
        raise ValueError(f"{path}: {error}") from error
    if not sheet or "bearing" not in (headings := _headings(sheet.header)):
        raise ValueError(f"{path}: no column is headed `bearing`, so it is not a catalogue")
    entries: dict[str, Entry] = {}
    for number, row in sheet.body:
        cells = {key: cell for key, cell in zip(headings, row, strict=False) if cell.lower() not in tables.MISSING}
        if "bearing" not in cells and not re.search(r"\d", "".join(row)):  # a row of units
            continue
        name = tables.as_typed(cells.get("bearing", "")).upper()
        where = f"{path.name} row {number}"
        if not name or name in entries:
            raise ValueError(f"{where}: " + (f"{name} is listed twice" if name else "its `bearing` is empty"))
        entries[name] = _entry(cells, where)
    return entries


def _headings(cells: list[str]) -> list[str]:
    """So that "Pitch (mm)" is `pitch_mm`."""
    headings = ("_".join(re.findall(r"[a-z0-9]+", cell.lower())) for cell in cells)
    return ["bearing" if heading in _NAME_HEADINGS else heading for heading in headings]


def _entry(cells: dict[str, str], where: str) -> Entry:
    def number(key: str) -> float:
        value = tables.plain_number(cells.get(key, "0").removesuffix("mm").removesuffix("°").strip())
        if value is None:
            raise ValueError(f"{where}: {key} {cells[key]!r} is not a number")
        return value

    source = f"{cells['source']}, {where}" if "source" in cells else where
    if cells.keys() >= set(_ORDERS):
        bpfo, bpfi, bsf, ftf = map(number, _ORDERS)
        return Entry(source, orders=(bpfo, bpfi, bsf, ftf))
    if cells.keys() >= set(_GEOMETRY):
        elements, element_mm, pitch_mm = map(number, _GEOMETRY)
        if not elements.is_integer():
            raise ValueError(f"{where}: elements must be a whole number, not {elements:g}")
        angle_key = next((key for key in cells if "angle" in key), "contact_angle_deg")
        return Entry(source, (int(elements), element_mm, pitch_mm, number(angle_key)))
    raise ValueError(f"{where}: give {', '.join(_ORDERS)}, or else {', '.join(_GEOMETRY)}")
