"""Erasing rows from a dataset in place, so that its splits and stored decisions still line up."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.columns import find_column, row_moments
from demur.experiment.spec import ExperimentSpec
from demur.method.arrays import Flags

RARE = 5
"""A category of fewer rows than this may name a person."""


def blanked(dataset: Dataset, rows: Flags, specs: Collection[ExperimentSpec]) -> Dataset:
    """Empty these rows, but for what the figures of runs with these specs are worked out from.

    That is a row's label, weight and time. Its group and stream get new names that lead nowhere.
    Once no row is left, times become ranks.
    """
    erased = rows if dataset.erased is None else rows | dataset.erased
    kept = {dataset.label} | _named(dataset, specs, "weight_column")
    times = _named(dataset, specs, "time_column")
    grouping = _named(dataset, specs, "group_column") | _named(dataset, specs, "stream_column")
    columns = {}
    for name in dataset.frame.columns:
        cells = dataset.frame[name]
        if name in times and name not in kept and erased.all():
            ranks = row_moments(dataset, ExperimentSpec(time_column=name))
            columns[name] = pd.Series(ranks, dtype=np.float64)
        elif name in kept | times:
            columns[name] = cells
        else:
            columns[name] = _renamed(cells, rows) if name in grouping else cells.mask(erased)
    return replace(dataset, frame=pd.DataFrame(columns), erased=erased)


def vanished_categories(
    before: Dataset, rows: Flags, specs: Collection[ExperimentSpec], *, only_rare: bool
) -> dict[str, set[str]]:
    """By column, the categories that no other row has. The groups that runs report by stay."""
    found = {}
    for name in set(before.names("categorical")) - _groupings(before, specs):
        counts = before.frame[name][rows].value_counts()
        gone = counts.index[counts < RARE] if only_rare else counts.index
        if values := set(gone).difference(before.frame[name][~rows].unique()):
            found[name] = values
    return found


def lone_groups(before: Dataset, rows: Flags, specs: Collection[ExperimentSpec]) -> set[str]:
    """The columns that runs report by, in which these rows have a group that no other has."""
    return {
        name
        for name in _groupings(before, specs)
        if not before.frame[name][rows].dropna().isin(before.frame[name][~rows]).all()
    }


def _groupings(dataset: Dataset, specs: Collection[ExperimentSpec]) -> set[str]:
    return {find_column(dataset, name) for spec in specs for name in spec.by}


def _named(dataset: Dataset, specs: Collection[ExperimentSpec], field: str) -> set[str]:
    return {find_column(dataset, name) for spec in specs if (name := getattr(spec, field))}


def _renamed(cells: pd.Series, rows: Flags) -> pd.Series:
    """Rows that shared a value get the same new one, which no other row has."""
    codes, _ = pd.factorize(cells[rows])
    first = np.flatnonzero(rows)[np.unique(codes, return_index=True)[1]][codes]
    renamed = cells.copy()
    if cells.dtype.kind == "M":
        renamed[rows] = pd.Timestamp("1700-01-01", tz="UTC") + pd.to_timedelta(first, "s")
    elif pd.api.types.is_numeric_dtype(cells):
        renamed[rows] = -(2.0**52) - first
    else:
        renamed[rows] = [f"(erased {row + 1})" for row in first]
    return renamed
