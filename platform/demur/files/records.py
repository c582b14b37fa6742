"""Tables that arrive as values: JSON records, DataFrames and Parquet files."""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from demur.dataset import ColumnKind
from demur.errors import InputError
from demur.files import limits
from demur.files.preview import Layout
from demur.files.table import BATCH_ROWS, RawRow, Table, cell_text, from_columns, from_rows, tidy
from demur.settings import Settings
from demur.wording import quoted


def from_records(
    records: Iterable[tuple[int, Mapping[str, object]]], layout: Layout, settings: Settings
) -> Table:
    names: dict[str, None] = {}
    batches: list[Table] = []
    rows: list[RawRow] = []
    count = 0

    def flush() -> None:
        if rows and names:
            filled: Iterator[RawRow] = ((n, c + [""] * (len(names) - len(c))) for n, c in rows)
            batches.append(from_rows(list(map(str, names)), filled, layout, settings, trim=False))
            rows.clear()

    for count, (line, record) in enumerate(records, 1):
        if not names.keys() >= record.keys():
            names |= dict.fromkeys(record)
        limits.check_shape(count, len(names), settings)
        for name, value in record.items():
            if isinstance(value, list | dict):
                raise _nested(name)
        rows.append((line, [cell_text(record.get(name)) for name in names]))
        if len(rows) >= BATCH_ROWS:
            flush()
    flush()
    if not batches:
        raise InputError("The table has no rows of data.")
    columns = {
        name: pa.chunked_array(
            [
                chunk
                for batch in batches
                for chunk in (
                    batch.columns[name].chunks
                    if name in batch.columns
                    else [pa.repeat("", len(batch))]
                )
            ]
        )
        for name in batches[-1].columns
    }
    return Table(columns, np.concatenate([batch.lines for batch in batches]), layout)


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
