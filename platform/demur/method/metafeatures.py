"""The sixteen metafeatures: what a row of class probabilities says about its own shape."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.compiled import row_kernel
from demur.method.features import Table
from demur.method.probabilities import read_probabilities

RATIO_CAP = 1e12
"""No ratio is larger, and x / 0 is this. 0 / 0 is 1."""

DEFAULT_Q = 0.1


class Metafeature(NamedTuple):
    """A metafeature's letter in the paper, its name, and the fewest classes that define it."""

    letter: str
    name: str
    least_classes: int


METAFEATURES = (
    Metafeature("A", "entropy", 2),
    Metafeature("B", "share_above_uniform", 2),
    Metafeature("C", "quantile_range", 2),
    Metafeature("D", "total_to_quantile", 2),
    Metafeature("E", "highest", 2),
    Metafeature("F", "margin", 2),
    Metafeature("G", "first_over_second", 2),
    Metafeature("H", "first_over_third", 3),
    Metafeature("I", "second_highest", 2),
    Metafeature("J", "first_over_next_two", 3),
    Metafeature("K", "third_highest", 3),
    Metafeature("L", "top_three_total", 3),
    Metafeature("M", "margin_ratio", 3),
    Metafeature("N", "top_three_over_next_three", 4),
    Metafeature("O", "top_three_entropy", 3),
    Metafeature("P", "entropy_without_highest", 3),
)
NAMES = tuple(metafeature.name for metafeature in METAFEATURES)

_LEAST_CLASSES = np.array([metafeature.least_classes for metafeature in METAFEATURES])
_PUBLISHED = 16
_FEW_CLASSES = 16
_ROUNDING = 1e-12


def metafeatures(proba: Table, q: float = DEFAULT_Q) -> pd.DataFrame:
    """The 16 metafeatures of each row of probabilities, in the paper's order A to P.

    A column is NaN if there are too few classes to define it. C and D use the quantiles `q` and
    1 − `q`. Ratios are capped at 1e12, 0 / 0 is 1, and the entropy of zeros alone is 0.
    """
    if not 0 < q <= 0.5:
        raise InputError(f"q is {q!r}; it must be above 0 and at most 0.5.")
    index = proba.index if isinstance(proba, pd.DataFrame) else None
    values = metafeature_values(read_probabilities(proba)[0], q)
    return pd.DataFrame(values[:, :_PUBLISHED], index=index, columns=list(NAMES[:_PUBLISHED]))


def unusable(values: Floats, n_classes: int) -> dict[str, str]:
    """The metafeatures that a search skips on these rows, each with the reason."""
    low, high = values.min(axis=0), values.max(axis=0)
    reasons = {}
    for index, (_, name, least_classes) in enumerate(METAFEATURES):
        if n_classes < least_classes:
            reasons[name] = f"needs at least {least_classes} classes"
        elif high[index] - low[index] <= _ROUNDING * abs(high[index]):
            reasons[name] = "constant"
        elif n_classes == 2 and name != "highest":
            reasons[name] = "follows from the highest probability when there are two classes"
    return reasons


def metafeature_values(proba: Floats, q: float = DEFAULT_Q) -> Floats:
    return metafeatures_of(presorted(proba), q)


def presorted(proba: Floats) -> Floats:
    """Probabilities as `metafeatures_of` takes them. It sorts short rows itself, and faster."""
    return proba if proba.shape[1] <= _FEW_CLASSES else np.sort(proba)


@row_kernel
def metafeatures_of_answers(proba: Floats, ordered: Floats, answers: Integers) -> Floats:
    """What a gate reads. `highest` and `margin` are those of the answer, whatever its rank."""
    values = metafeatures_of(ordered, DEFAULT_Q)
    for row in range(len(proba)):
        own, highest = proba[row, answers[row]], values[row, 4]
        if own < highest:
            values[row, 4], values[row, 5] = own, own - highest
    return values


@row_kernel
def metafeatures_of(proba: Floats, q: float) -> Floats:
    """The metafeatures of `presorted` probabilities."""
    values = np.empty((len(proba), len(_LEAST_CLASSES)))
    k = proba.shape[1]
    # The allowance keeps 0.1 × 30 = 3.0000000000000004 from rounding up to 4.
    low, high = max(math.ceil(q * k - 1e-9), 1) - 1, math.ceil((1 - q) * k - 1e-9) - 1
    p, top = np.empty(k), np.zeros(6)
    for row in range(len(proba)):
        out = values[row]
        for filled, value in enumerate(proba[row]):
            for place in range(filled if k <= _FEW_CLASSES else 0):
                p[place], value = min(p[place], value), max(p[place], value)
            p[filled] = value
        for rank in range(min(k, 6)):
            top[rank] = p[k - 1 - rank]
        p1, p2, p3 = top[0], top[1], top[2]
        above, to_quantile = 0, 0.0
        for value in p:
            above += value > 1 / k
            to_quantile += value if value <= p[high] else 0.0
        out[0] = _entropy(p)
        out[1] = above / k
        out[2] = p[high] - p[low]
        out[3] = 1.0 if p[high] == p1 else to_quantile
        out[4] = p1
        out[5] = p1 - p2
        out[6] = _ratio(p1, p2)
        out[7] = _ratio(p1, p3)
        out[8] = p2
        out[9] = _ratio(p1, p2 + p3)
        out[10] = p3
        out[11] = 1.0 if top[3] == 0 else p1 + p2 + p3
        out[12] = _ratio(p1 - p2, p2 - p3)
        out[13] = _ratio(p1 + p2 + p3, top[3] + top[4] + top[5])
        out[14] = _entropy(p[max(k - 3, 0) :])
        out[15] = _entropy(p[: k - 1])
        for index, least_classes in enumerate(_LEAST_CLASSES):
            if k < least_classes:
                out[index] = np.nan
    return values


@row_kernel
def _ratio(above: float, below: float) -> float:
    if above >= RATIO_CAP * below:
        return RATIO_CAP if above > 0 else 1.0
    return above / below


@row_kernel
def _entropy(values: Floats) -> float:
    total = entropy = 0.0
    for value in values:
        total += value
    for value in values:
        if 0 < value < total:
            entropy -= value / total * math.log(value / total)
    return entropy / math.log(len(values)) if entropy else 0.0
