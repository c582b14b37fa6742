"""The inputs that a deployment has logged, as columns to learn from."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from demur.dataset import Column, Dataset
from demur.errors import InputError
from demur.files import kinds
from demur.files.cells import BLANKS, Cells
from demur.files.describing import describe
from demur.files.preview import Layout, Preview
from demur.files.records import from_records
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.outputs.packed import cell_of
from demur.settings import Settings
from demur.values import tidy

Inputs = Sequence[Mapping[str, object]]

_NEARLY_ALL = 0.9


def offered_columns(
    latest: Inputs, known: Sequence[Column], reserved: Collection[str], settings: Settings
) -> list[Column]:
    """The columns that a new model can count on, to judge by the latest cases.

    A `known` column stays, and keeps its kind, while most of them come with it. Any other must
    come with nearly all, look like a feature, and not be `reserved`.
    """
    spelling = {name.casefold(): name for inputs in reversed(latest) for name in inputs}
    times = Counter(name for inputs in latest for name in {name.casefold() for name in inputs})
    offered = [column for column in known if 2 * times[column.name.casefold()] >= len(latest)]
    sent = {key: name for key, name in spelling.items() if times[key] >= _NEARLY_ALL * len(latest)}
    old = {name.casefold() for name in (*reserved, *kinds.LABEL_NAMES, "id")}
    old |= {column.name.casefold() for column in known}
    new = [
        name
        for folded, name in sent.items()
        if old.isdisjoint((folded, cell_of(folded))) and tidy(name) == name != ""
    ]
    if not new:
        return offered
    table = _table(latest, new, settings)
    for name in table.columns:
        try:
            kind, _ = kinds.read_column(_cells(table, name), None, [])
        except InputError:  # Numbers or dates with stray words among them.
            continue
        if kind in ("numeric", "categorical"):
            offered.append(Column(name, kind))
    return offered


def read_inputs(logged: Inputs, columns: Sequence[Column], settings: Settings) -> Dataset:
    """These columns of the cases. A cell that is absent, or should be a number, is missing.

    Nothing is refused, since only the columns that the live model read were ever checked.
    """
    table = _table(logged, [column.name for column in columns], settings)
    values = {}
    for column, name in zip(columns, table.columns, strict=True):
        cells = _cells(table, name)
        if column.kind in ("numeric", "probability"):
            values[column.name] = cells.numbers.values
        else:
            values[column.name] = cells.text(BLANKS if column.kind == "categorical" else [""])
    return Dataset(pd.DataFrame(values), tuple(columns))


def preview_snapshot(dataset: Dataset, name: str, settings: Settings) -> Preview:
    """The preview of a table that came from no file."""
    return describe(dataset, name, Layout(format="Parquet"), settings.max_classes)


def _table(logged: Inputs, names: Sequence[str], settings: Settings) -> Table:
    def record(inputs: Mapping[str, object]) -> dict[str, object]:
        if not all(name in inputs for name in names):
            folded = {name.casefold(): value for name, value in inputs.items()}
            inputs = {name: folded.get(name.casefold()) for name in names} | dict(inputs)
        return {name: inputs[name] for name in names}

    return from_records(enumerate(map(record, logged), 1), Layout(format="records"), settings)


def _cells(table: Table, name: str) -> Cells:
    return Cells(table, name, ReadingSpec(), "point")
