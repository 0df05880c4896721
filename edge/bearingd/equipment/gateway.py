"""Gathers one gateway's rows into the tables of its config."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from bearingd.config.asset import AssetConfig
from bearingd.config.base import require_name
from bearingd.config.machine import MachineConfig
from bearingd.equipment.columns import COLUMNS, SOURCES, Scope
from bearingd.equipment.sheet import Cell, EquipmentList, Mistake, Mistakes, Row

Table = dict[str, Any]

DEVICE_KEYS = ("port", "path", "device", "file")  # each type of source has one, but for the MCC 172
ONLY_SHAFT = "rotor"
MOST_INPUTS = 32


def grouped(rows: Iterable[Row], name: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.get(name), []).append(row)
    return groups


class GatewayTables:
    """What is wrong goes to `mistakes`, and what is only doubtful to `notes`."""

    def __init__(self, sheet: EquipmentList, rows: Sequence[Row], mistakes: Mistakes, catalogue: Path | None) -> None:
        self._sheet = sheet
        self._mistakes = mistakes
        self._catalogue = catalogue
        self._rows_by_asset: dict[str, Row] = {}
        self._rows_by_slot: dict[int, Row] = {}
        self.notes: list[str] = []
        self.sources: list[Table] = []
        self.machines: list[Table] = []
        self.assets: list[Table] = []
        for of_machine in grouped(rows, "machine").values():
            with mistakes.at(_span(of_machine)):
                self._add_machine(of_machine)
        for of_device in grouped(self._rows_by_asset.values(), "device").values():
            with mistakes.at(_span(of_device)):
                self._add_source(of_device)

    @property
    def slots(self) -> dict[str, int]:
        return {_asset_name(row): slot for slot, row in self._rows_by_slot.items()}

    def _required(self, row: Row, name: str) -> Any:
        if name not in row.cells:
            raise Mistake(self._sheet.place(row, name), f"the {name} is missing")
        return row.get(name)

    def _add_machine(self, rows: Sequence[Row]) -> None:
        self._required(rows[0], "gateway")
        table = {"name": self._required(rows[0], "machine")}
        for key in ("tag", "description"):
            if len(texts := {row.get(key) for row in rows} - {None}) == 1:  # else each point has its own
                table[key] = texts.pop()
        table |= _table(rows, "machine")
        shafts = grouped(rows, "shaft")
        if None in shafts and len(shafts) > 1:
            raise Mistake(self._sheet.place(shafts[None][0], "shaft"), "name it, as this machine's other rows do")
        table["shaft"] = [_shaft(name or ONLY_SHAFT, of_shaft) for name, of_shaft in shafts.items()]
        if table["shaft"] == [{"name": ONLY_SHAFT}]:
            del table["shaft"]
        _convert(table, MachineConfig, rows)
        self.machines.append(table)
        if not table.keys() & {"power_kw", "iso_group"}:
            self.notes.append(f"{self._sheet.place(rows[0], 'power')}: with no power, the velocity limits are lenient")
        for row in rows:
            is_bare_shaft = "shaft" in row.cells and not row.cells.keys() & {"point", "input", "bearing"}
            if not is_bare_shaft:
                with self._mistakes.at(f"row {row.number}"):
                    self._add_asset(row, table)

    def _add_asset(self, row: Row, machine: Table) -> None:
        for name in ("point", "device", "input"):
            self._required(row, name)
        name = _asset_name(row)
        for channel in _channels(row):
            require_name("the name", channel)
        if (first := self._rows_by_asset.setdefault(name, row)) is not row:
            raise Mistake(row.cells["point"].place, f"{name} is also in row {first.number}")
        slot = row.get("modbus_slot")
        if slot and (first := self._rows_by_slot.setdefault(slot, row)) is not row:
            raise Mistake(row.cells["modbus_slot"].place, f"slot {slot} is also in row {first.number}")
        own = {key: row.get(key) for key in ("shaft", "tag", "description") if key in row.cells}
        table = {"name": name, "machine": machine["name"], "channels": _channels(row)}
        table |= {key: value for key, value in own.items() if key == "shaft" or key not in machine}
        table |= _table([row], "asset")
        asset = msgspec.structs.replace(_convert(table, AssetConfig, [row]), catalogue=self._catalogue)
        self.assets.append(table)
        doubts = [bearing.origin for bearing in asset.bearings() if not bearing.is_known]
        self.notes += [f"{self._sheet.place(row, 'bearing')}: {doubt}" for doubt in doubts]

    def _add_source(self, rows: Sequence[Row]) -> None:
        table: Table = {"type": "serial"} | _table(rows, "source")
        kind, device = SOURCES[table["type"]], rows[0].cells["device"]
        keys = kind.__struct_fields__
        if "addresses" in keys:
            table["addresses"] = _numbers(device)
        table |= {key: device.value for key in DEVICE_KEYS if key in keys}
        if "rate" not in table:
            self._required(rows[0], "rate")
        wired = _wiring(rows, by_name="columns" in keys)
        count = table.pop("device_inputs", 0)
        inputs = list(wired)
        if chosen_by := {"columns", "inputs"}.intersection(keys):
            table[chosen_by.pop()] = inputs
        else:  # it sends all of its inputs, in order
            inputs = list(range(1, max(count, *wired) + 1))
        table["channels"] = [
            _channels(wired[each][0])[wired[each][1]] if each in wired else f"spare-{len(self.sources) + 1}-{each}"
            for each in inputs
        ]
        for name in ("direction", "sensitivity", "g_per_count"):
            if values := self._for_each_input(name, wired):
                each = [values.get(one, next(iter(values.values()))) for one in inputs]
                table[COLUMNS[name].key] = each if len(set(each)) > 1 else each[0]
        _convert(table, kind, rows)
        self.sources.append(table)

    def _for_each_input(self, name: str, wired: dict[Any, tuple[Row, int]]) -> Table:
        """One sensitivity serves a whole device. Where any direction is given, the others are radial."""
        given = {value for row, _ in wired.values() for value in row.get(name) or ()}
        default = ("radial",) if name == "direction" else tuple(given) if len(given) == 1 else None
        found = {}
        for each, (row, index) in wired.items() if given else ():
            values = row.get(name) or default or self._required(row, name)
            if len(values) not in (1, count := len(_channels(row))):
                raise Mistake(row.cells[name].place, f"{len(values)} values for {count} input(s)")
            found[each] = values[index % len(values)]
        return found


def _asset_name(row: Row) -> str:
    return f"{row.get('machine')}-{row.get('point')}"


def _inputs(row: Row) -> list[str]:
    """As in "3", "1-3", "1 2 3" or a file's "Acc X, Acc Y"."""
    cell = row.cells["input"]
    if re.fullmatch(r"[\d\W]+", cell.value):
        return list(map(str, _numbers(cell)))
    return re.split(r"\s*[,;]\s*", cell.value)


