"""What the network is told of a family of lines: its strength, its pattern, and what might fake it.

Nothing here has a unit, or depends on the number of sensors or the rate, so one network serves every machine. All the
families of a record are described at once: each function gives a row for each.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bearingd.dsp.envelope import fast_length
from bearingd.dsp.spectra import TINY
from bearingd.monitor.detectors.defects.families import FAULTS, HARMONICS, STRIKE_ORDERS, Family, FamilySearch
from bearingd.monitor.detectors.defects.record import LEAST_BINS_AN_ORDER
from bearingd.monitor.detectors.defects.spectra import NOISE_HEIGHT, Spectra
from bearingd.monitor.detectors.defects.speed import Doubles, distance_hz, mains_distance
from bearingd.samples import Floats

VIEW_GROUPS = {
    "heights": 5,
    "depths": 4,
    "floor": 2,
    "cage_sidebands": 2,
    "shaft_lines": 2,
    "over_shaft": 3,
    "over_sidebands": 3,
    "over_subharmonics": 3,
    "side_depths": 4,
    "under_tallest": 1,
}
GROUPS = {  # the columns, in order
    "sought": len(FAULTS),
    "record": 5,
    "shaft": 2,
    "clutter": 2,
    "impulses": 3,
    "anywhere": 4,
    "family": 9,
    "whole": 10,
    "halves": 2,
    "rivals": 6,
    "distances": 6,
    "slip": 2,
    "humps": 10,
    "echoes": 16,
    **{f"{kind}_{name}": width for kind in ("whitened", "plain") for name, width in VIEW_GROUPS.items()},
}
FEATURES = sum(GROUPS.values())

FAR = 4.0  # cells of resolution: a line further than this from another is simply not that line
SHALLOWEST = 0.02  # a depth of modulation that means nothing
NOISE_RATIO = 3.0  # of its floor, which noise seldom exceeds
UNKNOWN_SLIP_PERCENT = 1.0
SAME_RATE = 0.01
CAGE_ORDERS = np.arange(0.36, 0.465, 0.002)
SIDES = np.array([-1, 1, -2, 2])
MOTOR_SLIP = 0.06  # the most by which an induction motor lags its field
HUMP_EDGES = np.array([0.85, 0.9, 0.945, 0.98, 1.015, 1.05, 1.1, 1.15])  # of a defect's order
ECHO_LAGS = np.array([1, 0.5, 0.7, 0.85, 0.93, 1.07, 1.15, 1.3, 1.5, 2, 2.5, 3, 3.5, 4])  # of the time between strikes
TOP_ORDER = 32  # of the spectrum that the autocorrelation is taken from
# The lines of slower strikes that a family would be every nth harmonic of, as shares of its rate.
FRACTIONS = np.array([[1, n - 1, n + 1, 2 if n > 3 else 2 * n - 1] for n in range(2, 17)]) / np.arange(2, 17)[:, None]


def columns(*groups: str) -> np.ndarray:
    """Where those groups of features stand."""
    return np.flatnonzero(np.isin(np.repeat(list(GROUPS), list(GROUPS.values())), groups))


def describe(search: FamilySearch, families: Sequence[Family]) -> Floats:
    spectra, shaft_hz = search.spectra, search.speed.hz
    rates_hz = np.array([family.rate_hz for family in families])
    orders = np.array([family.defect.order for family in families])
    sought = np.array([[family.defect.fault == fault for fault in FAULTS] for family in families])
    bins = spectra.bins(rates_hz[:, None] * HARMONICS)
    tallest, mean_view = search.tallest[bins], search.heights[bins, spectra.whitened - 1]
    depths = _depths(search, rates_hz)
    echoes = _echoes(spectra, shaft_hz, orders)
    strengths = np.column_stack([depths[:, :3], tallest.mean(axis=1), echoes[:, 0]])
    slips_percent = 100 * (rates_hz / shaft_hz / orders - 1) * search.speed.credible
    groups: list[ArrayLike] = [
        sought,
        np.tile(_record(search), (len(families), 1)),
        [family.score / len(HARMONICS) for family in families],
        np.count_nonzero(bins, axis=1),
        tallest[:, :3],
        mean_view[:, :2].mean(axis=1),
        mean_view[:, 2:].mean(axis=1),
        spectra.raw[bins[:, :2]],
        depths,
        search.tallest[spectra.bins(rates_hz[:, None] * np.array([0.5, 1.5]))],
        _against_rivals(rates_hz, strengths, sought),
        _distances(spectra, shaft_hz, rates_hz),
        slips_percent,
        np.abs(slips_percent) + UNKNOWN_SLIP_PERCENT * (not search.speed.credible),
        _humps(search, orders),
        echoes,
        _in_own_views(search, families, rates_hz),
    ]
    return np.column_stack(groups).astype(np.float32)


def _log_depth(power: Floats) -> Floats:
    return np.asarray(np.log(power + SHALLOWEST**2) / 2)


def _record(search: FamilySearch) -> list[float]:
    spectra, shaft_hz, whitened = search.spectra, search.speed.hz, search.spectra.whitened
    synchronous = spectra.tallest[spectra.bins(shaft_hz * np.arange(1, 9)), 0]
    mean_view = search.heights[: round(TOP_ORDER * shaft_hz / spectra.bin_hz), whitened - 1]
    first = min(round(STRIKE_ORDERS[0] * shaft_hz / spectra.bin_hz), len(spectra.raw) - 1)
    deepest = spectra.power[:, first:].max(axis=1)
    cage = search.tallest[spectra.bins(shaft_hz * CAGE_ORDERS * HARMONICS[:3, None])]
    variance = spectra.variance
    return [
        *np.log([search.turns, spectra.runs, whitened]),
        search.speed.credible,
        search.speed.is_implied,
        synchronous[:3].mean(),
        synchronous[3:].mean(),
        *np.log([np.count_nonzero(mean_view > height) / len(mean_view) + 0.002 for height in (2.5, 4)]),
        *np.log(np.array([variance[:whitened].max(), variance[whitened:].max(), variance[whitened - 1]]) + 0.01),
        *_log_depth(np.array([deepest[:whitened].max(), deepest[whitened:].max()])),
        spectra.tallest[first:, 0].max(),
        cage.mean(axis=0).max(),
    ]


def _depths(search: FamilySearch, rates_hz: Doubles) -> Floats:
    """Of all its harmonics together: in the whole vibration of a channel, in the best whitened band and in the best
    plain one, and then in other ways. Sound bearings' lines may be deep in a faint band, but seldom in the whole."""
    spectra = search.spectra
    whitened, plain = slice(spectra.whitened), slice(spectra.whitened, None)
    bins = spectra.bins(rates_hz[:, None, None] * np.arange(1, 9)[:, None] + search.speed.hz * np.append(0, SIDES))
    is_line = search.heights.T[:, bins] > NOISE_HEIGHT
    lines = np.maximum(spectra.power[:, bins] - NOISE_RATIO * spectra.floor[:, bins], 0) * is_line
    harmonics, with_sidebands = lines[..., 0].sum(axis=2), lines.sum(axis=(2, 3))
    channels, bands_g2 = np.array(spectra.channels[plain]), spectra.power_g2[plain, None]
    channels_g2 = (channels == channels[:, None]) @ bands_g2 + TINY
    kinds = [
        harmonics[plain] * (bands_g2 / channels_g2) ** 2,
        harmonics[whitened],
        harmonics[plain],
        harmonics[plain] * (bands_g2 / channels_g2.max()) ** 2,
        with_sidebands[plain] * (bands_g2 / channels_g2) ** 2,
        with_sidebands[whitened] / (spectra.variance[whitened, None] + 0.01),
        harmonics[whitened][-1:],
        lines[whitened, :, 0, 0],
        lines[whitened, :, 1, 0],
        lines[whitened, :, 3:, 0].sum(axis=2),
    ]
    return _log_depth(np.column_stack([kind.max(axis=0) for kind in kinds]))


