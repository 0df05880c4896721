"""Puts a gateway together from its config, runs it, reloads it, and takes it apart in order."""

import gc
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import structlog
from msgspec.structs import asdict

from bearingd import __version__
from bearingd.config import AssetConfig, Config
from bearingd.daemon import host
from bearingd.daemon.assembly import Assembly, assemble
from bearingd.daemon.control import ControlServer, Reply, Request
from bearingd.daemon.loop import Loop
from bearingd.daemon.outputs import Outputs
from bearingd.daemon.poller import Poller
from bearingd.daemon.runner import AssetRunner, Shared, log_change
from bearingd.daemon.snapshots import runner_for
from bearingd.daemon.troubles import observe
from bearingd.diagnostics import Diagnostics
from bearingd.errors import ConfigError, UserError, did_you_mean
from bearingd.messages import SCHEMA, Change, Command, Health, iso_time
from bearingd.notify.notifier import Notifier, load_addresses
from bearingd.sources import close_all
from bearingd.storage import History
from bearingd.storage.captures import CaptureWriter
from bearingd.storage.lock import exclusive
from bearingd.storage.store import Store
from bearingd.web.view import Inspection

# With the store's wait and the broker's, a stop takes under 3 s even if all of them hang.
LINKS_CLOSE_S = 0.2
CAPTURES_CLOSE_S = 0.3

log = structlog.get_logger()


