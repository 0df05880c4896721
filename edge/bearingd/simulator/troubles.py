"""A machine's troubles other than a damaged bearing, as vibration to add to its own."""

import math

import numpy as np
from numpy.typing import NDArray

from bearingd.samples import Floats
from bearingd.simulator.machine import Machine

AXIAL = 2  # the third channel; the others are radial, a quarter of a turn apart
MM_S2_PER_G = 9806.65
PASSBAND = 0.45  # of the sample rate
DELAY = 32  # samples, without which that filter is not causal
RING_S = 0.03  # in which a blow dies away

# At a severity of 1 and the machine's own speed. Velocities are in mm/s RMS, by order, as (radial, axial).
VELOCITIES = {
    "unbalance": {1.0: (20.0, 3.0)},
    "misalignment": {1.0: (5.0, 9.0), 2.0: (13.0, 8.0), 3.0: (3.5, 3.0)},
    "looseness": {0.5: (2.5, 0.5), 1.5: (2.0, 0.4)} | {float(k): (9 / k**0.8, 2 / k) for k in range(1, 11)},
}
SPEED_POWER = {"unbalance": 3, "misalignment": 1, "looseness": 2}  # a turning mass; a fixed offset; between the two
NOISES = {"looseness": 6.0, "gear": 8.0, "lubrication": 8.0, "flow": 8.0}  # RMS, as multiples of the machine's noise
CLOUDS_HZ = 25.0  # vapour collapses in clouds, at random
CLOUD_S = 0.004
ASPERITIES_HZ = 3000.0  # contacts through a film that is too thin: too many to hear apart

Doubles = NDArray[np.float64]


class Troubles:
    """`gear_order` is the speed of the shaft with the damaged tooth, over the speed of the machine's own."""

    def __init__(self, machine: Machine, seed: int = 0, gear_order: float = 1.0) -> None:
        self._machine = machine
        self._gear_order = gear_order
        self._rng = np.random.default_rng([seed, 1])
        fixed = np.random.default_rng([machine.structure, 1])
        self._phases = fixed.random(32)
        times_s = np.arange(round(RING_S * machine.rate_hz)) / machine.rate_hz
        self._ring = np.zeros((machine.channels, len(times_s)))
        for mode in machine.modes:
            if mode.hz < PASSBAND * machine.rate_hz:
                velocity = np.exp(-2 * np.pi * mode.damping * mode.hz * times_s) * np.cos(2 * np.pi * mode.hz * times_s)
                acceleration = np.diff(velocity, prepend=0) * machine.rate_hz / mode.hz  # it ends at rest
                self._ring += mode.gain * fixed.uniform(0.4, 1, (machine.channels, 1)) * acceleration
        passed = 1 / np.sqrt(1 + (np.fft.rfftfreq(len(times_s)) / PASSBAND) ** 60)  # the anti-alias filter
        self._ring = np.fft.irfft(np.fft.rfft(np.roll(self._ring, DELAY, axis=1)) * passed, len(times_s))
        self._click = np.roll(np.fft.irfft(passed, len(times_s)), DELAY)
        self._tail = np.zeros_like(self._ring)

    def add(self, trouble: str, severity: float, turns: Doubles) -> Floats:
        """The next samples, as (channels, samples) in g, for the shaft's running angle at each of them."""
        machine = self._machine
        hz = (turns[1] - turns[0]) * machine.rate_hz
        speed = 60 * hz / machine.rpm
        signal = np.zeros((machine.channels, len(turns)))
        for order, (radial_mm_s, axial_mm_s) in VELOCITIES.get(trouble, {}).items():
            for channel in range(machine.channels):
                mm_s = axial_mm_s if channel == AXIAL else radial_mm_s * 0.8**channel
                peak_g = math.sqrt(2) * mm_s * speed ** SPEED_POWER[trouble] * 2 * np.pi * order * hz / MM_S2_PER_G
                phase = self._phases[round(2 * order)] + channel / 4
                signal[channel] += peak_g * np.sin(2 * np.pi * (order * turns + phase))
        if trouble in NOISES and hz > 0:
            signal += NOISES[trouble] * machine.noise_g * speed * self._rung(trouble, self._force(trouble, turns, hz))
        return np.asarray(severity * signal, np.float32)

    def _force(self, trouble: str, turns: Doubles, hz: float) -> Doubles:
        """With an RMS of 1 in the long run."""
        rate_hz, rng, count = self._machine.rate_hz, self._rng, len(turns)
        if trouble == "lubrication":
            share = min(ASPERITIES_HZ / rate_hz, 1.0)
            return rng.standard_normal(count) * (0.7 + (rng.random(count) < share) * math.sqrt(0.25 / share)) / 1.1
        if trouble == "flow":
            clouds = (rng.random(count) < CLOUDS_HZ / rate_hz) * rng.exponential(size=count)
            swell = np.convolve(clouds, np.exp(-np.arange(round(5 * CLOUD_S * rate_hz)) / (CLOUD_S * rate_hz)))[:count]
            return np.asarray(rng.standard_normal(count) * np.sqrt(0.3 + 0.7 * swell / (CLOUDS_HZ * CLOUD_S)))
        order = self._gear_order if trouble == "gear" else 1.0
        whole = np.floor(order * turns)
        blows = whole > np.floor(order * (turns - hz / rate_hz))
        sizes = 1 + 0.1 * rng.standard_normal(count)
        if trouble == "looseness":  # a part that bounces lands harder every other turn
            sizes *= 0.8 + 0.4 * (whole % 2)
        return np.asarray(blows * sizes * math.sqrt(rate_hz / (order * hz)))

    def _rung(self, trouble: str, force: Doubles) -> Doubles:
        """Friction rings only the structure's highest frequencies; bubbles also strike the casing directly."""
        ring = (
            np.diff(self._ring, 4, prepend=np.zeros((len(self._ring), 4))) if trouble == "lubrication" else self._ring
        )
        if trouble == "flow":
            ring = ring / (np.linalg.norm(ring, axis=1).max() or 1) + self._click
        ring = ring / (np.linalg.norm(ring, axis=1).max() or 1)
        size = 1 << (len(force) + ring.shape[1]).bit_length()
        rung = np.fft.irfft(np.fft.rfft(force, size) * np.fft.rfft(ring, size))
        rung[:, : ring.shape[1]] += self._tail
        self._tail = rung[:, len(force) : len(force) + ring.shape[1]]
        return rung[:, : len(force)]
