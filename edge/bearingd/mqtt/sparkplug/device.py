"""One asset as a Sparkplug device: its metrics and their quality, and what a host may write to it."""

import hashlib
import math
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, get_args

import msgspec

from bearingd.codes import code
from bearingd.errors import UserError
from bearingd.messages import Command, Event, Finding, FindingKind, Health
from bearingd.mqtt.commands import parse_command
from bearingd.mqtt.sparkplug.metrics import Reporter, Tag, tags_of, to_ms
from bearingd.mqtt.sparkplug.payload_pb2 import Metric, Payload
from bearingd.mqtt.sparkplug.wire import BAD, GOOD, STALE, DataType, Value, number_of, value_of
from bearingd.signals import Signal

KINDS: tuple[str, ...] = get_args(FindingKind)
JUDGED_WITHOUT_VIBRATION = ("sensor", "temperature", "unwatched")
# What a monitor holds from its last assessment. Beside a stopped machine that is still true, and keeps good quality.
HELD = (
    *("condition", "hi", "rise_db", "cause", "fault", "confidence", "evidence", "impact_g", "remaining_life"),
    *("bearing", "strikes", "stage", "doubling_days"),
    *(f"finding/{kind}" for kind in KINDS if kind not in JUDGED_WITHOUT_VIBRATION),
)
BLIND = ("sensor_fault", "no_data")
SAME_MOMENT_MS = 100
DYING_S = 1.5  # a lost device stays long enough to say why, and for as long as its backlog is being sent


class Writable(NamedTuple):
    """A metric that a host writes to give a command."""

    datatype: DataType
    fields: dict[str, str]  # of the command
    value_field: str | None = None  # the one that the written value becomes


COMMANDS = {
    "command/replaced": Writable(DataType.BOOLEAN, {"command": "replaced"}),
    "command/replaced_found": Writable(DataType.STRING, {"command": "replaced"}, "found"),
    "command/inspected": Writable(DataType.STRING, {"command": "inspected"}, "found"),
    "command/accept": Writable(DataType.BOOLEAN, {"command": "accept"}),
    "command/capture": Writable(DataType.BOOLEAN, {"command": "capture"}),
    "command/lubricated": Writable(DataType.BOOLEAN, {"command": "lubricated"}),
    "command/sensor_replaced": Writable(DataType.STRING, {"command": "sensor_replaced"}, "channel"),
    "command/maintenance": Writable(DataType.DOUBLE, {"command": "maintenance"}, "seconds"),
    "command/acknowledge": Writable(DataType.STRING, {"command": "acknowledge"}, "name"),
    "command/json": Writable(DataType.STRING, {}),
}
WRITABLE = COMMANDS | {
    f"finding/{kind}/acknowledged_by": Writable(DataType.STRING, {"command": "acknowledge", "kind": kind}, "name")
    for kind in KINDS
}


def _of_finding(kind: str, field: str, if_absent: Value, findings: tuple[Finding, ...]) -> Any:
    for finding in findings:
        if finding.kind == kind:
            return getattr(finding, field)
    return if_absent


def _severity_code(kind: str, findings: tuple[Finding, ...]) -> int:
    return code("finding/severity", _of_finding(kind, "severity", "none", findings))


def _worst_kind_code(findings: tuple[Finding, ...]) -> int:
    return code("finding/kind", findings[0].kind if findings else "none")


# An alarm tag needs a metric that is always there, so every kind has its folder. That cannot be `findings`, which is
# the whole list as JSON: a host cannot give a tag and a folder the same name.
FINDING_CODES = [
    Tag("finding/kind_code", DataType.INT32, ("findings",), _worst_kind_code),
    *(
        Tag(f"finding/{kind}/severity_code", DataType.INT32, ("findings",), partial(_severity_code, kind))
        for kind in KINDS
    ),
]
FINDING_DETAILS = [
    Tag(f"finding/{kind}/{field}", datatype, ("findings",), partial(_of_finding, kind, field, if_absent))
    for kind in KINDS
    for field, datatype, if_absent in (
        ("reason", DataType.STRING, None),
        ("acknowledged", DataType.BOOLEAN, False),
        ("acknowledged_by", DataType.STRING, None),
    )
]


