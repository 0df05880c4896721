"""The health DBN, which weighs a window's evidence, and the plain rule that it is fitted to and measured against."""

from collections.abc import Callable

import numpy as np

from bearingd.dsp.bands import BANDS
from bearingd.errors import ConfigError
from bearingd.monitor.baseline.usual import EVIDENCE, TOP_BANDS
from bearingd.monitor.network import Network
from bearingd.samples import Floats

Weigher = Callable[[Floats], Floats]  # evidence shaped (channels, EVIDENCE) in; each channel's rise in dB out

SCALE_DB = np.arange(-12, 49, 2, dtype=np.float32)  # the rise that each of the network's outputs stands for
FALL_CREDIT = 0.6  # run-in and warmth move energy between bands, and damage only adds: falls offset rises
IMPACT_WEIGHT = 2.5  # strikes show in the kurtosis before they add much power
MOST_CORRECTION_DB = 8.0


def plain_rule(evidence: Floats, fall_credit: float = FALL_CREDIT, impact_weight: float = IMPACT_WEIGHT) -> Floats:
    """Impacts count only in proportion to the rise that comes with them: a gear that rattles unloaded adds none."""
    rise = evidence[:, BANDS - TOP_BANDS : BANDS].mean(axis=1)
    fall = -evidence[:, :TOP_BANDS].mean(axis=1)
    credit = np.clip(fall_credit * fall, 0, MOST_CORRECTION_DB)
    bonus = np.clip(impact_weight * np.minimum(evidence[:, -1], rise), 0, MOST_CORRECTION_DB)
    return np.asarray(rise - credit + bonus, np.float32)


class NetworkWeigher:
    """The rise that the network expects. It belongs to one thread."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._evidence = np.empty((0, EVIDENCE), np.float32)
        rises = np.zeros((4, EVIDENCE), np.float32)
        rises[:, :BANDS] = np.array([[0], [6], [12], [24]])
        is_fit = network.info.inputs == EVIDENCE and network.run(rises)[0].shape[1] == len(SCALE_DB)
        if not is_fit or not (np.diff(self(rises)) > 1).all():
            raise ConfigError(f"the output of {network.path} does not rise with vibration: train it again")

    def __call__(self, evidence: Floats) -> Floats:
        if len(evidence) != len(self._evidence):
            self._evidence = np.empty((len(evidence), EVIDENCE), np.float32)
            self._probabilities = np.empty((len(evidence), len(SCALE_DB)), np.float32)
            self._run = self._network.bind(self._evidence, self._probabilities)
        self._evidence[:] = evidence
        self._run()
        return np.asarray(self._probabilities.dot(SCALE_DB))
