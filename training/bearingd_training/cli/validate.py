"""`bearingd-train validate`."""

from pathlib import Path

import click
from msgspec.structs import replace

from bearingd.errors import UserError, did_you_mean, needs_extra
from bearingd_training.cli import validate_health
from bearingd_training.cli.options import seed_option

TABLES = ("rigs", "mistakes")


@click.group()
def command() -> None:
    """Score the monitor on real recordings, and print the tables of the manual."""


@command.command()
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--table", "tables", type=click.Choice(TABLES), multiple=True, help="Print only this one.")
@click.option("--set", "sets", metavar="NAME", multiple=True, help="Only the rows of this set; may be repeated.")
@click.option("--bearing", metavar="NAME", help="For the rows that give none.")
@click.option(
    "--model",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Score this one, and fit none.",
)
@seed_option
def faults(
    manifests: tuple[Path, ...],
    tables: tuple[str, ...],
    sets: tuple[str, ...],
    bearing: str | None,
    model: Path | None,
    seed: int,
) -> None:
    """Score the naming of faults: on each rig, and with the speed or the bearing wrong or left out.

    Each row of MANIFESTS is a recording with a label. The optional columns set and grade group the rows. For each
    rig that the shipped classifier has seen, one is first fitted on the other rows, which takes minutes.
    """
    with needs_extra("train"):
        from bearingd_training.fault_validation import validate
    from bearingd.recordings import read_manifest

    rows = [row for manifest in manifests for row in read_manifest(manifest)]
    known = dict.fromkeys(row.cells.get("set", "") for row in rows)
    if missing := [name for name in sets if name not in known]:
        raise UserError(f"no row is in the set {missing[0]!r}; {did_you_mean(missing[0], known)}")
    scored = [row for row in rows if not sets or row.cells.get("set") in sets]
    scored = [row if row.bearing or row.orders else replace(row, bearing=bearing) for row in scored]
    for table in validate(rows, scored, tables or TABLES, model, seed):
        click.echo(f"{table}\n")


command.add_command(validate_health.command)