def _channels(row: Row) -> list[str]:
    """Not named after their inputs, so that a sensor keeps its baseline when it is plugged in elsewhere."""
    name, count = _asset_name(row), len(_inputs(row))
    return [name] if count == 1 else [f"{name}-{number}" for number in range(1, count + 1)]


def _numbers(cell: Cell) -> list[int]:
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", cell.value)
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if not re.fullmatch(r"\d+([ ,.;+/&]+\d+)*|\d+ ?[-–] ?\d+", text) or max(numbers) > MOST_INPUTS:
        raise Mistake(cell.place, f"expected numbers such as 3 or 1 2 3, not {cell.value!r}")
    return list(range(min(numbers), max(numbers) + 1)) if set(text) & set("-–") else numbers


def _wiring(rows: Sequence[Row], by_name: bool) -> dict[Any, tuple[Row, int]]:
    """For each input in use, its row and which of that row's inputs it is."""
    wired: dict[Any, tuple[Row, int]] = {}
    for row in rows:
        cell = row.cells["input"]
        for index, each in enumerate(_inputs(row) if by_name else _numbers(cell)):
            if each in (0, "0"):
                raise Mistake(cell.place, "inputs are counted from 1")
            if each in wired:
                raise Mistake(cell.place, f"input {each} of {row.get('device')} is also in row {wired[each][0].number}")
            wired[each] = row, index
    return wired


def _table(rows: Sequence[Row], scope: Scope) -> Table:
    """Any of the rows may give a value, and those that do must agree."""
    cells: dict[str, Cell] = {}
    for row in rows:
        for name, cell in row.cells.items():
            if COLUMNS[name].scope == scope and (first := cells.setdefault(name, cell)).value != cell.value:
                raise Mistake(cell.place, f"{cell.value}, but {first.place} has {first.value} for the same {scope}")
    table: Table = {}
    for name in filter(cells.__contains__, COLUMNS):
        outer, _, key = COLUMNS[name].key.rpartition(".")
        (table.setdefault(outer, {}) if outer else table)[key] = cells[name].value
    return table


def _shaft(name: str, rows: Sequence[Row]) -> Table:
    table: Table = {"name": name} | _table(rows, "shaft")
    for key in table.keys() & {"teeth", "pulleys_mm"}:
        if len(table[key]) < 2:
            raise Mistake(_blamed(key, rows), "give both the driving and the driven one")
        table[key] = [table[key]["driving"], table[key]["driven"]]
    return table


def _convert(table: Table, kind: Any, rows: Sequence[Row]) -> Any:
    try:
        return msgspec.convert(table, kind, dec_hook=lambda _, name: Path(name))
    except msgspec.ValidationError as error:
        problem = re.sub(r"Object missing required field `(\w+)`", r"the \1 is missing", str(error).split(" - at ")[0])
        problem = problem.replace("Object contains unknown field", "this type of source takes no")
        raise Mistake(_blamed(str(error), rows), problem) from error


def _blamed(problem: str, rows: Sequence[Row]) -> str:
    """The cell whose key the problem names first, or else the rows."""
    for word in re.findall(r"\w+", problem):
        for row in rows:
            for name, cell in row.cells.items():
                if word in COLUMNS[name].key.split(".") and name not in ("machine", "shaft", "source", "device"):
                    return cell.place
    return _span(rows)


def _span(rows: Sequence[Row]) -> str:
    return f"row {rows[0].number}" if len(rows) == 1 else f"rows {rows[0].number} to {rows[-1].number}"
