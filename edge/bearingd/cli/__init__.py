"""The `bearingd` command. Each subcommand is a module, and imports what is heavy only when it runs."""

import click

from bearingd import __version__
from bearingd.cli.group import LazyGroup

COMMANDS = {
    "run": "Run the daemon.",
    "demo": "Watch a simulated bearing fail, on loopback.",
    "template": "Write an equipment list to fill in.",
    "commission": "Turn an equipment list into each gateway's config.",
    "check": "Try the config, models, sources and broker, and say what to fix.",
    "analyze": "Run the daemon's monitor over recordings.",
    "simulate": "Be a sensor on a pty, or write a simulated recording.",
    "bearings": "List the catalogue, or show a bearing's defect frequencies.",
    "status": "Show each asset's condition and findings.",
    "command": "Acknowledge a finding, or tell the running daemon of work on a machine.",
    "reload": "Have the running daemon apply a changed config.",
    "overview": "Serve one page of every gateway's assets, from the broker.",
    "export": "Write an asset's history as CSV, or its captures as a manifest.",
    "backup": "Save a gateway's state to one file.",
    "restore": "Put a backup onto a gateway.",
    "schema": "Print the JSON Schema of the MQTT messages.",
}

main = click.version_option(__version__, prog_name="bearingd")(
    LazyGroup(__name__, COMMANDS, help="Bearing health and fault diagnosis, published over MQTT.")
)
