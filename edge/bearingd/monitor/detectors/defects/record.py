"""Envelopes gathered over enough turns of the shaft to take their spectra."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bearingd.dsp.envelope import Demodulated, demodulate, fast_length
from bearingd.dsp.jit import kernel
from bearingd.dsp.spectra import TINY, noise_floor, power_spectra
from bearingd.monitor.detectors.defects.spectra import Spectra, tallest_heights
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.samples import Floats

FULL_TURNS = 225  # resolves a 6203's BPFI (4.95) from the fifth shaft harmonic with room to spare
LEAST_TURNS = 8  # in all, before anything is said
FEWEST_WINDOW_TURNS, FEWEST_SAMPLES = 1.5, 256
SHORTEST_S, LONGEST_S = 2.0, 60.0  # of a full record
MOST_POINTS = 40_000  # of each envelope: bounds the memory when a drive runs far under its top speed
SNAPSHOT_TURNS, SNAPSHOT_SPAN_S = 30, 60.0  # a record of snapshots closes early, or it would describe the past
LEVELLED_TURNS = 8  # a band's power is levelled over no fewer turns, or a slow shaft's modulation would be erased
MOVING_SPEED = 0.002  # a smaller change of speed within a record is the tracker's own scatter
LEAST_BINS_AN_ORDER = 24  # short snapshots are padded to this
FLOOR_CELLS = 24  # the floor is estimated over an order, or this many cells of resolution if that is wider
SPEEDS_A_PIECE = 8

_MIDDLES = (np.arange(SPEEDS_A_PIECE) + 0.5) / SPEEDS_A_PIECE


def warm_up() -> None:
    """Compiles or loads the kernels."""
    rows = demodulate(np.zeros((1, 1024), np.float32), 10000.0, 1000).low
    noise_floor(power_spectra([_resampled(rows, np.ones(rows.shape[1]))], 128), 8)


def is_measured(shaft: Shaft) -> bool:
    return shaft.source in ("signal", "tachometer")


def long_enough(samples: int, speed_hz: float, rate_hz: float) -> bool:
    """A stream's seconds join up. A shorter window stands alone, and must hold a few strikes of any defect."""
    turns = samples / rate_hz * speed_hz
    return samples >= FEWEST_SAMPLES and (samples >= round(rate_hz) or turns >= FEWEST_WINDOW_TURNS)


class _Piece(NamedTuple):
    """A second or less."""

    points: slice  # its place in the record
    power_g2: Floats
    follows: bool
    speeds_hz: NDArray[np.float64] | None  # evenly spaced over the piece


