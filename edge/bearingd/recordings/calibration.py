"""What turns a column's numbers into g, and whether they can be in g when nothing says so."""

import re
from typing import NamedTuple

import numpy as np

from bearingd.errors import UserError, did_you_mean
from bearingd.recordings import units
from bearingd.recordings.contents import Column, Table
from bearingd.recordings.options import ReadOptions
from bearingd.samples import Floats

UNSTATED = "taken to be in g"
UNCALIBRATED = "with full scale taken as 1 g"

HIGHEST_RMS_G = 100.0  # a wrecked bearing gives 10 to 50 g, and few sensors reach this
GRAVITY_TOLERANCE = 0.1  # a MEMS sensor's offset and gain
USUAL_RMS_G = (0.01, 20.0)
DERIVATIVE_TAPS = 33  # flat to 0.4 of the rate: a handheld's 1,000 Hz at 2,560 Hz

_NOT_IN_G = re.compile("velocity|voltage|displacement", re.IGNORECASE)
_USUAL_UNITS = ("m/s2", "mg", "mm/s2", "in/s2")
_ACCEPTED = (*units.ACCELERATIONS_G, *units.VELOCITIES_M_S, *units.VOLTAGES_MV, units.COUNTS, units.FULL_SCALE)


class Gain(NamedTuple):
    factor: float  # gives g, or g·s for a velocity
    words: str  # what the numbers were taken to be
    is_velocity: bool = False


def gain(column: Column, values: Table, options: ReadOptions) -> Gain:
    if options.g_per_count:
        return Gain(options.g_per_count, f"at {options.g_per_count:g} g a count")
    unit, factor = column.unit, column.factor
    if options.unit:
        unit = units.known_unit(options.unit)
        if unit not in _ACCEPTED:
            raise UserError(f"--unit {options.unit}: {did_you_mean(options.unit, _ACCEPTED[:-1])}")
        factor = factor if unit == column.unit else 1.0
    scaled = "" if factor == 1 else f" after its factor of {factor:.4g}"
    if unit in units.ACCELERATIONS_G:
        return Gain(factor * units.ACCELERATIONS_G[unit], f"in {unit}{scaled}")
    if unit in units.VELOCITIES_M_S:
        return Gain(factor * units.VELOCITIES_M_S[unit] / units.G_M_S2, f"in {unit}{scaled}", is_velocity=True)
    if unit in units.VOLTAGES_MV:
        sensitivity = options.sensitivity_mv_per_g
        if sensitivity is None:
            raise UserError(f"{column.name} is in {unit}: give the sensor's --sensitivity, in mV/g")
        return Gain(factor * units.VOLTAGES_MV[unit] / sensitivity, f"in {unit} at {sensitivity:g} mV/g")
    if unit and unit not in _ACCEPTED:
        if units.known_unit(unit):
            raise UserError(f"{column.name} is in {unit}, which is not vibration; if that is wrong, give --unit")
        raise UserError(f"{column.name} is in {unit!r}, an unknown unit: give --unit or --g-per-count")
    if options.sensitivity_mv_per_g:
        raise UserError(f"--sensitivity needs --unit mV or --unit V, since {column.name} states neither")
    if unit == units.FULL_SCALE:
        return Gain(1.0, UNCALIBRATED)
    if not unit and (named := _NOT_IN_G.search(column.name)):
        raise UserError(f"{column.name} is named as a {named[0].lower()}, and states no unit: give --unit")
    if unit == units.COUNTS or _are_counts(values):
        raise UserError(f"{column.name} holds whole numbers, like a converter's counts: give --g-per-count or --unit")
    return Gain(1.0, UNSTATED)


def doubt(column: Column, values: Table, stated_scale: str, options: ReadOptions) -> str:
    """What the user should know of how the column's unit was settled."""
    given = "counts" if options.g_per_count else options.unit and units.known_unit(options.unit)
    if given:
        is_overridden = column.unit in (*units.ACCELERATIONS_G, *units.VELOCITIES_M_S, *units.QUANTITIES)
        return (
            f"read in the given {given}, though it says {column.unit}" if is_overridden and given != column.unit else ""
        )
    if stated_scale and column.factor == 1 and (not column.unit or _are_counts(values)):
        return f"the file's {stated_scale} is not applied; if it should be, give --g-per-count"
    return column.doubt and f"{column.doubt}; --unit overrides that"


def _are_counts(values: Table) -> bool:
    finite = values[np.isfinite(values)]
    return bool(len(finite) and finite.min() < finite.max() and (finite == np.round(finite)).all())


def require_possible_in_g(head: Table) -> None:
    """Raises UserError, with the unit that would fit, if channels that state no unit cannot be in g."""
    channels = [values[np.isfinite(values)].astype(float) for values in head.T]
    live = [values for values in channels if len(values) and values.min() < values.max()]
    if not live:
        return
    means = np.array([values.mean() for values in live])
    rms = float(np.median([values.std() for values in live]))
    steady = float(np.linalg.norm(means[:3]))  # a MEMS sensor's axes carry 1 g together, however it is mounted
    otherwise = "or --unit g if it is in g after all"
    for unit in _USUAL_UNITS:
        if abs(steady * units.ACCELERATIONS_G[unit] - 1) < GRAVITY_TOLERANCE:
            raise UserError(
                f"it states no unit, and its steady part of {steady:.4g} is gravity in {unit}, not in g: "
                f"give --unit {unit}, {otherwise}"
            )
    if rms > HIGHEST_RMS_G:
        fitting = [unit for unit in _USUAL_UNITS if USUAL_RMS_G[0] < rms * units.ACCELERATIONS_G[unit] < USUAL_RMS_G[1]]
        raise UserError(
            f"it states no unit, and no machine shakes at {rms:.0f} g RMS; {' or '.join([*fitting, 'counts'])} "
            f"would fit: give --unit or --g-per-count, {otherwise}"
        )


def derivative(values: Floats, rate_hz: float) -> Floats:
    """By a windowed ideal differentiator. A plain difference would read a fifth low at the top of the band."""
    half = DERIVATIVE_TAPS // 2
    lags = np.arange(-half, half + 1)
    taps = np.blackman(DERIVATIVE_TAPS) * np.divide((-1.0) ** lags, lags, out=np.zeros(len(lags)), where=lags != 0)
    padded = np.pad(values, half, "reflect", reflect_type="odd")
    return np.convolve(padded, taps * rate_hz, "valid").astype(np.float32)
