"""Bearing geometry, and the defect orders that follow from it."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from bearingd.catalogue import CATALOGUE, Entry, find_bearing, read_catalogue
from bearingd.designations import Design, design_of

ELEMENTS = (3, 200)  # from a miniature bearing to a slewing ring
LOWEST_FTF = 0.25  # the elements would be half as wide as their pitch circle
TABLE_ERROR = 0.02  # published orders are rounded, and some are measured, with the elements' slip in them
HIGHEST_COSINE = 1.15  # of the contact angle that the orders imply: above 1 by the rounding of BSF


class Orders(Struct, frozen=True, forbid_unknown_fields=True):
    """Defect frequencies as multiples of shaft speed. `bsf` is the spin: a damaged element strikes at twice it."""

    bpfo: float
    bpfi: float
    bsf: float
    ftf: float

    def strikes(self) -> dict[str, float]:
        """How often a turn each part strikes. The cage is left out: nearly every one turns at 0.4."""
        return {"inner_race": self.bpfi, "outer_race": self.bpfo, "rolling_element": 2 * self.bsf}


class Geometry(Struct, frozen=True, forbid_unknown_fields=True):
    elements: int
    element_mm: float
    pitch_mm: float
    contact_angle_deg: float = 0.0


class Bearing(Struct, frozen=True):
    """One of an asset's bearings."""

    name: str | None  # its designation; None if it was given by its orders or geometry
    orders: Orders | None  # None if the catalogue does not know the designation
    origin: str  # where the orders came from, in words
    design: Design | None = None  # what its designation allows; None if the user gave its inside

    @property
    def is_known(self) -> bool:
        """Whether its parts can be named."""
        return bool(self.orders or self.design)


class Listed(NamedTuple):
    """A bearing of the catalogue."""

    orders: Orders
    source: str
    is_own: bool  # from the site's catalogue


class Match(NamedTuple):
    """A catalogue bearing that would strike at a given rate."""

    name: str
    part: str  # as `fault` names it
    order: float  # its strikes a turn of the shaft


def orders_of(geometry: Geometry) -> Orders:
    """Pure rolling, with the outer ring fixed. Raises ValueError if no such bearing can be built."""
    count, element, pitch, _ = astuple(geometry)
    if not ELEMENTS[0] <= count <= ELEMENTS[1]:
        raise ValueError(f"a bearing has {ELEMENTS[0]} to {ELEMENTS[1]} elements in a row, not {count}")
    if not 0 < element <= pitch * (1 - 2 * LOWEST_FTF) < math.inf:
        raise ValueError(f"element_mm ({element:g}) must be above 0 and at most half of pitch_mm ({pitch:g})")
    if not 0 <= geometry.contact_angle_deg <= 90:
        raise ValueError(f"contact_angle_deg must be from 0 to 90, not {geometry.contact_angle_deg:g}")
    if count > _most_elements(element / pitch):
        raise ValueError(f"{count} elements of {element:g} mm do not fit on a pitch diameter of {pitch:g} mm")
    ratio = element / pitch * math.cos(math.radians(geometry.contact_angle_deg))
    cage = (1 - ratio) / 2
    return Orders(count * cage, count * (1 - cage), pitch / element * (1 - ratio**2) / 2, cage)


@lru_cache(maxsize=64)
def possible_orders(design: Design) -> tuple[Orders, ...]:
    """Of every inside that a maker might give it."""
    return tuple(orders_of(Geometry(*geometry)) for geometry in design.geometries())


def orders_striking_at(design: Design, part: str, order: float) -> Orders | None:
    """The possible orders in which that part strikes nearest to `order`. None if none are within a table's error."""
    nearest = min(possible_orders(design), key=lambda orders: abs(orders.strikes()[part] - order))
    return nearest if abs(nearest.strikes()[part] / order - 1) <= TABLE_ERROR else None


_catalogues: dict[Path | None, Mapping[str, Listed]] = {}


def known_bearings(catalogue: Path | None = None) -> Mapping[str, Listed]:
    """By designation: those of the site's own `catalogue`, if it has one, over the built-in ones. The file is read
    once, so that a running monitor never depends on it. Raises ValueError, naming the row, if it cannot be."""
    if catalogue not in _catalogues:
        reread_catalogue(catalogue)
    return _catalogues[catalogue]


def reread_catalogue(path: Path | None) -> None:
    """Raises ValueError, and keeps what was known, if the file cannot be read."""
    own = read_catalogue(path) if path else {}
    _catalogues[path] = {name: _from_entry(entry, name in own) for name, entry in (CATALOGUE | own).items()}


def _from_entry(entry: Entry, is_own: bool) -> Listed:
    try:
        orders = check_orders(Orders(*entry.orders)) if entry.orders else orders_of(Geometry(*entry.geometry or ()))
    except ValueError as error:
        raise ValueError(f"{entry.source}: {error}") from error
    return Listed(orders, entry.source, is_own)


def catalogue_orders(designation: str) -> Orders:
    return known_bearings()[designation].orders


def bearings_striking_at(order: float, tolerance: float = TABLE_ERROR, catalogue: Path | None = None) -> list[Match]:
    """The known bearings with a part that strikes `order` times a turn, within a tolerance; nearest first."""
    matches = []
    for name, listed in known_bearings(catalogue).items():
        strikes = listed.orders.strikes()
        matches += [Match(name, part, own) for part, own in strikes.items() if abs(order - own) <= tolerance * own]
    return sorted(matches, key=lambda match: abs(order / match.order - 1))


