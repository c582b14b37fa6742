"""Linear models as plain arrays, and the standardised columns that they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.method.arrays import Floats, Integers
from demur.method.compiled import row_kernel
from demur.method.state import Stored

LinearArrays = tuple[Floats, Floats]
StandardiserArrays = tuple[Integers, Floats, Floats, Floats]

_MOST_CATEGORIES = 64
MOST_DEVIATIONS = 6.0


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
        return cls(
            np.mean([model.weights for model in models], axis=0),
            np.mean([model.intercepts for model in models], axis=0),
        )

    @property
    def arrays(self) -> LinearArrays:
        return self.weights, self.intercepts

    def margins(self, values: Floats) -> Floats:
        return linear_margins(values, self.arrays)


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

    @property
    def arrays(self) -> StandardiserArrays:
        return self.sources, self.categories, self.centres, self.scales

    def transform(self, values: Floats) -> Floats:
        return standardised(values, self.arrays)


@row_kernel
def softmax(values: Floats) -> None:
    """Turn margins or log-likelihoods into probabilities, in place and row by row."""
    for row in range(values.shape[0]):
        largest, total = -np.inf, 0.0
        for margin in values[row]:
            largest = max(largest, margin)
        for column in range(values.shape[1]):
            values[row, column] = np.exp(values[row, column] - largest)
            total += values[row, column]
        for column in range(values.shape[1]):
            values[row, column] /= total


@row_kernel
def linear_margins(values: Floats, model: LinearArrays) -> Floats:
    """Each margin adds its terms in order. Four at a time, it is stored four times less often."""
    weights, intercepts = model
    margins = np.empty((len(values), len(intercepts)))
    whole = len(weights) - len(weights) % 4
    for row in range(len(values)):
        for output in range(len(intercepts)):
            margins[row, output] = intercepts[output]
        for first in range(0, whole, 4):
            for output in range(len(intercepts)):
                margin = margins[row, output]
                for step in range(4):
                    column = np.uintp(first + step)
                    margin += values[row, column] * weights[column, output]
                margins[row, output] = margin
        for last in range(whole, len(weights)):
            for output in range(len(intercepts)):
                margins[row, output] += values[row, last] * weights[last, output]
    return margins


@row_kernel
def standardised(values: Floats, standardiser: StandardiserArrays) -> Floats:
    sources, categories, centres, scales = standardiser
    columns = np.empty((len(values), len(sources)))
    for row in range(len(values)):
        for column, source in enumerate(sources):
            value = values[row, source]
            if np.isnan(categories[column]):
                z = (value - centres[column]) / scales[column]
                z = 0.0 if np.isnan(z) else min(max(z, -MOST_DEVIATIONS), MOST_DEVIATIONS)
            else:
                z = 1.0 if value == categories[column] else 0.0
            columns[row, column] = z
    return columns
