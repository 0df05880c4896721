"""Parquet."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import parquet, types

from bearingd.recordings.contents import (
    MOST_CHANNELS,
    Column,
    Contents,
    Table,
    as_numbers,
    chunk_rows,
    require_one_row_a_sample,
    stated_column,
)
from bearingd.recordings.settings import find_settings
from bearingd.recordings.units import split_unit, stated_unit


def read(path: Path) -> list[Contents]:
    with parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        rows = file.metadata.num_rows
        words = [field.name for field in schema if types.is_dictionary(field.type) or "string" in str(field.type)]
        for batch in islice(file.iter_batches(4 * MOST_CHANNELS, columns=words), bool(words)):
            for labels in batch.columns:
                require_one_row_a_sample(list(map(str, labels.to_pylist())))
    columns = {}
    for field in schema:
        if types.is_timestamp(field.type) or types.is_duration(field.type):
            columns[field.name] = Column(field.name, "s")
        elif types.is_floating(field.type) or types.is_integer(field.type):
            name, unit = split_unit(field.name)
            columns[field.name] = stated_column(name, _unit(field), unit)
            if not columns[field.name].unit and (shared := _unit(schema)):
                columns[field.name] = Column(name, shared, doubt=f"read in {shared}, the whole file's unit")

    def chunks() -> Iterator[Table]:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(chunk_rows(len(columns)), columns=list(columns), use_threads=False):
                yield np.column_stack([as_numbers(batch[name].to_numpy(zero_copy_only=False)) for name in columns])

    others = [name for name in schema.names if name not in columns]
    settings = find_settings(_metadata(schema).items())
    return [Contents(list(columns.values()), rows, chunks, settings, passed_over=others)] if columns else []


def _metadata(owner: Any) -> dict[str, str]:
    pairs = (owner.metadata or {}).items()
    return {key.decode(errors="replace").lower(): value.decode(errors="replace") for key, value in pairs}


def _unit(owner: Any) -> str | None:
    metadata = _metadata(owner)
    return stated_unit(metadata.get("unit") or metadata.get("units", ""))
