"""Pooling the members' probabilities: the softmax of a weighted sum of their logarithms."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from demur.method.arrays import Flags, Floats, Integers
from demur.method.classifiers.base import Predictor
from demur.method.classifiers.linear import Standardiser, softmax
from demur.method.compiled import row_kernel
from demur.method.state import Stored

ROWS_AT_ONCE = 8192

_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Member(Stored):
    """It reads the standardised columns or, if it names its `features`, those as they are."""

    tag = "member"

    name: str
    predictor: Predictor
    weight: float
    floor: float
    """Added to each probability, so that no one member can rule a class out."""
    features: Integers | None = None


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """The members know only the classes that had rows, which are the `present` ones."""

    tag = "blend"

    standardiser: Standardiser
    members: tuple[Member, ...]
    present: Integers
    n_classes: int

    def proba(self, values: Floats) -> Floats:
        proba = np.zeros((len(values), self.n_classes))
        for start in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            proba[rows, self.present] = self._pooled(values[rows])
        return proba

    @property
    def shares(self) -> dict[str, float]:
        """Each member's share of the weight, the largest first."""
        total = sum(member.weight for member in self.members)
        ranked = sorted(self.members, key=lambda member: -member.weight)
        return {member.name: member.weight / total for member in ranked}

    def _pooled(self, values: Floats) -> Floats:
        columns = self.standardiser.transform(values)
        pooled = np.zeros((len(values), len(self.present)))
        for member in self.members:
            read = columns if member.features is None else values.take(member.features, axis=1)
            _add_logs(pooled, member.predictor.proba(read), member.weight, member.floor)
        softmax(pooled)
        return pooled


def pool_weights(logs: Floats, actual: Integers, weights: Floats, tolls: Floats) -> Floats:
    """The members' weights, from their out-of-fold `logs` by member, row and class.

    They maximise the likelihood, which also calibrates the blend. A member gets 0 if its share
    would be slight, or if it adds less to the log-likelihood than its toll.
    """
    kept = np.ones(len(logs), dtype=bool)
    best, loss = _most_likely(logs, actual, weights, kept)
    for member in np.flatnonzero(tolls):
        others = kept & (np.arange(len(logs)) != member)
        without, its_loss = _most_likely(logs, actual, weights, others)
        if its_loss - loss < tolls[member]:
            kept, best, loss = others, without, its_loss
    while ((best > 0) & (slight := best < _LEAST_SHARE * best.sum())).any():
        best, _ = _most_likely(logs, actual, weights, ~slight)
    return best


def _most_likely(
    logs: Floats, actual: Integers, weights: Floats, kept: Flags
) -> tuple[Floats, float]:
    """A Gaussian prior around equal weights keeps them finite where no row is wrong."""
    even, of_actual = kept / kept.sum(), logs[:, np.arange(len(actual)), actual] @ weights

    def loss(tried: Floats) -> tuple[float, Floats]:
        margins = np.tensordot(tried, logs, 1)
        highest = margins.max(axis=1)
        odds = np.exp(margins - highest[:, None])
        totals, away = odds.sum(axis=1), tried - even
        expected = np.tensordot(logs, odds * (weights / totals)[:, None], 2)
        value = weights @ (highest + np.log(totals)) - tried @ of_actual + away @ away
        return value, expected - of_actual + 2 * away

    bounds = [(0, None if each else 0) for each in kept]
    found = minimize(loss, even, jac=True, method="L-BFGS-B", bounds=bounds)
    return found.x, float(found.fun)


@row_kernel
def _add_logs(pooled: Floats, proba: Floats, weight: float, floor: float) -> None:
    for row in range(len(pooled)):
        for name in range(pooled.shape[1]):
            pooled[row, name] += weight * np.log(proba[row, name] + floor)
