"""What a gate is given besides a classifier's outputs: its inputs, and each row's groups."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.method.arrays import Floats
from demur.method.features import Features, Table
from demur.method.given import Given
from demur.method.groups import as_group_frame
from demur.outputs.frames import with_input_parts
from demur.outputs.leaks import find_leaks
from demur.outputs.packed import unpack_frame
from demur.wording import listed


def usable_inputs(X: pd.DataFrame, given: Given, keep: Collection[object]) -> pd.DataFrame | None:
    """A caller's inputs with any vectors unpacked, less those that give the outcome away."""
    X = _with_vectors_unpacked(X)
    if len(X) != len(given.truth) or X.columns.has_duplicates:
        return X  # To be refused.
    leaks = find_leaks(X.loc[:, ~X.columns.isin(keep)], given.truth, given.scored)
    given.notes.extend(
        f"Column {name!r} {fault}, so it is left out. To use it, name it in keep=."
        for name, fault in leaks.items()
    )
    return None if leaks and len(leaks) == X.shape[1] else X.drop(columns=list(leaks))


def encoded_inputs(features: Features | None, X: Table | None, rows: int) -> Floats | None:
    if features is None:
        return None
    if X is None:
        raise InputError("This gate was fitted with the classifier's inputs, so pass X as well.")
    if features.has_parts and isinstance(X, pd.DataFrame):
        X = with_input_parts(X, features.names)
    if len(inputs := features.encode(X)) != rows:
        raise InputError(f"X has {len(inputs)} rows, but the probabilities have {rows}.")
    return inputs


def encoded_groups(columns: Features | None, by: Table | None, rows: int) -> Floats | None:
    if columns is None:
        return None
    if by is None:
        raise InputError(
            f"This gate keeps its limits within each group of {listed(columns.names)}, so pass "
            "by= as well."
        )
    frame = as_group_frame(by, columns.names)
    if len(frame) != rows:
        raise InputError(f"by must hold the group of each of the {rows} rows, as X['sex'] does.")
    if lacking := set(columns.names).difference(map(str, frame.columns)):
        raise InputError(f"by lacks the columns {listed(sorted(lacking))}.")
    return columns.encode(frame)


def _with_vectors_unpacked(X: pd.DataFrame) -> pd.DataFrame:
    first = dict(zip(X.columns, X.iloc[0], strict=True)) if len(X) else {}
    vectors = [name for name, cell in first.items() if isinstance(cell, list | np.ndarray)]
    return unpack_frame(X.rename(columns=str), map(str, vectors)) if vectors else X
