"""The prices by which limits enter a gate's fit, as Lagrange multipliers do.

A price on each rejection makes a gate spend the reviewers on the cases that gain most, whichever
class was answered. A price on each accepted error makes it catch cheap mistakes too. The prices
are found for a cut by class on a sample, so that a slower kind of gate is still fitted only once.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from demur.method.arrays import Floats
from demur.method.gates.base import MOST_ROWS, TrainingRows
from demur.method.limits import Limits

_BANDS = 200
_HALVINGS = 12
_MOST_OF_GAIN = 0.9
"""A higher price would leave no case that gains, and so nothing for a gate to learn."""
_DEAREST_ERROR = 10.0


def prices(rows: TrainingRows, limits: Limits, tested: int) -> tuple[float, float]:
    """The `prices` of these rows: 0 if the utilities alone keep to the limits.

    So many other rows will be `tested` for the limit on errors, which takes a margin.
    """
    if limits.max_error is None and not rows.utilities.by_class:
        return 0.0, 0.0  # A price would move the cut, but leave the cases in the same order.
    rows = rows.at_most(MOST_ROWS)
    capacity = 1.0 if limits.max_rejected is None else limits.max_rejected
    limit = 1.0 if limits.max_error is None else limits.max_error
    error = _with_margin(limit, limits, tested)
    gains, shares, errors = _by_cut(rows)
    classes, all_errors = np.arange(len(gains)), errors[:, -1].sum()

    def outcome(if_right: float, if_wrong: float) -> tuple[float, float]:
        """The share that the best cuts reject, and the error among the others."""
        best = (gains - if_right * (shares - errors) - if_wrong * errors).argmax(axis=1)
        rejected = shares[classes, best].sum()
        return rejected, (all_errors - errors[classes, best].sum()) / max(1 - rejected, 1e-6)

    def with_capacity(on_errors: float) -> tuple[float, float]:
        """This price on errors, and the least price on rejections that keeps to the capacity."""
        if_right, if_wrong = on_errors * error, on_errors * (error - 1)
        highest = _MOST_OF_GAIN * (most_gain - if_wrong)
        price = _least(lambda p: outcome(if_right + p, if_wrong + p)[0] <= capacity, highest)
        return if_right + price, if_wrong + price

    def error_at(on_errors: float) -> float:
        return outcome(*with_capacity(on_errors))[1]

    most_gain = rows.gain_table[: rows.n_classes, : rows.n_classes].max()
    if not rows.utilities.by_class and outcome(0, 0)[0] > capacity:
        return 0.0, 0.0
    if rows.utilities.by_class and error_at(_DEAREST_ERROR) > limit and most_gain > 0:
        return with_capacity(0.0)  # The limits conflict, so the capacity goes where it gains most.
    return with_capacity(_least(lambda price: error_at(price) <= error, _DEAREST_ERROR))


def _with_margin(error: float, limits: Limits, tested: int) -> float:
    """About the error that passes the test, if half of the rows are accepted.

    Under a capacity, a miss cannot be made up for by rejecting more, so the margin is wider.
    """
    margin = ndtri(limits.confidence) * np.sqrt(2 * error * (1 - error) / tested)
    return float(max(error - margin * (1 if limits.max_rejected is None else 3), error / 2))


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
    if holds(0.0):
        return 0.0
    low, high = 0.0, float(highest)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
