"""The config of every gateway on an equipment list."""

import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

import tomli_w

from bearingd.config import load_config
from bearingd.equipment.gateway import GatewayTables, Table, grouped
from bearingd.equipment.sheet import EquipmentList, Mistakes
from bearingd.errors import ConfigError, UserError

SERVICE_STATE_DIR = "/var/lib/bearingd"
FROM_THE_LIST = ("gateway", "source", "machine", "asset")
HEADING = "# Written by `bearingd commission`. Make changes in the equipment list, and run that again.\n\n"


class Plant(NamedTuple):
    configs: dict[str, str]  # the text of each gateway's
    points: int
    notes: list[str]


def read_plant(path: Path, base_path: Path | None = None) -> Plant:
    """`base_path` is a TOML file of what all gateways share. Raises UserError."""
    base = _read_base(base_path) if base_path else {}
    catalogue = base_path.absolute().parent / str(base["catalogue"]) if base_path and "catalogue" in base else None
    notes = []
    try:
        sheet = EquipmentList(path)
        if not_read := ", ".join(filter(None, sheet.not_read)):
            notes.append(f"columns not read: {not_read}")
        mistakes = Mistakes()
        rows_by_gateway = grouped(sheet.rows, "gateway")
        gateways = {name: GatewayTables(sheet, rows, mistakes, catalogue) for name, rows in rows_by_gateway.items()}
        mistakes.raise_any()
    except UserError as error:
        raise UserError("\n  ".join([f"{path}: {error}", *notes])) from error
    configs = {}
    for name, tables in gateways.items():
        config = {"gateway": name, "state_dir": SERVICE_STATE_DIR, **base}
        config |= {"source": tables.sources, "machine": tables.machines, "asset": tables.assets}
        if tables.slots:
            config["modbus"] = {**base.get("modbus", {}), "slots": tables.slots}
        _try_loading(name, config | ({"catalogue": str(catalogue)} if catalogue else {}))
        configs[name] = HEADING + tomli_w.dumps(config)
    notes += [note for tables in gateways.values() for note in tables.notes]
    return Plant(configs, sum(len(tables.assets) for tables in gateways.values()), notes)


def _read_base(path: Path) -> Table:
    try:
        base = {key.lower(): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error
    for key in FROM_THE_LIST:
        if key in base:
            raise UserError(f"{path}: leave out {key!r}, which comes from the equipment list")
    if not isinstance(base.get("modbus", {}), dict):
        raise UserError(f"{path}: modbus must be a table")
    return base


def _try_loading(gateway: str, config: Table) -> None:
    """As the daemon will, which also tries the base and the rules between tables."""
    with tempfile.NamedTemporaryFile(suffix=".toml") as file:
        tomli_w.dump(config, file)
        file.flush()
        try:
            load_config(Path(file.name))
        except ConfigError as error:
            raise UserError(str(error).replace(file.name, f"the config of {gateway}")) from error
