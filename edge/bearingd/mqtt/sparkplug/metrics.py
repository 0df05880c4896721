"""Turns the message types into Sparkplug metrics, so that a field added to a message is a tag as well."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from bearingd.codes import CODES, code
from bearingd.messages import unix_time
from bearingd.mqtt.sparkplug.payload_pb2 import Metric, Payload
from bearingd.mqtt.sparkplug.wire import GOOD, VALUE_FIELD, DataType, Value, add_property

NOT_METRICS = ("asset", "gateway", "historical")  # said by the topic, or by a metric's flag
TIMES = ("time", "assessed_at")
UNITS = {  # by the end of the name; the first that fits
    "_mm_s": "mm/s",
    "_g": "g",
    "_c": "°C",
    "_db": "dB",
    "_hz": "Hz",
    "_s": "s",
    "_mib": "MiB",
    "_percent": "%",
    "hours": "h",
    "_days": "d",
    "rpm": "rpm",
    "rpm_found": "rpm",
}
FRACTIONS = ("hi", "confidence")
SCALARS: dict[type[inspect.Type], DataType] = {
    inspect.BoolType: DataType.BOOLEAN,
    inspect.IntType: DataType.INT64,
    inspect.FloatType: DataType.DOUBLE,
    inspect.StrType: DataType.STRING,
    inspect.LiteralType: DataType.STRING,
}

Step = str | tuple[str | int]  # an attribute, or in a tuple a key
Folders = Mapping[str, Mapping[str, str | int]]  # by collection, the name of each item's folder and the item's key


class Tag(NamedTuple):
    """One metric: where its value is in a message, and what is made of it."""

    name: str
    datatype: DataType
    path: tuple[Step, ...] = ()
    convert: Callable[[Any], Value] | None = None

    def read(self, message: Any) -> Value:
        value = message
        for step in self.path:
            if value is None:
                return None
            try:
                value = getattr(value, step) if isinstance(step, str) else value[step[0]]
            except LookupError:  # a message from before the config changed
                return None
        return value if value is None or self.convert is None else self.convert(value)

    def write(self, payload: Payload, value: Value, time_ms: int, quality: int | None = None) -> Metric:
        metric = payload.metrics.add(name=self.name, timestamp=time_ms)
        if value is None or value != value:  # NaN is null too
            metric.is_null = True
        else:
            setattr(metric, VALUE_FIELD[self.datatype], value)
        if quality is not None:
            add_property(metric, "Quality", quality)
        return metric

    def declare(self, payload: Payload, value: Value, time_ms: int, quality: int = GOOD) -> None:
        metric = self.write(payload, value, time_ms, None if quality == GOOD else quality)
        metric.datatype = self.datatype
        if unit := next((unit for ending, unit in UNITS.items() if self.name.endswith(ending)), None):
            add_property(metric, "engUnit", unit)
        if self.name in FRACTIONS:
            for key, limit in (("engLow", 0.0), ("engHigh", 1.0)):
                add_property(metric, key, limit)


def to_ms(iso: str) -> int:
    return max(round(unix_time(iso) * 1000), 0)


def tags_of(message_type: type, prefix: str = "", folders: Folders | None = None) -> list[Tag]:
    """A collection that is not in `folders` becomes one string of JSON."""
    return list(_tags(inspect.type_info(message_type), prefix, (), folders or {}))


def _tags(kind: inspect.Type, name: str, path: tuple[Step, ...], folders: Folders) -> Iterator[Tag]:
    field_path = "/".join(step for step in path if isinstance(step, str))
    if isinstance(kind, inspect.Metadata):
        yield from _tags(kind.type, name, path, folders)
    elif isinstance(kind, inspect.UnionType):
        (other,) = (member for member in kind.types if not isinstance(member, inspect.NoneType))
        yield from _tags(other, name, path, folders)
    elif isinstance(kind, inspect.StructType):
        for field in kind.fields:
            if field.name not in NOT_METRICS:
                inner = f"{name}/{field.encode_name}" if name else field.encode_name
                yield from _tags(field.type, inner, (*path, field.name), folders)
    elif isinstance(kind, inspect.DictType | inspect.VarTupleType) and name in folders:
        item = kind.value_type if isinstance(kind, inspect.DictType) else kind.item_type
        for folder, key in folders[name].items():
            yield from _tags(item, f"{name}/{folder}", (*path, (key,)), folders)
    elif field_path in TIMES:
        yield Tag(name, DataType.DATETIME, path, to_ms)
    elif type(kind) in SCALARS:
        yield Tag(name, SCALARS[type(kind)], path)
        if field_path in CODES:
            yield Tag(f"{name}_code", DataType.INT32, path, partial(code, field_path))
    else:
        yield Tag(name, DataType.STRING, path, lambda value: msgspec.json.encode(value).decode())


class Reporter:
    """Tags that are reported by exception, with what the host was last told of each."""

    def __init__(self, tags: list[Tag]) -> None:
        self.tags = tags
        self._told: list[tuple[Value, int]] = []
        self._time_ms = 0

    def declare(self, payload: Payload, message: Any, time_ms: int, qualities: Sequence[int] | None = None) -> None:
        self._told = self._read(message, qualities)
        self._time_ms = time_ms
        for tag, (value, quality) in zip(self.tags, self._told, strict=True):
            tag.declare(payload, value, time_ms, quality)

    def report(
        self, payload: Payload, message: Any, time_ms: int, qualities: Sequence[int] | None = None, whole: bool = False
    ) -> None:
        # A host drops a live value that is not newer than its last, as one sampled just before the birth would be.
        time_ms = max(time_ms, self._time_ms + 1)
        current = self._read(message, qualities)
        for tag, old, new in zip(self.tags, self._told, current, strict=True):
            if whole or new != old:
                value, quality = new
                stays_good = quality == old[1] == GOOD
                tag.write(payload, value, time_ms, None if stays_good else quality)
                self._time_ms = time_ms
        self._told = current

    def replay(self, payload: Payload, message: Any, time_ms: int, qualities: Sequence[int] | None = None) -> None:
        """Every tag, since the host may lack the message before this one."""
        for tag, (value, quality) in zip(self.tags, self._read(message, qualities), strict=True):
            tag.write(payload, value, time_ms, None if quality == GOOD else quality).is_historical = True

    def _read(self, message: Any, qualities: Sequence[int] | None) -> list[tuple[Value, int]]:
        values = [tag.read(message) for tag in self.tags]
        return list(zip(values, qualities or [GOOD] * len(values), strict=True))
