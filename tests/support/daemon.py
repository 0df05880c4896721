"""`bearingd run` and `bearingd overview` as real processes."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from bearingd.daemon.control import Request, ask, ask_status
from bearingd.errors import UserError
from bearingd.storage import History
from tests.support import free_port, wait_for

BEARINGD = [sys.executable, "-m", "bearingd"]
START_S = 180  # a cold compile, on a loaded machine


def serial_source(device, channels=("vertical", "horizontal", "axial"), rate=25600, extra=""):
    table = f'type = "serial"\nport = "{device}"\nrate = {rate}\nchannels = {list(channels)}\ng_per_count = 0.001'
    return f"[[source]]\n{table}\n{extra}\n"


def asset(name="pump", extra="", learn_seconds=5):
    return f'[[asset]]\nname = "{name}"\nrpm = 1800\nbearing = "6205"\nlearn_seconds = {learn_seconds}\n{extra}\n'


class Daemon:
    """Without a broker's port it is given a free one, where nothing listens. A context manager."""

    def __init__(self, folder, tables, port=None, mqtt="", environment=None, name="test"):
        folder.mkdir(parents=True, exist_ok=True)
        self.config, self.state_dir, self._log = folder / "bearingd.toml", folder / "state", folder / "daemon.log"
        broker = f"[mqtt]\nport = {port or free_port()}\nbacklog_delay_seconds = 0\n{mqtt}\n"
        self.config.write_text(f'gateway = "{name}"\nstate_dir = "state"\n{broker}{tables}')
        self._environment = os.environ | (environment or {})
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self, wait=True, **streams):
        with self._log.open("a") as log:
            command = [*BEARINGD, "run", "--config", str(self.config)]
            self.process = subprocess.Popen(command, stderr=log, env=self._environment, **streams)
        if wait:
            wait_for(self.status, START_S)
        return self

    def status(self):
        """(diagnostics, newest health messages), or None while it starts."""
        assert self.process.poll() is None, self.log
        try:
            return ask_status(self.state_dir)
        except UserError:
            return None

    def wait_open(self):
        """Until its ports have had time to open: opening one throws away what was sent before."""
        return wait_for(lambda: all(link.status != "opening" for link in self.status()[0].sources))

    def health(self, condition=lambda _: True, name=None, seconds=60):
        """The asset's newest message, once it meets the condition."""

        def met():
            return next((h for h in self.status()[1] if name in (None, h.asset) and condition(h)), None)

        return wait_for(met, seconds)

    def cli(self, *arguments):
        command = [*BEARINGD, *map(str, arguments), "--config", str(self.config)]
        return subprocess.run(command, capture_output=True, text=True, timeout=START_S)

    def edit(self, old, new):
        text = self.config.read_text()
        assert old in text
        self.config.write_text(text.replace(old, new))

    def reload(self):
        """As `bearingd reload` does, without the cost of a process."""
        return ask(self.state_dir, Request(reload=True)).text

    def events(self, name="pump", kind=None):
        return [event for event in History(self.state_dir).events(name) if kind in (None, event.kind)]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return self._log.read_text()


def assert_no_hole(scada, daemon, *names):
    """Over the names that one asset has had."""
    last = daemon.health(name=names[-1]).seq

    def bodies():
        return [m.body for name in names for m in scada.on(f"/{name}/health") if m.payload]

    wait_for(lambda: {body["seq"] for body in bodies()} >= set(range(1, last + 1)))
    assert len({(body["epoch"], body["seq"], body["time"]) for body in bodies()}) == len({b["seq"] for b in bodies()})


@contextmanager
def overview(folder, broker_port, tables=""):
    """Gives its `url`, `config` and `process`, once it listens."""
    port = free_port()
    config = folder / "overview.toml"
    config.write_text(f'state_dir = "."\n[mqtt]\nport = {broker_port}\n[overview]\nport = {port}\n{tables}')
    log = folder / "overview.log"
    with log.open("w") as file, subprocess.Popen([*BEARINGD, "overview", "--config", config], stderr=file) as process:
        try:
            wait_for(lambda: "page served" in log.read_text() or process.poll() is not None, START_S)
            assert process.poll() is None, log.read_text()
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}/", config=config, process=process)
        finally:
            process.kill()
