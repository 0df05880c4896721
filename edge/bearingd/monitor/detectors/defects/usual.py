"""An operating state's usual envelope spectrum, in orders, and how far a family of lines has grown over it."""

import msgspec
import numpy as np

from bearingd.monitor.detectors.defects.families import HARMONICS, Family, FamilySearch
from bearingd.monitor.detectors.defects.spectra import Spectra
from bearingd.samples import Floats

ORDERS = 0.3 * 1.01 ** np.arange(500)  # the edges of its bins, up to 43: a line slips by about one
LEAST_RECORDS = 5  # before it is compared with
MOST_RECORDS = 20  # after which it is fixed, so that slow growth is never learned
SCATTERS, LEAST_SCATTER_DB = 2.0, 1.0  # a line has grown once it stands this far over its mean
LIKE_SPEED = 0.25  # nepers
SHAFT_SHARE = 0.25**2  # sharp knocks in step with the shaft scatter lines up to this share of their own power
UNSEEN_DB = 6.0  # where the spectrum does not reach: as deep as modulation goes
CHANCE_RATIO = 11.0  # by which the tallest noise in one run's search exceeds the floor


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

    def records(self, spectra: Spectra) -> int:
        """How many have been learned of every one of those channels."""
        return min(self._records.get(name, 0) for name in spectra.channels if name)

    def _is_like(self, search: FamilySearch) -> bool:
        """A sound bearing's lines deepen with speed, and a machine may stray far from its state's speed."""
        return not self._speed_hz or abs(np.log(search.speed.hz / self._speed_hz)) < LIKE_SPEED

    def learn(self, search: FamilySearch) -> None:
        if not self._is_like(search):
            if max(self._records.values()) >= LEAST_RECORDS:
                return
            self._records.clear()
            self._levels.clear()
        self._speed_hz = self._speed_hz if self._records else search.speed.hz
        for name, levels_db in _levels_db(search).items():
            count = self._records.get(name, 0) + 1
            if count <= MOST_RECORDS:
                mean, variance = self._levels.get(name, (levels_db, 0 * levels_db))
                step = (levels_db - mean) / count
                self._levels[name] = np.array([mean + step, (count - 1) * (variance / count + step**2)])
                self._records[name] = count

    def accept(self, search: FamilySearch) -> None:
        """Raises the spectrum to this record's lines."""
        self._speed_hz = search.speed.hz
        for name, levels_db in _levels_db(search).items():
            mean, variance = self._levels.get(name, (levels_db, 0 * levels_db))
            self._levels[name] = np.array([np.maximum(mean, levels_db), variance])
            self._records[name] = MOST_RECORDS

    def growth_db(self, search: FamilySearch, family: Family) -> float | None:
        """In the channel where it is greatest; None if none has been learned.

        Two harmonics must have grown: one may be two tones beating.
        """
        if not self._is_like(search):
            return None
        spectra = search.spectra
        lines_hz = HARMONICS[:3] * family.rate_hz
        bins = spectra.bins(lines_hz)
        chance = 1 + CHANCE_RATIO / spectra.runs**0.8
        over_chance_db = 10 * np.log10(np.expm1(search.heights[bins].T) / chance + 1e-3)
        shaft = spectra.power[:, spectra.bins(HARMONICS[:3] * search.speed.hz)].max(axis=1, keepdims=True)
        power = spectra.power[:, bins]
        levels_db = 10 * np.log10(power * (power > SHAFT_SHARE * shaft) + 1e-9)
        places = np.clip(
            ORDERS.searchsorted(lines_hz / search.speed.hz)[:, None] + np.arange(-2, 1), 0, len(ORDERS) - 2
        )
        growth_db = []
        for name, views in spectra.views_by_channel().items():
            if self._records.get(name, 0) >= LEAST_RECORDS:
                mean, variance = self._levels[name][:, :, places]
                limits_db = (mean + SCATTERS * np.maximum(np.sqrt(variance), LEAST_SCATTER_DB)).max(axis=2)
                over_db = np.minimum(
                    levels_db[views] - limits_db[(views >= spectra.whitened) * 1], over_chance_db[views]
                )
                most_db = np.sort(np.maximum(over_db, 0))[:, 1:]
                growth_db.append(float(np.sqrt(most_db.prod(axis=1).max())))
        return max(growth_db, default=None)


def _levels_db(search: FamilySearch) -> dict[str, Floats]:
    """The deepest line in each bin, over each channel's whitened bands and over its plain ones."""
    spectra = search.spectra
    edges = np.rint(ORDERS * search.speed.hz / spectra.bin_hz).astype(int)
    edges = edges[edges < spectra.power.shape[1]]
    levels_db = {}
    for name, views in spectra.views_by_channel().items():
        kinds = (views[views < spectra.whitened], views[views >= spectra.whitened])
        deepest = np.maximum.reduceat([spectra.power[kind].max(axis=0) for kind in kinds], edges, axis=1)[:, :-1]
        levels_db[name] = np.full((2, len(ORDERS) - 1), UNSEEN_DB, np.float32)
        levels_db[name][:, : deepest.shape[1]] = 10 * np.log10(deepest + 1e-9)
    return levels_db
