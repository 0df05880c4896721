"""National Instruments' TDMS. npTDMS applies the file's own scaling."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile

from bearingd.recordings.clock import date_s
from bearingd.recordings.contents import Column, Contents, Settings, Table, as_numbers, chunk_rows, stated_column
from bearingd.recordings.settings import find_settings
from bearingd.recordings.units import split_unit, stated_unit

_UNIT_PROPERTIES = ("unit_string", "ni_unitdescription", "unit", "units")


def read(path: Path) -> list[Contents]:
    """A group's channels belong together if they have one length and one rate."""
    file = TdmsFile.read_metadata(path)
    sets: dict[tuple[str, int, float | None], list[Any]] = {}
    for group in file.groups():
        for channel in group.channels():
            if len(channel) and channel.dtype.kind in "iufM":
                sets.setdefault((group.name, len(channel), _settings(channel, group, file).rate_hz), []).append(channel)
    several = len({group for group, _, _ in sets}) > 1
    return [
        _contents(path, channels, f"{group}." if several else "", _settings(channels[0], file[group], file))
        for (group, _, _), channels in sets.items()
    ]


def _settings(channel: Any, *owners: Any) -> Settings:
    """A channel's own increment wins over a rate noted elsewhere, which may be the one asked of the device."""
    axis_unit = channel.properties.get("wf_xunit_string") or "s"
    own = find_settings([(f"increment ({axis_unit})", channel.properties.get("wf_increment"))])
    pairs = (pair for owner in (channel, *owners) for pair in owner.properties.items())
    noted = find_settings(pair for pair in pairs if pair[0] != "wf_increment")
    return Settings(own.rate_hz or noted.rate_hz, noted.rpm, own.rates_hz + noted.rates_hz)


def _column(channel: Any, prefix: str) -> Column:
    name, unit = split_unit(channel.name)
    properties = {key.lower(): str(value) for key, value in channel.properties.items()}
    stated = next(filter(None, map(properties.get, _UNIT_PROPERTIES)), "")
    return stated_column(prefix + name, "s" if channel.dtype.kind == "M" else stated_unit(stated), unit)


def _contents(path: Path, channels: list[Any], prefix: str, settings: Settings) -> Contents:
    rows = len(channels[0])
    step = chunk_rows(len(channels))

    def chunks() -> Iterator[Table]:
        with TdmsFile.open(path) as file:
            opened = [file[channel.group_name][channel.name] for channel in channels]
            for first in range(0, rows, step):
                yield np.column_stack([as_numbers(channel.read_data(first, step)) for channel in opened])

    start = channels[0].properties.get("wf_start_time")
    start_s = date_s(float(as_numbers(np.asarray(start)))) if isinstance(start, np.datetime64) else None
    columns = [_column(channel, prefix) for channel in channels]
    return Contents(columns, rows, chunks, settings, start_s)
