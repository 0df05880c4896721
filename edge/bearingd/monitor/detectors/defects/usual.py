"""An operating state's usual envelope spectrum, in orders, and how far families of lines have grown over it."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from bearingd.monitor.detectors.defects.families import HARMONICS, Family, FamilySearch
from bearingd.monitor.detectors.defects.speed import RESOLVING_TURNS, distance_hz
from bearingd.samples import Floats

ORDERS = 0.3 * 1.01 ** np.arange(500)  # the edges of its bins, up to 43: a line slips by about one
LEAST_RECORDS = 5  # before it is compared with
MOST_RECORDS = 20  # after which it is fixed, so that slow growth is never learned
LEAST_SCATTER_DB = 2.0  # a line grows from this far over its mean, or from its own scatter if that is more
RECENT_S, RECENT_RECORDS = 3600.0, (6, 60)  # the recent spectrum is a mean over this time, within these numbers
LIKE_SPEED = 0.25  # nepers
NOISE_RATIO = 6.0  # of the floor: what is less is no line, so a rise of the floor alone is no growth
SHALLOWEST = 0.04  # a depth of modulation that a sound bearing's lines come and go under
SHAFT_SHARE = 0.25**2  # sharp knocks in step with the shaft scatter lines up to this share of their own power
UNSEEN_DB = 6.0  # where the spectrum does not reach: as deep as modulation goes

Levels = dict[str, Floats]  # by channel: (whitened or plain, bins), in dB


class Growth(NamedTuple):
    """For each family, 0 or more."""

    now_db: np.ndarray  # in one record
    lasting_db: np.ndarray  # in the mean of the recent ones, which shows lines too faint for one


class _Saved(msgspec.Struct, frozen=True, array_like=True):
    records: int
    levels: bytes  # float16
    speed_hz: float | None = None


class UsualSpectrum:
    """For each channel, the mean and scatter of the depth of modulation in dB, whitened and plain.

    Depth does not change with a sensor's gain, and little with a machine's loudness.
    """

    def __init__(self, saved: bytes | None = None) -> None:
        """Raises ValueError if `saved` is damaged."""
        self._records: dict[str, int] = {}
        self._levels: dict[str, Floats] = {}  # (mean or variance, whitened or plain, bins)
        self._recent: Levels = {}
        self._speed_hz: float | None = None
        for name, part in (msgspec.msgpack.decode(saved, type=dict[str, _Saved]) if saved else {}).items():
            self._records[name] = part.records
            self._speed_hz = part.speed_hz
            self._levels[name] = np.frombuffer(part.levels, "<f2").reshape(2, 2, len(ORDERS) - 1).astype(np.float32)

    def saved(self) -> bytes:
        parts = {
            name: _Saved(self._records[name], x.astype("<f2").tobytes(), self._speed_hz)
            for name, x in self._levels.items()
        }
        return msgspec.msgpack.encode(parts)

    def records(self, levels: Levels) -> int:
        """How many have been learned of every one of those channels."""
        return min(self._records.get(name, 0) for name in levels)

    def _is_like(self, speed_hz: float) -> bool:
        """A sound bearing's lines deepen with speed, and a machine may stray far from its state's speed."""
        return not self._speed_hz or abs(np.log(speed_hz / self._speed_hz)) < LIKE_SPEED

    def learn(self, levels: Levels, speed_hz: float) -> None:
        if not self._is_like(speed_hz):
            if max(self._records.values()) >= LEAST_RECORDS:
                return
            self._records.clear()
            self._levels.clear()
        self._speed_hz = self._speed_hz if self._records else speed_hz
        for name, levels_db in levels.items():
            count = self._records.get(name, 0) + 1
            if count <= MOST_RECORDS:
                mean, variance = self._levels.get(name, (levels_db, 0 * levels_db))
                step = (levels_db - mean) / count
                self._levels[name] = np.array([mean + step, (count - 1) * (variance / count + step**2)])
                self._records[name] = count

    def accept(self, levels: Levels, speed_hz: float) -> None:
        """Raises the spectrum to this record's lines."""
        self._speed_hz = speed_hz
        self._recent = {}
        for name, levels_db in levels.items():
            mean, variance = self._levels.get(name, (levels_db, 0 * levels_db))
            self._levels[name] = np.array([np.maximum(mean, levels_db), variance])
            self._records[name] = MOST_RECORDS

    def follow(self, levels: Levels, speed_hz: float, span_s: float) -> None:
        """Adds to the recent spectrum a record that stands for that much running."""
        weight = 1 / float(np.clip(RECENT_S / span_s, *RECENT_RECORDS))
        for name in self._learned(levels, speed_hz):
            recent = self._recent.get(name, self._levels[name][0])
            self._recent[name] = np.asarray(recent + weight * (levels[name] - recent), np.float32)

    def growth(self, levels: Levels, speed_hz: float, families: Sequence[Family | None]) -> Growth | None:
        """In the channel where it is greatest; None if none has been learned.

        Two harmonics must have grown: one may be two tones beating.
        """
        if not (names := self._learned(levels, speed_hz)):
            return None
        orders = np.outer([family.rate_hz / speed_hz if family else 0 for family in families], HARMONICS[:3])
        places = np.clip(ORDERS.searchsorted(orders)[..., None] + np.arange(-2, 1), 0, len(ORDERS) - 2)
        grown_db = []
        for name in names:
            mean, variance = self._levels[name]
            limits_db = mean + np.maximum(np.sqrt(variance), LEAST_SCATTER_DB)
            shown_db = np.array([levels[name], self._recent.get(name, mean)])
            over_db = shown_db[..., places].max(axis=-1) - limits_db[:, places].max(axis=-1)
            grown_db.append(np.sort(over_db)[..., -2].max(axis=1))
        return Growth(*np.maximum(np.max(grown_db, axis=0), 0) * (orders[:, 0] > 0))

    def _learned(self, levels: Levels, speed_hz: float) -> list[str]:
        return [name for name in levels if self._records.get(name, 0) >= LEAST_RECORDS and self._is_like(speed_hz)]


def levels_db(search: FamilySearch) -> Levels:
    """The deepest line in each bin that is not the shaft's, over each channel's whitened bands and its plain ones."""
    spectra, shaft_hz = search.spectra, search.speed.hz
    edges = np.rint(ORDERS * shaft_hz / spectra.bin_hz).astype(int)
    edges = edges[edges < spectra.power.shape[1]]
    top = edges.max(initial=0) + 1
    lines = spectra.power[:, :top] - np.float32(NOISE_RATIO) * spectra.floor[:, :top]
    if search.turns >= RESOLVING_TURNS:
        shaft = spectra.power[:, spectra.bins(HARMONICS[:3] * shaft_hz)].max(axis=1, keepdims=True)
        lines *= lines > SHAFT_SHARE * shaft
        lines[:, distance_hz(np.arange(top) * spectra.bin_hz, shaft_hz) * spectra.seconds < 1] = 0
    levels = {}
    for name, views in spectra.views_by_channel().items():
        kinds = (views[views < spectra.whitened], views[views >= spectra.whitened])
        deepest = np.maximum.reduceat([lines[kind].max(axis=0) for kind in kinds], edges, axis=1)[:, :-1]
        levels[name] = np.full((2, len(ORDERS) - 1), UNSEEN_DB, np.float32)
        levels[name][:, : deepest.shape[1]] = 10 * np.log10(np.maximum(deepest, 0) + SHALLOWEST**2)
    return levels
