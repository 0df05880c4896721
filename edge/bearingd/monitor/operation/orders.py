"""The levels at the shaft's orders: velocity, gear mesh, and impacts in step with a shaft."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bearingd.config.machine import MOST_SHAFTS, Drivetrain
from bearingd.dsp.jit import kernel
from bearingd.dsp.velocity import HANN_BINS, HIGH_HZ, low_edge_hz
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.monitor.operation.history import History
from bearingd.monitor.operation.lines import (
    FEWEST_TURNS,
    MAINS_HZ,
    MM_S_PER_G_HZ,
    Doubles,
    hann_power,
)
from bearingd.samples import Floats

# A channel's levels, by index. Velocities are in dB re 1 mm/s RMS. Stored baselines depend on this layout.
HALVES = 0  # ½×, 1½× and 2½× together
HIGHEST = 10  # 1 to 10 are the harmonics themselves
OVERALL = 11
ELECTRICAL = 12  # just above 2×, where a two-pole motor has twice its supply's frequency; NaN until told from 2×
ROTOR_SPEED = slice(13, 13 + MOST_SHAFTS)  # these five are for each of the drivetrain's rotors in turn
MESH = slice(ROTOR_SPEED.stop, ROTOR_SPEED.stop + MOST_SHAFTS)
SIDEBANDS = slice(MESH.stop, MESH.stop + MOST_SHAFTS)  # round its meshes, at its speed
STRIKES = slice(SIDEBANDS.stop, SIDEBANDS.stop + MOST_SHAFTS)  # in step with it, in dB re 1 g
STRIKE_SHARE = slice(STRIKES.stop, STRIKES.stop + MOST_SHAFTS)  # of all that varies in the envelope
SIZE = STRIKE_SHARE.stop

AVERAGE_S = 4.0
STEADY = 0.05  # a greater change of speed starts the averages and the long records again
LONG_RATE_HZ = 512.0
LONG_SIZE = 8192  # about 16 s: eight turns of the slowest shaft
SLIP_SIZE = 4096  # about 8 s, which parts 2× from twice the mains down to a slip of 0.45%
MOST_SLIP = 0.05
LOBE_BINS = 1.5  # either side of a line, a Hann window's power is all but in
APART_BINS = 3.5
IN_STEP_BINS = 0.3  # a line that is farther from a harmonic is another's: bearings strike at 3.05× and 4.95×
SPEED_ERROR = 0.001
STRIKE_HARMONICS = 16
EVENNESS = 10.0  # the most that one of a blow's harmonics is taken to exceed its neighbours by, in power
MESH_HARMONICS = 3
SIDEBAND_PAIRS = 3


class _Record(NamedTuple):
    power: Floats  # (channels, bins)
    bin_hz: float
    spread: float  # how far the speed went either side of its mean, as a share
    hz: float  # the shaft's mean speed in it


def velocity_at_mm_s(levels: Floats | None, harmonic: int) -> float | None:
    """For the message's `velocity_1x_mm_s` and `velocity_2x_mm_s`."""
    level_db: float = math.nan if levels is None else levels.item(harmonic)
    return None if math.isnan(level_db) else 10 ** (level_db / 20)


class OrderMeter:
    def __init__(self, machine: Drivetrain) -> None:
        self._machine = machine
        self._devices: dict[tuple[str, ...], _Device] = {}

    def warm_up(self) -> None:
        """Compiles or loads the kernels that the speed tracker does not."""
        power, levels = np.ones((1, 64), np.float32), np.zeros((1, SIZE))
        _harmonics(power, 1.0, 0.0, 8.0, levels)
        _lines(power, 1.0, 0.0, np.ones(1), 8.0, levels, 0)
        _part_electrical(power, 1.0, 0.0, 8.0, levels)
        _strikes(power, 1.0, 0.0, 8.0, 64.0, levels, 0)
        _overall(power, 1.0, 8.0, levels)
        _average(levels, 1.0, levels, np.zeros((1, SIZE), np.float32))

    def update(self, segments: Sequence[Segment], shaft: Shaft, elapsed_s: float) -> dict[str, Floats]:
        """Each channel's levels, NaN where unknown. Without a measured speed there are none."""
        devices, self._devices = self._devices, {}
        if not shaft.hz or not shaft.credible or shaft.held:
            return {}
        levels: dict[str, Floats] = {}
        for segment in segments:
            device = devices.get(segment.channels)
            if device is None or abs(shaft.hz / device.hz - 1) > STEADY:
                device = _Device(segment, self._machine, shaft.hz)
            self._devices[segment.channels] = device
            levels |= zip(segment.channels, device.update(segment, shaft, elapsed_s), strict=True)
        return levels


