"""Linear models as plain arrays, and the standardised columns that they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from demur.method.arrays import Floats, Integers
from demur.method.state import Stored

_MOST_CATEGORIES = 64
_MOST_DEVIATIONS = 6.0


@dataclass(frozen=True, eq=False)
class Linear(Stored):
    """Margins that are `intercepts + values @ weights`.

    The sum runs in one fixed order, unlike a matrix product, so that a row gets the same margin
    alone as in any batch.
    """

    tag = "linear"

    weights: Floats
    intercepts: Floats

    @classmethod
    def mean(cls, models: Sequence[Self]) -> Self:
        """One model whose margins are the mean of theirs."""
        return cls(
            np.mean([model.weights for model in models], axis=0),
            np.mean([model.intercepts for model in models], axis=0),
        )

    def margins(self, values: Floats) -> Floats:
        margins = np.empty((len(values), len(self.intercepts)))
        _weighted_sums(values, self.weights, self.intercepts, margins)
        return margins


@dataclass(frozen=True, eq=False)
class Standardiser(Stored):
    """Turns encoded features into finite columns of a common scale.

    Output column j reads feature `sources[j]`. Where `categories[j]` is NaN it is a number, less
    its centre, over its scale and clipped; otherwise it is 1 for that category. Missing gives 0.
    """

    tag = "standardiser"

    sources: Integers
    categories: Floats
    centres: Floats
    scales: Floats

    @classmethod
    def fit(cls, values: Floats, categorical: Sequence[bool]) -> Self:
        """Only the commonest categories of a column are kept."""
        columns = []
        for source, column in enumerate(values.T):
            known = column[np.isfinite(column)]
            if categorical[source]:
                counts = np.bincount(known.astype(np.int64))
                common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
                columns += [(source, category, 0.0, 1.0) for category in common]
            elif len(known) and known.min() < known.max():
                columns.append((source, np.nan, known.mean(), known.std() or 1.0))
            else:
                columns.append((source, np.nan, 0.0, np.inf))
        sources, categories, centres, scales = np.array(columns).reshape(-1, 4).T.copy()
        return cls(sources.astype(np.int64), categories, centres, scales)

    def transform(self, values: Floats) -> Floats:
        columns = np.empty((len(values), len(self.sources)))
        _standardise(values, self.sources, self.categories, self.centres, self.scales, columns)
        return columns


@njit(cache=True, nogil=True)
def softmax(margins: Floats) -> Floats:
    """Probabilities from margins or log-likelihoods, row by row."""
    proba = np.empty(margins.shape)
    for row in range(margins.shape[0]):
        largest, total = -np.inf, 0.0
        for margin in margins[row]:
            largest = max(largest, margin)
        for column in range(margins.shape[1]):
            proba[row, column] = np.exp(margins[row, column] - largest)
            total += proba[row, column]
        for column in range(margins.shape[1]):
            proba[row, column] /= total
    return proba


@njit(cache=True, nogil=True)
def _weighted_sums(values: Floats, weights: Floats, intercepts: Floats, margins: Floats) -> None:
    for row in range(values.shape[0]):
        for output in range(len(intercepts)):
            margins[row, output] = intercepts[output]
        for column in range(values.shape[1]):
            value = values[row, column]
            for output in range(len(intercepts)):
                margins[row, output] += value * weights[column, output]


@njit(cache=True, nogil=True)
def _standardise(
    values: Floats,
    sources: Integers,
    categories: Floats,
    centres: Floats,
    scales: Floats,
    columns: Floats,
) -> None:
    for row in range(values.shape[0]):
        for column, source in enumerate(sources):
            value = values[row, source]
            if np.isnan(categories[column]):
                z = (value - centres[column]) / scales[column]
                z = 0.0 if np.isnan(z) else min(max(z, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
            else:
                z = 1.0 if value == categories[column] else 0.0
            columns[row, column] = z
