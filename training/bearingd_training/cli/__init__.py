"""The `bearingd-train` command."""

import click

from bearingd import __version__
from bearingd.cli.group import LazyGroup

COMMANDS = {
    "learn": "From gateways' backups to a site model, judged beside the one in use.",
    "health": "Fit and export the unsupervised DBN.",
    "classifier": "Fit and export a fault DBN on your own labels.",
    "compare": "The papers' comparison tables, on any data.",
    "validate": "Score the monitor on real recordings.",
    "shipped": "Rebuild the shipped models from the simulator.",
}

main = click.version_option(__version__, prog_name="bearingd-train")(
    LazyGroup(__name__, COMMANDS, help="Fit bearingd's networks and export them to ONNX.")
)
