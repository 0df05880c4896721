"""The accelerometers' signals: strikes and noise through the structure, plus the tones."""

import math

import numpy as np

from bearingd.messages import DEFECTS
from bearingd.samples import Floats
from bearingd.simulator.machine import TROUBLES, Damage, Machine
from bearingd.simulator.strikes import Pattern, Train, defect_pattern
from bearingd.simulator.structure import FFT, PASSBAND, RING, TABLE, build_structure
from bearingd.simulator.troubles import Troubles

TAPS = np.arange(8)  # a strike falls between samples, so it is spread over these
OFFSETS = TAPS - 3 - np.arange(32)[:, None] / 32
PULSES = np.sinc(OFFSETS) * np.cos(np.pi / 9 * OFFSETS) ** 2
BLOCK = FFT - RING - len(TAPS)
WANDER_S = 1.0  # how long the load takes to change the speed
LOUDEST_HARMLESS = 0.35  # against the whole noise: roughness that strikes harder than this is damage
SOUND = Damage()


class Simulator:
    """The same machine and seed give the same samples, however they are cut into reads of the same damage.

    `rpm` may be set between reads, to follow a variable-speed drive.
    """

    def __init__(self, machine: Machine, seed: int = 0) -> None:
        self.machine, self.rpm = machine, machine.rpm
        self._rng = rng = np.random.default_rng(seed)
        self._structure = build_structure(machine)
        self._angle, self._time_s, self._wander = rng.random(), rng.random(), rng.standard_normal()
        self._cage_angle = rng.random()
        self._fault = "normal"
        self._defect: Train | None = None
        self.audibility = self._structure.audibility
        harmless = _harmless(machine, self.audibility)
        self._others = [(row, rms, Train(pattern, rng, self._angle)) for row, rms, pattern in harmless if rms]
        self._troubles = Troubles(machine, seed)
        self._tail: np.ndarray = np.zeros((machine.channels, FFT - BLOCK), np.float32)
        self._ready = np.empty((0, machine.channels), np.float32)
        self._started = False

    def read(self, samples: int, damage: Damage = SOUND) -> Floats:
        """The next samples, as (samples, channels), in g. A change of damage shows within about 3,000 of them."""
        parts, count = [self._ready], len(self._ready)
        while count < samples:
            parts.append(self._block(damage).T[0 if self._started else RING :])  # the structure starts at rest
            self._started, count = True, count + len(parts[-1])
        joined = np.ascontiguousarray(np.concatenate(parts))
        self._ready = joined[samples:].copy()
        return joined[:samples]

    def _block(self, damage: Damage) -> Floats:
        machine, structure = self.machine, self._structure
        kept = np.exp(-BLOCK / machine.rate_hz / WANDER_S)
        self._wander = kept * self._wander + np.sqrt(1 - kept**2) * self._rng.standard_normal()
        step = self.rpm / 60 * (1 + machine.speed_wander * self._wander) / machine.rate_hz
        angles = self._angle + step * np.arange(BLOCK)
        times_s = self._time_s + np.arange(BLOCK) / machine.rate_hz
        place = _table_index(angles)
        cage = self._cage_angles(step)
        rolling = self._rolling_swell(angles, cage)

        noise = np.zeros((machine.channels, FFT), np.float32)
        noise[:, :BLOCK] = self._rng.random((machine.channels, BLOCK), np.float32) - 0.5  # the path makes it normal
        noise[:, :BLOCK] *= structure.swell[place] * np.exp(rolling) * np.float32(np.sqrt(12) * damage.noise)
        spectra = np.fft.rfft(noise, norm="ortho") * structure.noise_path
        forces = np.fft.rfft(self._forces(damage, step), norm="ortho")
        spectra += forces[0] * structure.bearing_path + forces[1] * structure.frame_path
        rung = np.fft.irfft(spectra, norm="ortho")
        rung[:, : FFT - BLOCK] += self._tail
        self._tail = rung[:, BLOCK:]

        signal = rung[:, :BLOCK] + structure.turn.take(place, axis=1) + self._electrical(times_s)
        if machine.whine:
            thicket = structure.whine.take(_table_index(times_s * machine.whine_hz), axis=1)
            signal += thicket * (1 + np.float32(machine.whine_swell) * rolling)
        if machine.outer_waviness:
            signal += structure.outer_waviness.take(_table_index(machine.elements * cage), axis=1)
        if machine.inner_waviness:
            waves = structure.inner_waviness.take(_table_index(machine.elements * (angles - cage)), axis=1)
            signal += waves * (1 + np.float32(min(machine.load_zone, 1)) * _cosine(angles))
        if machine.sensor_noise:
            signal += np.float32(machine.sensor_noise) * self._rng.standard_normal(signal.shape, np.float32)
        self._angle += step * BLOCK
        self._time_s += BLOCK / machine.rate_hz
        signal *= np.float32(machine.noise_g)
        if damage.fault in TROUBLES:
            signal += self._troubles.add(damage.fault, damage.severity, angles)
        return np.asarray(signal, np.float32)

    def _cage_angles(self, step: float) -> np.ndarray:
        machine = self.machine
        passes = max(1.0, machine.orders.bpfo * step * BLOCK)
        step *= machine.orders.ftf * (1 + machine.slip + machine.jitter / np.sqrt(passes) * self._rng.standard_normal())
        cage = self._cage_angle + step * np.arange(BLOCK)
        self._cage_angle += step * BLOCK
        return np.asarray(cage)

    def _rolling_swell(self, angles: np.ndarray, cage: np.ndarray) -> Floats:
        """The logarithm of the factor that a sound bearing's elements, and a gear's teeth, put on the noise."""
        machine, structure = self.machine, self._structure
        swell = structure.cage_swell[_table_index(cage)]
        if machine.other_shaft_modulation:
            swell += structure.other_swell[_table_index(machine.other_shaft_order * angles)]
        if machine.inner_pass:
            passing = _table_index(machine.elements * (angles - cage))
            swell += structure.inner_swell[passing] * (1 + np.float32(min(machine.load_zone, 1)) * _cosine(angles))
        return np.asarray(swell)

    def _forces(self, damage: Damage, step: float) -> Floats:
        """What strikes the bearing, and what strikes the frame."""
        if damage.fault != self._fault:
            self._fault = damage.fault
            pattern = defect_pattern(self.machine, damage.fault)
            self._defect = Train(pattern, self._rng, self._angle) if damage.fault in DEFECTS else None
        forces = np.zeros((2, FFT), np.float32)
        for row, rms, train in [(0, damage.strikes, self._defect), *self._others]:
            if train and step:
                angles, sizes = train.until(self._angle + step * BLOCK)
                at = np.clip((angles - self._angle) * (len(PULSES) / step), 0, len(PULSES) * BLOCK - 1).astype(int)
                pulses = PULSES[at % len(PULSES)] * (sizes * (rms / math.sqrt(train.pattern.order * step)))[:, None]
                forces[row] += np.bincount((at[:, None] // len(PULSES) + TAPS).ravel(), pulses.ravel(), FFT)
        return forces

    def _electrical(self, times_s: np.ndarray) -> Floats:
        """The magnetic pull peaks twice a cycle, and so modulates the slot tone and the inverter's carrier."""
        machine, structure = self.machine, self._structure
        cycles = machine.mains_hz * times_s
        pull = _cosine(2 * cycles)
        whine = np.float32(machine.mains) * _cosine(structure.slot_hz * times_s) * (1 + np.float32(0.7) * pull)
        if machine.drive and machine.drive_hz < PASSBAND * machine.rate_hz:
            whine += np.float32(machine.drive) * _cosine(machine.drive_hz * times_s) * (pull + pull * pull)
        return np.asarray(structure.cycle.take(_table_index(cycles), axis=1) + structure.pickup * whine, np.float32)


def _harmless(machine: Machine, audibility: float) -> list[tuple[int, float, Pattern]]:
    """Strikes that are no defect of this bearing: where they land (0 is the bearing), their RMS, and their pattern."""
    sidebands = machine.neighbour_sidebands
    knocks = Pattern(machine.knocks_hz * 60 / machine.rpm, unevenness=0.7, random=True)
    return [
        (
            0,
            min(machine.sound_outer / audibility, LOUDEST_HARMLESS),
            defect_pattern(machine, "outer_race")._replace(load_zone=min(machine.turning_load, 0.3)),
        ),
        (0, min(machine.sound_inner / audibility, LOUDEST_HARMLESS), defect_pattern(machine, "inner_race")),
        (1, machine.looseness, Pattern(machine.knocks_a_turn, 0, 0.2, 1, 0.4 * min(machine.load_zone, 1))),
        (1, machine.knocks, knocks),
        (1, machine.neighbour, Pattern(machine.neighbour_order, machine.jitter, 0.2, sidebands, 0.7 * bool(sidebands))),
        (1, machine.other_shaft, Pattern(machine.other_shaft_order, 0, 0.2)),
    ]


def _table_index(periods: np.ndarray) -> np.ndarray:
    return np.asarray(periods * TABLE, np.int64) & np.int64(TABLE - 1)


def _cosine(periods: np.ndarray) -> Floats:
    return np.asarray(np.cos((2 * np.pi * (periods - np.floor(periods))).astype(np.float32)))
