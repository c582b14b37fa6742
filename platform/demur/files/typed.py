"""Parquet files, whose typed columns become the text that a CSV file would hold."""

import io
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
from demur.files.table import BATCH_ROWS, Table, from_columns, text_array
from demur.settings import Settings
from demur.values import as_text, tidy
from demur.wording import quoted

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FIRST_WITH_EXPONENT = 1e10


def read_parquet(content: bytes, settings: Settings) -> Table:
    columns: list[tuple[str, pa.ChunkedArray]] = []
    declared: dict[str, ColumnKind] = {}
    nested, warnings = set(), []
    try:
        schema, packed = _read_within_limits(content, settings)
        for field, column in zip(schema, packed.columns, strict=True):
            if field.name.startswith("__index_level_"):
                continue
            if _is_of_pandas(field):
                cells = pd.read_parquet(io.BytesIO(content), columns=[field.name]).iloc[:, 0]
                column = pa.chunked_array([text_array(list(map(as_text, cells)))])
            elif pa.types.is_nested(field.type):
                nested.add(tidy(field.name))
            elif pa.types.is_dictionary(field.type):
                declared[tidy(field.name)] = "categorical"
            try:
                columns.append((field.name, as_texts(column)))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                warnings.append(
                    f"Column {quoted(field.name)} holds binary data, so it is left out."
                )
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file cannot be read: {error}") from None
    names, lines = [name for name, _ in columns], np.arange(1, len(packed) + 1)
    table = from_columns(names, [cells for _, cells in columns], lines, Layout(format="Parquet"))
    return replace(table, declared=declared, nested=nested, warnings=warnings)


def as_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A duration becomes its seconds, and a list or an object becomes JSON."""
    kind = column.type
    if pa.types.is_boolean(kind):
        column = pc.if_else(column, str(True), str(False))
    elif pa.types.is_duration(kind):
        seconds = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return as_texts(pc.divide(seconds, _PER_SECOND[kind.unit]))
    elif pa.types.is_floating(kind):
        return _numbers_as_texts(column)
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return _objects_as_texts(column)
    return column.cast(pa.string()).fill_null("")


def _numbers_as_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow gives a long whole number an exponent, which would make another id of it."""
    wide = column.cast(pa.float64())
    texts = pc.if_else(pc.is_nan(wide), None, column.cast(pa.string()))
    size = pc.abs(wide)
    long = pc.and_(pc.greater_equal(size, _FIRST_WITH_EXPONENT), pc.less(size, 2.0**63))
    if pc.any(long).as_py():
        long = pc.and_(long, pc.equal(wide, pc.floor(wide)))
        digits = pc.if_else(long, wide, None).cast(pa.int64()).cast(pa.string())
        texts = pc.if_else(long, digits, texts)
    return texts.fill_null("")


def _objects_as_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    item = getattr(column.type, "value_type", None)
    if item is not None and pa.types.is_floating(item):
        # The usual column, of scores or embeddings, without Python's cost for each number.
        lists = column.cast(pa.list_(item)).cast(pa.list_(pa.string()))
        texts = pc.binary_join_element_wise("[", pc.binary_join(lists, ", "), "]", "")
        if (
            texts.null_count == column.null_count
            and not pc.any(pc.match_substring(texts, "n")).as_py()
        ):
            return texts.fill_null("")
    batches = (column[at : at + BATCH_ROWS].to_pylist() for at in range(0, len(column), BATCH_ROWS))
    return pa.chunked_array([text_array(list(map(as_text, b))) for b in batches], pa.string())


def _read_within_limits(content: bytes, settings: Settings) -> tuple[pa.Schema, pa.Table]:
    file = pq.ParquetFile(io.BytesIO(content))
    metadata, leaves = file.metadata, range(file.metadata.num_columns)
    limits.check_shape(metadata.num_rows, len(leaves), settings)
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    limits.check_bytes(sum(group.total_byte_size for group in groups), settings)
    cells = sum(group.column(leaf).num_values for group in groups for leaf in leaves)
    limits.check_bytes(cells * limits.CELL_BYTES, settings)
    # Text stays packed until its size is known: one long value may fill every row.
    paths = [file.schema.column(leaf).path for leaf in leaves]
    packed = pq.ParquetFile(io.BytesIO(content), read_dictionary=paths).read()
    chunks = (chunk for column in packed.columns for chunk in column.chunks)
    limits.check_bytes(sum(map(_unpacked_size, chunks)), settings)
    return file.schema_arrow, packed


def _unpacked_size(cells: pa.Array) -> int:
    if pa.types.is_struct(cells.type):
        names = len(cells) * sum(len(field.name) for field in cells.type)
        return names + sum(map(_unpacked_size, cells.flatten()))
    if pa.types.is_nested(cells.type):
        return _unpacked_size(cells.values)
    if not pa.types.is_dictionary(cells.type):
        return int(cells.nbytes)
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)


def _is_of_pandas(field: pa.Field) -> bool:
    """Whether the column holds periods or intervals, which only pandas can put into words."""
    stated = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    return str(getattr(field.type, "extension_name", stated)).startswith("pandas.")
