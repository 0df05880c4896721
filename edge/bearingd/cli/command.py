"""`bearingd command`"""

import getpass
import os
import secrets
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from bearingd.cli.config_option import config_option, daemon_state_dir
from bearingd.daemon.control import Request, ask
from bearingd.messages import Command, CommandName, FindingKind, Found


@click.command("command")
@click.argument("asset")
@click.argument("command", metavar="COMMAND", type=click.Choice(get_args(CommandName), case_sensitive=False))
@click.option("--name", help="Who gives the command. For acknowledge it defaults to your login.")
@click.option("--note", help="Kept in the event: a work order, say.")
@click.option(
    "--kind",
    type=click.Choice(get_args(FindingKind), case_sensitive=False),
    metavar="KIND",
    help="For acknowledge: which finding, as `bearingd status` names it. Default: all of them.",
)
@click.option(
    "--found",
    type=click.Choice(get_args(Found), case_sensitive=False),
    help="For replaced and inspected: the damage in the bearing that came out.",
)
@click.option("--life", type=int, metavar="N", help="For inspected: which past bearing, from 1. Default: the last.")
@click.option("--channel", help="For sensor_replaced: which sensor.")
@click.option("--minutes", type=click.FloatRange(0, 7 * 24 * 60), help="For maintenance: how long. 0 ends it.")
@config_option
def command(asset: str, minutes: float | None, config_path: Path, **fields: Any) -> None:
    """Give the running daemon a COMMAND for an ASSET. None deletes history.

    \b
    acknowledge      Mark findings as seen, until they worsen or return. Clears nothing.
    lubricated       Record a greasing, and report the level before and after.
    replaced         A new bearing: archive this life and learn again.
    inspected        Record or correct what was found in a replaced bearing.
    sensor_replaced  Relearn one channel, keeping hi and any alarm.
    accept           Take the present vibration as normal. Cannot be undone.
    maintenance      Hold judgement for a stated time.
    capture          Save a waveform now.
    """
    if fields["command"] == "acknowledge" and fields["name"] is None:
        fields["name"] = os.environ.get("SUDO_USER") or getpass.getuser()
    fields["id"] = f"cli-{secrets.token_hex(4)}"
    fields["seconds"] = minutes and minutes * 60
    try:
        checked = msgspec.convert(fields, Command)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from error
    click.echo(ask(daemon_state_dir(config_path), Request(asset, checked)).text)
