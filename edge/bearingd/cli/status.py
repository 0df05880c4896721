"""`bearingd status`"""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import click

from bearingd.cli.config_option import config_option, daemon_state_dir
from bearingd.daemon.control import ask_status
from bearingd.messages import Health, unix_time
from bearingd.web.facts import stage_words
from bearingd.web.verdict import verdict

COLOURS = {"warning": "yellow", "alarm": "red"}


@click.command("status")
@config_option
def command(config_path: Path) -> None:
    """Show each asset of the running daemon with its findings, and what is wrong with the gateway, if anything."""
    gateway, healths = ask_status(daemon_state_dir(config_path))
    width = max((len(health.asset) for health in healths), default=0)
    for health in healths:
        click.echo("\n    ".join(_lines(health, width)))
    broker = "connected" if gateway.broker.connected else "not connected"
    click.echo(f"broker {broker}, {gateway.outbox.waiting} message(s) waiting, {gateway.outbox.dropped} dropped")
    for problem in gateway.problems():
        click.echo(problem)


def _lines(health: Health, width: int) -> Iterator[str]:
    """One line of columns, and under it the findings and next steps as the page words them."""
    said = verdict(health)
    hi = "   –" if health.hi is None else f"{health.hi:.2f}"
    word = said.word.lower() if (health.status, health.condition) == ("running", "ok") else health.condition
    condition = click.style(f"{word:14}", fg=COLOURS.get(health.condition))
    reason = health.reason if said.reason else said.headline
    yield f"{health.asset:{width}}  {health.status:12} {condition} hi {hi}  {health.fault:15} {reason}"
    if health.stage:
        yield f"stage {health.stage}: {stage_words(health)}"
    for finding in health.findings:
        since = datetime.fromtimestamp(unix_time(finding.since))  # in local time
        seen = f", acknowledged by {finding.acknowledged_by}" if finding.acknowledged else ""
        yield f"{finding.kind} {finding.severity} since {since:%Y-%m-%d %H:%M}{seen}: {finding.reason}"
    yield from said.notes
    for step in said.steps:
        yield f"Next: {step}"
