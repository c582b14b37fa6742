"""A classifier's class probabilities: checked, renormalised, and matched to classes by name."""

from collections.abc import Sequence

import numpy as np

from demur.errors import InputError
from demur.method.arrays import Floats
from demur.method.compiled import row_kernel
from demur.method.features import Table
from demur.outputs.names import patterns
from demur.outputs.scales import TOLERANCE
from demur.values import Spellings

_ROUNDING = 1e-9
_SINGLE_ROUNDING = 1e-6  # That of float32, which is mended without remark.


def read_probabilities(proba: Table) -> tuple[Floats, int]:
    """The probabilities as a new matrix whose rows sum to 1, and how many rows were off."""
    try:
        values = np.array(proba, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The probabilities must be a table of numbers: {error}.") from None
    if values.ndim != 2 or values.shape[1] < 2:
        raise InputError(
            f"The probabilities have the shape {values.shape}. Give one row for each case, and one "
            "column for each of two or more classes."
        )
    refused, renormalised = _renormalise(values)
    if refused >= 0:
        raise InputError(f"Row {refused} of the probabilities {_fault(values[refused])}")
    return values, renormalised


def class_names(columns: Sequence[str]) -> list[list[str]]:
    """The classes that columns may speak for: their names, whole or without a shared affix."""
    cut = [dict(patterns(column)) for column in columns]
    shared = [affixes for affixes in cut[0] if all(affixes in other for other in cut)]
    return [list(columns), *([middles[affixes] for middles in cut] for affixes in shared)]


def class_columns(columns: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Each class's column, if the columns are named after the classes, as `p_oak` and `p1` are."""
    spellings = Spellings(classes)
    for names in class_names(columns):
        matched = list(map(spellings.match, names))
        if len(matched) == len(classes) and set(matched) == set(classes):
            return [matched.index(name) for name in classes]
    return None


def _fault(row: Floats) -> str:
    total = row.sum()
    if not np.isfinite(total):
        return "holds a missing or infinite value."
    if row.min() >= 0 and abs(total - 100) <= 100 * TOLERANCE:
        return f"sums to {total:.6g}. If these are percentages, pass proba / 100."
    if row.min() < 0 or row.max() > 1:
        return (
            "holds a value outside 0 to 1. If these are logits, pass "
            "scipy.special.softmax(logits, axis=1)."
        )
    return (
        f"sums to {total:.6g}, not 1. Give every class a column or, if these are scores, pass "
        "sklearn.preprocessing.normalize(scores, norm='l1')."
    )


@row_kernel
def _renormalise(values: Floats) -> tuple[int, int]:
    """Mend rows in place. Returns the first row past mending (or −1) and the number mended.

    A sum that is off by rounding alone is left, so that reading twice equals reading once.
    """
    mended = 0
    for row in range(values.shape[0]):
        total = 0.0
        for value in values[row]:
            if not value >= 0:
                return row, mended
            total += value
        if abs(total - 1) > TOLERANCE + _ROUNDING:
            return row, mended
        divisor = total if abs(total - 1) > _ROUNDING else 1.0
        mended += abs(total - 1) > _SINGLE_ROUNDING
        for column in range(values.shape[1]):
            values[row, column] = min(values[row, column] / divisor, 1.0)
    return -1, mended
