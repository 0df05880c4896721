"""An asset whose source gives snapshots: the bursts of a wireless sensor, or the files in a folder.

Each is judged once, as `analyze` would. Whoever reads the messages takes silence for a dead gateway, so the last one is
repeated until the next snapshot comes or is overdue.
"""

import time
import zlib
from collections.abc import Sequence

import msgspec
import numpy as np
import structlog
from msgspec import Struct
from msgspec.structs import replace

from bearingd.daemon.assembly import MonitorSetup
from bearingd.daemon.intake import Intake, Reading, Step
from bearingd.daemon.runner import AssetRunner, Shared
from bearingd.messages import Change, Command, Health, Operating, Stamp, iso_time
from bearingd.monitor import Monitor
from bearingd.monitor.monitor import MAINTENANCE_S
from bearingd.samples import Block, Floats, Origin, Window

PART = "snapshots"  # saved with the monitor's own parts, and so together with each message
REPEAT_S = 4.0  # the page, the overview and a PLC's watchdog allow 10
FIRST_WAIT_S = 60.0  # after a start, for a snapshot to come before `no_data` is said
SIGNALS_HOLD_S = 60.0  # the plant's signals say nothing of a snapshot that is older
CHECKSUMS_KEPT = 256
MOST_REPORTS = 10  # of files that were passed over, between two that were judged; the log has them all
MEASURED = ("status", "sample", "rpm", "rpm_source", "temperature_c", "strongest_at", "channels")  # not by a command

log = structlog.get_logger()


class Saved(Struct):
    health: Health | None = None  # from the last snapshot, with what commands have changed since
    time_s: float = 0.0  # of that snapshot
    judged_s: float = 0.0  # when it was judged
    arrived_s: float = 0.0  # of the newest file that has been dealt with
    maintenance_until_s: float = 0.0
    checksums: list[int] = []  # of the last files' samples


