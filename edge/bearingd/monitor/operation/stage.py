"""The operation stage as a whole: a measurement in; the status, the shaft and the channels to judge out."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from bearingd.config.asset import AssetConfig
from bearingd.messages import Operating, Quality, Status
from bearingd.monitor.lasting import Lasting
from bearingd.monitor.machine import MachineLink
from bearingd.monitor.measure.channels import Channel, Continuity, Measurement
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Settled, Shaft
from bearingd.monitor.operation.orders import OrderMeter
from bearingd.monitor.operation.point import OperatingPoint
from bearingd.monitor.operation.running import (
    COAST_S,
    STATUS_DELAY_S,
    STOPPED_RPM,
    RunningLevels,
    is_dead,
    is_still,
    runs_plainly,
    signalled,
    status_now,
    without_outliers,
)
from bearingd.monitor.operation.speed import SpeedTracker
from bearingd.monitor.operation.tachometer import Pulses
from bearingd.samples import Floats, Window


class Operation(Struct, frozen=True):
    measurement: Measurement  # with the faults that only a comparison of channels shows
    status: Status
    told_running: bool | None  # by a signal or a tachometer
    shaft: Shaft
    point: OperatingPoint
    channels: dict[str, Channel]  # those to judge; empty unless the machine runs in this very window
    orders: dict[str, Floats]
    is_changing: bool  # it is starting or stopping, so that a channel's silence says nothing of its sensor
    speed_fault: str = ""  # what is wrong with the tachometer or the speed signal of a machine that runs

    def without(self, names: Collection[str], quality: Quality) -> "Operation":
        channels = {name: channel for name, channel in self.channels.items() if name not in names}
        return replace(self, measurement=self.measurement.with_faults(names, quality), channels=channels)


class OperationState(Struct, kw_only=True):
    running: RunningLevels = field(default_factory=RunningLevels)
    speed_ratio: float = 1.0  # of the shaft to the clearest family of lines


class OperationStage:
    def __init__(self, asset: AssetConfig, machine: MachineLink, state: OperationState) -> None:
        self._state = state
        self._asset = asset
        self._machine = machine
        self._speed = SpeedTracker(asset.rpm_range, asset.nominal_rpm, machine.drivetrain.known_orders)
        self._speed.ratio = state.speed_ratio
        self._meter = OrderMeter(machine.drivetrain)
        self._for_speed = Continuity()
        self._for_orders = Continuity()
        self._status: Status | None = None
        self._other_status = Lasting()
        self._run_up_s = 0.0
        self._refuted = Lasting()  # the machine plainly runs at a signalled speed of zero

    def warm_up(self) -> None:
        self._speed.warm_up()
        self._meter.warm_up()

    def update(
        self,
        measurement: Measurement,
        operating: Operating,
        tachometer: tuple[Window, float] | None,
        elapsed_s: float,
    ) -> Operation:
        quietest_db = self._state.running.quietest_db
        below_g = self._asset.stopped_below_g
        pulses = None
        if tachometer and self._asset.tachometer:
            window, rate_hz = tachometer
            pulses = Pulses(window.samples, rate_hz, self._asset.tachometer.pulses, window.follows)
        measurement, overloaded = without_outliers(measurement, below_g)
        channels = {name: channel for name, channel in measurement.usable.items() if name not in overloaded}
        is_turning = self._is_turning(channels, operating, quietest_db)
        is_refuted = is_turning and operating.rpm is not None and abs(operating.rpm) < STOPPED_RPM
        self._refuted.add(1 if is_refuted else -COAST_S, min(elapsed_s, COAST_S / 3), COAST_S)
        signal_rpm = None if self._refuted.is_enough else operating.rpm
        segments = self._for_speed.select(measurement.segments, channels)
        shaft = self._speed.update(segments, elapsed_s, signal_rpm, pulses, is_turning)

        told = signalled(operating, shaft)
        is_moving = not all(is_still(each, shaft, quietest_db.get(name), below_g) for name, each in channels.items())
        running = self._machine.running(is_moving if told is None else told)
        delay_s = STATUS_DELAY_S
        if running and channels and not is_moving and all(is_dead(each, below_g) for each in channels.values()):
            delay_s = max(delay_s, self._asset.persistence_s)  # a PLC may report a stop some seconds late
            measurement = measurement.with_faults(channels, "flat")
            channels = {}
        may_be_running = running or (told is None and not channels)
        now = status_now(measurement.qualities, bool(channels), may_be_running)
        was = self._status
        status = self._debounced(now, elapsed_s, 0.0 if now == "no_data" or told is False else delay_s)

        if status == "stopped":
            self._run_up_s = self._asset.start_seconds or 0.0
            if was != "stopped":
                self._speed.interrupt()
        self._run_up_s -= elapsed_s
        is_changing = "stopped" in (status, now) or self._run_up_s >= 0
        if is_changing or status != "running":
            channels = {}
        if running:
            shaft = self._shared(shaft if shaft.hz or shaft.found_hz else Shaft(), segments)
        segments = self._for_orders.select(measurement.segments, channels)
        orders = self._meter.update(segments, shaft, elapsed_s) if segments else {}
        point = OperatingPoint(60 * shaft.tracked_hz if shaft.tracked_hz else None, operating.load)
        self._state.speed_ratio = self._speed.ratio
        if channels:
            self._state.running.learn(channels, elapsed_s, self._asset.learn_seconds)
        speed_fault = self._speed_fault(shaft) if channels else ""
        return Operation(measurement, status, told, shaft, point, channels, orders, is_changing, speed_fault)

    def settle(self, operation: Operation, settled: Settled | None) -> Operation:
        """Takes the speed that a record bore out, or None if it bore out none."""
        return replace(operation, shaft=self._speed.settle(settled, operation.shaft))

    def _debounced(self, now: Status, elapsed_s: float, delay_s: float) -> Status:
        """No delay is for what a link or a signal says. One bad snapshot is a spike, however long it stands for."""
        seconds = min(elapsed_s, delay_s / 2) if now == "sensor_fault" else elapsed_s
        if self._status in (None, now, "no_data") or not delay_s or self._other_status.add(1, seconds, delay_s):
            self._status = now
            self._other_status = Lasting()
        return self._status or now

    def _shared(self, own: Shaft, segments: Sequence[Segment]) -> Shaft:
        """The machine's best speed. One that was measured on another shaft may be off by a belt's slip."""
        shaft = self._machine.speed(own)
        is_geared_tachometer = shaft.source == "tachometer" and self._machine.drivetrain.ratio != 1
        return self._speed.without_slip(shaft, segments) if shaft is not own or is_geared_tachometer else shaft

    def _is_turning(
        self, channels: Mapping[str, Channel], operating: Operating, quietest_db: Mapping[str, tuple[float, float]]
    ) -> bool:
        """By the loudest channel. It is asked only where there is a speed to refute, and no run signal against it."""
        has_speed = self._asset.tachometer or operating.rpm is not None
        if not channels or not has_speed or operating.running is False:
            return False
        name = max(channels, key=lambda name: channels[name].survey.rms_g)
        return runs_plainly(channels[name], quietest_db.get(name), self._asset.stopped_below_g)

    def _speed_fault(self, shaft: Shaft) -> str:
        if self._refuted.is_enough:
            return "the speed signal reads zero while the machine runs"
        if self._speed.is_signal_wrong:
            return "the speed signal disagrees with the shaft's lines, as if it were frozen or wrongly scaled"
        if self._asset.tachometer and shaft.source not in ("signal", "tachometer"):
            return "the tachometer gives no steady pulses while the machine runs"
        return ""
