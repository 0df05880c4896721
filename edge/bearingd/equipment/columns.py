"""The columns of an equipment list: where each goes in a config, and how its cells are read."""

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Meta, Struct
from msgspec.structs import fields

from bearingd.config.asset import AssetConfig
from bearingd.config.base import Positive
from bearingd.config.machine import Count, MachineConfig, Millimetres, ShaftConfig
from bearingd.config.modbus import LAST_SLOT
from bearingd.config.signals import SignalConfig
from bearingd.config.sources import Interval, SerialSource, SourceConfig
from bearingd.recordings import units

Scope = Literal["row", "machine", "shaft", "asset", "source"]

SOURCES: dict[str, type[Struct]] = {kind.__struct_config__.tag: kind for kind in get_args(SourceConfig)}
POWERS_KW = {"kW": 1.0, "W": 1e-3, "MW": 1e3, "hp": 0.7457}
LENGTHS_MM = {"mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4}
ALIASES = {"speed": "rpm", "sample_rate": "rate", "measuring_point": "point", "inputs": "input", "bearings": "bearing"}


class Column(NamedTuple):
    scope: Scope  # the table that it is a key of; a "row" column is not copied as it stands
    key: str  # a dot leads into a table
    kind: Any = str
    scales: Mapping[str, float] = MappingProxyType({})  # the units that it may be in
    least: float = 0  # the least that makes sense, which tells 1,480 from 1.48


def _column(scope: Scope, table: type[Struct], key: str, *measure: Any) -> Column:
    return Column(scope, key, next(field.type for field in fields(table) if field.name == key), *measure)


def _config_keys() -> Iterator[tuple[str, Column]]:
    """Only keys of several words: a plant's own list may well have a column named "model" or "type"."""
    tables: list[tuple[Scope, type[Struct]]] = [("asset", AssetConfig)]
    tables += [("source", kind) for kind in SOURCES.values()]
    for scope, table in tables:
        yield from ((key, _column(scope, table, key)) for key in table.__struct_fields__ if "_" in key)
    for signal in ("speed", "run", "load", "temperature"):
        scope = "asset" if signal == "temperature" else "machine"
        for field in fields(SignalConfig):
            yield f"{signal}_{field.name}", Column(scope, f"{signal}.{field.name}", field.type)


_NAMED = {
    **{name: Column("row", name) for name in ("gateway", "machine", "point", "shaft", "tag", "description")},
    **{name: Column("row", name) for name in ("device", "input", "direction")},
    "sensitivity": Column("row", "sensitivity_mv_per_g", Positive, {"mV/g": 1.0}),
    "g_per_count": Column("row", "g_per_count", Positive),
    "modbus_slot": Column("row", "modbus_slot", Annotated[int, Meta(ge=1, le=LAST_SLOT)]),
    "rpm": _column("machine", MachineConfig, "rpm", units.SPEEDS_RPM, 10),
    "power": _column("machine", MachineConfig, "power_kw", POWERS_KW),
    "mounting": _column("machine", MachineConfig, "iso_support"),
    "iso_group": _column("machine", MachineConfig, "iso_group"),
    **{key: _column("shaft", ShaftConfig, key) for key in ("driven_by", "ratio", "vanes", "blades")},
    "driving_teeth": Column("shaft", "teeth.driving", Count),
    "driven_teeth": Column("shaft", "teeth.driven", Count),
    "driving_pulley": Column("shaft", "pulleys_mm.driving", Millimetres, LENGTHS_MM, 5),
    "driven_pulley": Column("shaft", "pulleys_mm.driven", Millimetres, LENGTHS_MM, 5),
    "belt": Column("shaft", "belt_mm", Millimetres, LENGTHS_MM, 50),
    "bearing": _column("asset", AssetConfig, "bearing"),
    **{key: Column("asset", f"orders.{key}", Positive) for key in ("bpfo", "bpfi", "bsf", "ftf")},
    "source": Column("source", "type", Literal[tuple(SOURCES)]),
    "device_inputs": Column("source", "device_inputs", Annotated[int, Meta(ge=1, le=8)]),
    "rate": Column("source", "rate", Positive, units.RATES_HZ, 1000),
    "interval": Column("source", "interval_seconds", Interval, units.DURATIONS_S),
    "baud": _column("source", SerialSource, "baud", {}, 1000),
    **{key: _column("source", SerialSource, key) for key in ("format", "sync", "encoding", "rtscts")},
}
_BY_KEY = {column.key: name for name, column in _NAMED.items()}
COLUMNS = {name: column for name, column in _config_keys() if name not in _BY_KEY} | _NAMED


def heading(cell: str) -> tuple[str, str | None]:
    """The column's name, which may be none of ours, and the unit in its heading."""
    whole = _name(cell)
    if whole in COLUMNS:
        return whole, None
    if cell.lower().endswith(" hp"):
        return _name(cell[:-3]), "hp"
    name, unit = units.split_unit(cell)
    return _name(name), unit


def _name(text: str) -> str:
    name = re.sub(r"[\W_]+", "_", text.lower()).strip("_")
    return ALIASES.get(name) or (name if name in COLUMNS or "_" not in name else _BY_KEY.get(name, name))
