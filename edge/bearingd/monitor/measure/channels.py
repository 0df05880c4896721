"""Windows in; each channel's figures, levels and quality out."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bearingd.config.asset import TachometerConfig
from bearingd.dsp.impacts import stretches
from bearingd.dsp.quality import classify
from bearingd.dsp.survey import Survey, survey
from bearingd.dsp.velocity import LOW_HZ, velocity_mm_s
from bearingd.messages import Quality
from bearingd.monitor.measure.envelope import modulation
from bearingd.monitor.measure.levels import BandNetwork, measure_levels
from bearingd.monitor.measure.segment import Segment, segment
from bearingd.monitor.network import Network
from bearingd.samples import Feed, Floats, Window

BRIEF_S = 0.5  # a shorter window holds too few strikes to show whether they are steady
MEASURABLE = ("good", "clipped")


class Channel(Struct, frozen=True):
    """One window of a sensor whose samples can be measured."""

    survey: Survey
    rate_hz: float
    seconds: float
    velocity_mm_s: float
    peaks_g: Floats  # of each tenth of a second, in rising order
    levels: Floats

    @property
    def is_brief(self) -> bool:
        return self.seconds < BRIEF_S


class Measurement(Struct, frozen=True):
    qualities: dict[str, Quality]  # of every channel
    channels: dict[str, Channel]  # those that could be measured
    segments: list[Segment]

    @property
    def usable(self) -> dict[str, Channel]:
        return {name: channel for name, channel in self.channels.items() if self.qualities[name] in MEASURABLE}

    def with_faults(self, names: Collection[str], quality: Quality) -> "Measurement":
        return replace(self, qualities=self.qualities | dict.fromkeys(names, quality)) if names else self


def measure(
    feeds: Sequence[Feed],
    windows: Sequence[Window | None],
    garbled: Sequence[bool],
    velocity_low_hz: float,
    band_network: BandNetwork | None = None,
) -> Measurement:
    """`garbled` says which feeds get only garbage from their link; it may be empty."""
    found = Measurement({}, {}, [])
    for index, (feed, window) in enumerate(zip(feeds, windows, strict=True)):
        is_garbled = index < len(garbled) and garbled[index]
        if is_garbled or window is None:
            found.qualities.update(dict.fromkeys(feed.channels, "garbled" if is_garbled else "no_data"))
            continue
        surveys = survey(window.samples)
        qualities = [classify(figures, window.samples.shape[1]) for figures in surveys]
        found.qualities.update(zip(feed.channels, qualities, strict=True))
        rows = [row for row, quality in enumerate(qualities) if quality in MEASURABLE]
        if not rows:
            continue
        if len(rows) < len(qualities):
            feed = feed.only(rows)
            window = window._replace(samples=window.samples[rows])
        part = segment(feed, window)
        velocities = velocity_mm_s(part.spectrum, part.seconds, velocity_low_hz)
        peaks_g, rms_g = stretches(part.samples, part.means, part.seconds)
        levels = measure_levels(part, rms_g, velocities, band_network)
        found.segments.append(part)
        for i, (name, row) in enumerate(zip(feed.channels, rows, strict=True)):
            velocity = float(velocities[i])
            found.channels[name] = Channel(surveys[row], feed.rate_hz, part.seconds, velocity, peaks_g[i], levels[i])
    return found


class Sensors:
    """An asset's feeds. A tachometer's channel is taken out of them, and is never judged as vibration."""

    def __init__(self, feeds: Sequence[Feed], tachometer: TachometerConfig | None, band_reader: Network | None) -> None:
        self._all = feeds
        self._tachometer = tachometer
        self._band_network = BandNetwork(band_reader) if band_reader else None
        self._rows: dict[int, list[int]] = {}  # those of vibration, by the index of their feed
        self.feeds: list[Feed] = []
        for index, feed in enumerate(feeds):
            if rows := [row for row, name in enumerate(feed.channels) if not tachometer or name != tachometer.channel]:
                self._rows[index] = rows
                self.feeds.append(feed.only(rows))
        self.names = [name for feed in self.feeds for name in feed.channels]

    def warm_up(self) -> None:
        noise = np.random.default_rng(0).standard_normal((1, 1024), np.float32)
        [part] = measure([Feed(("",), 10000.0, (1.0,))], [Window(noise, True)], (), LOW_HZ).segments
        modulation(part.envelopes)

    def measure(
        self, windows: Sequence[Window | None], garbled: Sequence[bool], velocity_low_hz: float
    ) -> tuple[Measurement, tuple[Window, float] | None]:
        """Also gives the tachometer's window and its rate."""
        pulses, tachometer = None, self._tachometer
        if tachometer:
            for feed, window in zip(self._all, windows, strict=True):
                if window and tachometer.channel in feed.channels:
                    samples = window.samples[feed.channels.index(tachometer.channel)]
                    pulses = Window(samples, window.follows), feed.rate_hz
            garbled = [garbled[index] for index in self._rows] if garbled else ()
            kept = ((windows[index], rows) for index, rows in self._rows.items())
            windows = [window and window._replace(samples=window.samples[rows]) for window, rows in kept]
        return measure(self.feeds, windows, garbled, velocity_low_hz, self._band_network), pulses


class Continuity:
    """Hands a stage the segments of its channels, and marks a break wherever it did not get the ones before."""

    def __init__(self) -> None:
        self._before: set[tuple[str, ...]] = set()

    def select(self, segments: Sequence[Segment], channels: Collection[str]) -> list[Segment]:
        selected = []
        before, self._before = self._before, set()
        for part in segments:
            rows = [row for row, name in enumerate(part.channels) if name in channels]
            if not rows:
                continue
            if len(rows) < len(part.channels):
                part = part.only(rows)
            if part.follows and part.channels not in before:
                part = replace(part, follows=False)
            selected.append(part)
            self._before.add(part.channels)
        return selected

    def interrupt(self) -> None:
        self._before = set()
