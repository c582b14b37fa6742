"""Decisions as the DataFrame that the library returns."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np
import pandas as pd

from demur.method.arrays import Flags
from demur.method.decision import Decided
from demur.method.features import Table

_NULLABLE = {"i": pd.arrays.IntegerArray, "u": pd.arrays.IntegerArray, "b": pd.arrays.BooleanArray}


def decision_table(decided: Decided, classes: np.ndarray, given: Table) -> pd.DataFrame:
    """The columns `predicted`, `rejected` and `answer`, under the index of the `given` rows."""
    if len(decided.answers) == 1:
        label, rejected = classes[decided.answers.item()], decided.rejected.item()
        table = _one_decision(label, classes.dtype, rejected).copy(deep=False)
    else:
        table = _decisions(classes[decided.answers], decided.rejected, copy=True)
    if isinstance(given, (pd.DataFrame, pd.Series)):
        table.index = given.index
    return table


def _decisions(predicted: np.ndarray, rejected: Flags, *, copy: bool) -> pd.DataFrame:
    # Whole numbers and booleans need a type that can be missing; text has one already.
    nullable = _NULLABLE.get(predicted.dtype.kind)
    answers = nullable(predicted, rejected) if nullable else pd.Series(predicted).mask(rejected)
    return pd.DataFrame(
        {"predicted": predicted, "rejected": rejected, "answer": answers}, copy=copy
    )


@lru_cache(maxsize=2**12)
def _one_decision(label: Hashable, dtype: np.dtype, rejected: bool) -> pd.DataFrame:
    """Building a DataFrame takes far longer than deciding, and one row has few forms.

    Callers get shallow copies. The arrays are read-only, for writes that go round pandas.
    """
    predicted, flags = np.array([label], dtype), np.array([rejected])
    predicted.flags.writeable = flags.flags.writeable = False
    return _decisions(predicted, flags, copy=False)
