"""The columns that the members read: finite, of a common scale, and with their order kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.method.arrays import Floats
from demur.method.classifiers.linear import Standardiser, StandardiserArrays
from demur.method.compiled import row_kernel

MISSING = -1.0
_MOST_INDICATORS = 256
_TAIL = 0.005
LINEAR_DEVIATIONS = 4.0
LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class SoftStandardiser(Standardiser):
    """Far values are compressed, not clipped, so that trees can still tell them apart.

    The category −1 stands for a missing value.
    """

    tag = "soft-standardiser"

    @classmethod
    def fit(cls, values: Floats, categorical: Sequence[bool]) -> Self:
        """The commonest categories get a column each. A feature with others keeps its codes too."""
        counted = [
            (count, source, category)
            for source in np.flatnonzero(categorical).tolist()
            for category, count in enumerate(np.bincount(_known(values[:, source]).astype(int)))
            if count
        ]
        counted.sort(key=lambda each: -each[0])
        kept, others = counted[:_MOST_INDICATORS], counted[_MOST_INDICATORS:]
        coded = {source for _, source, _ in others}
        columns: list[tuple[float, ...]] = [(*each[1:], 0.0, 1.0) for each in kept]
        for source, column in enumerate(values.T):
            if not categorical[source] or source in coded:
                columns.append((source, np.nan, *_centre_and_scale(_known(column))))
            if np.isnan(column).any():
                columns.append((source, MISSING, 0.0, 1.0))
        sources, categories, centres, scales = np.array(columns).T.copy()
        return cls(sources.astype(np.int64), categories, centres, scales)

    def transform(self, values: Floats) -> Floats:
        return _softly_standardised(values, self.arrays)


def _known(column: Floats) -> Floats:
    return np.asarray(column[np.isfinite(column)].clip(-LARGEST, LARGEST))


def _centre_and_scale(known: Floats) -> tuple[float, float]:
    """The mean and deviation with the tails cut in, so that a stray 999999 squeezes nothing."""
    if len(known):
        ends = (
            np.quantile(known, [_TAIL], method="higher"),
            np.quantile(known, [1 - _TAIL], method="lower"),
        )
        for values in (known.clip(*ends), known):
            if np.ptp(values) and values.std():
                return float(values.mean()), float(values.std())
    return 0.0, np.inf


@row_kernel
def _softly_standardised(values: Floats, standardiser: StandardiserArrays) -> Floats:
    sources, categories, centres, scales = standardiser
    columns = np.empty((len(values), len(sources)))
    for row in range(len(values)):
        for column in range(len(sources)):
            value, category = values[row, sources[column]], categories[column]
            if np.isnan(category):
                z = (value - centres[column]) / scales[column]
                if np.isnan(z):
                    z = 0.0
                elif abs(z) > LINEAR_DEVIATIONS:
                    beyond = min(abs(z), LARGEST) - LINEAR_DEVIATIONS
                    z = np.copysign(LINEAR_DEVIATIONS + np.log1p(beyond), z)
            else:
                z = 1.0 if value == category or (category == MISSING and np.isnan(value)) else 0.0
            columns[row, column] = z
    return columns
