"""The columns that a spec names to group, order or weight a dataset's rows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.dataset import OUTPUT_KINDS, Dataset, pick
from demur.errors import InputError
from demur.experiment.spec import ExperimentSpec


def find_column(dataset: Dataset, name: str) -> str:
    """The header of the column named by its header, in any letter case, or by its position."""
    header = pick([column.name for column in dataset.columns], name, "column")
    if header in dataset.names("label", *OUTPUT_KINDS):
        raise InputError(
            f"The column {header!r} holds labels or a model's outputs, so it cannot group, order "
            "or weight the rows. If the label was guessed wrongly, name the right one."
        )
    return header


def feature_names(dataset: Dataset, spec: ExperimentSpec) -> list[str]:
    structural = spec.structural_columns
    return [name for name in dataset.features if name not in structural]


def row_weights(dataset: Dataset, spec: ExperimentSpec) -> NDArray[np.float64] | None:
    if not spec.weight_column:
        return None
    cells = _filled(dataset, spec.weight_column)
    weights = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=np.float64)
    _refuse(cells, ~(np.isfinite(weights) & (weights >= 0)), "a weight is a number, 0 or more")
    return weights


def row_codes(dataset: Dataset, column: str | None) -> NDArray[np.intp]:
    """A number for each row's group or stream. Without a column, all rows share one."""
    if not column:
        return np.zeros(len(dataset), dtype=np.intp)
    return pd.factorize(_filled(dataset, column))[0]


def row_clusters(
    dataset: Dataset, spec: ExperimentSpec, rows: NDArray[np.intp]
) -> NDArray[np.intp] | None:
    """A number for each set of these rows that must stay together, if the spec has such sets."""
    if spec.split == "copies":
        return dataset.copies[rows]
    return row_codes(dataset, spec.group_column)[rows] if spec.group_column else None


def row_moments(dataset: Dataset, spec: ExperimentSpec) -> NDArray[np.intp]:
    """Each row's rank in time; rows of the same moment share a rank."""
    if not spec.time_column:
        return np.arange(len(dataset))
    cells = _filled(dataset, spec.time_column)
    return pd.factorize(_times(cells) if pd.api.types.is_string_dtype(cells) else cells, True)[0]


def _times(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.notna().all():
        return numbers
    dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    _refuse(cells, dates.isna().to_numpy(), "a time is a number or a date such as 2024-12-31")
    return dates


def _filled(dataset: Dataset, column: str) -> pd.Series:
    cells = dataset.frame[column]
    if (empty := np.flatnonzero(cells.isna())).size:
        raise InputError(
            f"Row {empty[0] + 1} has no value in the column {column!r}, which every row needs."
        )
    return cells


def _refuse(cells: pd.Series, faulty: NDArray[np.bool_], rule: str) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        raise InputError(
            f"Row {row + 1} of the column {cells.name!r} holds {str(cells.iloc[row])!r}: {rule}."
        )
