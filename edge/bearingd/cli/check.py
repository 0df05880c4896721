"""`bearingd check`"""

from collections import Counter
from pathlib import Path

import click

from bearingd.cli.config_option import config_option
from bearingd.config import load_config

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command("check")
@config_option
@click.option("--seconds", type=click.IntRange(3, 3600), default=6, show_default=True, help="How long to listen.")
@click.option("--notify", is_flag=True, help="Send a trial to each address of [notify].")
def command(config_path: Path, seconds: int, notify: bool) -> None:
    """Try the config, models, store, broker and each source, and say what to fix. Exits 1 if anything fails.

    It changes nothing, and leaves a running daemon's ports and MQTT session alone.
    """
    config = load_config(config_path)

    from bearingd.checks import examine

    counts: Counter[str] = Counter()
    for grade, subject, text in examine(config, seconds, notify):
        counts[grade] += 1
        click.echo(f"{click.style(f'{grade:4}', fg=COLOURS[grade])}  {subject}: {text}")
    click.echo(f"{counts['FAIL']} failed, {counts['warn']} to look at, {counts['ok']} ok")
    raise SystemExit(1 if counts["FAIL"] else 0)
