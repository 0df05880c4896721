"""`bearingd-train health`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from bearingd.cli.recording_options import recording_options
from bearingd.errors import needs_extra
from bearingd.recordings.options import ReadOptions
from bearingd_training.cli.options import output_option, seed_option


@click.command()
@click.argument("recordings", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@output_option
@recording_options
@seed_option
@click.option("--epochs", type=click.IntRange(1), metavar="N", help="Of fine-tuning.  [default: 60]")
def command(recordings: tuple[Path, ...], folder: Path, options: ReadOptions, seed: int, epochs: int | None) -> None:
    """Fit the unsupervised health DBN to RECORDINGS, and export it. It needs no labels, and no failure."""
    with needs_extra("train"):
        from bearingd_training import health
    from bearingd.recordings import open_recording
    from bearingd.samples import Floats

    def windows() -> Iterator[tuple[Floats, float]]:
        for path in recordings:
            recording = open_recording(path, msgspec.structs.replace(options, interval_s=options.interval_s or 1.0))
            yield from ((second.window.samples, recording.rate_hz) for second in recording.windows() if second.window)

    fit = health.fit(windows(), ", ".join(path.name for path in recordings), folder, seed, epochs)
    click.echo(f"Wrote {fit.path}, from {fit.excerpts:,} excerpts.")