class LastSnapshot:
    """For captures and the page."""

    def __init__(self, channels: int, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self.samples: Floats = np.empty((channels, 0), np.float32)

    def keep(self, seconds: int) -> int:
        return 1

    def recent(self, seconds: int | None = None) -> Floats:
        return self.samples[:, -round(seconds * self._rate_hz) :] if seconds else self.samples


class SnapshotRunner(AssetRunner):
    def __init__(self, setup: MonitorSetup, shared: Shared, previous: AssetRunner | None = None) -> None:
        ((self._source, self._columns),) = shared.config.wiring(setup.asset).items()
        source = shared.config.sources[self._source]
        self._interval_s = source.interval_seconds or 0.0
        self._overdue_s = source.silent_s
        self._last = LastSnapshot(len(self._columns), source.rate)
        super().__init__(setup, shared, previous)
        self._saved = saved = self._restore()
        self._known_until_s = saved.arrived_s
        self._reports = 0
        self._notes: Sequence[str] = ()
        now = time.monotonic()
        waited_s = max(time.time() - saved.judged_s, 0) if saved.health else 0.0
        self._overdue_at: float = now + self._overdue_s - waited_s
        is_current = saved.health and self._overdue_at > now
        self._repeat_at: float = now if is_current else now + min(self._overdue_s, FIRST_WAIT_S)
        if isinstance(previous, SnapshotRunner) and previous._wiring == self._wiring:
            self._last.samples = previous._last.samples
            self._overdue_at, self._repeat_at = previous._overdue_at, previous._repeat_at
        self._links[0].resume(saved.time_s)
        if saved.health:
            self._recorder.note(saved.health, 0.0)  # so that a finding at the next snapshot is seen to be new

    def take(self, reading: Reading, clock_synced: bool) -> bool:
        blocks = reading.blocks[self._source]
        for block in blocks:
            self._take(block, reading, clock_synced)
        if reading.at < self._repeat_at:
            return bool(blocks)
        self._repeat_at = reading.at + REPEAT_S
        self._end_maintenance(reading.wall_s)
        if reading.at >= self._overdue_at:
            self.judge(Step([None], REPEAT_S, 0.0, None), reading.wall_s, clock_synced)
        else:
            self._repeat(iso_time(reading.wall_s), clock_synced)
        return True

    def obey(self, command: Command) -> str:
        answer = super().obey(command)
        if command.command == "maintenance":
            seconds = MAINTENANCE_S if command.seconds is None else command.seconds
            self._saved.maintenance_until_s = seconds and time.time() + seconds
        if command.command != "capture":
            self._restate()
        return answer

    def _connect(self, previous: AssetRunner | None) -> None:
        self.intake = Intake([])
        self._devices = [(self.setup.feeds[0], self._last)]

    def _restore(self) -> Saved:
        """A part that cannot be read costs only the last message, and files being read again."""
        try:
            saved = msgspec.msgpack.decode(self._shared.store.saved_parts(self.name).get(PART, b""), type=Saved)
        except msgspec.DecodeError:
            return Saved()
        if saved.health and list(saved.health.channels) != self._shared.config.vibration_channels(self.setup.asset):
            saved.health = None
        return saved

    def _parts(self) -> dict[str, bytes]:
        return {PART: msgspec.msgpack.encode(self._saved)}

    def _take(self, block: Block, reading: Reading, clock_synced: bool) -> None:
        window = Window(np.ascontiguousarray(block.samples.T[self._columns]), follows=False)
        origin = block.origin
        if origin and not self._admit(origin, window):
            return
        saved = self._saved
        saved.time_s = origin.time_s if origin else reading.wall_s
        saved.judged_s = reading.wall_s
        self._end_maintenance(reading.wall_s)
        self._last.samples = window.samples
        self._overdue_at = reading.at + self._overdue_s
        age_s = reading.wall_s - saved.time_s
        is_old = age_s > SIGNALS_HOLD_S
        step = Step([window], self._interval_s, age_s, block.first_sample + len(block.samples))
        self.judge(step, saved.time_s, clock_synced or is_old, Operating() if is_old else None)
        self.latest = self.latest and replace(self.latest, time=iso_time(reading.wall_s))
        self._repeat_at = reading.at + REPEAT_S

    def _beside(self, health: Health, step: Step) -> dict[str, bytes]:
        if not step.windows[0]:
            return {}
        self._saved.health = health
        return self._parts()

    def _admit(self, origin: Origin, window: Window) -> bool:
        """Whether a file is to be judged. One that was there before a restart is not reported again."""
        saved = self._saved
        saved.arrived_s = max(saved.arrived_s, origin.arrived_s)
        is_new = origin.arrived_s > self._known_until_s
        checksum = zlib.crc32(window.samples.data)
        if not window.samples.size:
            if is_new:
                self._pass_over(f"passed over {origin.notes[0]}")
            return False
        if checksum in saved.checksums:
            if is_new:
                log.info("passed over a file whose samples have been read before", asset=self.name, file=origin.name)
            return False
        is_late = origin.time_s < saved.time_s
        if is_late and not is_new:
            return False
        saved.checksums = [*saved.checksums[1 - CHECKSUMS_KEPT :], checksum]
        if is_late:  # it must not undo what a newer snapshot has shown, so a monitor that knows nothing measures it
            health = _aside(self.setup.build({}), window, origin.time_s)
            self._shared.store.submit(self.name, reading=(health, self._interval_s), parts=self._parts())
            self._pass_over(f"{origin.name} is older than the last snapshot: its levels are in the trend, unjudged")
            return False
        if origin.notes != self._notes:
            self._notes = origin.notes
            for note in origin.notes:
                log.info(note, asset=self.name, file=origin.name)
        self._reports = 0
        return True

    def _pass_over(self, reason: str) -> None:
        self._reports += 1
        self._shared.store.submit(self.name, parts=self._parts())
        if self._reports <= MOST_REPORTS:
            self.report(Change("file", None, "refused", reason))
        else:
            log.warning(reason, asset=self.name)

    def _repeat(self, when: str, clock_synced: bool) -> None:
        """It adds nothing to the trend, in which each snapshot stands for a whole interval."""
        saved, store = self._saved, self._shared.store
        held = saved.health or self.latest
        if held is None:
            held = replace(_aside(self._restore_monitor(), None, 0.0), reason="waiting for a snapshot")
        seq = self._seq + 1
        health = replace(held, asset=self.name, epoch=store.epoch, seq=seq, time=when, clock_synced=clock_synced)
        self.latest = health
        store.submit(self.name, self._numbered(health, self._device_changes([self._links[0].state()])))

    def _restate(self) -> None:
        """After a command. A copy of the monitor gives the verdict as it now stands, and is thrown away."""
        if held := self._saved.health:
            verdict = _aside(self._restore_monitor(), None, 0.0)
            reason = verdict.findings[0].reason if verdict.findings else "waiting for the next snapshot"
            measured = {name: getattr(held, name) for name in MEASURED}
            self._saved.health = replace(verdict, reason=reason, **measured)
            self._repeat_at = 0.0
        self._shared.store.submit(self.name, parts=self._parts())

    def _end_maintenance(self, now_s: float) -> None:
        """By the clock: the monitor counts time only at snapshots, and would hold the next one however late it came."""
        if 0 < self._saved.maintenance_until_s <= now_s:
            self._saved.maintenance_until_s = 0.0
            for change in self._monitor.apply(Command("clock", "maintenance", seconds=0)):
                if change.before != change.after:
                    self.report(change)
            self._shared.store.submit(self.name, parts=self._monitor.changed_parts())
            self._restate()


def _aside(monitor: Monitor, window: Window | None, time_s: float) -> Health:
    return monitor.step(Stamp("", 0, iso_time(time_s), None), [window], 0.0)[0]


def runner_for(setup: MonitorSetup, shared: Shared, previous: AssetRunner | None) -> AssetRunner:
    return (SnapshotRunner if setup.interval_s else AssetRunner)(setup, shared, previous)
