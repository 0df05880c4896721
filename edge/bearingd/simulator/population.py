"""Machines drawn at random, with all that fools an envelope rule."""

import numpy as np

from bearingd.bearings import Geometry, Orders, catalogue_orders, orders_of
from bearingd.simulator.machine import Machine, Mode

RATES_HZ = (4000, 6400, 8000, 10000, 10000, 12000, 12000, 12800, 16000, 20000, 25600, 25600, 32000, 51200, 96000)


def random_orders(rng: np.random.Generator) -> Orders:
    """Mostly deep-groove ball bearings, which fill half their pitch circle; else roller bearings, which fill more."""
    if rng.random() < 0.3:  # real sizes have orders in simple ratios, whose lines fall on one another
        return catalogue_orders(str(rng.choice(["6203", "6205", "6205", "6208", "6210", "6304", "6309", "ZA2115"])))
    if rng.random() < 0.5:
        count, fill, angle = int(rng.integers(7, 14)), rng.uniform(0.52, 0.66), 0.0
    else:
        count, fill, angle = int(rng.integers(10, 27)), rng.uniform(0.55, 0.88), rng.choice([0, 0, 10, 15, 25, 40])
    return orders_of(Geometry(count, fill * np.pi / count, 1.0, angle))


def random_machine(rng: np.random.Generator) -> Machine:
    def spread(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def sometimes(share: float, low: float, high: float) -> float:
        return spread(low, high) if rng.random() < share else 0.0

    rate_hz = float(rng.choice(RATES_HZ))
    rpm = spread(700, 3600) if rng.random() < 0.7 else spread(120, 12000)
    modes = [Mode(spread(300, 0.45 * rate_hz), spread(0.01, 0.1), spread(0.2, 1)) for _ in range(rng.integers(1, 6))]
    modes.append(Mode(rng.uniform(0.1, 0.42) * rate_hz, spread(0.015, 0.1), spread(0.2, 1)))
    other = random_orders(rng)
    neighbours = [(other.bpfo, 0.0), (other.bpfi, 1.0), (2 * other.bsf, other.ftf), (spread(0.2, 1.5), 0.0)]
    neighbour_order, neighbour_sidebands = neighbours[rng.integers(len(neighbours))]
    roughness = sometimes(0.6, 0.2, 1)
    shaft = 1.0 if rng.random() < 0.92 else 0.0  # a stiff, well balanced rig shows no line of its shaft
    geared = rng.random() < 0.25
    field_hz = min(rpm / 60 * rng.integers(1, 4) * (1 + spread(0.002, 0.05)), 400)  # an inverter's output
    return Machine(
        rate_hz=rate_hz,
        channels=int(rng.choice([1, 1, 2, 2, 3, 3, 4])),
        rpm=rpm,
        orders=random_orders(rng),
        noise_g=spread(0.01, 0.6),
        noise_slope=rng.uniform(-1.2, 0.3),
        modes=tuple(modes),
        sensor_noise=sometimes(0.4, 0.03, 0.8),
        speed_wander=spread(0.00002, 0.004),
        slip=float(np.clip(rng.laplace(0, 0.006), -0.025, 0.025)),
        jitter=spread(0.00005, 0.02),
        load_zone=spread(0.1, 4),
        turning_load=sometimes(0.4, 0.03, 2),
        unevenness=spread(0.03, 0.8),
        element_scatter=sometimes(0.6, 0.03, 0.4),
        spall_edge_hz=sometimes(0.25, 300, 3000) or np.inf,
        spall_width=sometimes(0.6, 0.05, 1),
        spall_roughness=spread(0.1, 3),
        spin_slip=-sometimes(0.5, 0.003, 0.05),
        spin_jitter=spread(1, 40),
        spin_alternation=min(1.0, rng.uniform(0.1, 1.7)),
        spin_load=min(1.0, spread(0.03, 4)),
        ball_pass=sometimes(0.7, 0.03, 0.28),
        inner_pass=sometimes(0.4, 0.015, 0.1),
        cage_modulation=sometimes(0.4, 0.01, 0.12),
        sound_outer=roughness * rng.uniform(0.4, 1),
        sound_inner=roughness * rng.uniform(0.4, 0.9),
        outer_waviness=roughness * spread(0.15, 1),
        inner_waviness=roughness * spread(0.15, 1),
        unbalance=shaft * spread(0.03, 4),
        misalignment=shaft * spread(0.03, 3),
        looseness=shaft * sometimes(0.35, 0.05, 4),
        knocks_a_turn=float(rng.choice([0.5, 1, 1, 1, 1, 1, 2, 2, 3, 4, 5, 6, 7])),
        shaft_modulation=shaft * sometimes(0.7, 0.02, 0.6),
        whine=sometimes(0.5, 0.3, 6),
        whine_hz=rate_hz / 2300 * spread(1, 10),
        whine_swell=sometimes(0.7, 0.4, 1.2),
        gear_teeth=int(rng.integers(11, 90)),
        gear_mesh=sometimes(0.5, 0.1, 4),
        other_shaft_order=spread(0.2, 1.8),
        other_shaft=geared * sometimes(0.6, 0.1, 2),
        other_shaft_modulation=geared * sometimes(0.8, 0.05, 0.4),
        mains_hz=float(rng.choice([50, 60])) if rng.random() < 0.6 else field_hz,
        mains=sometimes(0.7, 0.03, 2),
        mains_spikes=sometimes(0.15, 0.05, 1),
        drive_hz=spread(2000, 16000),
        drive=sometimes(0.3, 0.1, 3),
        knocks_hz=spread(0.3, 200),
        knocks=sometimes(0.35, 0.05, 3),
        neighbour=sometimes(0.15, 0.1, 2),
        neighbour_order=neighbour_order,
        neighbour_sidebands=neighbour_sidebands,
        structure=int(rng.integers(2**31)),
    )
