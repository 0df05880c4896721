"""From a record's spectra to the network's inputs, by the same code when fitting and when serving."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bearingd.bearings import Orders
from bearingd.config.asset import NAMEPLATE_RANGE
from bearingd.messages import DEFECTS, UnknownBecause
from bearingd.monitor.detectors.defects.families import HARMONICS, SLIP_RANGE, Family, FamilySearch, defects
from bearingd.monitor.detectors.defects.features import FEATURES, columns, describe
from bearingd.monitor.detectors.defects.record import Record, is_measured, long_enough
from bearingd.monitor.detectors.defects.spectra import Spectra
from bearingd.monitor.detectors.defects.speed import COMMON_HZ, Speed, find_speed, strongest_strikes_hz
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.samples import Floats

UNKNOWN_SPEED_HZ = 25.0  # a four-pole motor's: sizes a record when nothing shows a speed
TYPICAL_ORDER = 3.58  # of a defect, and far from any shaft harmonic
UNKNOWN_TOP_HZ = 50.0
SLOWEST_HZ = 0.15  # a record at this speed holds just enough turns
LOWEST_RATE_HZ = 3950.0  # 4 kHz, as a DAQ may round it: below that the structure's ringing is lost
LOWEST_SITE_RATE_HZ = 1000.0
PURE_TONE_DB = 50.0  # no machine's tones stand so far over its noise: this is a signal generator
LEAST_TOP_ORDER = 30.0  # shows three harmonics of most bearings that the config does not name
_CONTRAST = columns("echoes")[0]


class EnvelopeAnalysis(NamedTuple):
    """One record, analysed. The families are the four of each bearing, and then the strongest at any order."""

    search: FamilySearch
    speed: Speed | None
    families: list[Family | None]  # None where another part of the machine explains the lines, or none can be sought
    features: Floats  # a row for each family
    unreadable: UnknownBecause | None = None  # why no family was sought, if none was

    def summary(self) -> Floats:
        """The first bearing's score and echo for each defect: as much as a site's handful of bearings can teach."""
        rows = zip(self.families[: len(DEFECTS)], self.features, strict=False)
        pairs = [(family.score / len(HARMONICS), row[_CONTRAST]) if family else (1, 0) for family, row in rows]
        return np.array(pairs, np.float32).ravel()


class Setup(NamedTuple):
    """What the user has told of an asset."""

    bearings: tuple[Orders, ...]
    rpm_range: tuple[float, float] | None
    nominal_rpm: float | None
    foreign_orders: tuple[float, ...] = ()  # the strike rates of the machine's other parts
    is_harmless: Callable[[FamilySearch, Family], bool] | None = None  # as a fitter has found on this asset

    def given_hz(self, shaft: Shaft) -> float | None:
        """The speed by a plant signal or a tachometer, or else the nameplate's, or else the tracker's."""
        return shaft.hz if is_measured(shaft) or not self.nominal_rpm else self.nominal_rpm / 60

    def expected_hz(self, shaft: Shaft) -> float:
        """Sizes a record. It errs on the slow side, since the tracker may have taken strikes for the shaft."""
        if is_measured(shaft) and shaft.hz:
            return shaft.hz
        return min(shaft.hz or np.inf, self.nominal_rpm / 60 if self.nominal_rpm else UNKNOWN_SPEED_HZ)

    def usable(self, segments: Sequence[Segment], shaft: Shaft, any_rate: bool = False) -> list[Segment]:
        """Those that a record can take. With `any_rate`, also those in which no defect could be named."""
        speed_hz = self.expected_hz(shaft)
        return [
            each
            for each in segments
            if (each.rate_hz >= LOWEST_SITE_RATE_HZ if any_rate else self._resolves(each.rate_hz, speed_hz))
            and speed_hz >= SLOWEST_HZ
            and long_enough(each.samples.shape[1], speed_hz, each.rate_hz)
        ]

    def record(self, segments: Sequence[Segment], shaft: Shaft) -> Record:
        """An empty one, for windows like this."""
        if is_measured(shaft):
            fastest_hz = NAMEPLATE_RANGE[1] * self.expected_hz(shaft)
        else:
            fastest_hz = self.rpm_range[1] / 60 if self.rpm_range else UNKNOWN_TOP_HZ
        top_order = max(len(HARMONICS) * self._fastest_order() + 1, LEAST_TOP_ORDER)
        return Record(segments, self.expected_hz(shaft), top_order * fastest_hz * (1 + SLIP_RANGE))

    def analyse(self, spectra: Spectra) -> EnvelopeAnalysis:
        sought = [defect for orders in self.bearings for defect in defects(orders)]
        speed = find_speed(spectra, self.rpm_range, self.nominal_rpm, self.bearings)
        search = FamilySearch(spectra, speed or _stand_in(spectra))
        if unreadable := self._unreadable(spectra, search.speed):
            count = len(sought) + 1
            return EnvelopeAnalysis(search, speed, [None] * count, np.zeros((count, FEATURES), np.float32), unreadable)
        strongest = search.at_any_order()
        found = [search.at_order(defect) if speed else None for defect in sought]
        families = [each if each and self._is_own(search, each) else None for each in found]
        families.append(next((each for each in strongest if self._is_own(search, each)), None))
        features = np.zeros((len(families), FEATURES), np.float32)
        if rows := [row for row, family in enumerate(families) if family]:
            described = [family for family in families if family]
            foreign = [family for family in strongest[:1] if family not in described]  # a rival to them all
            features[rows] = describe(search, [*described, *foreign])[: len(rows)]
        return EnvelopeAnalysis(search, speed, families, features)

    def _is_own(self, search: FamilySearch, family: Family) -> bool:
        if self.is_harmless and self.is_harmless(search, family):
            return False
        return not search.is_foreign(family, self.foreign_orders)

    def _unreadable(self, spectra: Spectra, speed: Speed) -> UnknownBecause | None:
        if not self._resolves(spectra.rate_hz, speed.hz):
            return "too_little_data"
        return "unfamiliar" if spectra.tonality_db > PURE_TONE_DB else None

    def _resolves(self, rate_hz: float, speed_hz: float) -> bool:
        """Whether the rate is high enough to hear strikes, and to show the fastest defect's line."""
        return rate_hz >= max(LOWEST_RATE_HZ, 8 * (1 + SLIP_RANGE) * self._fastest_order() * speed_hz)

    def _fastest_order(self) -> float:
        return max((max(orders.bpfi, 2 * orders.bsf) for orders in self.bearings), default=0.0)


def _stand_in(spectra: Spectra) -> Speed:
    """A speed to scale the search by when none is known, at which no strikes would pass for the shaft's."""
    rate_hz = strongest_strikes_hz(spectra, COMMON_HZ[1])
    return Speed(rate_hz / TYPICAL_ORDER if rate_hz else UNKNOWN_SPEED_HZ, False, 0.0)