def _against_rivals(rates_hz: Doubles, strengths: Doubles, sought: np.ndarray) -> Doubles:
    """A family that is weaker than another may be that one's sidebands, or a sound bearing's faint lines."""
    is_same = np.abs(rates_hz / rates_hz[:, None] - 1) <= SAME_RATE
    is_rival = ~is_same & ~sought[:, FAULTS.index("cage")]
    nothing = [*np.log([SHALLOWEST] * 3), NOISE_HEIGHT, 0]
    rivals = np.where(is_rival[:, :, None], strengths, nothing).max(axis=1)
    is_strongest = (is_same & sought[:, -1]).any(axis=1)
    return np.column_stack([strengths[:, :-1] - rivals[:, :-1], rivals[:, -1], is_strongest])


def _distances(spectra: Spectra, shaft_hz: float, rates_hz: Doubles) -> Doubles:
    """From the shaft's harmonics, the mains', and a motor's magnetic pull, which beats just above an even order."""
    lines_hz, orders = rates_hz[:, None] * HARMONICS[:3], rates_hz / shaft_hz
    cells = [distance_hz(lines_hz, shaft_hz) * spectra.seconds, mains_distance(spectra, lines_hz[:, :2])]
    return np.column_stack([np.minimum(np.hstack(cells), FAR), orders % 2 < MOTOR_SLIP * np.minimum(orders, 8)])


