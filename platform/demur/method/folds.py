"""Cross-validation folds, as one fold number for each row."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold

from demur.copied_rows import equal_rows, were_copied
from demur.errors import InputError
from demur.method.arrays import Flags, Integers
from demur.method.features import Table, is_table
from demur.method.splits import stratified_folds

CrossValidation: TypeAlias = int | BaseCrossValidator | Iterable[Any] | None

DEFAULT_FOLDS = 5


def fold_numbers(
    cv: CrossValidation,
    strata: Integers,
    random_state: int | None,
    clusters: Integers | None = None,
) -> Integers:
    """Read `cv`: a count of folds, a fold for each row, a splitter, or its splits.

    Counted folds are stratified, or else keep each of the `clusters` whole.
    """
    if len(strata) < 2:
        raise InputError("Cross-validation needs at least 2 rows, but there is 1 sample or none.")
    if _is_counted(cv):
        count = DEFAULT_FOLDS if cv is None else max(int(cv), 1)
        rng = np.random.default_rng(random_state)
        if clusters is None:
            folds = stratified_folds(strata, count, rng)
        else:
            folds = rng.permutation(clusters.max() + 1)[clusters] % count
    else:
        folds = _given(_listed(cv, strata, clusters), len(strata))
    if folds.max() < 1:
        raise InputError("cv must make at least 2 folds.")
    return folds


def read_clusters(groups: ArrayLike | None, rows: int) -> Integers | None:
    """scikit-learn's `groups`, as a number for each set of rows that depend on each other."""
    if groups is None:
        return None
    if np.shape(groups) != (rows,) or pd.isna(np.asarray(groups)).any():
        raise InputError(f"groups must hold one value for each of the {rows} rows, none missing.")
    return pd.factorize(np.asarray(groups))[0].astype(np.int64)


def copies_among(X: Table, y: ArrayLike, cv: CrossValidation) -> Integers | None:
    """The clusters of a table whose rows were copied, unless the caller has made the folds."""
    if not _is_counted(cv) or not is_table(X):
        return None
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X)).infer_objects()
    return equal_rows(frame, y) if np.shape(y) == (len(frame),) and were_copied(frame, y) else None


def refuse_dependent_rows(cv: CrossValidation, groups: ArrayLike | None) -> None:
    """Folds of a caller's own making are a sign of rows that no plain test of errors allows for."""
    plain = _is_counted(cv) or isinstance(cv, KFold | StratifiedKFold)
    if not plain and groups is None:
        raise InputError(
            "max_error needs independent rows, and this cv suggests that they are not. If rows "
            "come in groups, pass groups= too. Nothing can be promised for rows in time order."
        )


def each_fold(folds: Integers) -> Iterator[Flags]:
    for fold in np.flatnonzero(np.bincount(folds)):
        yield folds == fold


def _is_counted(cv: CrossValidation) -> TypeGuard[int | None]:
    return cv is None or isinstance(cv, int | np.integer)


def _listed(
    cv: BaseCrossValidator | Iterable[Any], strata: Integers, clusters: Integers | None
) -> np.ndarray | list[Any]:
    try:
        given = cv.split(strata, strata, clusters) if hasattr(cv, "split") else cv
        return given if isinstance(given, np.ndarray) else list(given)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot make folds from cv={cv!r}: {str(error).rstrip('.')}. Give a number of folds, "
            "each row's fold, or splits such as list(GroupKFold().split(X, y, groups))."
        ) from None


def _given(given: np.ndarray | list[Any], rows: int) -> Integers:
    if len(given) and isinstance(given[0], tuple | list):
        tests = [np.asarray(test) for _, test in given]
        tested = np.concatenate(tests)
        if not np.array_equal(np.sort(tested), np.arange(rows)):
            raise InputError("cv must put each row in exactly one test fold.")
        given = np.repeat(np.arange(len(tests)), list(map(len, tests)))[np.argsort(tested)]
    if np.shape(given) != (rows,):
        raise InputError(f"cv gives {len(given)} fold numbers, but there are {rows} rows.")
    return np.unique(given, return_inverse=True)[1]
