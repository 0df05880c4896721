"""Flow noise or a dry bearing's hiss that outweighs all else in a rise, even the strikes of a defect beneath it."""

from typing import Literal

import numpy as np

from bearingd.dsp.bands import BANDS
from bearingd.monitor.baseline.states import Comparison
from bearingd.monitor.detectors.flow import BURSTS_DB
from bearingd.monitor.detectors.rise import AWAY_DB, IMPACTS_DB
from bearingd.monitor.measure.levels import FLOOR, IMPACTS, QUARTERS
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.operation.lines import hann_power
from bearingd.monitor.operation.stage import Operation
from bearingd.samples import Floats

Mask = Literal["flow", "lubrication"]

RANDOM_DB = -20.0  # the envelope's depth in 1 Hz between its lines: strikes, which keep time, leave less there
RANDOM_UP_TO_HZ = 60.0  # clouds of bubbles last for milliseconds
SLOWEST_HZ = 15.0  # a slower shaft's strikes and their sidebands leave no room between their lines
CLEAR_DB = 3.0  # the most that one window counts for or against


class Masking:
    """Each operating state has its own averages, as it has its own floors."""

    def __init__(self, persistence_s: float, warning_db: float) -> None:
        self._average_s = persistence_s / 3
        self._warning_db = warning_db
        self._margins_db: dict[tuple[int, str], tuple[float, float]] = {}
        self.masks: dict[str, Mask] = {}  # the channels that are masked now, and by what

    def update(self, operation: Operation, comparison: Comparison, elapsed_s: float) -> None:
        self.masks = {}
        is_fast = operation.shaft.credible and (operation.shaft.hz or 0) >= SLOWEST_HZ
        weight = min(elapsed_s / self._average_s, 0.5)
        for part in operation.measurement.segments:
            for row, name in enumerate(part.channels):
                key, deviation = (comparison.state.number, name), comparison.deviations.get(name)
                if deviation is None or deviation.top_db < AWAY_DB or operation.channels[name].is_brief:
                    self._margins_db.pop(key, None)
                    continue
                bursts_db = deviation.wide_impacts_db - BURSTS_DB if is_fast else -CLEAR_DB
                if bursts_db > 0:
                    bursts_db = min(bursts_db, _randomness_db(part, row) - RANDOM_DB)
                hiss_db = self._hiss_db(operation.channels[name].levels, comparison.state.baselines[name].usual)
                now = _clipped(bursts_db), _clipped(hiss_db)
                before = self._margins_db.get(key, now)
                bursts_db, hiss_db = (was + weight * (new - was) for was, new in zip(before, now, strict=True))
                self._margins_db[key] = bursts_db, hiss_db
                if max(bursts_db, hiss_db) > 0:
                    self.masks[name] = "flow" if bursts_db > hiss_db else "lubrication"

    def forget_state(self, state: int) -> None:
        self._margins_db = {key: margins for key, margins in self._margins_db.items() if key[0] != state}

    def _hiss_db(self, levels: Floats, usual: Floats) -> float:
        """Strikes are sharpest in the top quarter, so a smooth rise that is greatest there is not theirs.

        Nor is it a load's or a wreck's if it has left the lowest quarter behind.
        """
        quarters = (levels[FLOOR] - usual[FLOOR]).reshape(QUARTERS, BANDS // QUARTERS).mean(axis=1).tolist()
        return float(
            min(
                quarters[-1] - self._warning_db,
                quarters[-1] - max(quarters) + CLEAR_DB,
                quarters[-1] / 2 - quarters[0],
                IMPACTS_DB - levels[IMPACTS][-1],
            )
        )


def _randomness_db(segment: Segment, row: int) -> float:
    envelopes = segment.envelopes[row, 1:]
    depth = (envelopes / (envelopes.mean(axis=1, keepdims=True) + np.float32(1e-30))).mean(axis=0)
    spectrum = np.fft.rfft(depth, norm="forward")[None].astype(np.complex64)
    power = hann_power(spectrum, int(RANDOM_UP_TO_HZ * segment.seconds))[0, 2:]
    return float(10 * np.log10(np.median(power) * segment.seconds))


def _clipped(margin_db: float) -> float:
    return min(max(margin_db, -CLEAR_DB), CLEAR_DB)