def check_orders(orders: Orders) -> Orders:
    """Raises ValueError, with the likely mistake, unless some bearing could have these orders."""
    bpfo, bpfi, bsf, ftf = astuple(orders)
    if not all(0 < value < math.inf for value in (bpfo, bpfi, bsf, ftf)):
        raise ValueError("orders must be numbers above 0")
    if ftf >= 1:
        hint = "give multiples of shaft speed, not Hz" if min(bpfo, bpfi, bsf) > ftf else "give BPFO,BPFI,BSF,FTF"
        raise ValueError(f"FTF is {ftf:g}, but a cage turns at under half the shaft's speed: {hint}")
    if bpfo > bpfi:
        raise ValueError(f"BPFO ({bpfo:g}) is above BPFI ({bpfi:g}): are they swapped?")
    count = round(bpfo + bpfi)
    if not ELEMENTS[0] <= count <= ELEMENTS[1] or abs(bpfo + bpfi - count) > 0.02 + count * TABLE_ERROR:
        raise ValueError(f"BPFO + BPFI is {bpfo + bpfi:g}, but must be the whole number of rolling elements")
    cage = bpfo / (bpfo + bpfi)
    if cage < LOWEST_FTF:
        raise ValueError(f"BPFO ({bpfo:g}) is too far below BPFI ({bpfi:g}) for any bearing: give BPFO,BPFI,BSF,FTF")
    ftf_error = 3 * TABLE_ERROR  # its own, and those of the two orders that give `cage`
    if abs(ftf / cage - 1) > ftf_error:
        turning_outer = abs(ftf / (1 - cage) - 1) <= ftf_error
        hint = ": that is the value for a turning outer ring" if turning_outer else ""
        raise ValueError(f"FTF is {ftf:g}, but BPFO and BPFI make it {cage:.3f}{hint}")
    _check_spin(bsf, 1 - 2 * cage, count)
    return orders


def _check_spin(bsf: float, ratio: float, count: int) -> None:
    """BPFO and BPFI fix (d/D)·cos(angle), and BSF then fixes d/D, and so the contact angle."""
    least_ratio = ratio - TABLE_ERROR  # a difference of two orders, so their errors weigh heavily on it
    cosine = 2 * bsf * least_ratio / (1 - least_ratio**2)
    if cosine > HIGHEST_COSINE:
        hint = f"many tables list twice BSF; try {bsf / 2:g}" if cosine < 2.3 else "check it against the maker's table"
        raise ValueError(f"BSF ({bsf:g}) is too high for these BPFO and BPFI: {hint}")
    if count > _most_elements((1 - ratio**2) / (2 * bsf)):
        raise ValueError(f"BSF ({bsf:g}) is too low: {count} elements of that size would not fit. Was it halved twice?")


def _most_elements(element_over_pitch: float) -> float:
    return math.pi / math.asin(min(element_over_pitch, 1)) * (1 + 2 * TABLE_ERROR)


def parse_orders(text: str) -> Orders:
    """From "BPFO,BPFI,BSF,FTF"."""
    try:
        bpfo, bpfi, bsf, ftf = map(float, re.split(r"[,;\s]+", text.strip()))
    except ValueError:
        raise ValueError(f"orders are four numbers, BPFO,BPFI,BSF,FTF, not {text!r}") from None
    return check_orders(Orders(bpfo, bpfi, bsf, ftf))


def resolve_bearings(
    names: str | Sequence[str] | None = None,
    orders: Orders | None = None,
    geometry: Geometry | None = None,
    catalogue: Path | None = None,
) -> tuple[Bearing, ...]:
    """An asset's bearings, from whichever of the three is given. A designation that the catalogue lacks gives a
    bearing with no orders. Raises ValueError for orders or a geometry that no bearing could have."""
    given = {"bearing": names, "orders": orders, "geometry": geometry}
    if len(keys := [key for key, value in given.items() if value]) > 1:
        raise ValueError(f"give only one of {' and '.join(keys)}")
    if geometry:
        return (Bearing(None, orders_of(geometry), "the given geometry"),)
    if orders:
        return (Bearing(None, check_orders(orders), "the given orders"),)
    known = known_bearings(catalogue)
    return tuple(_look_up(name, known) for name in dict.fromkeys([names] if isinstance(names, str) else names or ()))


def _look_up(name: str, known: Mapping[str, Listed]) -> Bearing:
    design = design_of(name)
    if designation := find_bearing(name, known):
        orders, source, is_own = known[designation]
        return Bearing(name, orders, f"the catalogue's {designation} ({source})", None if is_own else design)
    if design:
        return Bearing(name, None, f"the orders of {name[:100]} are estimated from its type and size", design)
    return Bearing(name, None, f"the geometry of {name[:100]} is unknown: it is not in the catalogue")


def split_names(text: str) -> tuple[str, ...]:
    """The designations in a list like "6205, NU 213" or "6313/6311". The slash of 6205/C3 parts nothing."""
    return tuple(filter(None, re.split(r"\s*(?:[,;+&]|/(?=\s*[A-Z]{0,3} ?\d{3}))\s*", text.strip())))


def resolve_orders(
    bearing: str | None = None, orders: Orders | None = None, geometry: Geometry | None = None
) -> tuple[Orders, str] | None:
    """One bearing's orders and their origin, for work that cannot go on without them, such as simulating or training.
    Raises ValueError for a designation that the catalogue lacks."""
    for found in resolve_bearings(bearing, orders, geometry):
        if found.orders is None:
            where = "is not in the catalogue (`bearingd bearings` lists it)"
            raise ValueError(f"{(found.name or '')[:100]} {where}; give its orders, from the maker's table")
        return found.orders, found.origin
    return None
