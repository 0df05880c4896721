"""A Sparkplug B host that holds an edge node to the rules of the 3.0 specification, with an independent codec."""

import json
import time
from typing import NamedTuple

import pytest

from tests.support import wait_for
from tests.support.broker import Subscriber

pysparkplug = pytest.importorskip("pysparkplug", reason="needs pysparkplug (install it with --no-deps)")
Payload = pytest.importorskip("pysparkplug._protobuf").Payload
DataType = pysparkplug.DataType

VALUE_FIELDS = {
    DataType.INT32: "int_value",
    DataType.INT64: "long_value",
    DataType.DATETIME: "long_value",
    DataType.DOUBLE: "double_value",
    DataType.BOOLEAN: "boolean_value",
    DataType.STRING: "string_value",
}
NO_OVERLAP = {"overlap_seconds": 0}


def now_ms():
    return round(time.time() * 1000)


def metric(name, value, datatype=None, **fields):
    kinds = {bool: DataType.BOOLEAN, int: DataType.INT32, float: DataType.DOUBLE, str: DataType.STRING}
    return pysparkplug.Metric(now_ms(), name, datatype or kinds[type(value)], value=value, **fields)


def encode(*metrics, datatypes=True):
    return pysparkplug.DCmd(now_ms(), metrics).encode(include_dtypes=datatypes)


class Seen(NamedTuple):
    verb: str
    device: str | None
    values: dict
    properties: dict  # by metric
    times: dict  # by metric
    historical: bool


class Host:
    """Raises AssertionError from `seen` at the first message of the node that breaks a rule."""

    def __init__(self, port, node="hall", group="bearingd", login=None):
        self.subscriber, self._node, self._group = Subscriber(port, "spBv1.0/#", login), node, group
        self._seen, self._read = [], 0
        self.bd_seq, self._seq, self._births, self._newest, self._flowing = None, None, {}, {}, False

    def close(self):
        self.subscriber.close()
        self.seen()

    def state(self, online, timestamp, host="scada"):
        payload = json.dumps({"online": online, "timestamp": timestamp})
        self.subscriber.publish(f"spBv1.0/STATE/{host}", payload, retain=True)

    def rebirth(self, value=True):
        payload = encode(metric("Node Control/Rebirth", value))
        self.subscriber.publish(f"spBv1.0/{self._group}/NCMD/{self._node}", payload, qos=0)

    def write(self, payload, device="pump", retain=False):
        payload = encode(*(metric(*item) for item in payload.items())) if isinstance(payload, dict) else payload
        self.subscriber.publish(f"spBv1.0/{self._group}/DCMD/{self._node}/{device}", payload, retain, qos=0)

    def seen(self, verb=None):
        for message in self.subscriber.messages[self._read :]:
            self._read += 1
            levels = message.topic.split("/")
            if levels[1] == self._group and levels[3] == self._node and not levels[2].endswith("CMD"):
                self._seen.append(self._check(message, levels[2], *levels[4:]))
        return [seen for seen in self._seen if verb in (None, seen.verb)]

    def verbs(self):
        return [seen.verb for seen in self.seen()]

    def wait(self, verb, count=1):
        """The count-th message of this type."""
        return wait_for(lambda: self.seen(verb)[count - 1 :])[0]

    def told(self, name, historical=None):
        """Every value of a device's metric so far."""
        chosen = (seen for seen in self.seen() if seen.device and historical in (None, seen.historical))
        return [seen.values[name] for seen in chosen if seen.values.get(name) is not None]

    def _check(self, message, verb, device=None):
        payload = Payload.FromString(message.payload)
        assert (device is not None) == verb.startswith("D")
        assert not message.retained
        assert message.qos == (verb == "NDEATH")
        if verb == "NDEATH":
            return self._check_death(message, payload)
        assert payload.HasField("timestamp")
        assert abs(payload.timestamp - now_ms()) < 600_000, "UTC, in milliseconds"
        assert payload.HasField("seq")
        assert verb == "NBIRTH" or None in self._births, "nothing before NBIRTH or after NDEATH"
        self._seq = 0 if verb == "NBIRTH" else (self._seq + 1) % 256
        assert payload.seq == self._seq
        if verb == "NBIRTH":
            self._births, self._newest = {}, {}
        if verb == "DDEATH":
            assert self._births.pop(device)
            return Seen(verb, device, {}, {}, {}, False)
        if verb.endswith("BIRTH"):
            assert device not in self._births
            self._newest = {key: time_ms for key, time_ms in self._newest.items() if key[0] != device}
            self._births[device] = decoded = pysparkplug.NBirth.decode(message.payload)
        else:
            assert device in self._births, "no data before DBIRTH or after DDEATH"
            assert payload.metrics
            assert not any(item.HasField("datatype") for item in payload.metrics)
            decoded = pysparkplug.DData.decode(message.payload, birth=self._births[device])  # refuses new names
        values = {item.name: item.value for item in decoded.metrics}
        assert len(values) == len(payload.metrics)
        for item in payload.metrics:
            self._check_metric(item, device, verb)
        if verb == "NBIRTH":
            self._check_node_birth(values)
        properties = {item.name: self._properties(item) for item in payload.metrics}
        times = {item.name: item.timestamp for item in payload.metrics}
        return Seen(verb, device, values, properties, times, payload.metrics[0].is_historical)

    def _check_metric(self, item, device, verb):
        assert item.HasField("timestamp")
        assert not item.HasField("alias")
        assert item.WhichOneof("value") == (
            None if item.is_null else VALUE_FIELDS[self._births[device].get_dtype(item.name)]
        )
        assert verb.endswith("DATA") or not item.is_historical
        if not item.is_historical:
            assert item.timestamp >= self._newest.get((device, item.name), 0), "live values are in order of time"
            self._newest[device, item.name] = item.timestamp

    def _check_node_birth(self, values):
        assert values["Node Control/Rebirth"] is False
        assert self._births[None].get_dtype("bdSeq") == DataType.INT64
        assert 0 <= values["bdSeq"] <= 255
        assert not self._flowing or values["bdSeq"] == self.bd_seq, "a rebirth keeps its bdSeq"
        self.bd_seq, self._flowing = values["bdSeq"], True

    def _check_death(self, message, payload):
        assert not payload.HasField("seq")
        assert [(item.name, item.datatype) for item in payload.metrics] == [("bdSeq", DataType.INT64)]
        bd_seq = pysparkplug.NDeath.decode(message.payload).bd_seq_metric.value
        assert not self._flowing or bd_seq == self.bd_seq
        self._births, self._flowing = {}, False
        return Seen("NDEATH", None, {"bdSeq": bd_seq}, {}, {}, False)

    @staticmethod
    def _properties(item):
        found = {}
        for key, value in zip(item.properties.keys, item.properties.values, strict=True):
            assert value.WhichOneof("value") == VALUE_FIELDS[value.type]
            found[key] = getattr(value, VALUE_FIELDS[value.type])
            assert key != "Quality" or (value.type == DataType.INT32 and found[key] in (0, 192, 500))
        return found
