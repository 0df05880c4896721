"""Two weighings of the evidence: the health DBN says how bad a rise is, and a plain rule whether one has begun."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bearingd.dsp.bands import BANDS
from bearingd.errors import ConfigError
from bearingd.monitor.baseline.usual import TOP_BANDS
from bearingd.monitor.network import Models, Network
from bearingd.samples import Floats

Weigher = Callable[[Floats], Floats]  # evidence shaped (channels, EVIDENCE) in; each channel's rise in dB out

SCALE_DB = np.arange(0, 41, dtype=np.float32)  # the rises that the network is calibrated at
ONSET_READER_DB = np.arange(-12, 49, 2, dtype=np.float32)  # those whose chances a network of release 2.0 gives
FALL_CREDIT = 0.6  # run-in and warmth move energy between bands, and damage only adds: falls offset rises
IMPACT_WEIGHT = 2.5  # strikes show in the kurtosis before they add much power
MOST_CORRECTION_DB = 8.0


def plain_rule(evidence: Floats) -> Floats:
    """Impacts count only in proportion to the rise that comes with them: a gear that rattles unloaded adds none."""
    onsets_db = []
    for row in evidence.tolist():
        rise = sum(row[BANDS - TOP_BANDS : BANDS]) / TOP_BANDS
        credit = -FALL_CREDIT * sum(row[:TOP_BANDS]) / TOP_BANDS
        bonus = IMPACT_WEIGHT * min(row[-1], rise)
        onsets_db.append(rise - min(max(credit, 0), MOST_CORRECTION_DB) + min(max(bonus, 0), MOST_CORRECTION_DB))
    return np.array(onsets_db, np.float32)


def rises_db(evidence: Floats) -> Floats:
    """The health network's input. A band that has fallen says nothing of how bad the damage is."""
    return np.maximum(evidence[:, :BANDS], 0)


class NetworkWeigher:
    """Reads the network's output as the even rise of all bands that gives the same, which fixes its sign and scale."""

    def __init__(self, network: Network) -> None:
        self._network = network
        evenly = np.repeat(SCALE_DB[:, None], BANDS, axis=1)
        outputs = network.run(evenly)[0][:, 0] if network.info.inputs == BANDS else 0 * SCALE_DB
        self._sign = 1.0 if outputs[-1] > outputs[0] else -1.0
        self._calibration = self._sign * outputs
        if not (np.diff(self._calibration) > 0).all():
            raise ConfigError(f"the output of {network.path} does not rise with vibration: train it again")

    def __call__(self, evidence: Floats) -> Floats:
        outputs = self._network.run(rises_db(evidence))[0][:, 0]
        return np.asarray(np.interp(self._sign * outputs, self._calibration, SCALE_DB), np.float32)


class Weighers(NamedTuple):
    severity: Weigher
    onset: Weigher = plain_rule

    @classmethod
    def of(cls, models: Models) -> "Weighers":
        if (reader := models.onset_reader) is None:
            return cls(NetworkWeigher(models.health))
        return cls(NetworkWeigher(models.health), lambda evidence: reader.run(evidence)[0] @ ONSET_READER_DB)
