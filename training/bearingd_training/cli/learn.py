"""`bearingd-train learn`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bearingd.cli.output_path import in_a_folder
from bearingd.errors import UserError, needs_extra
from bearingd_training.cli.options import output_option, seed_option


@click.command()
@click.argument("backups", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@output_option
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=in_a_folder,
    metavar="FILE.html",
    help="The comparison, with the cases that changed.  [default: DIR.html]",
)
@click.option("--force", is_flag=True, help="Write the candidate even if it is not shown to be better.")
@click.option("--machines", type=click.IntRange(10), default=300, show_default=True, help="Simulated ones to replay.")
@seed_option
@click.option("--epochs", type=click.IntRange(1), metavar="N", help="Of the health network.  [default: 60]")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to work on, in place of this machine's cores.")
def command(
    backups: tuple[Path, ...],
    folder: Path,
    report: Path | None,
    force: bool,
    machines: int,
    seed: int,
    epochs: int | None,
    scheduler: str | None,
) -> None:
    """Learn from what the fitters found, given one of BACKUPS for each gateway.

    Fits the classifier and the health network, replays them beside the models in use, and writes them if they are
    better. If they are not, the exit status is 1.
    """
    with needs_extra("train"):
        from bearingd_training.learn.backups import read_backups
        from bearingd_training.learn.candidate import Options, fit
        from bearingd_training.learn.report import card, write_report
    from bearingd.storage.backup import MODEL_FILES

    parent = folder.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    report = report or parent / f"{folder.resolve().name}.html"
    with TemporaryDirectory(dir=parent) as scratch:  # not in /tmp, which may be memory
        site = read_backups(backups, Path(scratch))
        candidate = fit(site, Path(scratch), Options(machines, seed, epochs, scheduler))
        text = card(site, candidate)
        write_report(report, site, candidate)
        click.echo(f"{text}\nThe cases that changed are in {report}.")
        if (objection := candidate.comparison.objection()) and not force:
            raise UserError(f"the candidate was not written, since {objection}. --force writes it anyway")
        forced = f"\nIt was written with --force, though {objection}.\n" if objection else ""
        Path(scratch, "classifier.md").write_text(f"# classifier.onnx\n\n{text}{forced}", encoding="utf-8")
        folder.mkdir(exist_ok=True)
        for name in MODEL_FILES:
            if Path(scratch, name).exists():
                shutil.move(Path(scratch, name), folder / name)
            else:  # the folder is to hold what was judged
                (folder / name).unlink(missing_ok=True)
    click.echo(f"Wrote {folder}: copy it to each gateway, give it as `model`, and reload.")
