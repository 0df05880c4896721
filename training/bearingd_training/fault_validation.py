"""The tables of docs/diagnosis.md: the whole monitor on recordings of rigs that its classifier never saw."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from bearingd.analysis.steps import Analysis
from bearingd.bearings import Orders
from bearingd.config import AssetConfig
from bearingd.errors import UserError
from bearingd.messages import DEFECTS
from bearingd.monitor.network import load_models, shipped
from bearingd.recordings import Row, open_recording
from bearingd_training import general
from bearingd_training.compare.tables import markdown
from bearingd_training.general_cases import PARTS, is_run, rig_of
from bearingd_training.general_examples import Examples
from bearingd_training.parallel import run_all

ANOTHER_BEARING = Orders(4.62, 6.38, 3.05, 0.42)  # two of its orders lie on a 6205's sidebands
MISTAKES: dict[str, Callable[[Row], Row]] = {
    "No speed": lambda row: replace(row, rpm=None),
    "A speed 20% high": lambda row: replace(row, rpm=row.rpm and 1.2 * row.rpm),
    "A speed 10% low": lambda row: replace(row, rpm=row.rpm and 0.9 * row.rpm),
    "No bearing": lambda row: replace(row, bearing=None, orders=None),
    "The wrong bearing": lambda row: replace(row, bearing=None, orders=ANOTHER_BEARING),
    "Nothing": lambda row: replace(row, rpm=None, bearing=None, orders=None),
}
DAMAGED = ("Named", "Unidentified", "Wrong name", "Unknown", "Called normal")
BLAMED = "Sound, blamed"


def validate(
    rows: Sequence[Row], scored: Sequence[Row], tables: Sequence[str], model: Path | None, seed: int
) -> Iterator[str]:
    """With no `model`, a rig that the shipped classifier has seen is scored by one fitted on the other `rows`."""
    scored = [row for row in scored if not is_run(row)]
    if unlabelled := [row.name for row in scored if not row.label]:
        raise UserError(f"{unlabelled[0]} needs a `label` in the manifest")
    rigs = {*map(rig_of, scored)}
    with TemporaryDirectory() as folder:
        models = dict.fromkeys(rigs, model) if model else {}
        if not model and (seen := rigs & {*shipped("classifier").info.settings["rigs"]}):
            models = blind_models(general.make_examples(rows, seed), sorted(seen), Path(folder), seed)
        yield from score(scored, tables, models)


def blind_models(examples: Examples, rigs: Sequence[str], folder: Path, seed: int) -> dict[str, Path]:
    """For each rig, the folder of a classifier that was fitted on nothing made from it."""
    members = general.pretrained(examples, seed)
    for rig in rigs:
        others = examples.only((examples.rigs != rig).all(axis=1))
        general.write(general.fine_tuned(members, others, seed), others, folder / rig, seed)
    return {rig: folder / rig for rig in rigs}


def score(rows: Sequence[Row], tables: Sequence[str], models: Mapping[str, Path]) -> Iterator[str]:
    """Any label but a defect's is a sound bearing, whatever else is wrong with the machine."""
    told = outcomes(rows, models)
    if "rigs" in tables:
        groups: dict[str, list[str]] = {}
        for row, outcome in zip(rows, told, strict=True):
            groups.setdefault(f"{row.cells.get('set', 'all')} {row.cells.get('grade', '')}".strip(), []).append(outcome)
        yield _table("Rig", groups | {"All": told})
    if "mistakes" in tables:
        plain = [row for row, outcome in zip(rows, told, strict=True) if outcome == "Named" or row.label not in PARTS]
        yield _table("Told", {name: outcomes([*map(mistake, plain)], models) for name, mistake in MISTAKES.items()})


def outcomes(rows: Sequence[Row], models: Mapping[str, Path] = {}) -> list[str]:
    """A rig that has no model here gets the shipped one."""
    return run_all(partial(_outcome, models=models), rows, description="Analysing")


def _outcome(row: Row, models: Mapping[str, Path]) -> str:
    """By the recording's last message."""
    asset = AssetConfig(name=row.name, rpm=row.rpm, bearing=row.bearing, orders=row.orders)
    fault = "unknown"
    for step in Analysis(open_recording(row.path, row.options), asset, load_models(models.get(rig_of(row)))):
        fault = step.health.fault
    if row.label not in PARTS:
        return {"normal": "Sound, normal", "unknown": "Sound, unknown"}.get(fault, BLAMED)
    if fault in DEFECTS:
        return "Named" if fault in PARTS[row.label] else "Wrong name"
    return {"normal": "Called normal", "unknown": "Unknown"}.get(fault, "Unidentified")


def _table(heading: str, groups: dict[str, list[str]]) -> str:
    rows = []
    for name, group in groups.items():
        counts = Counter(group)
        damaged = [counts[outcome] for outcome in DAMAGED]
        figures = [sum(damaged), *damaged, len(group) - sum(damaged), counts[BLAMED], counts["Sound, normal"]]
        rows.append([name, *map(str, figures)])
    return markdown([heading, "Damaged", *DAMAGED, "Sound", "Blamed", "Normal"], rows)
