"""All that a monitor has learned, as named parts: a small one that is saved often, and one for each operating state."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Struct, field

from bearingd.errors import UserError
from bearingd.monitor.alarms import Alarms
from bearingd.monitor.baseline.duties import OperatingState
from bearingd.monitor.baseline.states import Learning
from bearingd.monitor.detectors.stage import DetectorState
from bearingd.monitor.operation.stage import OperationState

FORMAT = 3  # the first byte of every part; the rest is MessagePack, in which a later release may add fields
ASSET_PART = "standing"
STATE_PART = "state/"

T = TypeVar("T")


class StateError(UserError):
    """A saved part that cannot be decoded."""


class Sensor(NamedTuple):
    """What a channel's baselines were learned with."""

    rate_hz: float
    gain: float


class AssetState(Struct, kw_only=True):
    assessed_at: str | None = None
    maintenance_s: float = 0.0
    sensors: dict[str, Sensor] = {}
    operation: OperationState = field(default_factory=OperationState)
    learning: Learning = field(default_factory=Learning)
    detectors: DetectorState = field(default_factory=DetectorState)
    alarms: Alarms = field(default_factory=Alarms)
    announced: dict[str, str] = {}


_encoder = msgspec.msgpack.Encoder(enc_hook=lambda array: array.astype("<f4").tobytes())


def encode(value: AssetState | OperatingState | None) -> bytes:
    """An empty part is one to delete."""
    return b"" if value is None else bytes([FORMAT]) + _encoder.encode(value)


def decode(saved: Mapping[str, bytes], name: str, kind: type[T]) -> T:
    body = saved[name]
    if body[0] > FORMAT:
        raise StateError(f"the saved {name} has format {body[0]}, from a newer bearingd than this one: upgrade")
    try:
        return msgspec.msgpack.decode(body[1:], type=kind, dec_hook=_floats)
    except msgspec.DecodeError as error:
        raise StateError(f"the saved {name} cannot be read: {error}") from error


def restore(saved: Mapping[str, bytes]) -> tuple[AssetState, list[OperatingState]]:
    """From parts of today's format: `migration.migrated` converts older ones."""
    asset = decode(saved, ASSET_PART, AssetState) if saved.get(ASSET_PART) else AssetState()
    return asset, [decode(saved, name, OperatingState) for name in saved if name.startswith(STATE_PART) and saved[name]]


def _floats(_: type, raw: Any) -> Any:
    return np.frombuffer(raw, "<f4").astype(np.float32)
