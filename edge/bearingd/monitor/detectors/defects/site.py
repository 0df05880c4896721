"""A site's own classifier, over Tao's statistics of each shaft revolution. It adds to the shipped one."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, ValidationError, convert

from bearingd.dsp import tao
from bearingd.errors import ConfigError
from bearingd.monitor.detectors.defects.belief import MOST_LOG_ODDS, Belief
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.network import Network
from bearingd.samples import Floats

NAMING = 0.8  # a site's few bearings teach less than they seem to
KEEPING = 0.3  # a label stands until it is this unlikely
LIKELIER = 0.5
ORDER_FEATURES = 8  # in the feature set "tao+orders"
SAME_SPEED = 0.06  # a motor's slip; the statistics move by a dB or two
MOST_TURNS = 300  # of one long snapshot
SIGNED = [tao.NAMES.index("mean"), tao.NAMES.index("skewness")]


class Settings(Struct, frozen=True, omit_defaults=True):
    """What a site classifier's metadata holds beside its labels."""

    lows: list[list[float]]  # the corners of boxes round the training data; outside them all is unfamiliar
    highs: list[list[float]]
    assumed_rpm: float | None = None  # sets the length of an example, in a model that was fitted without speeds
    rpms: list[float] = []  # the speeds at which it may speak; any, if there are none


class TrainingBounds:
    def __init__(self, settings: Settings) -> None:
        self._lows = np.array(settings.lows, np.float32)
        self._highs = np.array(settings.highs, np.float32)

    def holds(self, examples: Floats) -> np.ndarray:
        inside = (examples[:, None] >= self._lows) & (examples[:, None] <= self._highs)
        return np.asarray(np.any(inside.all(axis=2), axis=1))


def turn_statistics(segments: Sequence[Segment], speed_hz: float) -> Floats:
    """A row for each turn. Logarithms, since damage multiplies these figures; the two with a sign are made unitless."""
    tables = [tao.statistics(each.centred(), max(2, round(each.rate_hz / speed_hz))) for each in segments]
    statistics = np.hstack([table[: min(*map(len, tables), MOST_TURNS)] for table in tables])
    table = statistics.reshape(-1, tao.COUNT)
    result = np.log(np.abs(table) + np.float32(1e-12))
    result[:, SIGNED] = np.arcsinh(table[:, SIGNED])
    result[:, 0] = table[:, 0] / (table[:, tao.NAMES.index("rms")] + np.float32(1e-12))
    return result.reshape(statistics.shape)


def site_examples(statistics: Sequence[Floats], summary: Floats | None) -> Floats:
    """Each turn's statistics, with the record's order features if the model takes them."""
    table = np.concatenate(statistics)
    return table if summary is None else np.hstack([table, np.tile(summary, (len(table), 1))])


class SiteClassifier:
    def __init__(self, network: Network) -> None:
        """Raises ConfigError unless this release computes the inputs that the network expects."""
        info = network.info
        self.labels = info.labels
        self.needs_orders = info.features == "tao+orders"
        inputs = (info.channels or 0) * tao.COUNT + ORDER_FEATURES * self.needs_orders
        if info.inputs != inputs:
            raise ConfigError(f"{network.path} expects {info.inputs} inputs, but {info.features!r} gives {inputs}")
        try:
            settings = convert(info.settings, Settings)
        except ValidationError as error:
            raise ConfigError(f"{network.path} is not a classifier from bearingd-train: {error}") from error
        self._network = network
        self._rpms = settings.rpms
        self._bounds = TrainingBounds(settings)
        self._assumed_hz = settings.assumed_rpm and settings.assumed_rpm / 60

    def has_seen(self, speed_hz: float | None) -> bool:
        """The statistics change with speed as much as with damage."""
        return not self._rpms or any(abs(60 * (speed_hz or 0) / rpm - 1) <= SAME_SPEED for rpm in self._rpms)

    def statistics(self, segments: Sequence[Segment], speed_hz: float | None) -> list[Floats]:
        """Nothing without a speed, or without every channel that the model was fitted on."""
        speed_hz = self._assumed_hz or speed_hz
        complete = sum(len(segment.channels) for segment in segments) == self._network.info.channels
        return [turn_statistics(segments, speed_hz)] if speed_hz and complete else []

    def log_probabilities(self, examples: Floats) -> np.ndarray:
        """Of each label over a record, and last of its being unlike the training data."""
        familiar = self._bounds.holds(examples)
        probabilities = (self._network.run(examples)[0] * familiar[:, None]).mean(axis=0)
        return np.asarray(np.log(np.append(probabilities, 1 - familiar.mean()) + np.exp(-MOST_LOG_ODDS)))

    def choose(self, belief: Belief, standing: str) -> tuple[str, float]:
        """The label and its probability, or `unknown`."""
        odds = np.exp(belief.log_odds)
        probabilities = dict(zip((*self.labels, "unknown"), (odds / odds.sum()).tolist(), strict=True))
        best = max(probabilities, key=probabilities.__getitem__)
        if best != "normal" and probabilities[best] >= NAMING:
            return best, probabilities[best]
        if standing != "normal" and probabilities.get(standing, 0) >= KEEPING:
            return standing, probabilities[standing]
        return ("normal", probabilities["normal"]) if probabilities.get("normal", 0) >= LIKELIER else ("unknown", 0.0)
