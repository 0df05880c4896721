"""The envelope spectra of a record, and the heights of their lines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bearingd.dsp.jit import kernel
from bearingd.samples import Floats

PLAIN_FLOOR = np.float32(0.04**2)  # tones beat in a plain envelope with no noise under them: shallow beats count little
NOISE_HEIGHT = 1.5  # what the tallest of a few bins of noise reaches


@dataclass(frozen=True)
class Spectra:
    """A record's envelope spectra. A view is one band of one channel, or the mean of several.

    The whitened views come first, and end with the mean of them all. The plain ones follow. A height is
    ln(1 + power / floor). If the speed moved, frequencies are those at the record's mean speed.
    """

    tallest: Floats  # (bins, 2): the greatest height in any whitened view, and in any plain one
    power: Floats  # (views, bins): the squared depth of modulation
    floor: Floats  # (views, bins): the same between the lines
    raw: Floats  # (bins,): the greatest height in the channels' own spectra
    whitened: int  # how many views are
    channels: list[str]  # of each view; empty for the mean of all
    power_g2: Floats  # of each view's band
    variance: Floats  # of each view's envelope, which is its kurtosis less 1
    rate_hz: float  # the slowest channel's
    bin_hz: float
    seconds: float  # of the longest unbroken run, which sets the resolution
    runs: float  # how many such runs the record amounts to
    tonality_db: float
    tracked_hz: float | None  # the tracker's speed
    measured: bool  # and whether it came from a plant signal or a tachometer
    in_doubt: bool = False  # or whether another speed fitted the lines as well

    def bins(self, hz: ArrayLike) -> NDArray[np.intp]:
        """A frequency that is out of range gets bin 0."""
        frequencies = np.asarray(hz, np.float64)
        bins = np.empty(frequencies.shape, np.intp)
        _nearest_bins(frequencies.ravel(), self.bin_hz, len(self.raw), bins.ravel())
        return bins

    def heights(self) -> Floats:
        """A new array, shaped (bins, views). Bin 0 is empty."""
        ratios = np.empty(self.power.shape[::-1], np.float32)
        _transposed_ratios(self.power, self.floor, self.whitened, ratios)
        return np.log1p(ratios, out=ratios)

    def ratios(self, view: int, bins: NDArray[np.intp]) -> Floats:
        """Of the power to the floor that heights are measured from."""
        return np.asarray(self.power[view, bins] / (self.floor[view, bins] + PLAIN_FLOOR * (view >= self.whitened)))

    def views_by_channel(self) -> dict[str, NDArray[np.intp]]:
        names = np.array(self.channels)
        return {name: np.flatnonzero(names == name) for name in dict.fromkeys(self.channels) if name}


@kernel
def _nearest_bins(hz: NDArray[np.float64], bin_hz: float, count: int, bins: NDArray[np.intp]) -> None:
    for i in range(len(hz)):
        nearest = np.rint(abs(hz[i]) / bin_hz)
        bins[i] = int(nearest) if nearest < count else 0


@kernel
def _transposed_ratios(power: Floats, floor: Floats, whitened: int, ratios: Floats) -> None:
    block = np.empty((len(power), 128), np.float32)  # few enough bins that all their views stay in the cache
    for first in range(0, power.shape[1], block.shape[1]):
        targets = ratios[first : first + block.shape[1]]
        for view in range(len(power)):
            powers, floors = power[view, first:], floor[view, first:]
            added = PLAIN_FLOOR if view >= whitened else np.float32(0)
            for i in range(len(targets)):
                block[view, i] = powers[i] / (floors[i] + added)
        for i in range(len(targets)):
            for view in range(len(power)):
                targets[i, view] = block[view, i]
    ratios[0].fill(0)


@kernel
def _raise_to_ratios(power: Floats, floor: Floats, added: float, highest: Floats) -> None:
    for row in range(len(power)):
        for i in range(1, len(highest)):
            highest[i] = max(highest[i], power[row, i] / (floor[row, i] + np.float32(added)))


def tallest_heights(power: Floats, floor: Floats, is_plain: bool = False) -> Floats:
    """For each bin, the greatest height in any row."""
    ratios = np.zeros(power.shape[1], np.float32)
    _raise_to_ratios(power, floor, float(PLAIN_FLOOR) if is_plain else 0.0, ratios)
    return np.log1p(ratios, out=ratios)


def warm_up() -> None:
    """Compiles or loads the kernels."""
    ones = np.ones((1, 1), np.float32)
    tallest_heights(ones, ones)
    _nearest_bins(np.zeros(1), 1.0, 1, np.empty(1, np.intp))
    _transposed_ratios(ones, ones, 1, ones.copy())
