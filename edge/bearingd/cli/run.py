"""`bearingd run`"""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from bearingd.cli.config_option import config_option
from bearingd.config import Config, load_config
from bearingd.errors import UserError

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@click.command("run")
@config_option
def command(config_path: Path) -> None:
    """Monitor the config's assets and publish their health, until stopped. SIGHUP reloads the config."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})  # for every thread; one sent while starting waits
    for number in STOP_SIGNALS:  # while kernels load there is nothing to save, and nothing to wait for
        signal.signal(number, lambda *_: os._exit(0))

    def read_config() -> Config:
        return load_config(config_path)

    config = read_config()

    from bearingd.daemon.gateway import Gateway
    from bearingd.logs import configure_logs

    def on_started() -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: gateway.stop())
        threading.Thread(target=_reload_at_each_hangup, args=(gateway.reload,), name="reload", daemon=True).start()

    configure_logs()
    gateway = Gateway(config, read_config)
    gateway.run(on_started)


def _reload_at_each_hangup(reload: Callable[[], str]) -> None:
    while signal.sigwait({signal.SIGHUP}):
        with suppress(UserError):  # the gateway has logged and published the reason
            reload()
