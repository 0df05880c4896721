"""One asset in the daemon: samples in; numbered messages, events and state out to the store."""

import secrets
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from bearingd.config import Config
from bearingd.daemon.assembly import MonitorSetup
from bearingd.daemon.intake import RING_S, Inlet, Intake, Reading, Recent, Step
from bearingd.daemon.outputs import Outputs
from bearingd.daemon.recorder import Recorder
from bearingd.diagnostics import LinkState
from bearingd.errors import ConfigError, UserError
from bearingd.messages import SCHEMA, Change, Command, Event, Health, Operating, Stamp, iso_time
from bearingd.monitor import Monitor, StateError, migrated
from bearingd.monitor.machine import with_strongest
from bearingd.samples import Feed
from bearingd.sources import Link
from bearingd.storage import History
from bearingd.storage.captures import CaptureWriter
from bearingd.storage.store import Store
from bearingd.storage.writer import COMMANDS_KEPT
from bearingd.web.view import Inspection

LOGGED_AS_WARNING = ("warning", "alarm", "sensor_fault", "no_data", "failing", "restored", "refused")

log = structlog.get_logger()


class Shared(NamedTuple):
    """What all the assets of a gateway have in common."""

    config: Config
    links: Sequence[Link]  # one for each source
    store: Store
    outputs: Outputs
    captures: CaptureWriter


def log_change(change: Change, **context: str) -> None:
    is_trouble = change.after in LOGGED_AS_WARNING or (change.kind, change.before) == ("source", "ok")
    (log.warning if is_trouble else log.info)(change.reason, kind=change.kind, to=change.after, **context)