class Gateway:
    """`run` is the loop's thread. The other public methods are for other threads."""

    def __init__(self, config: Config, read_config: Callable[[], Config]) -> None:
        self.history = History(config.state_dir)
        self._config = config
        self._read_config = read_config
        self._loop = Loop()
        self._runners: dict[str, AssetRunner] = {}
        self._reloading = threading.Lock()
        self._started_at = time.monotonic()
        self._load = host.LoadMeter()
        self._notifier = Notifier(config.state_dir / "notify.json", lambda: observe(self._config, self.latest()))

    @property
    def name(self) -> str:
        return self._config.gateway

    def run(self, on_started: Callable[[], None]) -> None:
        """`on_started` is called once the slow part of starting is over, before anything is written or sent."""
        config = self._config
        with exclusive(config.state_dir), ExitStack() as stack:
            addresses = load_addresses(config.notify)
            assembly = assemble(config)
            self._store = Store(config.state_dir, config.storage.outbox_messages, len(config.assets))
            self._install(assembly, self._new_outputs(config), self._new_captures(config))
            with self._reloading:
                on_started()
                self._start(stack)
                self._notifier.use(config.notify, addresses)
                stack.callback(self._notifier.close)
            host.notify("READY=1")
            self._load.restart()
            self._loop.run(self._store, self._publish_diagnostics)
            host.notify("STOPPING=1")
            for runner in self._runners.values():  # not after a crash: that state may be half updated
                runner.record(Change("gateway", "started", "stopped", "bearingd was stopped: nothing is watched"))
                runner.save()
        log.info("stopped")

    def stop(self) -> None:
        self._loop.stop()

    def reload(self) -> str:
        """Applies the config as it is now, or keeps the old one and raises UserError. An event tells which."""
        with self._reloading:
            try:
                self._switch_to(self._read_config())
            except Exception as error:  # whatever went wrong, the thread must live to take the next request
                if not isinstance(error, UserError):
                    log.exception("the reload failed")
                reason = f"the config was not reloaded, and the old one is still in use: {error}"
                self._on_change(None, Change("gateway", None, "refused", reason))
                raise UserError(reason) from error
        gc.collect()  # what was replaced holds descriptors and buffers, in cycles that an idle daemon seldom collects
        log.info("the config was reloaded", assets=len(self._runners))
        return f"the config was reloaded: {len(self._config.sources)} source(s), {len(self._runners)} asset(s)"

    def asset_names(self) -> list[str]:
        return list(self._runners)

    def latest(self) -> list[Health]:
        return [health for runner in self._runners.values() if (health := runner.latest)]

    def inspect(self, asset: str) -> Inspection | None:
        return self._loop.call(lambda: self._runners[asset].inspect() if asset in self._runners else None)

    def diagnostics(self) -> Diagnostics:
        config = self._config
        return Diagnostics(
            schema=SCHEMA,
            gateway=self.name,
            time=iso_time(time.time()),
            clock_synced=self._loop.clock_synced,
            version=__version__,
            models={
                f"{name}/{kind}" if setup.asset.model else kind: network.digest
                for name, setup in self._assembly.setups.items()
                for kind, network in setup.models.by_kind().items()
            },
            uptime_s=round(time.monotonic() - self._started_at, 1),
            cpu_percent=round(self._load.percent, 2),
            memory_mib=round(host.memory_mib(), 1),
            store_problem=self._store.problem,
            sources=tuple(link.state() for link in self._shared.links),
            outbox=self._store.outbox_state(),
            broker=self._shared.outputs.uplink.state(),
            assets=len(self._runners),
            output_problem=self._shared.outputs.ports.problem or self._notifier.problem,
            hostname=socket.gethostname(),
            page_url=config.web.address if config.web else None,
            heartbeat_s=config.mqtt.heartbeat_seconds if config.mqtt.by_exception else None,
        )

    def _new_outputs(self, config: Config) -> Outputs:
        return Outputs(config, self._store, self, self._on_command, self._on_change)

    def _new_captures(self, config: Config) -> CaptureWriter:
        return CaptureWriter(config.state_dir, config.storage.capture_mb, self._on_change)

    def _install(self, assembly: Assembly, outputs: Outputs, captures: CaptureWriter) -> dict[str, str]:
        """Puts new runners in place of the old, between two turns of the loop. On ConfigError the old ones stay.

        Returns the former name of each asset that has just been renamed.
        """
        config = assembly.config
        shared = Shared(config, list(assembly.links.values()), self._store, outputs, captures)
        if self._runners:
            self._loop.catch_up()
        for runner in self._runners.values():
            runner.save()
        built = {}
        former_names = {}
        for asset in sorted(config.assets, key=lambda asset: bool(asset.renamed_from)):  # renames last, if all is well
            for change in self._store.claim(asset.name, asset.renamed_from, assembly.setups):
                self._on_change(asset.name, change)
                if change.before:
                    former_names[asset.name] = change.before
            built[asset.name] = runner_for(assembly.setups[asset.name], shared, self._runners.get(asset.name))
        runners = [built[asset.name] for asset in config.assets]
        for runner in runners:
            runner.meet(runners)
        self._store.set_outbox_limit(config.storage.outbox_messages)
        self._config = config
        self._assembly = assembly
        self._shared = shared
        self._runners = {runner.name: runner for runner in runners}
        self._loop.use(Poller(config.sources, shared.links, runners))
        return former_names

    def _start(self, stack: ExitStack) -> None:
        """They stop in the reverse order: devices first, the broker last, so that it hears all that was stored.

        Each is looked up only when it is stopped, since a reload may have replaced it.
        """
        self._shared.outputs.ports.open()
        self._shared.outputs.polling.start()
        for runner in self._runners.values():
            runner.record(self._start_event(runner.name))
        stack.callback(lambda: self._shared.outputs.uplink.close())
        self._store.start(lambda entries: self._shared.outputs.uplink.offer(entries), partial(self._on_change, None))
        stack.callback(self._store.close)
        self._shared.outputs.uplink.start()
        stack.callback(lambda: self._shared.captures.close(CAPTURES_CLOSE_S))
        try:
            stack.callback(ControlServer(self._config.state_dir, self._answer).close)
        except OSError as error:  # a full disk must not stop the monitoring
            log.warning("commands cannot be taken on this gateway", problem=str(error))
        stack.callback(lambda: close_all(self._shared.links, LINKS_CLOSE_S))
        stack.callback(lambda: self._shared.outputs.close_in_background())
        for link in self._shared.links:
            link.start()
        log.info("running", gateway=self.name, version=__version__, assets=len(self._runners))

    def _start_event(self, asset: str) -> Change:
        last = self.history.last_event(asset, "gateway")
        if last and last.after != "stopped":
            return Change("gateway", None, "started", f"bearingd {__version__} started, after a power cut or a crash")
        return Change("gateway", "stopped" if last else None, "started", f"bearingd {__version__} started")

    def _switch_to(self, config: Config) -> None:
        """On the reloading thread, so that the loop goes on watching while models load and connections close."""
        old = self._shared
        if config.state_dir != old.config.state_dir:
            raise ConfigError("a new state_dir needs a restart")
        addresses = load_addresses(config.notify)
        assembly = assemble(config, self._assembly)
        outputs = old.outputs if old.outputs.fits(config) else self._new_outputs(config)
        with ExitStack() as undo:
            captures = old.captures
            if config.storage.capture_mb != old.config.storage.capture_mb:
                captures = self._new_captures(config)
                undo.callback(captures.close, 0)
            if outputs is not old.outputs:
                old.outputs.ports.close()
                undo.callback(old.outputs.ports.open_or_retry)
                undo.callback(outputs.ports.close)
            outputs.ports.open()  # also the old ones, of which a failed reload may have lost one
            self._loop.post(partial(self._install_reloaded, assembly, outputs, captures)).result()
            undo.pop_all()
        self._notifier.use(config.notify, addresses)
        close_all(link for link in old.links if link not in self._shared.links)  # first, since a port may be the same
        for link in self._shared.links:
            if link not in old.links:
                link.start()
        if outputs is not old.outputs:
            old.outputs.polling.close()  # first, since a drive may take only one connection
            outputs.polling.start()
            old.outputs.uplink.close()
            outputs.uplink.start()
        if captures is not old.captures:
            old.captures.close(CAPTURES_CLOSE_S)
        self._loop.post(self._publish_diagnostics)

    def _install_reloaded(self, assembly: Assembly, outputs: Outputs, captures: CaptureWriter) -> None:
        before = self._runners
        former_names = self._install(assembly, outputs, captures)
        for name in before.keys() - self._runners.keys() - set(former_names.values()):
            before[name].record(Change("gateway", "started", "stopped", "the asset was removed from the config"))
        for name, runner in self._runners.items():
            if previous := before.get(name) or before.get(former_names.get(name, name)):
                changes = _changed_keys(previous.setup.asset, runner.setup.asset)
                runner.record(Change("gateway", None, "reloaded", f"the config was reloaded{changes}"))
            else:
                runner.record(Change("gateway", None, "started", "the asset was added to the config"))

    def _publish_diagnostics(self) -> None:
        self._load.update()
        self._shared.outputs.uplink.publish_diagnostics(self.diagnostics())

    def _obey(self, asset: str, command: Command) -> str:
        if asset not in self._runners:
            raise UserError(f"the daemon has no asset {asset!r}; {did_you_mean(asset, self._runners)}")
        return self._runners[asset].obey(command)

    def _report(self, asset: str | None, change: Change) -> None:
        """An event of one asset or, with None, of the gateway, which every asset then has."""
        if asset is None:
            log_change(change)
            for runner in self._runners.values():
                runner.record(change)
        elif asset in self._runners:
            self._runners[asset].report(change)

    def _on_command(self, asset: str, command: Command) -> None:
        self._loop.post(partial(self._obey, asset, command))

    def _on_change(self, asset: str | None, change: Change) -> None:
        self._loop.post(partial(self._report, asset, change))

    def _answer(self, request: Request) -> Reply:
        if request.reload:
            return Reply(self.reload())
        if request.command:
            return Reply(self._loop.call(partial(self._obey, request.asset, request.command)))
        return Reply(status=(self.diagnostics(), self.latest()))


def _changed_keys(old: AssetConfig, new: AssetConfig) -> str:
    """For the record of who moved a limit, and when: ", with alarm_hi = 0.6 (was 0.7)"."""

    def described(key: str, value: object) -> str:
        was = getattr(old, key)
        if not isinstance(value, int | float):
            return f"{key} {'removed' if value is None else 'changed'}"
        return f"{key} = {value:g}" + (f" (was {was:g})" if isinstance(was, int | float) else "")

    changes = [described(key, value) for key, value in asdict(new).items() if value != getattr(old, key)]
    return f", with {', '.join(changes)}" if changes else ""
