"""Cases for a model to answer, and the true labels that arrive for them later."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from demur.dataset import Column
from demur.errors import InputError
from demur.files.cells import Cells, decimal_mark
from demur.files.export import unguarded
from demur.files.formats import read_table
from demur.files.outputs import read_outputs
from demur.files.records import from_frame
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.files.unpacking import unpacked
from demur.outputs.frames import check_lengths, may_be_absent, other_scores, packed_cells
from demur.outputs.packed import cell_of
from demur.outputs.shape import Outputs
from demur.settings import Settings
from demur.wording import counted, listed, option, quoted

Source = Path | bytes | pd.DataFrame


@dataclass(frozen=True)
class CaseTable:
    frame: pd.DataFrame
    """The model's columns, under its names and in its order, typed as in a `Dataset`."""
    ids: list[str] | None
    extras: pd.DataFrame
    """Those of the optional columns that are present."""
    others: dict[str, pa.ChunkedArray]
    """The text of every column that was not asked for."""
    warnings: list[str]


@dataclass(frozen=True)
class Labels:
    pairs: list[tuple[str, str]]
    """Each case's id and its label, in the file's order."""
    warnings: list[str]


def read_cases(
    source: Source,
    columns: Sequence[Column],
    settings: Settings,
    spec: ReadingSpec | None = None,
    *,
    outputs: Outputs | None = None,
    id_column: str | None = None,
    texts: Collection[str] = (),
    times: Collection[str] = (),
) -> CaseTable:
    """Read a model's `columns`, which include any `outputs`, matched by name in any order.

    `texts` and `times` name optional columns, read as text and as UTC timestamps.
    """
    spec = spec or ReadingSpec()
    names = [column.name for column in columns]
    expected = [name for name in (id_column, *map(cell_of, names), *names) if name]
    table = _open(source, spec, settings, [name for name in expected if not name.isdigit()])
    kept = set(filter(None, map(table.match, (*names, *texts, id_column or ""))))
    packed = packed_cells(names, table.columns)
    table = unpacked(table, settings, forced=packed, kept=kept, strict=False)
    check_lengths(names, outputs, table.columns, packed)
    decimal = decimal_mark(table, spec)
    strangers = other_scores(outputs, table.columns) if outputs else []
    cells = {
        name: Cells(table, match, spec, decimal)
        for name in (*names, *strangers, *texts, *times)
        if (match := table.match(name)) is not None
    }
    absent = may_be_absent(names, outputs, table.columns)
    _require(table, [name for name in names if name not in absent])

    warnings = list(table.warnings)
    advice = f"Mend the cell, or list its text under {option('missing')}."
    values = read_outputs(outputs, table, cells, spec.scale, warnings) if outputs else {}
    for column in columns:
        if (found := cells.get(column.name)) is None:
            values.setdefault(column.name, pd.Series(np.nan, range(len(table))))
        elif column.kind == "numeric":
            values[column.name] = found.whole(found.numbers, "number", advice)
        elif column.kind == "categorical":
            values[column.name] = found.text()
    extras = {name: cells[name].text(missing=[""]) for name in texts if name in cells}
    for name in times:
        if name in cells:
            extras[name] = cells[name].whole(cells[name].dates, "date", "Write it as 2024-01-31.")
    used = {found.name for found in cells.values()} | {id_column and table.find(id_column)}
    return CaseTable(
        frame=pd.DataFrame({name: values[name] for name in names}),
        ids=_ids(table, table.find(id_column)) if id_column else None,
        extras=pd.DataFrame(extras, index=pd.RangeIndex(len(table))),
        others={
            name: _respelled(Cells(table, name, spec, decimal))
            for name in table.columns
            if name not in used
        },
        warnings=warnings,
    )


def read_labels(source: Source, settings: Settings, spec: ReadingSpec | None = None) -> Labels:
    """Read the columns `id` and `label`. A row with no label yet is left out."""
    spec = spec or ReadingSpec()
    table = _open(source, spec, settings, ["id", "label"])
    _require(table, ["id"] if spec.label else ["id", "label"])
    labels = Cells(table, table.find(spec.label or "label"), spec, None).text(missing=[""])
    present = labels.notna().to_numpy()
    warnings = list(table.warnings)
    if absent := int((~present).sum()):
        warnings.append(f"Left out {counted(absent, 'row')} with no label.")
    ids = _ids(table.keep(present), table.find("id"))
    pairs = list(zip(ids, labels[present].tolist(), strict=True))
    if table.layout.header is not None:  # The file may have started as an export of predictions.
        pairs = [(unguarded(case), unguarded(label)) for case, label in pairs]
    return Labels(pairs, warnings)


def _respelled(cells: Cells) -> pa.ChunkedArray:
    """The cells as typed, except numbers such as 1,5, whose meaning depends on their file."""
    with suppress(InputError):
        if not cells.numbers.strays.any():
            unusual = "[^-+0-9]" if cells.decimal == "comma" else "[^-+.0-9eE]"
            numbers = pa.array(cells.numbers.values, from_pandas=True).cast(pa.string())
            local = pc.and_(pc.match_substring_regex(cells.raw, unusual), numbers.is_valid())
            return pc.if_else(local, numbers, cells.raw)
    return cells.raw


def _open(source: Source, spec: ReadingSpec, settings: Settings, expected: list[str]) -> Table:
    if isinstance(source, pd.DataFrame):
        return from_frame(source, settings)
    return read_table(source, spec, settings, expected)


def _require(table: Table, names: list[str]) -> None:
    # One column cannot stand for two names that differ in letter case alone.
    exact = table.columns.keys() & set(names)
    if lacking := [n for n in names if n not in exact and table.match(n) in (None, *exact)]:
        raise InputError(
            f"Columns that are needed but missing: {listed(lacking)}. "
            f"The columns given are {listed(table.columns)}."
        )


def _ids(table: Table, name: str) -> list[str]:
    row = pc.index(table.columns[name], "").as_py()
    if row >= 0:
        raise InputError(f"Column {quoted(name)} has no id in {table.place(row)}. Give it one.")
    return list(table.columns[name].to_pylist())
