"""A recording, continuous or of snapshots, whatever its format."""

import math
import re
import statistics
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from bearingd.dsp.ring import SHORTEST_WINDOW_S, Ring, Second
from bearingd.errors import UserError
from bearingd.recordings.calibration import UNCALIBRATED
from bearingd.recordings.clock import RATE_TOLERANCE
from bearingd.recordings.contents import SPOT_MEASUREMENT_S
from bearingd.recordings.file import RATES_HZ, SignalFile, blamed_on
from bearingd.recordings.folder import Folder, listed
from bearingd.recordings.options import ReadOptions, recording_name
from bearingd.samples import LONGEST_SNAPSHOT_S, Block, Direction, Floats, Window

SHAFT_RATE_HZ, HIGHEST_RATE_HZ = RATES_HZ
BEARING_RATE_HZ = 4000  # below this, a bearing's impacts are outside the band
LONGEST_INTERVAL_S = 366 * 86400

_IMS_NAME = re.compile(r"200[34](\.\d\d){5}")
_CWRU_CHANNEL = re.compile(r"X\d+_(DE|FE|BA)_time")


class Recording:
    """`start_s` is a Unix time, or None if it has no date. `interval_s` is None if it is continuous. `rpm` and
    `bearings` are what the file states, if anything, and `speed` is its column of pulses or speeds, if it has one."""

    def __init__(self, path: Path, options: ReadOptions, accept_shaft_only: bool = False) -> None:
        self.path = path
        self.name = recording_name(path)
        self._notes: list[str] = []
        with blamed_on(path):
            is_folder = path.is_dir()
        self._listing = Folder(path, options) if is_folder else None
        self._file = file = self._listing.first if self._listing else SignalFile(path, options)
        self._folder = folder = self._listing if self._listing and len(self._listing.paths) > 1 else None
        plan, contents = file.plan, file.contents

        self.channels = plan.names
        self.unit = plan.unit
        self.calibrated = UNCALIBRATED not in plan.unit
        self.directions: tuple[Direction, ...] = ()
        if plan.axial:
            self.directions = tuple("axial" if n in plan.axial else "radial" for n in range(len(plan.names)))
        self.speed = plan.speed
        self.rpm = folder.rpm if folder else contents.settings.rpm
        self.rpm_range = contents.rpm_range
        self.bearings = contents.bearings
        self.bearing_a_channel = bool(_IMS_NAME.fullmatch(file.path.name)) and len(self.channels) > 2

        self.own_rate_hz = file.rate_hz  # whatever was given
        self.rate_hz = self._rate(options.rate_hz, SHAFT_RATE_HZ if accept_shaft_only else BEARING_RATE_HZ)
        self.shaft_only_reason = ""  # why the bearing cannot be judged from it
        if plan.velocities:
            self.shaft_only_reason = f"it is a velocity, {plan.unit}"
        elif self.rate_hz < BEARING_RATE_HZ * (1 - RATE_TOLERANCE):
            self.shaft_only_reason = f"its rate is {self.rate_hz:g} Hz, under {BEARING_RATE_HZ}"
        elif accept_shaft_only and self.rate_hz / plan.hold < BEARING_RATE_HZ * (1 - RATE_TOLERANCE):
            self.shaft_only_reason = f"its values repeat, so its sensor's own rate is under {BEARING_RATE_HZ} Hz"
        self.shaft_only = bool(self.shaft_only_reason)
        if self.shaft_only and not accept_shaft_only:
            raise UserError(f"{path}: {self.shaft_only_reason}, and a bearing's impacts show only in acceleration")

        self.snapshots = len(folder.paths) if folder else contents.snapshots
        self.interval_s = self._interval(options.interval_s) if self.snapshots else None
        self.start_s = min(folder.dates_s.values(), default=None) if folder else file.start_s
        if contents.rows < SHORTEST_WINDOW_S * self.rate_hz and not self.snapshots:
            raise UserError(f"{path}: {contents.rows} samples are too few to judge; it takes {SHORTEST_WINDOW_S} s")
        self.time_s = self.start_s or 0.0  # of the newest sample that `windows` has given; from 0 if there is no date
        self.lost_samples = 0  # in the gaps that `windows` has passed

        if not self.calibrated:
            self.note(f"read {self.unit}; give --g-per-count for true figures in g")
        if file.pace and not file.pace.is_even:
            self.note("its times are uneven, which smears a defect's lines; sample by a hardware timer")
        if plan.hold > 1:
            self.note(
                f"its values repeat: the sensor gives only about {self.rate_hz / plan.hold:.0f} new ones a second"
            )
        if file.left_out:
            self.note(f"not read: {listed(file.left_out, 12)}; --channels chooses what is")

    @cached_property
    def seconds(self) -> float:
        """Exact if it is short; an estimate for a long text file."""
        if self.snapshots and self.interval_s:
            return self.snapshots * self.interval_s
        contents = self._file.contents
        enough = round(SPOT_MEASUREMENT_S * self.rate_hz)
        with blamed_on(self.path):
            counted = contents.count_rows(enough) if contents.count_rows else contents.rows
        return (counted if counted < enough else max(counted, contents.rows)) / self.rate_hz

    @property
    def notes(self) -> list[str]:
        """What the user should know of how it was read. Reading adds to them."""
        return [*(self._listing.notes if self._listing else ()), *self._file.notes, *self._notes]

    def note(self, text: str) -> None:
        if text not in self._notes and text not in self._file.notes:
            self._notes.append(text)

    def ignore_speed(self, reason: str) -> None:
        self.speed = None
        self.note(reason)

    def _rate(self, given_hz: float | None, lowest_hz: float) -> float:
        own_hz = self.own_rate_hz
        rate_hz = given_hz or own_hz
        if rate_hz is None:
            raise UserError(self._no_rate())
        if not lowest_hz * (1 - RATE_TOLERANCE) <= rate_hz <= HIGHEST_RATE_HZ:
            problem = f"{rate_hz:g} Hz is outside the {lowest_hz} to {HIGHEST_RATE_HZ} Hz that can be analysed"
            if given_hz:
                raise UserError(f"{self.path}: a rate of {problem}")
            raise UserError(f"{self.path}: its rate of {problem}; {self._advice_on(rate_hz)}")
        if own_hz and own_hz >= SHAFT_RATE_HZ and not math.isclose(own_hz, rate_hz, rel_tol=RATE_TOLERANCE):
            self.note(f"read at the given {rate_hz:g} Hz, though it says {own_hz:g} Hz")
        if not given_hz:
            self._notes += self._file.doubts_of_rate(rate_hz)
        return rate_hz

    def _no_rate(self) -> str:
        if self._file.clock_s is not None:
            return f"{self.path}: its times are too few or too uneven to give its rate; give --rate, in Hz"
        advice = ""
        if _IMS_NAME.fullmatch(self._file.path.name):
            advice = " (IMS: published as 20 kHz, though its lines fit --rate 20480)"
        elif _CWRU_CHANNEL.fullmatch(self.channels[0]):
            advice = " (CWRU: --rate 12000, or 48000 for its normal baselines and its 48k drive-end set)"
        return f"{self.path}: no sample rate or sample interval was found in it; give --rate, in Hz{advice}"

    def _advice_on(self, own_hz: float) -> str:
        clock = self._file.plan.clock
        pace = self._file.pace
        if not (clock and pace and pace.rate_hz == own_hz):
            return "if that is not its rate, give --rate"
        if pace.is_even and not clock.unit_is_stated:
            for unit, factor in (("ms", 1e3), ("µs", 1e6), ("ns", 1e9)):
                if SHAFT_RATE_HZ <= own_hz * factor <= HIGHEST_RATE_HZ:
                    return f"if its times are in {unit}, give --rate {own_hz * factor:g}"
        return f"record it again at {BEARING_RATE_HZ} to {HIGHEST_RATE_HZ} Hz"

    def _interval(self, given_s: float | None) -> float:
        steps_s = np.diff(self._file.contents.snapshot_times_s).tolist()
        own_s = self._folder.interval_s if self._folder else statistics.median_low(steps_s or [0])
        if interval_s := given_s or own_s:
            if interval_s > LONGEST_INTERVAL_S:
                raise UserError(f"{self.path}: snapshots {interval_s:g} s apart are more than a year apart")
            return interval_s
        apart = f", or name the files ({self.path / '*'}) if each is a recording of its own" if self._folder else ""
        raise UserError(f"{self.path} does not say how far apart its snapshots are: give --interval, in seconds{apart}")

    def blocks(self) -> Iterator[Block]:
        """The samples in g, which may be read-only. Each snapshot is one block, and `fresh`."""
        if self.interval_s is None:
            return (self._trimmed(block, with_speed=False) for block in self._file.blocks())
        return (block for _, block in self._snapshots(self.interval_s, with_speed=False))

    def windows(self, with_speed: bool = False) -> Iterator[Second]:
        """What a monitor judges: each second, cut by the daemon's own ring, or each snapshot. `with_speed` adds
        the `speed` column as a last row: pulses as recorded, or rpm."""
        if self.interval_s is None:
            for second in self._seconds(with_speed):
                self.time_s = (self.start_s or 0.0) + second.end_sample / self.rate_hz
                yield second
            return
        for start_s, block in self._snapshots(self.interval_s, with_speed):
            length = len(block.samples)
            self.time_s = start_s + length / self.rate_hz
            window = Window(np.array(block.samples.T, order="C"), follows=False)
            yield Second(block.first_sample + length, length / self.rate_hz, window)

    def _trimmed(self, block: Block, with_speed: bool) -> Block:
        if (with_speed and self.speed) or block.samples.shape[1] == len(self.channels):
            return block
        return block._replace(samples=np.ascontiguousarray(block.samples[:, :-1]))

    def _seconds(self, with_speed: bool) -> Iterator[Second]:
        ring = Ring(range(len(self.channels) + bool(with_speed and self.speed)), self.rate_hz)
        expected = self.lost_samples = 0
        for block in self._file.blocks():
            self.lost_samples += block.first_sample - expected
            expected = block.first_sample + len(block.samples)
            yield from ring.push(block)
        yield from ring.flush()

    def _snapshots(self, interval_s: float, with_speed: bool) -> Iterator[tuple[float, Block]]:
        """Each with the time of its first sample."""
        if self._folder:
            timed = ((time_s, self._snapshot_in(file)) for time_s, file in self._folder.timed(interval_s))
        else:
            times_s = self._file.contents.snapshot_times_s or count(self.start_s or 0.0, interval_s)
            timed = (
                (time_s, self._whole([chunk])) for time_s, chunk in zip(times_s, self._file.chunks(), strict=False)
            )
        counter = 0
        for time_s, samples in timed:
            yield time_s, self._trimmed(Block(counter, samples, fresh=True), with_speed)
            counter += len(samples)

    def _snapshot_in(self, file: SignalFile) -> Floats:
        for text in file.notes:
            self.note(text)
        return self._whole(file.chunks())

    def _whole(self, chunks: Iterable[Floats]) -> Floats:
        longest = round(LONGEST_SNAPSHOT_S * self.rate_hz)
        parts = []
        for chunk in chunks:
            parts.append(chunk[: longest + 1])
            if sum(map(len, parts)) > longest:
                self.note(f"only the first {LONGEST_SNAPSHOT_S} s of a snapshot is read")
                break
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[:longest]
