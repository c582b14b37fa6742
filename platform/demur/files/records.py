"""Tables that arrive as values: JSON records, DataFrames and Parquet files."""

import io
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from demur.dataset import ColumnKind, tidy
from demur.errors import InputError
from demur.files import limits
from demur.files.preview import Layout
from demur.files.table import BATCH_ROWS, Table, cell_text, from_columns, text_array
from demur.settings import Settings
from demur.wording import quoted


def from_records(
    records: Iterable[tuple[int, Mapping[str, object]]], layout: Layout, settings: Settings
) -> Table:
    chunks: dict[str, list[pa.Array]] = {}
    lines, records = array("q"), iter(records)
    while batch := list(islice(records, BATCH_ROWS)):
        for name in dict.fromkeys(name for _, record in batch for name in record):
            if name not in chunks:
                limits.check_shape(len(lines), len(chunks) + 1, settings)
                chunks[name] = [pa.repeat("", len(lines))]
        lines.extend(line for line, _ in batch)
        limits.check_shape(len(lines), len(chunks), settings)
        for name, parts in chunks.items():
            values = [record.get(name) for _, record in batch]
            if any(isinstance(value, list | dict) for value in values):
                raise _nested(name)
            parts.append(text_array(list(map(cell_text, values))))
    columns = list(map(pa.chunked_array, chunks.values()))
    return from_columns(list(map(str, chunks)), columns, np.array(lines), layout)


def from_frame(frame: pd.DataFrame, settings: Settings) -> Table:
    limits.check_shape(*frame.shape, settings)
    columns = [
        _as_text(pa.chunked_array([pa.array(series)]))
        if series.dtype.kind in "fiu"
        else pa.chunked_array([[cell_text(value) for value in series]], pa.string())
        for _, series in frame.items()
    ]
    lines = np.arange(1, len(frame) + 1)
    return from_columns(list(map(str, frame.columns)), columns, lines, Layout(format="DataFrame"))


def read_parquet(content: bytes, settings: Settings) -> Table:
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        schema, metadata = file.schema_arrow, file.metadata
        limits.check_shape(metadata.num_rows, len(schema), settings)
        groups = (metadata.row_group(group) for group in range(metadata.num_row_groups))
        limits.check_bytes(sum(group.total_byte_size for group in groups), settings)
        for column in schema:
            if pa.types.is_nested(column.type):
                raise _nested(column.name)
        # Text stays packed until its size is known: one long value may fill every row.
        packed = pq.ParquetFile(io.BytesIO(content), read_dictionary=schema.names).read()
        limits.check_bytes(sum(map(_unpacked_size, packed.columns)), settings)
        kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
        names = [schema.names[i] for i in kept]
        columns = [_as_text(packed.column(i)) for i in kept]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file cannot be read: {error}") from None
    table = from_columns(names, columns, np.arange(1, len(packed) + 1), Layout(format="Parquet"))
    declared: dict[str, ColumnKind] = {
        tidy(column.name): "categorical" for column in schema if pa.types.is_dictionary(column.type)
    }
    return replace(table, declared=declared)


def _unpacked_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type):
        return int(column.nbytes)
    lengths = (
        pc.binary_length(c.dictionary.cast(pa.string())).take(c.indices) for c in column.chunks
    )
    return sum(pc.sum(length).as_py() or 0 for length in lengths)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, str(True), str(False))
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(pa.string()).fill_null("")


def _nested(name: str) -> InputError:
    return InputError(
        f"Column {quoted(name)} holds lists or objects. Give each value a column of its own."
    )
