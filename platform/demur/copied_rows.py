"""Telling rows that were copied, as by oversampling or a join, from cases that are merely alike.

A row whose copy was fitted to is not unseen, so copies must stay on one side of every split.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

MOSTLY_DISTINCT = 0.9
"""Where this share of rows differ, two equal ones are seldom different cases."""

_FEWEST_DISTINCT = 100
_FEWEST_REPEATED, _SHARE_REPEATED = 5, 1 / 3
_SHARE_TOLD_APART = 2 / 3
_SHARE_OF_ONE_LABEL = 0.95


def equal_rows(inputs: pd.DataFrame, labels: ArrayLike) -> NDArray[np.intp]:
    """A number for each row, which rows share if they have the same inputs and label."""
    return _numbered(_as_numbers(inputs, labels))


def were_copied(inputs: pd.DataFrame, labels: ArrayLike) -> bool:
    """Whether many of a class's rows are repeated, and could not be equal by chance."""
    numbers = inputs.iloc[:, [dtype.kind in "biuf" for dtype in inputs.dtypes]]
    if numbers.shape[1] < 2 or len(inputs) < _FEWEST_DISTINCT:
        return False
    if len(inputs) - len(np.unique(_numbered(numbers))) < _FEWEST_REPEATED:
        return False
    sizes = _as_numbers(inputs, labels).value_counts(sort=False)
    repeated = (sizes > 1).groupby("label").agg(["sum", "mean"])
    is_copied = (repeated["sum"] >= _FEWEST_REPEATED) & (repeated["mean"] >= _SHARE_REPEATED)
    if len(sizes) < _FEWEST_DISTINCT or not is_copied.any():
        return False
    # Different cases that are equal by chance often differ in their labels. And far more of them
    # would then be equal in half of the columns alone.
    alike = sizes.groupby("inputs").agg(["sum", "size"])
    of_one_label = (alike["size"][alike["sum"] > 1] == 1).mean()
    told_apart = max(_numbered(numbers.iloc[:, half::2]).max() + 1 for half in (0, 1))
    return bool(
        of_one_label >= _SHARE_OF_ONE_LABEL and told_apart >= _SHARE_TOLD_APART * len(alike)
    )


def _as_numbers(inputs: pd.DataFrame, labels: ArrayLike) -> pd.DataFrame:
    return pd.DataFrame({"inputs": _numbered(inputs), "label": pd.factorize(np.asarray(labels))[0]})


def _numbered(frame: pd.DataFrame) -> NDArray[np.intp]:
    columns = pd.DataFrame(dict(enumerate(_hashable(cells) for _, cells in frame.items())))
    return pd.factorize(pd.util.hash_pandas_object(columns, index=False))[0]


def _hashable(cells: pd.Series) -> ArrayLike:
    """A caller's table may hold anything, such as lists or images."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    return cells.array if cells.dtype == "str" else list(map(repr, cells.tolist()))
