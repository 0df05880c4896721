"""How a file's columns become channels, and what the user is told of each choice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bearingd.errors import UserError
from bearingd.recordings import calibration, channels, clock, screening, units
from bearingd.recordings.contents import Column, Contents, Table
from bearingd.recordings.options import ReadOptions

_RECTIFIED = "never below zero, as a spectrum, an envelope or a trend is; only a raw waveform can be judged"
_SUMMARY = "named as a summary of many samples; only a raw waveform can be judged"
_SUMMARY_WORDS = {"rms", "min", "max", "mean", "avg", "average", "overall", "envelope", "peakvue", "fft", "psd"}


class Plan(NamedTuple):
    """The snapshots of a folder share the first one's."""

    columns: list[Column]  # all of the file's
    clock: clock.Clock | None
    places: list[int]  # of the channels among the columns, and then of the speed's column if there is one
    factors: Table  # for each place
    names: tuple[str, ...]  # of the channels
    unit: str  # in words
    velocities: list[int]  # the channels that are yet to be differentiated
    speed: channels.SpeedColumn | None
    axial: list[int]
    hold: float  # the samples for which a reading lasts, in the channel that changes most often
    left_out: list[str]
    notes: list[str]


def make_plan(path: Path, contents: Contents, head: Table, options: ReadOptions) -> Plan:
    counters = clock.find_counters(contents.columns, head)
    places = [place for place in range(len(contents.columns)) if place not in counters.places]
    sensors = [contents.columns[place] for place in places]
    if len(counters.places) == 4 and sensors == [Column(), Column()] and path.name.startswith("acc_"):
        sensors = [Column("horizontal", "g"), Column("vertical", "g")]  # PRONOSTIA
    sensors = channels.name_all(sensors)
    values = [np.ascontiguousarray(head[:, place]) for place in places]
    chosen, speed, pulse_trains, left_out = channels.choose(sensors, values, options)
    gains = [
        calibration.Gain(1.0, "pulses as recorded")  # named on purpose, as for a replayed tachometer
        if n in pulse_trains and sensors[n].unit not in units.ACCELERATIONS_G
        else calibration.gain(sensors[n], values[n], options)
        for n in chosen
    ]
    unstated = [places[n] for n, gain in zip(chosen, gains, strict=True) if gain.words == calibration.UNSTATED]
    if unstated:
        calibration.require_possible_in_g(head[:, unstated])

    clocks = clock.clocks_of([places[n] for n in chosen], counters, len(contents.columns))
    waveforms = [(sensors[n], values[n]) for n in chosen if n not in pulse_trains]
    notes = [*_clock_notes(clocks, contents.columns, head), *_channel_notes(waveforms, contents, options)]
    unused = set(counters.unexplained) - {each.columns[0] for each in clocks}
    left_out += [f"{_called(contents.columns, place)} (taken for a counter)" for place in sorted(unused)]
    return Plan(
        columns=list(contents.columns),
        clock=clocks[0] if clocks else None,
        places=[places[n] for n in chosen] + ([places[speed.number]] if speed else []),
        factors=np.array([gain.factor for gain in gains] + ([speed.rpm_each or 1.0] if speed else [])),
        names=tuple(sensors[n].name for n in chosen),
        unit=" and ".join(dict.fromkeys(gain.words for gain in gains)),
        velocities=[n for n, gain in enumerate(gains) if gain.is_velocity],
        speed=speed,
        axial=[chosen.index(n) for n in channels.find(options.axial, sensors, "--axial") if n in chosen],
        hold=min((screening.hold(samples) for _, samples in waveforms), default=1.0),
        left_out=left_out,
        notes=notes,
    )


def _called(columns: Sequence[Column], place: int) -> str:
    return columns[place].name or f"column {place + 1}"


def _clock_notes(clocks: Sequence[clock.Clock], columns: Sequence[Column], head: Table) -> Iterator[str]:
    """Raises UserError if the channels' own times show that they were not sampled together."""
    if not clocks:
        return
    if not clocks[0].is_named:
        yield f"{_called(columns, clocks[0].columns[0])} climbs steadily, and is taken to be the time"
    if len(clocks) == 1:
        return
    first, *others = (each.times(head) for each in clocks)
    span_s = np.nanmax(first) - np.nanmin(first)
    lags_s = np.array(others) - first
    if np.nanmax(np.abs(lags_s)) > clock.RATE_TOLERANCE * span_s:
        raise UserError("its channels have time columns of their own, which disagree: choose one with --channels")
    if np.nanmax(np.abs(lags_s)) > 0:
        yield "its time columns differ slightly, and the columns beside them are read as channels sampled together"


def _channel_notes(waveforms: Sequence[tuple[Column, Table]], contents: Contents, options: ReadOptions) -> list[str]:
    names: defaultdict[str, list[str]] = defaultdict(list)  # by what is said of them
    for column, values in waveforms:
        names[calibration.doubt(column, values, contents.settings.scale, options)].append(column.name)
        if screening.is_rectified(values):
            names[_RECTIFIED].append(column.name)
        elif channels.words_of(column.name) & _SUMMARY_WORDS:
            names[_SUMMARY].append(column.name)
    return [f"{', '.join(those)}: {said}" for said, those in names.items() if said]


def named_like(plan: Plan, earlier: Plan) -> Plan:
    """A snapshot with an earlier one's channels, in another order or letter case, gives them as that one did."""
    own, wanted = ([name.casefold() for name in each.names] for each in (plan, earlier))
    if sorted(own) != sorted(set(wanted)):
        return plan
    order = [own.index(name) for name in wanted]
    with_speed = [*order, *range(len(order), len(plan.places))]
    return plan._replace(
        places=[plan.places[number] for number in with_speed],
        factors=plan.factors[with_speed],
        names=earlier.names,
        velocities=[order.index(number) for number in plan.velocities],
        axial=[order.index(number) for number in plan.axial],
    )