class AssetRunner:
    """Belongs to the loop's thread. Only `latest` may be read from another.

    A reload builds a new one from the `previous`, and takes over its monitor and buffered samples if they still fit.
    """

    def __init__(self, setup: MonitorSetup, shared: Shared, previous: "AssetRunner | None" = None) -> None:
        config = shared.config
        wiring = config.wiring(setup.asset)
        self.name = setup.asset.name
        self.setup = setup
        self.sources = list(wiring)
        self._shared = shared
        self._links = [shared.links[source] for source in wiring]
        self._wiring = (wiring, self._links, setup.feeds)
        self._monitor: Monitor = previous._monitor if previous and previous.setup is setup else self._restore_monitor()
        self.latest: Health | None = None
        if previous and previous._wiring != self._wiring:
            self._connect(None)
        else:
            self._connect(previous)
            self.latest = previous.latest if previous else None
        self._recorder = Recorder(setup.asset, setup.bearings, self._devices, shared.captures, config)
        self._in_trouble: set[str] = previous._in_trouble if previous else self._last_in_trouble()  # devices, by name
        self._seq = shared.store.last_seq(self.name)
        self._obeyed = deque((id_ for owner, id_ in shared.store.commands if owner == self.name), COMMANDS_KEPT)
        self._neighbours: list[AssetRunner] = []

    def meet(self, runners: Sequence["AssetRunner"]) -> None:
        """Finds the other assets of its machine."""
        machine = self.setup.asset.machine
        self._neighbours = [r for r in runners if machine and r.setup.asset.machine == machine and r is not self]

    def take(self, reading: Reading, clock_synced: bool) -> bool:
        """Returns whether there is anything new for the store."""
        judged = False
        are_coming = any(link.is_measuring for link in self._links)
        for step in self.intake.steps(reading.blocks, reading.at, are_coming):
            self.judge(step, reading.wall_s - step.age_s, clock_synced)
            judged = True
        return judged

    def judge(self, step: Step, time_s: float, clock_synced: bool, operating: Operating | None = None) -> None:
        """`operating` takes the place of the plant's present signals."""
        store = self._shared.store
        states = [link.state() for link in self._links]
        when = iso_time(time_s)
        lost = sum(state.lost_samples for state in states)
        stamp = Stamp(store.epoch, self._seq + 1, when, step.sample, lost, clock_synced)
        garbled = [state.status in ("garbled", "mismatch") for state in states]
        operating = operating or self._shared.outputs.signals.operating(self.name)
        health, changes = self._monitor.step(stamp, step.windows, step.elapsed_s, operating, garbled)
        self.latest = health = self._in_context(health, states)
        messages = self._numbered(health, [*self._device_changes(states), *changes])
        parts = self._monitor.changed_parts() | self._beside(health, step)
        store.submit(self.name, messages, parts, (health, step.elapsed_s))
        self._recorder.note(health, step.elapsed_s)

    def obey(self, command: Command) -> str:
        """Carries a command out or refuses it with a UserError. Either way an event gives the answer."""
        what = f"{command.command} (id {command.id})"
        now = iso_time(time.time())
        ended_life = (now, self._monitor.all_parts()) if command.command == "replaced" else None
        try:
            changes = self._carry_out(command)
        except UserError as error:
            self.report(Change("command", None, "refused", f"{what} refused: {error}"))
            raise
        self._obeyed.append(command.id)
        by = f" by {command.name}" if command.name else ""
        life = f" for life {command.life}" if command.life else ""
        found = f", found {command.found}" if command.found else ""
        note = f": {command.note}" if command.note else ""
        answer = Change("command", None, command.command, f"{what} done{by}{life}{found}{note}")
        events = self._events([answer, *changes], now)
        events[0] = replace(events[0], found=command.found, life=command.life)
        self._shared.store.submit(self.name, events, self._monitor.changed_parts(), None, command.id, ended_life)
        return "\n".join(dict.fromkeys(event.reason for event in events))

    def report(self, change: Change) -> None:
        log_change(change, asset=self.name)
        self.record(change)

    def record(self, change: Change) -> None:
        """Stores and publishes the event without logging it: the gateway logs its own once, for all assets."""
        self._shared.store.submit(self.name, [self._event(change, iso_time(time.time()))])

    def inspect(self) -> Inspection | None:
        if self.latest is None:
            return None
        waveforms = {
            channel: (feed.rate_hz, samples)
            for feed, inlet in self._devices
            for channel, samples in zip(feed.channels, inlet.recent(RING_S), strict=True)
            if samples.size
        }
        label = ", ".join(filter(None, (self.setup.asset.tag, self.setup.asset.description)))
        return Inspection(self.latest, self._monitor.outlook(), waveforms, self._device_names(), label)

    def save(self) -> None:
        self._shared.store.submit(self.name, parts=self._monitor.all_parts())

    def _connect(self, previous: "AssetRunner | None") -> None:
        config = self._shared.config
        inlets = (Inlet(i, columns, config.sources[i].rate) for i, columns in self._wiring[0].items())
        self.intake: Intake = previous.intake if previous else Intake(list(inlets))
        self._devices: Sequence[tuple[Feed, Recent]] = list(zip(self.setup.feeds, self.intake.inlets, strict=True))

    def _beside(self, health: Health, step: Step) -> dict[str, bytes]:
        """Parts to be saved with a step's message, beside the monitor's."""
        return {}

    def _numbered(self, health: Health, changes: Sequence[Change]) -> list[Health | Event]:
        """The events, after the message if that is to be published."""
        events = self._events(changes, health.time)
        if not self._shared.outputs.uplink.wanted(health):
            return [*events]
        self._seq += 1
        return [health, *events]

    def _restore_monitor(self) -> Monitor:
        try:
            saved = self._shared.store.saved_parts(self.name)
            converted = migrated(saved, self.setup.asset)
            monitor = self.setup.build({**saved, **converted})
        except StateError as error:
            state_dir = self._shared.config.state_dir
            raise ConfigError(f"cannot read the saved state of {self.name} in {state_dir}: {error}") from error
        if converted:
            self._shared.store.submit(self.name, parts=converted)
        return monitor

    def _device_names(self) -> tuple[str, ...]:
        return tuple(link.state().name for link in self._links)

    def _last_in_trouble(self) -> set[str]:
        """The device that was in trouble before a restart, so that its recovery is still an event."""
        last = History(self._shared.config.state_dir).last_event(self.name, "source")
        return {name for name in self._device_names() if last and last.after != "ok" and name in last.reason}

    def _carry_out(self, command: Command) -> Sequence[Change]:
        if command.id in self._obeyed:
            raise UserError("this id has already been obeyed")
        if command.command == "inspected":
            lives = len(History(self._shared.config.state_dir).lives(self.name))
            if (command.life or 1) > lives:
                raise UserError(f"{self.name} has had {lives} bearing(s) replaced")
            return ()
        if command.command != "capture":
            return self._monitor.apply(command)
        if not self._recorder.save("command"):
            raise UserError("no samples are arriving, or the disk is still busy with earlier captures")
        return ()

    def _in_context(self, health: Health, states: Sequence[LinkState]) -> Health:
        """Adds what a monitor cannot know: why its data is missing, and what its neighbours feel."""
        if health.status in ("no_data", "sensor_fault"):
            problems = [state.trouble for state in states if state.trouble]
            if problems:
                health = replace(health, reason=f"{health.reason} ({'; '.join(problems)})")
        if self._neighbours:
            others = [runner.latest for runner in self._neighbours if runner.latest]
            health = with_strongest(health, others)
        return health

    def _device_changes(self, states: Sequence[LinkState]) -> list[Change]:
        """One event when a device gets into trouble and one when it is well again, however often it is reopened."""
        changes = []
        for state in states:
            was_in_trouble = state.name in self._in_trouble
            if state.trouble and not was_in_trouble:
                self._in_trouble.add(state.name)
                changes.append(Change("source", "ok", state.status, state.trouble))
            elif was_in_trouble and state.status == "streaming" and not state.problem:
                self._in_trouble.remove(state.name)
                changes.append(Change("source", None, "ok", f"{state.name} is streaming"))
        return changes

    def _events(self, changes: Sequence[Change], when: str) -> list[Event]:
        for change in changes:
            log_change(change, asset=self.name)
        return [self._event(change, when) for change in changes]

    def _event(self, change: Change, when: str) -> Event:
        return Event(
            schema=SCHEMA,
            asset=self.name,
            id=secrets.token_hex(8),
            time=when,
            historical=False,
            kind=change.kind,
            before=change.before,
            after=change.after,
            reason=change.reason,
            tag=self.setup.asset.tag,
            description=self.setup.asset.description,
        )
