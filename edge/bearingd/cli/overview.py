"""`bearingd overview`"""

import signal
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from bearingd.cli.config_option import config_option
from bearingd.cli.output_path import in_a_folder
from bearingd.config import load_config
from bearingd.config.gateway import OverviewFile, WebConfig
from bearingd.errors import needs_extra


@click.command("overview")
@config_option
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=in_a_folder,
    metavar="FILE.html",
    help="Write the weekly report and exit.",
)
def command(config_path: Path, report: Path | None) -> None:
    """Serve one page of every gateway's assets, worst first, from the broker's retained messages.

    It reads the [mqtt], [overview] and [notify] tables of a gateway's config, or of a file that has only those. The
    page is at http://127.0.0.1:8090/ unless [overview] gives another host or port.
    """
    config = load_config(config_path, OverviewFile)

    from bearingd.logs import configure_logs
    from bearingd.mqtt.login import fingerprint
    from bearingd.notify.notifier import Notifier, load_addresses
    from bearingd.web.overview.board import Board
    from bearingd.web.overview.listener import listen_briefly, listen_for_ever
    from bearingd.web.overview.silence import Silences
    from bearingd.web.server import serve_app

    with needs_extra("web"):
        from bearingd.web.overview.app import create_app, weekly_report

    configure_logs()
    fingerprint(config.mqtt)  # a secret that cannot be read is an error now, and not a retry for ever
    mqtt = replace(config.mqtt, client_id=config.overview.client_id, sparkplug=None)
    board = Board()
    if report:
        listen_briefly(mqtt, board)
        report.write_text(weekly_report(board.survey(on_loopback=False)), "utf-8")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    address = WebConfig(host=config.overview.host, port=config.overview.port)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.callback(serve_app(partial(create_app, board), address, "overview").close)
        if config.notify:
            silences = Silences(board, config.notify.silent_seconds)
            notifier = stack.enter_context(
                closing(Notifier(config.state_dir / "notify-overview.json", silences.observe))
            )
            notifier.use(config.notify, load_addresses(config.notify))
        listen_for_ever(mqtt, board)
