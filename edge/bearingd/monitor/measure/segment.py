"""One device's window, transformed once for every stage that needs its spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bearingd.dsp.fourier import fast_rows, rfft
from bearingd.dsp.jit import kernel
from bearingd.monitor.measure.envelope import Modulation, band_envelopes, modulation
from bearingd.samples import Complexes, Feed, Floats, Window

TAPER = 32  # samples at each end: enough that a strong shaft line does not leak into the high bands
_RAMP = (np.sin(np.pi / 2 * (np.arange(TAPER) + 0.5) / TAPER) ** 2).astype(np.float32)


@dataclass(slots=True)
class Segment:
    """The usable channels of one device, over one window."""

    channels: tuple[str, ...]
    rate_hz: float
    seconds: float
    follows: bool  # whether it continues the previous segment, with the same channels and no sample missing
    samples: Floats  # (channels, samples) in g: the window's own, so copy what must outlive the step
    means: Floats  # (channels,)
    spectrum: Complexes  # their real FFT less the mean, tapered only at the very ends; a sine reads half its peak
    envelopes: Floats  # (channels, bands, points): the squared envelopes, in g², evenly spaced over the window
    _modulation: Modulation | None = field(default=None, init=False)

    @property
    def modulation(self) -> Modulation:
        if self._modulation is None:
            self._modulation = modulation(self.envelopes)
        return self._modulation

    def centred(self) -> Floats:
        """The samples less their mean."""
        return self.samples - self.means[:, None]

    def only(self, rows: Sequence[int]) -> "Segment":
        names = tuple(self.channels[row] for row in rows)
        arrays = (each[list(rows)] for each in (self.samples, self.means, self.spectrum, self.envelopes))
        return Segment(names, self.rate_hz, self.seconds, self.follows, *arrays)


@kernel
def _taper(samples: Floats, means: Floats, tapered: Floats) -> None:
    """Fills the last two. A row that `tapered` has to spare gets zeros."""
    count = samples.shape[1]
    for row in range(len(samples)):
        total = 0.0
        for i in range(count):
            total += samples[row, i]
        mean = means[row] = np.float32(total / count)
        for i in range(count):
            tapered[row, i] = samples[row, i] - mean
        for i in range(min(TAPER, count)):
            tapered[row, i] *= _RAMP[i]
            tapered[row, count - 1 - i] *= _RAMP[i]
    tapered[len(samples) :].fill(0)


def segment(feed: Feed, window: Window) -> Segment:
    rows, count = window.samples.shape
    means = np.empty(rows, np.float32)
    tapered = np.empty((fast_rows(rows), count), np.float32)
    _taper(window.samples, means, tapered)
    spectrum = rfft(tapered)[:rows]
    del tapered  # so that the envelopes take its memory, which is in the processor's cache
    seconds = float(count / feed.rate_hz)
    envelopes = band_envelopes(spectrum)
    return Segment(feed.channels, feed.rate_hz, seconds, window.follows, window.samples, means, spectrum, envelopes)
