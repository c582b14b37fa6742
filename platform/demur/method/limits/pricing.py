"""The prices by which limits enter a gate's fit, as Lagrange multipliers do.

A price on each rejection makes a gate spend the reviewers on the cases that gain most, whichever
class was answered. A price on each accepted error makes it catch cheap mistakes too. The prices
are found for a cut by class on a sample, so that a slower kind of gate is still fitted only once.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import ndtri

from demur.method.answering import answer_fitter
from demur.method.arrays import Floats
from demur.method.decision import AnswerRule, Evidence
from demur.method.gates.base import MOST_ROWS, TrainingRows
from demur.method.limits.cuts import cut_for_share
from demur.method.limits.terms import Limits

_BANDS = 200
_HALVINGS = 12
_MOST_OF_GAIN = 0.9
"""A higher price would leave no case that gains, and so nothing for a gate to learn."""
_DEAREST_ERROR = 10.0
_SPARE_CAPACITY = 0.12
_ANSWER_PRICES = (0.0, 0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 10.0)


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

    def on_errors(price: float) -> tuple[float, float]:
        return price * error, price * (error - 1)

    def with_capacity(if_right: float, if_wrong: float) -> tuple[float, float]:
        """These prices, with the least price on rejections that keeps to the capacity."""
        most_gain = rows.gain_table[: rows.n_classes, : rows.n_classes].max() - if_wrong
        highest = _MOST_OF_GAIN * max(most_gain, 0)
        price = _least(lambda p: outcome(if_right + p, if_wrong + p)[0] <= capacity, highest)
        return if_right + price, if_wrong + price

    if limits.max_error is None:
        return with_capacity(0.0, 0.0)
    cheapest = on_errors(_least(lambda p: outcome(*on_errors(p))[1] <= error, _DEAREST_ERROR))
    if limits.max_rejected is None or outcome(*cheapest)[0] + _SPARE_CAPACITY <= capacity:
        return cheapest
    # With little to spare, the reviews go where errors are likeliest, so that both limits may hold.
    safest = with_capacity(*on_errors(_DEAREST_ERROR))
    in_conflict = rows.utilities.by_class and outcome(*safest)[1] > limit
    return with_capacity(0.0, 0.0) if in_conflict else safest


def answer_rule(rows: TrainingRows, limits: Limits, tested: int) -> tuple[AnswerRule, float]:
    """The cheapest answers that leave few enough errors for the reviewers, with the price on errors
    that gives them. If no answers do, they are the cheapest of all."""
    proba, worth = rows.evidence.probabilities, rows.utilities.table(rows.classes)[0]
    fit = answer_fitter(proba, rows.actual, rows.weights)
    if limits.max_error is None or limits.max_rejected is None:
        return fit(worth), 0.0

    @cache
    def at(price: float) -> tuple[AnswerRule, float]:
        rule = fit(worth + price * np.eye(len(worth)))
        evidence = Evidence(proba, rule.answers(proba))
        doubt, wrong = -evidence.confidence, evidence.answers != rows.actual
        kept = rows.weights * (doubt <= cut_for_share(doubt, rows.weights, capacity))
        return rule, float(kept @ wrong / (kept.sum() or 1))

    capacity, dearest = limits.max_rejected, _ANSWER_PRICES[-1]
    error = _with_margin(limits.max_error, limits, tested / 4)
    if at(0.0)[1] <= error or at(dearest)[1] > limits.max_error:
        return at(0.0)[0], 0.0
    price = next((price for price in _ANSWER_PRICES if at(price)[1] <= error), dearest)
    return at(price)[0], price


def _with_margin(error: float, limits: Limits, tested: float) -> float:
    """About the error that passes the test, if half of the rows are accepted."""
    margin = ndtri(limits.confidence) * np.sqrt(2 * error * (1 - error) / tested)
    return float(max(error - margin, error / 2))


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