class Device:
    """`channels` gives each channel's name by the name of its folder. A `former` asset has only its backlog to send."""

    def __init__(
        self, channels: Mapping[str, str], signals: list[Signal], commands: bool, former: bool = False
    ) -> None:
        self.channels = channels
        self.former = former
        self.alive = False
        self.dies_at = math.inf
        self._health: Health | None = None  # the newest that was live
        self._signals = {f"signals/{signal.kind}": signal for signal in signals if signal.config.by_dcmd}
        self._commands = commands
        self._health_tags = Reporter([*tags_of(Health, folders={"channels": channels}), *FINDING_CODES])
        self._detail_tags = Reporter(FINDING_DETAILS)  # never replayed: `findings` has them, in far fewer bytes
        self._event_tags = Reporter(tags_of(Event, "event"))
        self._signal_tags = Reporter([_signal_tag(name, signal) for name, signal in self._signals.items()])
        self._replayed_event_ms = 0

    @property
    def writable(self) -> bool:
        return self._commands or bool(self._signals)

    @property
    def lost(self) -> bool:
        return self.former or (self._health is not None and self._health.status == "no_data")

    def update(self, health: Health | None) -> None:
        self._health = health

    def birth(self, payload: Payload) -> None:
        now_ms = payload.timestamp
        self.alive = True
        self.dies_at = math.inf
        self._health_tags.declare(payload, self._health, now_ms, self._qualities(self._health))
        self._detail_tags.declare(payload, self._health, now_ms)
        self._event_tags.declare(payload, None, now_ms)
        self._signal_tags.declare(payload, self._signals, now_ms)
        if self._commands:
            for name, (datatype, *_) in COMMANDS.items():
                Tag(name, datatype).declare(payload, False if datatype == DataType.BOOLEAN else None, now_ms)

    def die(self) -> None:
        self.alive = False
        self.dies_at = math.inf

    def report(self, payload: Payload, message: Health | Event) -> None:
        time_ms = to_ms(message.time)
        dies_at = time.monotonic() + DYING_S
        if isinstance(message, Health) and message.historical:
            self._health_tags.replay(payload, message, time_ms, self._qualities(message))
        elif isinstance(message, Health):
            self._health_tags.report(payload, message, time_ms, self._qualities(message))
            self._detail_tags.report(payload, message, time_ms)
            self.report_signals(payload)
            dies_at = min(dies_at, self.dies_at)  # one more `no_data` is no reason to stay
        elif message.historical:
            if 0 <= self._replayed_event_ms - time_ms < SAME_MOMENT_MS:
                time_ms = self._replayed_event_ms + 1  # a historian keeps one value a tag and millisecond
            self._replayed_event_ms = time_ms
            self._event_tags.replay(payload, message, time_ms)
        else:
            self._event_tags.report(payload, message, time_ms, whole=True)
        self.dies_at = dies_at if self.lost else math.inf

    def report_signals(self, payload: Payload) -> None:
        """A host shows a write as done when the value comes back."""
        if self._signals:
            self._signal_tags.report(payload, self._signals, payload.timestamp)

    def take_signals(self, payload: Payload, retained: bool) -> list[Metric]:
        """Returns the other metrics of a DCMD."""
        for metric in payload.metrics:
            if (signal := self._signals.get(metric.name)) and not retained:
                try:
                    signal.take(number_of(metric))
                except ValueError as error:
                    signal.reject(str(error))
        others = (metric for metric in payload.metrics if metric.name not in self._signals)
        return [metric for metric in others if value_of(metric) is not False]  # a push button's release

    def command(self, metrics: list[Metric], raw: bytes, stamped: bool) -> Command:
        """The id of a plain write comes from its payload, time stamp included, so a repeated one is refused."""
        name, value = str(metrics[0].name), value_of(metrics[0])
        if name not in WRITABLE:
            raise UserError(f"{name[:64]!r} is not a metric that can be written")
        if not self._commands:
            raise UserError("commands over MQTT are off: set commands = true under [mqtt]")
        if len(metrics) > 1:
            raise UserError("a DCMD may hold one command")
        if name == "command/json":
            return parse_command(str(value).encode())
        datatype, fixed, value_field = WRITABLE[name]
        if value is None or (datatype == DataType.BOOLEAN and value is not True):
            raise UserError(f"{name} takes a {datatype.name.lower()}")
        if not stamped:
            raise UserError("a DCMD must have a timestamp")
        fields: dict[str, Value] = {"id": f"dcmd-{hashlib.sha256(raw).hexdigest()[:16]}", **fixed}
        if value_field:
            fields[value_field] = value
        return parse_command(msgspec.json.encode(fields))

    def _qualities(self, health: Health | None) -> list[int] | None:
        """Of each health tag. None if all are good."""
        tags = self._health_tags.tags
        if health is None:
            return [STALE] * len(tags)
        faulty = {(name,) for name, reading in health.channels.items() if reading.quality != "good"}
        held = set(HELD) if health.status in BLIND else set()
        if health.findings and health.findings[0].kind in JUDGED_WITHOUT_VIBRATION:
            held.discard("condition")  # a host may not raise an alarm on a stale tag
        return [_quality(tag, held, faulty) for tag in tags] if held or faulty else None


def _quality(tag: Tag, held: set[str], faulty_channels: set[tuple[str]]) -> int:
    if tag.path[0] == "channels":
        _, channel, field = tag.path
        return BAD if channel in faulty_channels and field != "quality" else GOOD
    return STALE if tag.path[0] in held or tag.name.removesuffix("/severity_code") in held else GOOD


def _signal_tag(name: str, signal: Signal) -> Tag:
    """Shows what was written, before its scale, for as long as it is in force."""
    is_switch = signal.kind == "run" and signal.config.bit is None

    def written(signal: Signal) -> bool | float | None:
        if signal.value(time.monotonic()) is None:
            return None
        return bool(signal.raw) if is_switch else signal.raw

    return Tag(name, DataType.BOOLEAN if is_switch else DataType.DOUBLE, ((name,),), written)