class Record:
    """Unbroken windows are joined, which resolves close lines. Separate ones are averaged, which steadies the floor."""

    def __init__(self, segments: Sequence[Segment], expected_hz: float, top_hz: float) -> None:
        """For windows with the channels of `segments`. `top_hz` is the highest line that is wanted."""
        self.channels = [name for segment in segments for name in segment.channels]
        self.seconds = 0.0
        self._span_s = 0.0
        self._measured = True
        self._in_doubt = False
        self._expected_hz = expected_hz
        self._rate_hz = min(segment.rate_hz for segment in segments)
        self._envelope_hz = min(fast_length(math.ceil(2 * top_hz)), self._rate_hz // 4)
        self._full_s = min(max(FULL_TURNS / expected_hz, SHORTEST_S), LONGEST_S, MOST_POINTS / self._envelope_hz)
        self._rows = np.empty((0, 0), np.float32)  # the views of `Spectra`, and then each channel's own signal
        self._pieces: list[_Piece] = []
        self._tonality_db: list[float] = []
        self._views: list[str] = []

    @property
    def turns(self) -> float:
        """At the expected speed."""
        return self.seconds * self._expected_hz

    @property
    def full(self) -> bool:
        spread_out = self._span_s >= SNAPSHOT_SPAN_S and self.turns >= SNAPSHOT_TURNS
        return self.seconds >= self._full_s or spread_out

    def add(self, segments: Sequence[Segment], shaft: Shaft, follows: bool, elapsed_s: float) -> None:
        """A long snapshot goes in a second at a time, as a stream would, until it fills a record."""
        seconds = min(segment.samples.shape[1] / round(segment.rate_hz) for segment in segments)
        count, piece_s = (min(int(seconds), math.ceil(self._full_s)), 1.0) if seconds >= 2 else (1, seconds)
        for number in range(count):
            parts = []
            for segment in segments:
                size = round(piece_s * round(segment.rate_hz))
                samples = segment.samples[:, number * size : (number + 1) * size]
                parts.append(demodulate(samples, segment.rate_hz, self._envelope_hz))
            speeds_hz = _speeds_hz(shaft, seconds, number * piece_s, piece_s)
            joined = bool(self._pieces) and (follows or number > 0)
            self._pieces.append(_Piece(*self._append(parts), joined, speeds_hz))
            self._tonality_db.append(min(db for part in parts for db in part.tonality_db.tolist()))
        self.seconds += count * piece_s
        self._span_s += elapsed_s
        self._measured &= is_measured(shaft)
        self._in_doubt = shaft.found_hz is not None

    def _append(self, parts: list[Demodulated]) -> tuple[slice, Floats]:
        """Gives where they went, and the power of each view's band."""
        points = min(part.low.shape[1] for part in parts)
        whitened = [bands[:, :points] for part in parts for bands in part.whitened]
        plain = [bands[:, :points] for part in parts for bands in part.plain]
        means = np.concatenate([part.whitened[:, :, :points].mean(axis=1) for part in parts])
        rows = [*whitened, means, means.mean(axis=0, keepdims=True), *plain, *(part.low[:, :points] for part in parts)]
        self._views = [*self._names(whitened), *self.channels, "", *self._names(plain)]

        start = self._pieces[-1].points.stop if self._pieces else 0
        place = slice(start, start + points)
        if place.stop > self._rows.shape[1]:
            room = max(math.ceil(self._full_s * self._envelope_hz), start) + points
            earlier, self._rows = self._rows, np.empty((len(self._views) + len(self.channels), room), np.float32)
            self._rows[: len(earlier), :start] = earlier[:, :start]
        np.concatenate(rows, out=self._rows[:, place])

        powers_g2 = [bands for part in parts for bands in part.power_g2.tolist()]
        mean_powers_g2 = [fmean(bands) for bands in powers_g2]
        view_powers_g2 = [*powers_g2, mean_powers_g2, [fmean(mean_powers_g2)], *(bands[::2] for bands in powers_g2)]
        return place, np.array([power for powers in view_powers_g2 for power in powers], np.float32)

    def _names(self, envelopes: list[Floats]) -> list[str]:
        return [name for name, bands in zip(self.channels, envelopes, strict=True) for _ in range(len(bands))]

    def spectra(self) -> Spectra:
        views = len(self._views)
        whitened = self._views.index("") + 1
        runs, tracked_hz = self._tracked(self._runs(), whitened - 1)
        power, floor, bin_hz = self._power(runs)
        tallest_whitened = tallest_heights(power[:whitened], floor[:whitened])
        tallest_plain = tallest_heights(power[whitened:views], floor[whitened:views], is_plain=True)
        lengths = [run.shape[1] for run in runs]
        return Spectra(
            tallest=np.column_stack([tallest_whitened, tallest_plain]),
            power=power[:views],
            floor=floor[:views],
            raw=tallest_heights(power[views:], floor[views:]),
            whitened=whitened,
            channels=self._views,
            power_g2=np.mean([piece.power_g2 for piece in self._pieces], axis=0),
            variance=np.sum([np.vecdot(run[:views], run[:views]) for run in runs], axis=0) / sum(lengths),
            rate_hz=self._rate_hz,
            bin_hz=bin_hz,
            seconds=max(lengths) / self._envelope_hz,
            runs=sum(lengths) / max(lengths),
            tonality_db=float(np.median(self._tonality_db)),
            tracked_hz=tracked_hz,
            measured=self._measured,
            in_doubt=self._in_doubt,
        )

    def _runs(self) -> list[Floats]:
        """Each unbroken run of pieces, joined."""
        rows, pieces = self._rows[:, : self._pieces[-1].points.stop], self._pieces
        if reach := int(LEVELLED_TURNS / 2 / (self.turns / len(pieces))):
            rows = rows.copy()
            powers_g2 = np.array([piece.power_g2 for piece in pieces]) + TINY
            for number, (piece, power_g2) in enumerate(zip(pieces, powers_g2, strict=True)):
                if piece.follows:
                    gains = power_g2 / powers_g2[max(number - reach, 0) : number + reach + 1].mean(axis=0)
                    envelopes = rows[: len(gains), piece.points]
                    envelopes[:] = (envelopes + 1) * gains[:, None] - 1
        return np.hsplit(rows, [piece.points.start for piece in pieces[1:] if not piece.follows])

    def _tracked(self, runs: list[Floats], mean_view: int) -> tuple[list[Floats], float | None]:
        """The runs at even steps of shaft angle, if that sharpens their lines, and the tracker's speed.

        A tracker that scatters, or jumps between harmonics, would smear the lines of a steady machine.
        """
        known = [
            (piece.points.start + (piece.points.stop - piece.points.start) * _MIDDLES, piece.speeds_hz)
            for piece in self._pieces
            if piece.speeds_hz is not None
        ]
        if not known:
            return runs, None
        places, speeds_hz = np.hstack(known)
        median_hz = float(np.median(speeds_hz))
        if np.ptp(speeds_hz) < MOVING_SPEED * median_hz:
            return runs, median_hz
        steps = np.interp(np.arange(self._pieces[-1].points.stop), places, speeds_hz)
        mean_hz = float(steps.mean())
        run_steps = np.split(steps / mean_hz, np.cumsum([run.shape[1] for run in runs[:-1]], dtype=int))
        telling = [run[[mean_view, *range(len(self._views), len(run))]] for run in runs]
        if self._sharpness(list(map(_resampled, telling, run_steps))) <= self._sharpness(telling):
            return runs, median_hz
        return list(map(_resampled, runs, run_steps)), mean_hz

    def _sharpness(self, runs: list[Floats]) -> float:
        """The heights of the tallest peaks. A smeared line has many peaks, but all of them low."""
        power, floor, _ = self._power(runs)
        ratios = power / floor
        inner = ratios[:, 1:-1]
        peaks = np.sort(inner * ((inner > ratios[:, :-2]) & (inner > ratios[:, 2:])))
        return float(np.log1p(peaks[:, -8:]).sum())

    def _power(self, runs: list[Floats]) -> tuple[Floats, Floats, float]:
        """The power, its floor, and the width of a bin. A short record is padded more, to place its lines finely."""
        longest = max(run.shape[1] for run in runs)
        points_a_turn = self._envelope_hz / self._expected_hz
        padding = np.interp(longest / points_a_turn, (30, FULL_TURNS), (3, 1.4))
        size = fast_length(math.ceil(max(padding * longest, LEAST_BINS_AN_ORDER * points_a_turn)))
        power = power_spectra(runs, size)
        floor = noise_floor(power, round(max(size / points_a_turn, FLOOR_CELLS * size / longest)))
        return power, floor, self._envelope_hz / size


def _speeds_hz(shaft: Shaft, window_s: float, start_s: float, piece_s: float) -> NDArray[np.float64] | None:
    """The speed in each part of a piece of the window, if it was measured."""
    if not (hz := shaft.tracked_hz):
        return None
    turns = shaft.turns or [0, hz * window_s]
    part_s = piece_s / SPEEDS_A_PIECE
    places = (start_s + part_s * np.arange(SPEEDS_A_PIECE + 1)) * ((len(turns) - 1) / window_s)
    angles = np.interp(places, np.arange(len(turns)), turns)
    return np.maximum((angles[1:] - angles[:-1]) / part_s, hz / 2)


def _resampled(run: Floats, steps: NDArray[np.float64]) -> Floats:
    """`steps` is the angle that each point spans, against the record's mean."""
    angles = np.cumsum(steps) - steps[0]
    places = np.interp(np.arange(max(int(angles[-1]), 2)), angles, np.arange(len(steps)))
    resampled = np.empty((len(run), len(places)), np.float32)
    for row, target in zip(run, resampled, strict=True):
        _interpolate(row, places, target)
    return resampled


@kernel
def _interpolate(values: Floats, places: NDArray[np.float64], found: Floats) -> None:
    for i in range(len(places)):
        before = min(int(places[i]), len(values) - 2)
        found[i] = values[before] + np.float32(places[i] - before) * (values[before + 1] - values[before])
