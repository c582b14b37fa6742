"""Tables that arrive as values: JSON records and DataFrames."""

from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from demur.files import limits
from demur.files.preview import Layout
from demur.files.table import BATCH_ROWS, Table, from_columns, text_array
from demur.files.typed import as_texts
from demur.settings import Settings
from demur.values import as_text, tidy


def from_records(
    records: Iterable[tuple[int, Mapping[str, object]]], layout: Layout, settings: Settings
) -> Table:
    chunks: dict[str, list[pa.Array]] = {}
    lines, records, nested = array("q"), iter(records), set()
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
                nested.add(tidy(name))
            parts.append(text_array(list(map(as_text, values))))
    columns = list(map(pa.chunked_array, chunks.values()))
    table = from_columns(list(map(str, chunks)), columns, np.array(lines), layout)
    return replace(table, nested=nested)


def from_frame(frame: pd.DataFrame, settings: Settings) -> Table:
    limits.check_shape(*frame.shape, settings)
    columns = [
        as_texts(pa.chunked_array([pa.array(series)]))
        if series.dtype.kind in "fium"
        else pa.chunked_array([text_array(list(map(as_text, series)))])
        for _, series in frame.items()
    ]
    lines = np.arange(1, len(frame) + 1)
    return from_columns(list(map(str, frame.columns)), columns, lines, Layout(format="DataFrame"))
