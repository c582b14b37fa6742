"""Per-feature histograms by class: the naive Bayes of both the classifier and the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.compiled import kernel, row_kernel
from demur.method.state import Stored

Binning = Literal["equal-width", "quantile"]
Cells = NDArray[np.int32]

MISSING = 0
"""The cell of a missing value. It adds nothing to any class."""

_QUANTILE_SAMPLE = 2**13
_BLOCK = 256
_FEW_EDGES = 128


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

    def counts(self, cells: Cells, truth: Integers, weights: Floats, n_classes: int) -> Floats:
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
    if not isinstance(bins, int | np.integer) or bins < 2:
        raise InputError(f"bins is {bins!r}; it must be a whole number, 2 or more.")


def category_edges(n_categories: int) -> Floats:
    """Edges that give each category's position a bin of its own."""
    return np.arange(0.5, n_categories - 1, dtype=np.float64)


def numeric_edges(values: Floats, bins: int, binning: Binning) -> Floats:
    """Strictly rising inner edges: none for a constant, and otherwise at least one.

    The quantiles of very many values are those of evenly spaced ones, with the two extremes.
    """
    values = values[np.isfinite(values)]
    if not len(values) or (low := values.min()) == (high := values.max()):
        return np.empty(0)
    if binning == "quantile":
        if (step := len(values) // max(_QUANTILE_SAMPLE, 32 * bins)) > 1:
            values = np.append(values[::step], (low, high))
        values.sort()
        return np.asarray(_quantile_edges(values, int(bins)))
    edges = np.unique(low + np.arange(1, bins) * (high / bins - low / bins))
    inside: Floats = edges[(low < edges) & (edges <= high)]
    return inside if len(inside) else np.array([high])


@kernel
def between(lower: float, upper: float) -> float:
    """A midpoint that is above `lower` even when no float lies between the two."""
    middle = lower / 2 + upper / 2
    return middle if middle > lower else upper


@kernel
def _quantile_edges(ordered: Floats, bins: int) -> Floats:
    """An edge that would fall among tied values moves to the nearer inner end of the tie."""
    edges, found, last = np.empty(bins), 0, 0
    for step in range(1, bins):
        first = past = wanted = step * len(ordered) // bins
        while first > 0 and ordered[first - 1] == ordered[wanted]:
            first -= 1
        while past < len(ordered) and ordered[past] == ordered[wanted]:
            past += 1
        use_first = past == len(ordered) or (first > 0 and wanted - first <= past - wanted)
        position = first if use_first else past
        if position > last:
            edges[found] = between(ordered[position - 1], ordered[position])
            found, last = found + 1, position
    return edges[:found].copy()


@register_jitable(inline="always")
def _cell(value: float, feature: int, edges: Floats, starts: Integers) -> int:
    if np.isnan(value):
        return MISSING
    low, high = starts[feature], starts[feature + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if edges[middle] <= value else (low, middle)
    return int(1 + feature + low)


@row_kernel
def _find_cells(values: Floats, edges: Floats, starts: Integers, cells: Cells) -> None:
    """Comparing a block of values with each of a few edges is vectorised; a search is not."""
    block, below = np.empty(_BLOCK), np.empty(_BLOCK, dtype=np.int64)
    for start in range(0, len(values), _BLOCK):
        rows, found = values[start : start + _BLOCK], cells[start : start + _BLOCK]
        for feature in range(values.shape[1]):
            if starts[feature + 1] - starts[feature] > _FEW_EDGES:
                for row in range(len(rows)):
                    found[row, feature] = _cell(rows[row, feature], feature, edges, starts)
                continue
            for row in range(len(rows)):
                block[row], below[row] = rows[row, feature], 1 + feature + starts[feature]
            for edge in edges[starts[feature] : starts[feature + 1]]:
                for row in range(len(rows)):
                    below[row] += edge <= block[row]
            for row in range(len(rows)):
                found[row, feature] = MISSING if np.isnan(block[row]) else below[row]


@row_kernel
def fill_totals(
    totals: Floats, values: Floats, edges: Floats, starts: Integers, table: Floats, offsets: Floats
) -> None:
    """For each row, `offsets` plus the rows of `table` that belong to its cells."""
    for row in range(values.shape[0]):
        for column, offset in enumerate(offsets):
            totals[row, column] = offset
        for feature in range(values.shape[1]):
            cell = _cell(values[row, feature], feature, edges, starts)
            for column in range(table.shape[1]):
                totals[row, column] += table[cell, column]


@kernel
def _count(cells: Cells, truth: Integers, weights: Floats, counts: Floats) -> None:
    for row in range(cells.shape[0]):
        for cell in cells[row]:
            counts[cell, truth[row]] += weights[row]
