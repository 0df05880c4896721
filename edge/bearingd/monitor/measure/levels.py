"""A channel's levels: the one vector that baselines keep and detectors compare."""

import numpy as np

from bearingd.dsp.bands import BANDS, LINES, LOWEST_DB, Bands, bands
from bearingd.dsp.impacts import impulsiveness
from bearingd.dsp.jit import kernel
from bearingd.errors import ConfigError
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.network import Network
from bearingd.samples import Floats

QUARTERS = 4  # of the spectrum: an impact needs a wide band to stand out in

# All in dB. Stored baselines depend on this layout.
FLOOR = slice(0, BANDS)  # each band's noise density, re 1 g²/Hz, which tones hardly move
POWER = slice(BANDS, 2 * BANDS)  # each band's mean density, tones included
IMPACTS = slice(2 * BANDS, 2 * BANDS + QUARTERS)  # each quarter's kurtosis, over that of noise
SUSTAINED = IMPACTS.stop  # the RMS that half of the window exceeds, re 1 g, which a knock does not move
VELOCITY = SUSTAINED + 1  # re 1 mm/s
WIDTH = VELOCITY + 1

KNOCK_PARTS = 2


class BandNetwork:
    """A site's health network of model format 1, which reads a band's floor from its sorted lines."""

    DENSITIES_DB = np.arange(LOWEST_DB, 21.0)  # the scale that such a network was fitted over

    def __init__(self, network: Network) -> None:
        self._network = network
        noise = self.DENSITIES_DB[:, None] + np.linspace(-4, 4, LINES)
        self._outputs = network.run(noise.astype(np.float32))[0][:, 0]
        if not (np.diff(self._outputs) > 0).all():
            raise ConfigError(f"the output of {network.path} does not rise with vibration: train it again")

    def floor_db(self, spectrum: Bands) -> Floats:
        outputs = self._network.run(np.sort(spectrum.lines_db).reshape(-1, LINES))[0].reshape(-1, BANDS)
        return np.asarray(np.interp(outputs, self._outputs, self.DENSITIES_DB), np.float32)


def measure_levels(
    segment: Segment, stretches_g: Floats, velocity_mm_s: Floats, band_network: BandNetwork | None = None
) -> Floats:
    """Shaped (channels, WIDTH). `stretches_g` has each channel's RMS in parts of the window, in rising order.

    A snapshot is measured without its loudest moment, since one knock would colour all of it. On a stream the
    neighbouring windows outvote a knock, and a slow shaft's only strike in a second must count.
    """
    spectrum = bands(segment.spectrum, segment.seconds)
    impacts_db, knock_db = impulsiveness(segment.envelopes, 0 if segment.follows else KNOCK_PARTS)
    floor_db = band_network.floor_db(spectrum) if band_network else spectrum.floor_db
    levels = np.empty((len(segment.channels), WIDTH), np.float32)
    _lay_out(floor_db, spectrum.power_db, impacts_db, knock_db, stretches_g, velocity_mm_s, levels)
    return levels


@kernel
def _lay_out(
    floor_db: Floats,
    power_db: Floats,
    impacts_db: Floats,
    knock_db: Floats,
    stretches_g: Floats,
    velocity_mm_s: Floats,
    levels: Floats,
) -> None:
    for channel in range(len(levels)):
        for band in range(BANDS):
            added_db = knock_db[channel, band * QUARTERS // BANDS]
            levels[channel, FLOOR.start + band] = floor_db[channel, band] - added_db
            levels[channel, POWER.start + band] = power_db[channel, band] - added_db
        for quarter in range(QUARTERS):
            levels[channel, IMPACTS.start + quarter] = impacts_db[channel, quarter]
        levels[channel, SUSTAINED] = 20 * np.log10(stretches_g[channel, (stretches_g.shape[1] - 1) // 2] + 1e-9)
        levels[channel, VELOCITY] = 20 * np.log10(velocity_mm_s[channel] + 1e-9)
