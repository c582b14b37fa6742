"""Per-feature histograms by class: the naive Bayes of both the classifier and the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.state import Stored

Binning = Literal["equal-width", "quantile"]
Cells = NDArray[np.int32]

MISSING = 0
"""The cell of a missing value. It adds nothing to any class."""


@dataclass(frozen=True, eq=False)
class Bins(Stored):
    """The bins of several features. Each bin of each feature is a *cell*, numbered from 1.

    Feature f has the inner edges `edges[starts[f]:starts[f + 1]]`. A value on an edge belongs to
    the bin above it, and a value outside the training range to the end bin.
    """

    tag = "bins"

    edges: Floats
    starts: Integers

    @classmethod
    def of(cls, edges: Sequence[Floats]) -> Self:
        """Join the inner edges of each feature."""
        return cls(np.concatenate([np.empty(0), *edges]), np.cumsum([0, *map(len, edges)]))

    @property
    def sizes(self) -> Integers:
        """How many bins each feature really has, which ties can make fewer than were asked for."""
        return np.diff(self.starts) + 1

    def cells(self, values: Floats) -> Cells:
        """The cell of each value, by row and feature."""
        cells = np.empty(values.shape, dtype=np.int32)
        _find_cells(values, self.edges, self.starts, cells)
        return cells

    def totals(self, values: Floats, table: Floats, offsets: Floats) -> Floats:
        """For each row, `offsets` plus the rows of `table` that belong to its cells."""
        totals = np.empty((len(values), len(offsets)))
        _add_cells(values, self.edges, self.starts, table, offsets, totals)
        return totals

    def counts(self, cells: Cells, truth: Integers, weights: Floats, n_classes: int) -> Floats:
        """The weight of each class in each cell."""
        counts = np.zeros((1 + self.sizes.sum(), n_classes))
        _count(cells, truth, weights, counts)
        return counts

    def spans(self) -> list[slice]:
        """The cells of each feature."""
        ends = 1 + np.cumsum(self.sizes)
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    def log_likelihoods(
        self, counts: Floats, smoothing: float, categorical: Sequence[bool] = ()
    ) -> Floats:
        """The smoothed log P(cell | class). A category with no count is unseen, and adds 0."""
        table = np.zeros_like(counts)
        for feature, span in enumerate(self.spans()):
            cells = np.arange(span.start, span.stop)
            if categorical and categorical[feature]:
                cells = cells[counts[span].any(axis=1)]
            smoothed = counts[cells] + smoothing
            table[cells] = np.log(smoothed / smoothed.sum(axis=0))
        return table


def check_bins(bins: object) -> None:
    """Refuse a bin count that could not tell two values apart."""
    if not isinstance(bins, int | np.integer) or bins < 2:
        raise InputError(f"bins is {bins!r}; it must be a whole number, 2 or more.")


def category_edges(n_categories: int) -> Floats:
    """Edges that give each category's position a bin of its own."""
    return np.arange(n_categories - 1) + 0.5


def numeric_edges(values: Floats, bins: int, binning: Binning) -> Floats:
    """Strictly rising inner edges: none for a constant, and otherwise at least one."""
    values = values[np.isfinite(values)]
    if not len(values) or (low := values.min()) == (high := values.max()):
        return np.empty(0)
    if binning == "quantile":
        return _quantile_edges(np.sort(values), bins)
    edges = np.unique(low + np.arange(1, bins) * (high / bins - low / bins))
    inside: Floats = edges[(low < edges) & (edges <= high)]
    return inside if len(inside) else np.array([high])


def between(lower: Floats, upper: Floats) -> Floats:
    """Midpoints that are above `lower` even when no float lies between the two."""
    middle = lower / 2 + upper / 2
    return np.where(middle > lower, middle, upper)


def _quantile_edges(ordered: Floats, bins: int) -> Floats:
    """An edge that would fall among tied values moves to the nearer inner end of the tie."""
    wanted = np.arange(1, bins) * len(ordered) // bins
    first = np.searchsorted(ordered, ordered[wanted], side="left")
    past = np.searchsorted(ordered, ordered[wanted], side="right")
    use_first = (past == len(ordered)) | ((first > 0) & (wanted - first <= past - wanted))
    positions = np.unique(np.where(use_first, first, past))
    return between(ordered[positions - 1], ordered[positions])


@njit(cache=True, nogil=True, inline="always")
def _cell(value: float, feature: int, edges: Floats, starts: Integers) -> int:
    if np.isnan(value):
        return MISSING
    # A binary search without branches on the data, which a processor could not predict.
    position, left = starts[feature], starts[feature + 1] - starts[feature]
    while left > 0:
        half = (left + 1) // 2
        position += half * (edges[position + half - 1] <= value)
        left -= half
    return int(1 + feature + position)


@njit(cache=True, nogil=True)
def _find_cells(values: Floats, edges: Floats, starts: Integers, cells: Cells) -> None:
    for row in range(values.shape[0]):
        for feature in range(values.shape[1]):
            cells[row, feature] = _cell(values[row, feature], feature, edges, starts)


@njit(cache=True, nogil=True)
def _add_cells(
    values: Floats, edges: Floats, starts: Integers, table: Floats, offsets: Floats, totals: Floats
) -> None:
    for row in range(values.shape[0]):
        for column, offset in enumerate(offsets):
            totals[row, column] = offset
        for feature in range(values.shape[1]):
            cell = _cell(values[row, feature], feature, edges, starts)
            for column in range(table.shape[1]):
                totals[row, column] += table[cell, column]


@njit(cache=True, nogil=True)
def _count(cells: Cells, truth: Integers, weights: Floats, counts: Floats) -> None:
    for row in range(cells.shape[0]):
        for cell in cells[row]:
            counts[cell, truth[row]] += weights[row]
