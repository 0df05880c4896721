"""`bearingd-train shipped`."""

from importlib.resources import files
from pathlib import Path

import click

from bearingd.errors import needs_extra
from bearingd_training.cli.options import seed_option


@click.command()
@click.argument("manifests", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="[default: the installed bearingd_models package]",
)
@click.option("--only", type=click.Choice(["health", "classifier"]), help="Rebuild just this one.")
@seed_option
@click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler to simulate on, in place of this machine's cores."
)
def command(
    manifests: tuple[Path, ...], folder: Path | None, only: str | None, seed: int, scheduler: str | None
) -> None:
    """Rebuild the shipped models. The health model takes seconds, the classifier minutes.

    The classifier is fine-tuned on the recordings that MANIFESTS list. Without any, it learns only the simulator.
    """
    with needs_extra("train"):
        from bearingd_training import general, health
    from bearingd.recordings import read_manifest

    folder = folder or Path(str(files("bearingd_models")))
    if only != "classifier":
        click.echo(f"Wrote {health.build(folder, seed).path}")
    if only != "health":
        general.build(folder, [row for manifest in manifests for row in read_manifest(manifest)], seed, scheduler)
        click.echo(f"Wrote {folder / 'classifier.onnx'}")
