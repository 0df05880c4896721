"""`bearingd analyze`: the daemon's monitor over recordings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from bearingd.bearings import split_names
from bearingd.cli.output_path import in_a_folder
from bearingd.cli.recording_options import POSITIVE, catalogue_option, orders_option, recording_options, split_columns
from bearingd.config import AssetConfig
from bearingd.errors import UserError
from bearingd.recordings import ReadOptions, Row, read_manifest
from bearingd.recordings.manifest import named_apart
from bearingd.recordings.options import ISO_GROUPS, ISO_SUPPORTS, STANDARD_INPUT, recording_name, split_range

_PATH = click.Path(path_type=Path, readable=False)  # what is wrong with one of many is reported in its turn
_DEFAULTS = AssetConfig(name="recording")


def _report_path(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    in_a_folder(ctx, param, path)
    if path and path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} is not a report, and would be overwritten: name an .html file")
    return path


def _rpm(ctx: click.Context, param: click.Parameter, text: str | None) -> float | tuple[float, ...] | None:
    if text is None:
        return None
    ends = tuple(POSITIVE.convert(end, param, ctx) for end in split_range(text))
    return ends[0] if len(ends) == 1 else ends


def _bearings(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...] | None:
    return split_names(",".join(texts)) or None


def _iso_group(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    return ISO_GROUPS.get(text or "")


def _limit(option: str, key: str, metavar: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(option, key, type=POSITIVE, metavar=metavar, help=text)


@click.command()
@click.argument("recordings", nargs=-1, type=_PATH, metavar="[RECORDING]...")
@click.option("--manifest", type=_PATH, metavar="FILE", help="A CSV of recordings. Options fill its empty cells.")
@recording_options
@click.option("--each-channel", is_flag=True, help="Judge each channel as a bearing of its own.")
@click.option("--axial", metavar="A,B", help="The channels along the shaft; the others are radial.")
@click.option("--rpm", callback=_rpm, metavar="N|LOW-HIGH", help="The nameplate's speed, or the range of speeds.")
@click.option("--tachometer", metavar="COLUMN", help="A column of pulses.  [default: a pulse train, if there is one]")
@click.option("--pulses", type=click.IntRange(1, 10000), metavar="N", help="The tachometer's pulses a turn.")
@click.option("--speed", metavar="COLUMN", help="Or a column of speeds.  [default: one in rpm, if there is one]")
@click.option("--bearing", multiple=True, callback=_bearings, metavar="NAME,...", help="See `bearingd bearings`.")
@orders_option
@catalogue_option
@click.option(
    "--iso-group", type=click.Choice(list(ISO_GROUPS), False), callback=_iso_group, help="The machine's class."
)
@click.option("--iso-support", type=click.Choice(ISO_SUPPORTS, False), default=_DEFAULTS.iso_support)
@_limit("--velocity-warning", "velocity_warning_mm_s", "MM_S", "RMS velocity that warns.  [default: the group's]")
@_limit("--velocity-alarm", "velocity_alarm_mm_s", "MM_S", "RMS velocity that alarms.")
@_limit("--impact-warning", "impact_warning_g", "G", "Impact level that warns.  [default: by the speed]")
@_limit("--impact-alarm", "impact_alarm_g", "G", "Impact level that alarms.")
@click.option("--model", type=_PATH, metavar="DIR", help="Models from bearingd-train.  [default: the shipped ones]")
@click.option(
    "--learn-seconds",
    type=POSITIVE,
    default=_DEFAULTS.learn_seconds,
    show_default=True,
    metavar="N",
    help="Running time before the first baseline.",
)
@click.option("--jsonl", is_flag=True, help="Print every health message, in place of the verdict.")
@click.option("--report", type=_PATH, callback=_report_path, metavar="FILE.html", help="Also write a report to mail.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Processes.  [default: every core, for much work]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which must see the same files.")
def command(
    recordings: tuple[Path, ...],
    manifest: Path | None,
    options: ReadOptions,
    each_channel: bool,
    axial: str | None,
    tachometer: str | None,
    pulses: int | None,
    speed: str | None,
    jsonl: bool,
    report: Path | None,
    jobs: int | None,
    scheduler: str | None,
    **asset_keys: Any,
) -> None:
    """Run the daemon's monitor over recordings.

    A RECORDING is a CSV, TSV, Excel, WAV, FLAC, MATLAB, NumPy, Parquet, TDMS or UFF 58 file, a capture, or a folder
    with one such file for each snapshot. If one cannot be read, the rest are done and the exit status is 1.

    The RECORDING - is standard input: little-endian float32 in g, with one channel unless --channels names more.
    """
    if not recordings and not manifest:
        raise click.UsageError("name a RECORDING, or give --manifest")
    if STANDARD_INPUT in recordings and (manifest or scheduler or len(recordings) > 1):
        raise click.UsageError("standard input is read alone: give - with no other recording, and no --scheduler")
    try:
        defaults = AssetConfig(name=_DEFAULTS.name, **asset_keys)
    except ValueError as error:
        raise UserError(str(error)) from error
    options = replace(options, tachometer=tachometer, pulses=pulses, speed=speed, axial=split_columns(axial))

    from bearingd.analysis.batch import Batch
    from bearingd.analysis.job import Job

    batch = Batch(Job(defaults, jsonl, each_channel, report is not None), report, jobs, scheduler)
    rows = [Row(path, recording_name(path), options) for path in recordings]
    if manifest:
        try:
            rows += read_manifest(manifest, options, batch.fail)
        except UserError as error:
            batch.fail(manifest.name, str(error))
    listed = len(rows) + len(batch.failures)
    batch.run(named_apart(rows))
    if batch.failures:
        if listed > 1:
            click.echo(f"{len(batch.failures)} of {listed} recordings could not be analysed", err=True)
        raise click.exceptions.Exit(1)
