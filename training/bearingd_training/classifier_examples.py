"""A site's labelled recordings, as examples of one shaft revolution each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bearingd.bearings import resolve_orders
from bearingd.config.asset import NAMEPLATE_RANGE
from bearingd.errors import UserError
from bearingd.monitor.detectors.defects.analysis import Setup
from bearingd.monitor.detectors.defects.record import LEAST_TURNS, Record
from bearingd.monitor.detectors.defects.site import SAME_SPEED, site_examples, turn_statistics
from bearingd.monitor.measure.segment import segment
from bearingd.monitor.measure.shaft import Shaft
from bearingd.monitor.network import RATE_TOLERANCE
from bearingd.recordings import Row, open_recording
from bearingd.samples import Feed, Floats
from bearingd_training.parallel import run_all

ASSUMED_RPM = 1200.0  # without speeds, an example is as long as Tao's: 500 samples at 10 kHz
MOST_RECORDS, MOST_EXAMPLES = 30, 600  # of one recording: more of the same bearing teaches nothing


class Format(NamedTuple):
    channels: int
    rate_hz: float


class Site(NamedTuple):
    """`tables` has one entry for each of `rows`."""

    rows: list[Row]
    tables: list[Floats]
    feature_set: str
    format: Format
    assumed_rpm: float | None
    notes: list[str]  # what the user should know of how the recordings were taken
    rpms: list[float]  # at which the model may speak; none if some speeds are not known
    assets: tuple[str, ...]  # likewise


def read_site(rows: Sequence[Row], rpm: float | None, with_orders: bool, scheduler: str | None) -> Site:
    """Recordings with other channels or another rate than most are left out: that would give their class away.

    `rpm` is for those whose speed neither the manifest nor the file gives.
    """
    for row in rows:
        if not row.label or row.label.casefold() == "unknown":
            raise UserError(f"{row.name} needs a `label` in the manifest, other than `unknown`")
    recordings = [open_recording(row.path, row.options) for row in rows]
    formats = [Format(len(each.channels), each.rate_hz) for each in recordings]
    rows = [replace(row, rpm=row.rpm or each.rpm or rpm) for row, each in zip(rows, recordings, strict=True)]
    usual = Counter(formats).most_common(1)[0][0]
    fits = [
        own.channels == usual.channels and abs(own.rate_hz / usual.rate_hz - 1) <= RATE_TOLERANCE for own in formats
    ]
    kept = [row for row, fit in zip(rows, fits, strict=True) if fit]
    notes = []
    if len(kept) < len(rows):
        odd = _listed([row for row, fit in zip(rows, fits, strict=True) if not fit])
        notes.append(f"Left out, since they are not {usual.channels} channels at {usual.rate_hz:g} Hz: {odd}.")
    if len({row.label for row in kept}) < 2:
        raise UserError(" ".join([f"a classifier needs two labels, and there is only {kept[0].label}.", *notes]))

    speedless = [row for row in kept if not row.rpm]
    orderless = [row for row in kept if not (row.rpm and (row.bearing or row.orders))]
    if speedless:
        notes.append(f"Examples are {60 / ASSUMED_RPM:g} s, not a revolution, for want of `rpm`: {_listed(speedless)}.")
    elif orderless and with_orders:
        notes.append(f"No order features, for want of `bearing` or `orders`: {_listed(orderless)}.")
    feature_set = "tao+orders" if with_orders and not orderless else "tao"
    assumed_rpm = ASSUMED_RPM if speedless else None
    read = partial(_examples, feature_set=feature_set, assumed_rpm=assumed_rpm)
    rpms = [] if speedless else _compared_speeds(kept)
    names = {row.cells.get("asset", "") for row in kept}
    tables = run_all(read, kept, scheduler, "Reading recordings")
    return Site(kept, tables, feature_set, usual, assumed_rpm, notes, rpms, () if "" in names else tuple(sorted(names)))


def _compared_speeds(rows: list[Row]) -> list[float]:
    """Those at which two labels were recorded, with `normal` if it is one. Elsewhere the speed gives the label away."""
    has_normal = any(row.label == "normal" for row in rows)
    rpms = []
    for rpm in sorted({float(round(row.rpm or 1)) for row in rows}):
        labels = {row.label for row in rows if abs((row.rpm or 0) / rpm - 1) <= SAME_SPEED}
        if len(labels) > 1 and ("normal" in labels or not has_normal):
            rpms.append(rpm)
    if not rpms:
        raise UserError(
            "no speed has recordings of two labels, with `normal` among them: the speed would tell them apart"
        )
    return rpms


def _listed(rows: list[Row]) -> str:
    return ", ".join(row.name for row in rows[:3]) + (f" and {len(rows) - 3} more" if len(rows) > 3 else "")


def _examples(row: Row, feature_set: str, assumed_rpm: float | None) -> Floats:
    records = islice(_records(row, feature_set == "tao+orders", assumed_rpm or row.rpm or ASSUMED_RPM), MOST_RECORDS)
    tables = [table for table in records if len(table)]
    if not tables:
        raise UserError(f"{row.path} is too short: it needs {LEAST_TURNS} whole revolutions of finite samples")
    table = np.concatenate(tables)
    return np.asarray(table[np.linspace(0, len(table) - 1, min(len(table), MOST_EXAMPLES)).astype(int)])


def _records(row: Row, with_orders: bool, rpm: float) -> Iterator[Floats]:
    """The examples of each record, gathered as the monitor gathers them."""
    recording = open_recording(row.path, row.options)
    resolved = resolve_orders(row.bearing, row.orders) if with_orders else None
    setup = Setup((resolved[0],) if resolved else (), (NAMEPLATE_RANGE[0] * rpm, NAMEPLATE_RANGE[1] * rpm), rpm)
    feed = Feed(tuple(recording.channels), recording.rate_hz, (1.0,) * len(recording.channels))

    def examples(record: Record, statistics: list[Floats]) -> Floats:
        analysis = setup.analyse(record.spectra()) if with_orders else None
        if analysis and analysis.unreadable:
            raise UserError(
                f"{row.path}: its lines cannot be seen at {rpm:g} rpm and {feed.rate_hz:g} Hz: use --tao-only"
            )
        return site_examples(statistics, analysis.summary() if analysis else None)

    record = None
    statistics: list[Floats] = []
    joined = False
    for _, length_s, window in recording.windows():
        finite = [segment(feed, window)] if window and np.isfinite(window.samples).all() else []
        segments = setup.usable(finite, Shaft(), any_rate=True)
        if segments:
            record = record or setup.record(segments, Shaft())
            record.add(segments, Shaft(), joined and segments[0].follows, length_s)
            statistics.append(turn_statistics(segments, rpm / 60))
        joined = bool(segments)
        if record and record.full:
            yield examples(record, statistics)
            record = None
            statistics = []
    if record and record.turns >= LEAST_TURNS:
        yield examples(record, statistics)
