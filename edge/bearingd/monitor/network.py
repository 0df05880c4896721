"""An exported DBN in onnxruntime, and what its metadata says that it expects."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
import onnxruntime

from bearingd.errors import ConfigError
from bearingd.samples import Feed, Floats

Kind = Literal["health", "classifier"]

FORMAT = 1
METADATA_KEY = "bearingd"
RATE_TOLERANCE = 0.01  # a DAQ rounds the rate that it is asked for

FEATURE_SETS: dict[str, Kind] = {
    "rises": "health",  # how far each band of one channel stands over its baseline, in rising order
    "evidence": "health",  # release 2.0's: those rises, and the kurtosis's
    "bands": "health",  # release 1.0's: the levels within one band
    "orders": "classifier",  # envelope lines at the defect orders, fused over any number of channels
    "tao": "classifier",  # Tao's 14 statistics a channel, over one shaft revolution
    "tao+orders": "classifier",
}


class Harmless(msgspec.Struct, frozen=True):
    """Strikes that raised a warning on a bearing that was then found sound."""

    rate_hz: float
    most_g: float  # the `impact_g` up to which they are taken to be the same


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """Stored as JSON in the ONNX metadata. `channels` and `rate_hz` are None in a model that takes any."""

    format: int = FORMAT
    features: str
    inputs: int
    channels: int | None = None
    rate_hz: float | None = None
    labels: tuple[str, ...] = ()
    settings: dict[str, Any] = {}  # whatever else the feature set needs at run time
    assets: tuple[str, ...] = ()  # the only ones that it may speak of; any, if there are none
    harmless: dict[str, dict[str, tuple[Harmless, ...]]] = {}  # by gateway and asset
    bearings: tuple[str, ...] = ()  # the site's own that it was learned from
    is_tuned: bool = True  # False if its weights are just a copy of the shipped ones of its day


class Network:
    """A graph with one float32 input, (examples, features), scaled inside the graph."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # a pool spins: 40% of a core against 0.5%
        options.enable_mem_pattern = False  # planning the memory of so small a graph costs more than it saves
        options.log_severity_level = 4
        try:
            graph = path.read_bytes()
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.info = msgspec.json.decode(metadata.get(METADATA_KEY, "{}"), type=ModelInfo)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ConfigError(f"{path} is not a model from bearingd-train: {error}") from error
        if self.info.format > FORMAT or self.info.features not in FEATURE_SETS:
            raise ConfigError(f"{path} was made by a newer bearingd (features {self.info.features!r}): upgrade")
        if FEATURE_SETS[self.info.features] != path.stem:
            raise ConfigError(f"{path} holds a {FEATURE_SETS[self.info.features]} model, not a {path.stem} model")
        self.path, self.digest = path, hashlib.sha256(graph).hexdigest()[:12]
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, features: Floats) -> list[Floats]:
        """Every output of the graph; the first is the network's own."""
        outputs: list[Floats] = self._session.run(self._outputs, {self._input: features})
        return outputs

    def require_fit(self, asset: str, feeds: Sequence[Feed]) -> None:
        channels, rate_hz = sum(len(feed.channels) for feed in feeds), self.info.rate_hz
        if self.info.channels not in (None, channels):
            raise ConfigError(f"{self.path} expects {self.info.channels} channels, but {asset} has {channels}")
        for feed in feeds:
            if rate_hz and abs(feed.rate_hz / rate_hz - 1) > RATE_TOLERANCE:
                raise ConfigError(f"{self.path} expects {rate_hz:g} Hz, but {asset} is sampled at {feed.rate_hz:g} Hz")


@dataclass(frozen=True)
class Models:
    """An asset's networks."""

    health: Network
    classifier: Network  # a site's, which adds to the shipped one, or else the shipped one
    # A site's health network from an earlier release keeps the job that it had then, beside the shipped one.
    band_reader: Network | None = None
    onset_reader: Network | None = None
    harmless: tuple[Harmless, ...] = ()

    @property
    def general(self) -> Network:
        """What judges the envelope's lines: the site's classifier, if it was fitted on today's features."""
        own, usual = self.classifier.info, shipped("classifier").info
        is_current = (own.inputs, own.labels) == (usual.inputs, usual.labels)
        if own.bearings:  # it has the metadata of the shipped one that it began as, whose probe shows any change
            is_current &= own.settings.get("probe") == usual.settings.get("probe")
        return self.classifier if is_current and own.is_tuned else shipped("classifier")

    def for_asset(self, gateway: str, *names: str | None) -> "Models":
        """With only what the site's classifier knows of this asset, under its name or an earlier one."""
        info = self.classifier.info
        if info.assets and not set(names) & set(info.assets):
            return replace(self, classifier=shipped("classifier"))
        own = info.harmless.get(gateway, {})
        return replace(self, harmless=next((own[name] for name in names if name in own), ()))

    def by_kind(self) -> dict[Kind, Network]:
        """The site's network of each kind, or else the shipped one."""
        return {"health": self.band_reader or self.onset_reader or self.health, "classifier": self.classifier}

    def __iter__(self) -> Iterator[Network]:
        return iter(self.by_kind().values())


@cache
def shipped(kind: Kind) -> Network:
    return Network(Path(str(files("bearingd_models")), f"{kind}.onnx"))


def load_models(folder: Path | None = None) -> Models:
    """`health.onnx` and `classifier.onnx` from the folder, with the shipped model for either that it lacks."""
    paths = [folder / f"{kind}.onnx" for kind in get_args(Kind)] if folder else []
    own = {path.stem: Network(path) for path in paths if path.is_file()}
    if folder and not own:
        raise ConfigError(f"{folder} holds neither health.onnx nor classifier.onnx")
    health = own.get("health") or shipped("health")
    classifier = own.get("classifier") or shipped("classifier")
    if health.info.features == "bands":
        return Models(shipped("health"), classifier, band_reader=health)
    if health.info.features == "evidence":
        return Models(shipped("health"), classifier, onset_reader=health)
    return Models(health, classifier)
