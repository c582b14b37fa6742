"""A problem as the kernels read it: in integers throughout, so that ties are exact."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from demur.method.fixed_point import OFFSET_CLIP

MAX_UNITS = 2**29
"""The most units in one row's payoff; the difference of two still fits an int32."""


@dataclass(frozen=True)
class Scale:
    """Turns a subset's total, a whole number from `lowest` to `highest`, into its score."""

    unit: float
    divisor: float
    offset: int
    lowest: int
    highest: int

    def scores(self, totals: NDArray[np.int64]) -> NDArray[np.float64]:
        scores = np.add(totals, self.offset, dtype=np.float64)
        scores *= self.unit
        scores /= self.divisor
        return np.asarray(scores)


@dataclass(frozen=True, eq=False)
class CutTable:
    """Row n is marked when its sum exceeds `cuts[n]`: it then adds `units[n]` to the total and one
    to count number `kinds[n]`. `order` lists the rows so that those alike in both are adjacent.
    """

    terms: NDArray[np.int16]
    cuts: NDArray[np.int32]
    units: NDArray[np.int32]
    kinds: NDArray[np.uint8]
    order: NDArray[np.intp]
    scale: Scale


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Row n adds `payoffs[groups[n], predicted]` to the total and, if right, one to count 0.

    `terms[feature, class, row]` and `priors[class, row]` keep the rows adjacent. `truth` is −1 for
    a novel class. `plain` says that the total is just the number of right rows.
    """

    terms: NDArray[np.int16]
    priors: NDArray[np.int32]
    truth: NDArray[np.int32]
    groups: NDArray[np.intp]
    payoffs: NDArray[np.int32]
    plain: bool
    scale: Scale


Table = CutTable | ClassTable


def whole_units(values: NDArray[np.float64]) -> tuple[NDArray[np.int32], float]:
    """`values` as whole multiples of one unit, and that unit.

    0.85 and −0.65 become 17 and −13 times 0.05, so 13 of one cancel 17 of the other exactly.
    Values that share no such unit are rounded to 1 / MAX_UNITS of the largest.
    """
    distinct = np.unique(np.abs(values))
    largest = float(distinct[-1]) or 1.0
    steps = 1
    while steps < MAX_UNITS:
        multiples = distinct / largest * steps
        uneven = multiples[np.abs(multiples - np.rint(multiples)) > steps * 1e-14]
        if not uneven.size:
            break
        finer = Fraction(uneven[0]).limit_denominator(10**6).denominator
        steps = min(steps * finer, MAX_UNITS) if finer > 1 else MAX_UNITS
    return np.rint(values / largest * steps).astype(np.int32), largest / steps


def gate_table(
    terms: NDArray[np.int16],
    cuts: NDArray[np.int32],
    wrong: NDArray[np.bool_],
    gains: NDArray[np.float64],
) -> CutTable:
    """Marks the rejected rows: count 0 is of the right ones, count 1 of the wrong ones."""
    units, unit = whole_units(gains)
    return _cut_table(terms, cuts, units, wrong.astype(np.uint8), unit, len(gains), offset=0)


def classifier_table(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    truth: NDArray[np.int64],
    costs: NDArray[np.float64] | None,
    weights: NDArray[np.float64] | None,
) -> Table:
    """Count 0 is of the right rows. Two classes need only a cut, which is far faster."""
    n_rows, n_classes = priors.shape
    truth = np.where(truth < n_classes, truth, -1)
    values, groups = _payoffs(truth, n_classes, costs, weights)
    payoffs, unit = whole_units(values)
    divisor = n_rows if weights is None else float(np.sort(weights).sum())
    if n_classes == 2:
        return _two_class_table(terms, priors, truth, payoffs[groups], unit, divisor)
    lowest, highest = payoffs.min(axis=1)[groups].sum(), payoffs.max(axis=1)[groups].sum()
    return ClassTable(
        terms=np.ascontiguousarray(terms.transpose(0, 2, 1)),
        priors=np.ascontiguousarray(priors.T),
        truth=truth.astype(np.int32),
        groups=groups,
        payoffs=np.ascontiguousarray(payoffs),
        plain=costs is None and weights is None,
        scale=Scale(unit, divisor, 0, int(lowest), int(highest)),
    )


def _payoffs(
    truth: NDArray[np.int64],
    n_classes: int,
    costs: NDArray[np.float64] | None,
    weights: NDArray[np.float64] | None,
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """What each prediction is worth to each group of like rows, and each row's group."""
    known = np.eye(n_classes) if costs is None else -costs.T
    novel = np.full(n_classes, 0.0 if costs is None else known.min())
    by_truth = np.vstack([novel, known])
    if weights is None:
        return by_truth, truth + 1
    distinct, weight_numbers = np.unique(weights, return_inverse=True)
    pairs, groups = np.unique(weight_numbers * len(by_truth) + truth + 1, return_inverse=True)
    return distinct[pairs // len(by_truth), None] * by_truth[pairs % len(by_truth)], groups


def _two_class_table(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    truth: NDArray[np.int64],
    payoffs: NDArray[np.int32],
    unit: float,
    divisor: float,
) -> CutTable:
    """Marks the right rows: those whose own class leads, or ties and comes first."""
    first = truth == 0
    sign = np.where(first, 1, -1).astype(np.int16)
    leads = terms[:, :, 0] - terms[:, :, 1]
    leads *= sign
    cuts = np.where(truth < 0, OFFSET_CLIP, (priors[:, 1] - priors[:, 0]) * sign - first)
    units = (payoffs[:, 0] - payoffs[:, 1]) * sign
    all_wrong = int(np.where(first, payoffs[:, 1], payoffs[:, 0]).sum())
    return _cut_table(leads, cuts, units, np.zeros(len(truth), np.uint8), unit, divisor, all_wrong)


def _cut_table(
    terms: NDArray[np.int16],
    cuts: NDArray[np.int32],
    units: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    unit: float,
    divisor: float,
    offset: int,
) -> CutTable:
    lowest, highest = np.minimum(units, 0).sum(), np.maximum(units, 0).sum()
    return CutTable(
        terms=np.ascontiguousarray(terms),
        cuts=np.ascontiguousarray(cuts),
        units=units,
        kinds=kinds,
        order=np.argsort(2 * units.astype(np.int64) + kinds, kind="stable"),
        scale=Scale(unit, divisor, offset, int(lowest), int(highest)),
    )
