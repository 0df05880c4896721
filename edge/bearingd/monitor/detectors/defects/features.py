"""What the network is told of a family of lines: its strength, its pattern, and what might fake it.

Nothing here has a unit, or depends on the number of sensors or the rate, so one network serves every machine.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bearingd.dsp.envelope import fast_length
from bearingd.dsp.spectra import TINY
from bearingd.monitor.detectors.defects.families import FAULTS, HARMONICS, Family, FamilySearch
from bearingd.monitor.detectors.defects.record import LEAST_BINS_AN_ORDER
from bearingd.monitor.detectors.defects.spectra import NOISE_HEIGHT
from bearingd.monitor.detectors.defects.speed import distance_hz, mains_distance
from bearingd.samples import Floats

VIEW_GROUPS = {
    "heights": 5,
    "depths": 4,
    "floor": 2,
    "shaft_sidebands": 4,
    "cage_sidebands": 2,
    "shaft_lines": 2,
    "over_shaft": 3,
    "over_sidebands": 3,
    "over_subharmonics": 3,
    "context": 2,
}
GROUPS = {  # the columns, in order
    "fault": len(FAULTS),
    "record": 8,
    "family": 9,
    "deepest": 6,
    "rivals": 5,
    "distances": 6,
    "slip": 2,
    "humps": 10,
    "echoes": 16,
    **{f"{kind}_{name}": width for kind in ("whitened", "plain") for name, width in VIEW_GROUPS.items()},
}
FEATURES = sum(GROUPS.values())

FAR = 4.0  # cells of resolution: a line further than this from another is simply not that line
SHALLOWEST = 0.02  # a depth of modulation that means nothing
NOISE_RATIO = 2.0  # of the mean power of noise to its floor
UNKNOWN_SLIP_PERCENT = 1.0
SAME_RATE = 0.01
CAGE_ORDERS = np.arange(0.36, 0.465, 0.002)
MOTOR_SLIP = 0.06  # the most by which an induction motor lags its field
HUMP_EDGES = np.array([0.85, 0.9, 0.945, 0.98, 1.015, 1.05, 1.1, 1.15])  # of a defect's order
ECHO_LAGS = np.array([1, 0.5, 0.7, 0.85, 0.93, 1.07, 1.15, 1.3, 1.5, 2, 2.5, 3, 3.5, 4])  # of the time between strikes
TOP_ORDER = 32  # of the spectrum that the autocorrelation is taken from
# The lines of slower strikes that a family would be every nth harmonic of, as shares of its rate.
FRACTIONS = np.array([[1, n - 1, n + 1, 2 if n > 3 else 2 * n - 1] for n in range(2, 17)]) / np.arange(2, 17)[:, None]


def columns(*groups: str) -> np.ndarray:
    """Where those groups of features stand."""
    return np.flatnonzero(np.isin(np.repeat(list(GROUPS), list(GROUPS.values())), groups))


class Describer:
    """Describes the families of one record."""

    def __init__(self, search: FamilySearch, families: Sequence[Family]) -> None:
        self._search = search
        self._spectra = spectra = search.spectra
        self._shaft_hz = search.speed.hz
        self._mean_view = spectra.whitened - 1
        plain = [views[views >= spectra.whitened] for views in spectra.views_by_channel().values()]
        self._shares = spectra.power_g2 / (max(spectra.power_g2[views].sum() for views in plain) + TINY)
        self._tallest = cache(lambda view: search.heights[:, view].max())
        self._correlation, self._lags_a_turn = self._autocorrelation()
        self._record = self._describe_record()
        self._echoes = {family: self._describe_echoes(family.defect.order) for family in families}
        self._deepest = {family: self._describe_depths(family) for family in families}
        self._mean_depths = {family: (deepest[:, 0] + deepest[:, 1]) / 2 for family, deepest in self._deepest.items()}
        self._mean_heights = {family: self._mean_height(family) for family in families}

    def features(self, family: Family) -> Floats:
        order = family.rate_hz / self._shaft_hz
        slip_percent = 100 * (order / family.defect.order - 1)
        groups = [
            np.array(FAULTS) == family.defect.fault,
            self._record,
            self._describe_family(family),
            self._deepest[family].ravel(),
            self._against_rivals(family),
            self._distances(family.rate_hz),
            [slip_percent, abs(slip_percent)] if self._search.speed.credible else [0, UNKNOWN_SLIP_PERCENT],
            self._humps(family.defect.order),
            self._echoes[family],
            self._describe_views(family),
        ]
        return np.concatenate(groups, dtype=np.float32)

    def _describe_record(self) -> list[float]:
        spectra, search = self._spectra, self._search
        synchronous = spectra.tallest[spectra.bins(self._shaft_hz * np.arange(1, 9)), 0]
        mean_view = search.heights[: round(TOP_ORDER * self._shaft_hz / spectra.bin_hz), self._mean_view]
        return [
            *np.log([search.turns, spectra.runs, spectra.whitened]),
            np.log1p(search.speed.score),
            synchronous[:3].mean(),
            synchronous[3:].mean(),
            *np.log([(mean_view > height).mean() + 0.002 for height in (2.5, 4)]),  # clutter
        ]

    def _describe_family(self, family: Family) -> list[float]:
        bins = self._spectra.bins(HARMONICS * family.rate_hz)
        mean_view = self._search.heights[bins, self._mean_view]
        return [
            family.score / len(HARMONICS),
            int(np.count_nonzero(bins)),
            *self._search.tallest[bins[:3]],
            mean_view[:2].mean(),
            mean_view[2:].mean(),
            *self._spectra.raw[bins[:2]],
        ]

    def _describe_depths(self, family: Family) -> Floats:
        """The greatest log depth of its first two lines, in any whitened view, in any plain one, and in the whole
        vibration of the loudest channel."""
        spectra = self._spectra
        bins = spectra.bins(HARMONICS[:2] * family.rate_hz)
        power = np.maximum(spectra.power[:, bins] - NOISE_RATIO * spectra.floor[:, bins], 0)
        deepest = [power[: spectra.whitened].max(axis=0), power[spectra.whitened :].max(axis=0)]
        overall = (power * self._shares[:, None] ** 2)[spectra.whitened :].max(axis=0)
        return np.asarray(np.log(np.array([*deepest, overall]) + SHALLOWEST**2) / 2)

    def _against_rivals(self, family: Family) -> list[float]:
        """A family that is weaker than another may be that one's sidebands, or a sound bearing's faint lines."""
        rivals = [
            other
            for other in self._deepest
            if other.defect.fault != "cage" and abs(other.rate_hz / family.rate_hz - 1) > SAME_RATE
        ]
        depths = np.max([self._mean_depths[other] for other in rivals] or [np.log([SHALLOWEST] * 3)], axis=0)
        return [
            *(self._mean_depths[family] - depths),
            self._mean_heights[family] - max((self._mean_heights[other] for other in rivals), default=NOISE_HEIGHT),
            max((self._echoes[other][0] for other in rivals), default=0.0),
        ]

    def _mean_height(self, family: Family) -> float:
        return float(self._search.tallest[self._spectra.bins(HARMONICS * family.rate_hz)].mean())

    def _distances(self, rate_hz: float) -> list[float]:
        """From the shaft's harmonics, the mains', and a motor's magnetic pull, which beats just above an even order."""
        lines_hz = HARMONICS[:3] * rate_hz
        order = rate_hz / self._shaft_hz
        return [
            *np.minimum(distance_hz(lines_hz, self._shaft_hz) * self._spectra.seconds, FAR),
            *np.minimum(mains_distance(self._spectra, lines_hz[:2]), FAR),
            float(order % 2 < MOTOR_SLIP * min(order, 8)),
        ]

    def _describe_views(self, family: Family) -> Floats:
        """VIEW_GROUPS for the whitened view, and then for the plain one."""
        spectra, shaft_hz = self._spectra, self._shaft_hz
        views = np.array([family.view, family.plain_view])
        lines_hz = HARMONICS * family.rate_hz

        def clean(hz: np.ndarray) -> Floats:
            return np.asarray(self._search.heights[spectra.bins(hz)[..., None], views])

        def log_depth(hz: np.ndarray) -> Floats:
            return np.asarray(np.log(spectra.power[views, spectra.bins(hz)[..., None]] + SHALLOWEST**2) / 2)

        heights, depths = clean(lines_hz), log_depth(lines_hz[:4])
        sidebands = clean(lines_hz[:3, None] + shaft_hz * np.array([-1, 1, -2, 2]))
        cage_hz = shaft_hz * CAGE_ORDERS[:, None]
        cage_sidebands = clean(lines_hz[:2, None, None] + cage_hz * np.array([-1, 1, -2, 2])).mean(axis=(0, 2))
        shifted_hz = HARMONICS[:4] * (family.rate_hz + shaft_hz * np.array([-1, 1, -2, 2]))[:, None]
        over_sidebands = depths.mean(axis=0) - log_depth(shifted_hz).mean(axis=1)
        over_subharmonics = depths[:2].mean(axis=0) - log_depth(family.rate_hz * FRACTIONS).mean(axis=1)
        groups = [
            heights,
            depths,
            np.log([spectra.floor[views, spectra.bins(lines_hz[:1])] + 1e-6, spectra.variance[views] + 0.01]),
            sidebands[:, :2].mean(axis=1),
            [sidebands[:, 2:].mean(axis=(0, 1))],
            [cage_sidebands.max(axis=0), clean(cage_hz * HARMONICS[:2]).mean(axis=1).max(axis=0)],
            log_depth(shaft_hz * HARMONICS[:2]),
            depths[:3] - log_depth(np.maximum(np.rint(lines_hz[:3] / shaft_hz), 1) * shaft_hz),
            [over_sidebands[0], over_sidebands[1], over_sidebands[2:].min(axis=0)],
            [over_subharmonics[0], over_subharmonics[1], over_subharmonics[2:].min(axis=0)],
            [
                clean(family.rate_hz * np.arange(6, 9)).mean(axis=0),
                [self._tallest(view) for view in views] - heights.max(axis=0),
            ],
        ]
        return np.concatenate(groups).T.ravel()

    def _humps(self, order: float) -> Floats:
        """An element that skids smears its line into a broad rise, at or a little below its order."""
        heights = self._search.heights
        edges = np.rint(HARMONICS[:2, None] * order * self._shaft_hz / self._spectra.bin_hz * HUMP_EDGES).astype(int)
        first, second = (
            np.add.reduceat(heights[: row[-1] + 1, : self._spectra.whitened], row)[:-1] / np.diff(row).clip(1)[:, None]
            for row in np.minimum(edges, len(heights) - 1)
        )
        view = (first[2:4] + 0.5 * second[2:4]).max(axis=0).argmax()
        return np.concatenate([first[:, view], second[2:5, view]])

    def _describe_echoes(self, order: float) -> Floats:
        """Whether one strike follows another at the defect's interval. Bursts of two or three do, and make no line."""
        lags = np.rint(np.append(ECHO_LAGS / order, 1) * self._lags_a_turn).astype(int)
        echoes = self._correlation[np.minimum(lags, len(self._correlation) - 1)]
        first = echoes[0] - np.maximum(echoes[2], echoes[7])
        second = echoes[9] - np.maximum(echoes[8], echoes[10])
        contrast = first + 0.5 * second
        view = contrast.argmax()
        return np.asarray(np.arcsinh(20 * np.append(contrast[view], echoes[:, view])))

    def _autocorrelation(self) -> tuple[Floats, float]:
        """Of the whitened envelopes, as (lags, views). It spans a few turns, for which a coarse spectrum is enough."""
        bins_an_order = self._shaft_hz / self._spectra.bin_hz
        power = self._spectra.power[: self._spectra.whitened, : round(TOP_ORDER * bins_an_order)]
        tile = max(1, int(bins_an_order / LEAST_BINS_AN_ORDER))
        edges = np.maximum(np.arange(0, power.shape[1], tile) - tile // 2, 0)
        size = fast_length(4 * len(edges))
        coarse = np.zeros((len(power), size // 2 + 1), np.complex64)  # NumPy is slow when it must pad
        coarse[:, : len(edges)] = np.add.reduceat(power, edges, axis=1)
        lags = np.fft.irfft(coarse, size, norm="ortho")[:, : size // 2]
        return np.asarray(lags / (lags[:, :1] + TINY), np.float32).T, size * tile / bins_an_order
