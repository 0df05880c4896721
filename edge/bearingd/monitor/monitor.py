"""One bearing: windows in, health out. No I/O and no clock: time is the running time that it is given.

Two values flow back to an earlier stage. Whether trouble stands closes the baseline's gate, and a speed that a record
has settled corrects the tracker's.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from msgspec.structs import replace

from bearingd.config.asset import AssetConfig
from bearingd.dsp.velocity import low_edge_hz
from bearingd.errors import UserError, did_you_mean
from bearingd.messages import Change, Command, Health, Operating, Stamp
from bearingd.monitor import state
from bearingd.monitor.alarms import Moment
from bearingd.monitor.baseline import usual
from bearingd.monitor.baseline.duties import OperatingState
from bearingd.monitor.baseline.states import Comparison, OperatingStates
from bearingd.monitor.detectors import sensors
from bearingd.monitor.detectors.defects import DefectDetector
from bearingd.monitor.detectors.health_network import Weighers
from bearingd.monitor.detectors.stage import RELATIVE, Detection, Detectors
from bearingd.monitor.detectors.symptom import SHAFT_KINDS
from bearingd.monitor.events import Announcer
from bearingd.monitor.machine import MachineLink
from bearingd.monitor.measure.channels import Sensors
from bearingd.monitor.message import Step, compose, silent_signal, why_not_judged
from bearingd.monitor.network import Models
from bearingd.monitor.operation.stage import Operation, OperationStage
from bearingd.monitor.outlook import Outlook, outlook
from bearingd.monitor.state import ASSET_PART, STATE_PART, AssetState, Sensor, StateError
from bearingd.monitor.wording import duration
from bearingd.samples import Feed, Window

MAINTENANCE_S = 3600.0  # where the command states no time
SAVE_S = 600.0  # for timers and slow averages; a new verdict is saved at once
SNAPSHOT_WORTH = 10.0  # in an alarm's delays, a snapshot stands for at most this many times its own length
NO_SIGNALS = Operating()


class Monitor:
    def __init__(
        self,
        asset: AssetConfig,
        feeds: Sequence[Feed],
        models: Models,
        saved: Mapping[str, bytes] = MappingProxyType({}),
        machine: MachineLink | None = None,
        weighers: Weighers | None = None,
    ) -> None:
        """`weighers` take the place of the health network, to measure it against a rule.

        Raises ConfigError if a model does not fit the feeds, and StateError if a saved part cannot be decoded.
        """
        self._asset = asset
        self._machine = machine or MachineLink()
        self._sensors = Sensors(feeds, asset.tachometer, models.band_reader)
        self._weighers = weighers or Weighers.of(models)
        self._unsaved: dict[str, bytes] = {}
        self._defects = self._defect_detector(models, saved)
        self._begin(*state.restore(saved))
        self._announcer = Announcer(self._state.announced)
        self._last: Step | None = None
        self._judged_channels = self._sensors.names  # when the machine last ran
        self._unsaved_s = 0.0
        self._saved_verdict: object = None
        self._saved_asset_part = saved.get(ASSET_PART)

    def warm_up(self) -> None:
        """Compiles or loads every kernel, so that no step has to."""
        self._sensors.warm_up()
        self._operation.warm_up()
        usual.warm_up()
        self._detectors.warm_up()

    def step(
        self,
        stamp: Stamp,
        windows: Sequence[Window | None],
        elapsed_s: float,
        operating: Operating = NO_SIGNALS,
        garbled: Sequence[bool] = (),
    ) -> tuple[Health, Sequence[Change]]:
        """One message. A feed's window is None when it has no data; `garbled` says which feeds get only garbage."""
        last_hz = self._last.operation.shaft.hz if self._last else None
        low_hz = low_edge_hz(60 * last_hz if last_hz else self._asset.nominal_rpm)
        measurement, pulses = self._sensors.measure(windows, garbled, low_hz)
        operation = self._operation.update(measurement, operating, pulses, elapsed_s)
        maintenance = self._state.maintenance_s > 0
        changes = self._count_down_maintenance(elapsed_s)
        if maintenance:
            operation = replace(operation, channels={})

        stage = self._state.detectors.bearing.wear.stage
        comparison = self._compare(operation, operating, elapsed_s)
        if comparison and comparison.loose:
            operation = operation.without(comparison.loose, "loose")
        if operation.channels:
            before = self._detectors.report
            detection = self._detectors.detect(operation, comparison, elapsed_s)
            if (report := self._detectors.report) and report is not before:
                operation = self._operation.settle(operation, report.settled)
            changes += self._state.detectors.greasing.follow(operation.channels, elapsed_s)
            self._state.assessed_at = stamp.time
        else:
            detection = Detection({}, {}, {})
            self._detectors.interrupt()

        # The step is kept, and its spectra would be most of its size.
        operation = replace(operation, measurement=replace(operation.measurement, segments=[]))
        number = comparison.state.number if comparison and comparison.exact else None
        self._judged_channels = list(operation.channels) or self._judged_channels
        maturity = self._states.maturity(self._judged_channels)
        step = self._last = Step(stamp, operating, operation, number, maturity, detection, maintenance)
        self._update_alarms(step, stage, elapsed_s)
        self._unsaved_s += elapsed_s
        health, announced = self._publish(step, elapsed_s)
        return health, [*changes, *self._states.take_changes(), *announced]

    def apply(self, command: Command) -> Sequence[Change]:
        """Obeys an operator, or raises UserError and changes nothing."""
        actions = {
            "maintenance": self._maintenance,
            "replaced": self._replaced,
            "sensor_replaced": self._sensor_replaced,
            "accept": self._accept,
            "acknowledge": self._acknowledge,
            "lubricated": self._lubricated,
        }
        if command.command not in actions:
            raise UserError(f"a monitor cannot carry out {command.command}")
        changes = [actions[command.command](command)]
        self._saved_verdict = None
        if self._last:
            self._last = replace(self._last, maturity=self._states.maturity(self._judged_channels))
            changes += self._publish(self._last, 0.0)[1]
        return changes

    def changed_parts(self) -> dict[str, bytes]:
        """The parts of the state that need saving since the last call. An empty one is to be deleted."""
        self._collect_states()
        parts, self._unsaved = self._unsaved, {}
        announced = {subject: value for subject, value in self._state.announced.items() if subject != "status"}
        verdict = (
            announced,
            round(wear.level_db, 1) if (wear := self._state.detectors.bearing.wear).is_damaged else None,
        )
        if parts or verdict != self._saved_verdict or self._unsaved_s >= SAVE_S:
            if self._defects:
                parts |= self._defects.changed_parts(everything=False)
            if (encoded := state.encode(self._state)) != self._saved_asset_part:
                parts[ASSET_PART] = self._saved_asset_part = encoded
            self._saved_verdict = verdict
            self._unsaved_s = 0.0
        return parts

    def all_parts(self) -> dict[str, bytes]:
        self._collect_states()
        states = {f"{STATE_PART}{number}": state.encode(each) for number, each in self._states.states.items()}
        defects = self._defects.changed_parts(everything=True) if self._defects else {}
        return self._unsaved | states | defects | {ASSET_PART: state.encode(self._state)}

    def outlook(self) -> Outlook:
        last, report = self._last, self._detectors.report
        return outlook(
            self._asset,
            self._machine.drivetrain,
            self._sensors.feeds,
            self._detectors.limits,
            self._states.current,
            last.operation if last else None,
            report and report.diagnosis.rpm,
        )

    def _defect_detector(self, models: Models, saved: Mapping[str, bytes]) -> DefectDetector | None:
        asset, feeds, machine = self._asset, self._sensors.feeds, self._machine.drivetrain
        if any(feed.shaft_only for feed in feeds):
            return None
        for network in models:
            network.require_fit(asset.name, feeds)
        neighbours = [each.orders for each in machine.neighbours]
        foreign = [*machine.known_orders, *(order for n in neighbours for order in (n.bpfo, n.bpfi, 2 * n.bsf))]
        try:
            return DefectDetector(
                models,
                asset.bearings(),
                asset.rpm_range,
                asset.nominal_rpm,
                foreign,
                saved,
                catalogue=asset.catalogue,
            )
        except ValueError as error:
            raise StateError(str(error)) from error

    def _begin(self, saved: AssetState, states: Sequence[OperatingState]) -> None:
        """Starts the stages that learn. A channel with another rate or sensitivity, or a new name, learns again."""
        asset, feeds = self._asset, self._sensors.feeds
        directions = {name: way for feed in feeds for name, way in zip(feed.channels, feed.directions, strict=False)}
        self._state = saved
        self._operation = OperationStage(asset, self._machine, saved.operation)
        self._detectors = Detectors(
            asset, self._machine.drivetrain, directions, self._weighers, self._defects, saved.detectors
        )
        self._states = OperatingStates(asset, saved.learning, states, self._detectors.limits.velocity_mm_s[0])
        for feed in feeds:
            for name, gain in zip(feed.channels, feed.gains, strict=True):
                if saved.sensors.get(name) != (feed.rate_hz, gain):
                    self._relearn(name)
                    saved.sensors[name] = Sensor(feed.rate_hz, gain)

    def _relearn(self, channel: str) -> None:
        self._states.forget_channel(channel, self._state.detectors.bearing.wear.level_db)
        self._detectors.forget_channel(channel)
        self._state.operation.running.forget(channel)

    def _is_sound(self) -> bool:
        """False while trouble stands that came after commissioning, which is never learned as normal."""
        for alarm in self._state.alarms.all():
            kind = alarm.symptom.kind
            stands = alarm.level or (alarm.is_pending and kind in SHAFT_KINDS)
            if stands and not alarm.as_found and kind not in ("sensor", "unwatched", "temperature"):
                return False
        return True

    def _compare(self, operation: Operation, operating: Operating, elapsed_s: float) -> Comparison | None:
        """Not at first, while the signal or the tachometer that tells a standby machine is missing."""
        awaits_signal = (self._asset.run and operating.running is None) or operation.speed_fault
        if not operation.channels or (awaits_signal and not self._states.commissioned):
            return None
        vectors = {
            name: usual.joined(each.levels, operation.orders.get(name)) for name, each in operation.channels.items()
        }
        can_show_strikes = not all(each.is_brief for each in operation.channels.values())
        has_strikes = self._detectors.report is not None and self._detectors.report.has_strikes
        may_step = can_show_strikes and not has_strikes
        return self._states.compare(operation.point, vectors, elapsed_s, self._is_sound(), may_step)

    def _update_alarms(self, step: Step, stage_before: int, elapsed_s: float) -> None:
        operation, saved = step.operation, self._state.detectors
        qualities, symptoms = operation.measurement.qualities, dict(step.detection.symptoms)
        if operation.status == "running" and not step.maintenance and not operation.is_changing:
            symptoms["sensors"] = sensors.detect(qualities, operation.channels)
            symptoms["speed"] = sensors.speed(operation.speed_fault)
        celsius = step.operating.temperature_c
        if not step.maintenance and (celsius is not None or not self._asset.temperature):
            symptoms["temperature"] = [] if celsius is None else self._detectors.limits.temperature(celsius)
        if not step.maintenance:
            symptoms["unwatched"] = sensors.unwatched(saved.unwatched, self._why_unwatched(step), elapsed_s)
        if saved.bearing.wear.stage < stage_before:
            self._state.alarms.clear("wear")
        if saved.bearing.wear.stage != stage_before:
            self._state.alarms.acknowledged.pop("bearing", None)

        window_s = max((each.seconds for each in operation.measurement.channels.values()), default=1.0)
        blind = qualities.keys() - operation.channels.keys()
        moment = Moment(step.stamp.time, min(elapsed_s, SNAPSHOT_WORTH * window_s), step.operating_state, blind)
        self._state.alarms.update(symptoms, moment, self._asset.persistence_s, self._states.commissioned)

    def _why_unwatched(self, step: Step) -> str:
        if step.operation.status == "stopped" or step.operation.told_running is False:
            return ""
        is_waiting = silent_signal(self._asset, step) == "run" and not self._states.commissioned
        return why_not_judged(step) or ("the run signal is silent, so no baseline is learned" if is_waiting else "")

    def _publish(self, step: Step, elapsed_s: float) -> tuple[Health, list[Change]]:
        health = compose(self._asset, step, self._state, self._detectors)
        report, velocity = self._detectors.report, step.detection.symptoms.get("velocity")
        velocity_reason = velocity[0].reason if velocity else "no velocity limit is exceeded"
        return health, self._announcer.changes(health, report.reason if report else "", velocity_reason, elapsed_s)

    def _collect_states(self) -> None:
        for number in self._states.take_unsaved():
            self._unsaved[f"{STATE_PART}{number}"] = state.encode(self._states.states.get(number))

    def _count_down_maintenance(self, elapsed_s: float) -> list[Change]:
        if not self._state.maintenance_s:
            return []
        self._state.maintenance_s = max(self._state.maintenance_s - elapsed_s, 0.0)
        if self._state.maintenance_s:
            return []
        self._saved_verdict = None
        return [Change("maintenance", "on", "off", "the time for maintenance is over")]

    def _maintenance(self, command: Command) -> Change:
        was = "on" if self._state.maintenance_s else "off"
        self._state.maintenance_s = seconds = MAINTENANCE_S if command.seconds is None else command.seconds
        reason = f"judgement is held for {duration(seconds)}" if seconds else "maintenance was ended"
        return Change("maintenance", was, "on" if seconds else "off", reason)

    def _replaced(self, _: Command) -> Change:
        old = self._state
        self._collect_states()
        self._unsaved |= {f"{STATE_PART}{number}": b"" for number in self._states.states}
        if self._defects:
            self._defects.forget()
        self._begin(AssetState(maintenance_s=old.maintenance_s, announced=old.announced), [])
        return Change("state", None, "forgotten", "the bearing was replaced: all is learned again")

    def _sensor_replaced(self, command: Command) -> Change:
        names = self._sensors.names
        if command.channel is None and len(names) > 1:
            raise UserError(f"say which channel's sensor was replaced: {', '.join(names)}")
        channel = command.channel or names[0]
        if channel not in names:
            raise UserError(f"{self._asset.name} has no channel {channel!r}: {did_you_mean(channel, names)}")
        self._relearn(channel)
        return Change("state", None, "learning", f"the sensor of {channel} was replaced; the wear seen so far is kept")

    def _accept(self, _: Command) -> Change:
        """Wear shows in every operating state, so accepting it starts them all again."""
        self._states.accept(forget_others=self._state.detectors.bearing.wear.is_damaged)
        self._detectors.accept()
        self._state.alarms.clear(*RELATIVE)
        return Change("state", None, "learning", "the vibration was accepted as normal, and is learned as it runs")

    def _acknowledge(self, command: Command) -> Change:
        findings = [each for each in self._state.alarms.findings() if command.kind in (None, each.kind)]
        if not findings:
            raise UserError(f"{self._asset.name} has no {f'{command.kind} ' if command.kind else ''}finding")
        self._state.alarms.acknowledge(findings, command.name or "")
        kinds = ", ".join(finding.kind for finding in findings)
        return Change("acknowledgement", None, kinds, f"{command.name} has seen the finding: {kinds}")

    def _lubricated(self, _: Command) -> Change:
        self._state.alarms.shorten_off_delay("lubrication", self._asset.persistence_s)
        return self._state.detectors.greasing.begin()
