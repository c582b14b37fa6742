"""The preview of a dataset: what each column holds, and what is unusual about it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from demur.dataset import INPUT_KINDS, Column, Dataset
from demur.files.preview import ColumnPreview, Layout, Preview
from demur.outputs.summary import summarise
from demur.values import as_text
from demur.wording import listed

FIRST_ROWS = 10


def describe(
    dataset: Dataset,
    name: str,
    layout: Layout,
    most_classes: int,
    warnings: Sequence[str] = (),
    first_rows: Sequence[Sequence[str]] = (),
) -> Preview:
    """`first_rows` are the cells as the file has them, if the dataset came from one."""
    frame, label = dataset.frame, next(iter(dataset.names("label")), None)
    columns = [_describe(column, frame[column.name]) for column in dataset.columns]
    repeated = _repeated_rows(frame, dataset.names(*INPUT_KINDS, "label"))
    counts = frame[label].value_counts()[:most_classes].sort_index() if label else pd.Series()
    features, remarks = set(dataset.features), []
    if rare := sorted(counts.index[counts < 5]):
        remarks.append(f"Classes with fewer than 5 rows: {listed(rare)}.")
    if constant := [c.name for c in columns if c.name in features and c.distinct == 1]:
        remarks.append(f"Columns that hold only one value: {listed(constant)}.")
    if repeated:
        remarks.append(f"Rows that repeat an earlier row: {repeated:,}.")
    first = first_rows or frame[:FIRST_ROWS].map(as_text).to_numpy().tolist()
    return Preview(
        name=name,
        rows=len(frame),
        found=summarise(dataset.outputs, frame, dataset.labels)
        if dataset.outputs and len(frame)
        else None,
        label=label,
        classes={str(name): int(count) for name, count in counts.items()},
        columns=columns,
        repeated_rows=repeated,
        warnings=[*warnings, *remarks],
        first_rows=[[text[:200] or None for text in row] for row in first],
        layout=layout,
    )


def _repeated_rows(frame: pd.DataFrame, names: list[str]) -> int:
    if not names:
        return 0
    hashes = pd.util.hash_pandas_object(frame[names], index=False)
    return len(frame) - _distinct(hashes)


def _distinct(values: pd.Series) -> int:
    if values.dtype.kind not in "fu":
        return values.nunique()
    ordered = np.sort(values.dropna())  # Several times faster than hashing a million numbers.
    return int((ordered[1:] != ordered[:-1]).sum()) + bool(len(ordered))


def _describe(column: Column, values: pd.Series) -> ColumnPreview:
    preview = ColumnPreview(
        name=column.name, kind=column.kind, missing=column.missing, distinct=_distinct(values)
    )
    if preview.distinct and values.dtype.kind == "f":
        preview.low, preview.high = float(values.min()), float(values.max())
    elif preview.distinct and values.dtype.kind == "M":
        preview.low, preview.high = values.min().isoformat(), values.max().isoformat()
    return preview
