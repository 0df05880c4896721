"""One device's window, transformed once for every stage that needs its spectrum."""

from msgspec import Struct

from bearingd.dsp.fourier import ramp, tapered_spectrum
from bearingd.monitor.measure.envelope import Modulation, band_envelopes, modulation
from bearingd.samples import Complexes, Feed, Floats, Window

TAPER = 32  # samples at each end: enough that a strong shaft line does not leak into the high bands
_EDGE = ramp(TAPER)


class Segment(Struct):
    """The usable channels of one device, over one window."""

    channels: tuple[str, ...]
    rate_hz: float
    seconds: float
    follows: bool  # whether it continues the previous segment, with the same channels and no sample missing
    samples: Floats  # (channels, samples) in g: the window's own, so copy what must outlive the step
    means: Floats  # (channels,)
    spectrum: Complexes  # their real FFT less the mean, tapered only at the very ends; a sine reads half its peak
    envelopes: Floats  # (channels, bands, points): the squared envelopes, in g², evenly spaced over the window
    _modulation: Modulation | None = None

    @property
    def modulation(self) -> Modulation:
        if self._modulation is None:
            self._modulation = modulation(self.envelopes)
        return self._modulation

    def centred(self) -> Floats:
        """The samples less their mean."""
        return self.samples - self.means[:, None]

    def only(self, rows: list[int]) -> "Segment":
        names = tuple(self.channels[row] for row in rows)
        arrays = self.samples[rows], self.means[rows], self.spectrum[rows], self.envelopes[rows]
        return Segment(names, self.rate_hz, self.seconds, self.follows, *arrays)


def segment(feed: Feed, window: Window) -> Segment:
    count = window.samples.shape[1]
    spectrum, means = tapered_spectrum(window.samples, _EDGE, count)
    seconds = float(count / feed.rate_hz)
    envelopes = band_envelopes(spectrum)
    return Segment(feed.channels, feed.rate_hz, seconds, window.follows, window.samples, means, spectrum, envelopes)