def _in_own_views(search: FamilySearch, families: Sequence[Family], rates_hz: Doubles) -> Floats:
    """VIEW_GROUPS for the whitened view, and then for the plain one."""
    spectra, shaft_hz = search.spectra, search.speed.hz
    views = np.array([(family.view, family.plain_view) for family in families]).reshape(-1, 1, 1)
    rates_hz = np.repeat(rates_hz, 2)[:, None, None]
    lines_hz = rates_hz * HARMONICS[:, None]

    def height(hz: Doubles) -> Floats:
        return np.asarray(search.heights[spectra.bins(hz), views])

    def depth(hz: Doubles) -> Floats:
        return _log_depth(spectra.power[views, spectra.bins(hz)])

    heights, depths = height(lines_hz)[:, :, 0], depth(lines_hz[:, :4])[:, :, 0]
    over_own_sidebands = depths[:, :3, None] - depth(lines_hz[:, :3] + shaft_hz * SIDES)
    cage_hz = shaft_hz * CAGE_ORDERS
    cage_beside_hz = (lines_hz[:, :2] + np.outer(SIDES, cage_hz).ravel()).reshape(len(views), -1, len(cage_hz))
    shifted = depth((rates_hz + shaft_hz * SIDES[:, None]) * HARMONICS[:4]).mean(axis=2)
    over_sidebands = depths.mean(axis=1, keepdims=True) - shifted
    over_subharmonics = depths[:, :2].mean(axis=1, keepdims=True) - depth(rates_hz * FRACTIONS).mean(axis=2)
    own = views[:, 0, 0]
    groups = [
        heights,
        depths,
        np.log(spectra.floor[own, spectra.bins(rates_hz[:, 0, 0])] + 1e-6),
        np.log(spectra.variance[own] + 0.01),
        height(cage_beside_hz).mean(axis=1).max(axis=1),
        height(cage_hz * HARMONICS[:2, None]).mean(axis=1).max(axis=1),
        depth(shaft_hz * HARMONICS[None, :2])[:, 0],
        depths[:, :3] - depth(np.maximum(np.rint(lines_hz[:, :3] / shaft_hz), 1) * shaft_hz)[:, :, 0],
        over_sidebands[:, :2],
        over_sidebands[:, 2:].min(axis=1),
        over_subharmonics[:, :2],
        over_subharmonics[:, 2:].min(axis=1),
        over_own_sidebands[:, :, :2].mean(axis=2),
        over_own_sidebands[:, :, 2:].mean(axis=(1, 2)),
        search.heights.max(axis=0)[own] - heights.max(axis=1),
    ]
    return np.column_stack(groups).reshape(len(families), -1)


def _humps(search: FamilySearch, orders: Doubles) -> Floats:
    """An element that skids smears its line into a broad rise, at or a little below its order."""
    spectra = search.spectra
    edges = np.rint(orders[:, None, None] * HARMONICS[:2, None] * HUMP_EDGES * (search.speed.hz / spectra.bin_hz))
    edges = np.minimum(edges.astype(int), len(search.heights) - 1)
    sums = np.cumsum(search.heights[: edges.max() + 1, : spectra.whitened], axis=0)
    means = np.diff(sums[edges], axis=2) / np.diff(edges).clip(1)[..., None]
    views = (means[:, 0, 2:4] + 0.5 * means[:, 1, 2:4]).max(axis=1).argmax(axis=1)
    best = means[np.arange(len(orders)), :, :, views]
    return np.hstack([best[:, 0], best[:, 1, 2:5]])


def _echoes(spectra: Spectra, shaft_hz: float, orders: Doubles) -> Floats:
    """Whether one strike follows another at the defect's interval. Bursts of two or three do, and make no line."""
    correlation, lags_a_turn = _autocorrelation(spectra, shaft_hz)
    turns = np.column_stack([ECHO_LAGS / orders[:, None], np.ones(len(orders))])
    echoes = correlation[np.minimum(np.rint(turns * lags_a_turn).astype(int), len(correlation) - 1)]
    first = echoes[:, 0] - np.maximum(echoes[:, 2], echoes[:, 7])
    second = echoes[:, 9] - np.maximum(echoes[:, 8], echoes[:, 10])
    contrast = first + 0.5 * second
    best = echoes[np.arange(len(orders)), :, contrast.argmax(axis=1)]
    return np.asarray(np.arcsinh(20 * np.column_stack([contrast.max(axis=1), best])))


def _autocorrelation(spectra: Spectra, shaft_hz: float) -> tuple[Floats, float]:
    """Of the whitened envelopes, as (lags, views). It spans a few turns, for which a coarse spectrum is enough."""
    bins_an_order = shaft_hz / spectra.bin_hz
    power = spectra.power[: spectra.whitened, : round(TOP_ORDER * bins_an_order)]
    tile = max(1, int(bins_an_order / LEAST_BINS_AN_ORDER))
    edges = np.maximum(np.arange(0, power.shape[1], tile) - tile // 2, 0)
    size = fast_length(4 * len(edges))
    coarse = np.zeros((len(power), size // 2 + 1), np.complex64)  # NumPy is slow when it must pad
    coarse[:, : len(edges)] = np.add.reduceat(power, edges, axis=1)
    lags = np.fft.irfft(coarse, size, norm="ortho")[:, : size // 2]
    return np.asarray(lags / (lags[:, :1] + TINY), np.float32).T, size * tile / bins_an_order
