"""The prices by which limits enter a gate's fit, as Lagrange multipliers do.

A price on each rejection makes a gate spend the reviewers on the cases that gain most, whichever
class was answered. A price on each accepted error makes it catch cheap mistakes too. The prices
are found for a cut by class on a sample, so that a slower kind of gate is still fitted only once.
"""

from collections.abc import Callable

import numpy as np

from demur.method.arrays import Floats
from demur.method.gates.base import MOST_ROWS, TrainingRows
from demur.method.limits import Limits

_BANDS = 200
_HALVINGS = 14
_MOST_OF_GAIN = 0.9
"""A higher price would leave no case that gains, and so nothing for a gate to learn."""
_DEAREST_ERROR = 50.0


def prices(rows: TrainingRows, limits: Limits) -> tuple[float, float]:
    """The `prices` of these rows: 0 if the utilities alone keep to the limits."""
    rows = rows.at_most(MOST_ROWS)
    capacity = 1.0 if limits.max_rejected is None else limits.max_rejected
    error = 1.0 if limits.max_error is None else limits.max_error
    gains, shares, errors = _by_cut(rows)
    classes, all_errors = np.arange(len(gains)), errors[:, -1].sum()

    def outcome(if_right: float, if_wrong: float) -> tuple[float, float]:
        """The share that the best cuts reject, and by how much the errors pass their limit."""
        best = (gains - if_right * (shares - errors) - if_wrong * errors).argmax(axis=1)
        rejected = shares[classes, best].sum()
        return rejected, all_errors - errors[classes, best].sum() - error * (1 - rejected)

    def on_errors(price: float) -> tuple[float, float]:
        return price * error, price * (error - 1)

    def errors_settled(price: float) -> bool:
        rejected, excess = outcome(*on_errors(price))
        return rejected >= capacity or excess <= 1e-12

    if outcome(0, 0)[0] <= capacity:
        return on_errors(0.0 if errors_settled(0) else _least(errors_settled, _DEAREST_ERROR))
    if not rows.utilities.by_class:
        return 0.0, 0.0  # A price would move the cut, but leave the cases in the same order.
    highest = _MOST_OF_GAIN * rows.gain_table[: rows.n_classes, : rows.n_classes].max()
    price = _least(lambda price: outcome(price, price)[0] <= capacity, highest)
    return price, price


def _by_cut(rows: TrainingRows) -> Floats:
    """The gain, the share rejected and the errors caught, by answer and cut on its confidence."""
    confidence = rows.evidence.confidence
    edges = np.quantile(confidence, np.arange(1, _BANDS) / _BANDS)
    answers = rows.evidence.answers * rows.utilities.by_class
    cells, shape = (
        answers * (_BANDS + 1) + edges.searchsorted(confidence) + 1,
        (answers.max() + 1, _BANDS + 1),
    )
    sums = [
        np.bincount(cells, amounts, np.prod(shape)).reshape(shape)
        for amounts in (rows.gains, rows.weights, rows.weights * rows.wrong)
    ]
    return np.asarray(np.cumsum(sums, axis=2) / rows.weights.sum())


def _least(holds: Callable[[float], bool], highest: float) -> float:
    """The least price up to `highest` at which something holds, by bisection."""
    low, high = 0.0, float(highest)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