class _Device:
    """The levels of one device's channels, for as long as the speed moves smoothly."""

    def __init__(self, segment: Segment, machine: Drivetrain, hz: float) -> None:
        self.hz = hz
        self._machine = machine
        rotors = machine.rotors
        self._fastest_first = sorted(enumerate(rotors), key=lambda item: -item[1].order)
        self._slowest_order = min(rotor.order for rotor in rotors)
        meshes = [mesh for rotor in rotors for mesh in rotor.meshes]
        self._top_order = max(HIGHEST + 1, (MESH_HARMONICS + 1) * max(meshes, default=0))
        self._vibration = History(len(segment.channels), segment.rate_hz, LONG_RATE_HZ, LONG_SIZE)
        self._envelope: History | None = None
        self._speeds_hz: list[float] = []  # of each window in the long records
        self._averages = np.full((len(segment.channels), SIZE), np.nan)
        self._averaged_s = 0.0

    def update(self, segment: Segment, shaft: Shaft, elapsed_s: float) -> Floats:
        hz = self.hz = shaft.hz or 0.0
        if not segment.follows:
            self._vibration.clear()
            self._envelope = None
            self._speeds_hz = []
        self._speeds_hz = [*self._speeds_hz[-round(LONG_SIZE / LONG_RATE_HZ) :], hz]
        turns = shaft.turns
        spread = 0.0 if turns is None else 2 * abs(2 * turns[len(turns) // 2] / turns[-1] - 1)

        powers = np.empty(self._averages.shape)
        powers.fill(np.nan)
        self._measure_velocity(segment, hz, spread, powers)
        self._measure_strikes(segment, hz, spread, powers)
        self._averaged_s += elapsed_s
        weight = min(elapsed_s / min(self._averaged_s, AVERAGE_S), 1.0) if elapsed_s else 1.0
        levels = np.empty(powers.shape, np.float32)
        _average(powers, weight, self._averages, levels)
        return levels

    def _measure_velocity(self, segment: Segment, hz: float, spread: float, powers: Doubles) -> None:
        rotors = self._machine.rotors
        top_hz = max(HIGH_HZ, self._top_order * hz)
        window = _Record(hann_power(segment.spectrum, int(top_hz * segment.seconds)), 1 / segment.seconds, spread, hz)
        slowest_hz = hz * self._slowest_order
        is_slow = slowest_hz * segment.seconds < FEWEST_TURNS
        long = window
        if slowest_hz < LONG_RATE_HZ / 8:
            self._vibration.extend(segment.samples)
            long = self._long_record(self._vibration, LONG_SIZE if is_slow else SLIP_SIZE, window)
        else:
            self._vibration.clear()

        own = window if hz * segment.seconds >= FEWEST_TURNS else long
        if own.hz >= FEWEST_TURNS * own.bin_hz:
            _harmonics(*own, powers)
            _part_electrical(*(long if long.hz < LONG_RATE_HZ / 8 else window), powers)
            low_hz = max(min(low_edge_hz(60 * hz), hz - LOBE_BINS * window.bin_hz), 2 * window.bin_hz)
            _overall(window.power, window.bin_hz, low_hz, powers)
        for index, rotor in enumerate(rotors):
            record = window if rotor.order * hz * segment.seconds >= FEWEST_TURNS else long
            if index and rotor.order * record.hz >= FEWEST_TURNS * record.bin_hz:
                speed_hz = rotor.order * record.hz
                _lines(*record[:3], np.array([speed_hz]), speed_hz, powers, ROTOR_SPEED.start + index)
            if rotor.meshes:
                meshes_hz = np.outer(rotor.meshes, hz * np.arange(1, MESH_HARMONICS + 1)).ravel()
                _lines(*window[:3], meshes_hz, hz, powers, MESH.start + index)
                if record is window and rotor.order * hz >= FEWEST_TURNS * window.bin_hz:
                    offsets_hz = rotor.order * hz * np.arange(1, SIDEBAND_PAIRS + 1)
                    sidebands_hz = np.add.outer(meshes_hz, np.concatenate([offsets_hz, -offsets_hz])).ravel()
                    _lines(*window[:3], sidebands_hz, rotor.order * hz, powers, SIDEBANDS.start + index)

    def _measure_strikes(self, segment: Segment, hz: float, spread: float, powers: Doubles) -> None:
        """The fastest rotor takes its lines first, since a slower one's harmonics may fall on them.

        STRIKE_SHARE gets the envelope's whole power here; `_average` divides by it.
        """
        envelope, spectra = segment.modulation.envelopes, segment.modulation.spectra
        top_hz = STRIKE_HARMONICS * hz * self._fastest_first[0][1].order
        power = hann_power(spectra, int(top_hz * segment.seconds) + 16)
        long = window = _Record(power, 1 / segment.seconds, spread, hz)
        if hz * self._slowest_order * segment.seconds < FEWEST_TURNS:
            rate_hz = envelope.shape[1] / segment.seconds
            self._envelope = self._envelope or History(len(envelope), rate_hz, LONG_RATE_HZ, LONG_SIZE)
            self._envelope.extend(envelope)
            long = self._long_record(self._envelope, LONG_SIZE, window)
        else:
            self._envelope = None
        first_in: dict[bool, int] = {}  # the rotor that found each record whole
        for index, rotor in self._fastest_first:
            record = window if rotor.order * hz * segment.seconds >= FEWEST_TURNS else long
            if rotor.order * record.hz >= FEWEST_TURNS * record.bin_hz:
                _strikes(*record[:3], rotor.order * record.hz, top_hz, powers, index)
                if (first := first_in.setdefault(record is window, index)) != index:
                    powers[:, STRIKE_SHARE.start + index] = powers[:, STRIKE_SHARE.start + first]

    def _long_record(self, history: History, size: int, window: _Record) -> _Record:
        count = min(size, history.count // 256 * 256)
        windows = round(count / history.rate_hz * window.bin_hz)
        if windows < 2:
            return window
        speeds_hz = self._speeds_hz[-windows:]
        hz = sum(speeds_hz) / len(speeds_hz)
        spread = (max(speeds_hz) - min(speeds_hz)) / hz / 2
        return _Record(hann_power(history.spectrum(count), count // 4), history.rate_hz / count, spread, hz)


@kernel
def _average(powers: Doubles, weight: float, averages: Doubles, levels: Floats) -> None:
    """Moves the averages towards a window's powers, and fills `levels` from them."""
    for row in range(len(powers)):
        for i in range(SIZE):
            before = powers[row, i] if math.isnan(averages[row, i]) else averages[row, i]
            averages[row, i] = before + weight * (powers[row, i] - before)
            levels[row, i] = 10 * math.log10(averages[row, i] + 1e-30)
        for rotor in range(MOST_SHAFTS):
            strikes, share = STRIKES.start + rotor, STRIKE_SHARE.start + rotor
            levels[row, share] = levels[row, strikes] - levels[row, share]  # of the averages, so it is as prompt
            levels[row, strikes] /= 2  # the envelope is itself a power


@kernel
def _part_electrical(power: Floats, bin_hz: float, spread: float, hz: float, powers: Doubles) -> None:
    """Divides the power round 2× between the shaft and the supply, whose pull beats a little faster, by the slip."""
    twice_hz = 2 * hz
    for mains_hz in MAINS_HZ:
        if abs(twice_hz - 2 * mains_hz) < APART_BINS * bin_hz:
            return
    first = math.ceil((twice_hz * (1 + spread + SPEED_ERROR)) / bin_hz + LOBE_BINS + 0.5)
    last = math.ceil(twice_hz * (1 + MOST_SLIP) / bin_hz + LOBE_BINS)
    if last < power.shape[1]:
        for row in range(len(power)):
            powers[row, 2] = _velocity(power[row], bin_hz, spread, twice_hz, hz, False)
            powers[row, ELECTRICAL] = _sum(power[row], first, last + 1) / HANN_BINS * (MM_S_PER_G_HZ / twice_hz) ** 2


@kernel
def _sum(power: Floats, start: int, end: int) -> float:
    """A slice's `sum` takes several times as long to compile."""
    total = 0.0
    for i in range(start, end):
        total += power[i]
    return total


@kernel
def _line(power: Floats, centre: float, spread: float, spacing: float) -> tuple[float, float, bool]:
    """The power of a line over the floor beside it, that floor, and whether it lies at `centre`. All are in bins."""
    error = SPEED_ERROR * centre
    half = min(LOBE_BINS + error + spread * centre, max(spacing / 4, LOBE_BINS))
    low, high = math.ceil(centre - half), math.floor(centre + half) + 1
    flank = min(max(int(spacing / 2 - half), 2), 16)
    if low < 1 or high + flank > len(power):
        return np.nan, np.nan, False
    floor = _sum(power, high, high + flank) / flank
    if low > flank:
        floor = min(floor, _sum(power, low - flank, low) / flank)
    total, moment = 0.0, 0.0
    for i in range(low, high):
        total += max(power[i] - floor, 0.0)
        moment += max(power[i] - floor, 0.0) * (i - centre)
    in_step = abs(moment) <= total * (IN_STEP_BINS + error + spread * centre / 4)
    return total / HANN_BINS, floor, in_step


@kernel
def _velocity(power: Floats, bin_hz: float, spread: float, hz: float, spacing_hz: float, strict: bool) -> float:
    """The mean square, in (mm/s)². It is never under the floor, so that a missing line does not read as silence."""
    line, floor, in_step = _line(power, hz / bin_hz, spread, spacing_hz / bin_hz)
    return (max(line, floor) if in_step or not strict else floor) * (MM_S_PER_G_HZ / hz) ** 2


@kernel
def _harmonics(power: Floats, bin_hz: float, spread: float, hz: float, powers: Doubles) -> None:
    for row in range(len(power)):
        for harmonic in range(1, HIGHEST + 1):
            powers[row, harmonic] = _velocity(power[row], bin_hz, spread, harmonic * hz, hz, harmonic > 2)
        powers[row, HALVES] = 0.0
        for order in (0.5, 1.5, 2.5):
            powers[row, HALVES] += _velocity(power[row], bin_hz, spread, order * hz, hz / 2, True)


@kernel
def _lines(
    power: Floats, bin_hz: float, spread: float, lines_hz: Doubles, spacing_hz: float, powers: Doubles, place: int
) -> None:
    """The velocity of those lines that are in the spectrum, together."""
    for row in range(len(power)):
        total = np.nan
        for hz in lines_hz:
            velocity = _velocity(power[row], bin_hz, spread, hz, spacing_hz, False)
            if not math.isnan(velocity):
                total = velocity if math.isnan(total) else total + velocity
        powers[row, place] = total


@kernel
def _overall(power: Floats, bin_hz: float, low_hz: float, powers: Doubles) -> None:
    """The whole band, and never less than 1× and 2×, which on a slow shaft lie below it."""
    for row in range(len(power)):
        total = 0.0
        for i in range(round(low_hz / bin_hz), min(int(HIGH_HZ / bin_hz), power.shape[1])):
            total += power[row, i] / (i * i)
        band = total * (MM_S_PER_G_HZ / bin_hz) ** 2 / HANN_BINS
        powers[row, OVERALL] = np.fmax(band, powers[row, 1] + powers[row, 2])


@kernel
def _strikes(
    power: Floats, bin_hz: float, spread: float, hz: float, top_hz: float, powers: Doubles, rotor: int
) -> None:
    """The power of the blows that come once or twice a turn, which is then taken out of an envelope's spectrum.

    Also all the power that was there. Such blows give an even row of harmonics, so one counts only as far as those
    two orders away bear it out: a bearing that happens to strike at 3.0× or 5.0× does not. The first two count in
    neither figure, since any load that turns with the shaft makes them.
    """
    top = min(int(top_hz / bin_hz) + 2, power.shape[1])
    spacing = hz / bin_hz
    for row in range(len(power)):
        x, lines = power[row], np.zeros(int(top / spacing) + 1)
        strikes = total = 0.0
        for harmonic in range(1, len(lines)):
            centre = harmonic * spacing
            line, floor, in_step = _line(x, centre, spread, spacing)
            if harmonic == 3:
                total = _sum(x, 2, top) / HANN_BINS
            if in_step:
                lines[harmonic] = max(line, floor)
                for i in range(max(math.ceil(centre - 2), 0), min(math.floor(centre + 2) + 1, len(x))):
                    x[i] = floor
            elif floor > 0:
                lines[harmonic] = floor
        for harmonic in range(3, len(lines)):
            above = lines[harmonic + 2] if harmonic + 2 < len(lines) else np.inf
            strikes += min(lines[harmonic], EVENNESS * min(lines[harmonic - 2], above))
        powers[row, STRIKES.start + rotor] = strikes
        powers[row, STRIKE_SHARE.start + rotor] = total + 1e-30
