"""Boosted trees, fitted by scikit-learn, then stored and evaluated as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from demur.method.arrays import Flags, Floats, Integers
from demur.method.compiled import kernel
from demur.method.histograms import MISSING, Bins, numeric_edges
from demur.method.state import Stored

ForestArrays = tuple[Floats, Integers, NDArray[np.int32], Floats]

_LEAF = -1


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    """Trees whose leaves add up to margins. Tree t starts at node `roots[t]`.

    A node sends a row to `children[node, 0]` if its column is at most `numbers[node]`, and to
    `children[node, 1]` otherwise. At a leaf, the column is −1 and the number is the leaf's value.
    The trees take turns to add to the margins, which start at `intercepts`.
    """

    tag = "forest"

    intercepts: Floats
    roots: Integers
    columns: Integers
    numbers: Floats
    children: Integers
    missing_right: Flags

    @classmethod
    def of(cls, model: HistGradientBoostingClassifier) -> Self:
        """The trees of a model that was fitted to numeric columns."""
        trees = [tree.nodes for stage in model._predictors for tree in stage]
        sizes = [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        nodes = np.concatenate(trees)
        children = np.column_stack([nodes["left"], nodes["right"]])
        return cls(
            intercepts=model._baseline_prediction.ravel().astype(np.float64),
            roots=roots,
            columns=np.where(nodes["is_leaf"], _LEAF, nodes["feature_idx"]),
            numbers=np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"]),
            children=children + np.repeat(roots, sizes)[:, None],
            missing_right=nodes["missing_go_to_left"] == 0,
        )

    @classmethod
    def fit(
        cls, model: HistGradientBoostingClassifier, values: Floats, y: Integers, weights: Floats
    ) -> Self:
        """Fit `model` to binned values, since its own binning of weighted rows is very slow."""
        bins = Bins.of([numeric_edges(column, model.max_bins, "quantile") for column in values.T])
        cells = bins.cells(values)
        binned = np.where((cells == MISSING) & (bins.sizes > 1), np.nan, cells)
        forest = cls.of(model.fit(binned, y, sample_weight=weights))
        numbers = forest.numbers.copy()
        splits = (forest.columns != _LEAF) & (numbers <= cells.max())
        edges = bins.edges[numbers[splits].astype(np.int64) - 1 - forest.columns[splits]]
        numbers[splits] = np.nextafter(edges, -np.inf)
        return replace(forest, numbers=numbers)

    @classmethod
    def constant(cls, margin: float) -> Self:
        """A forest of no trees."""
        none = np.empty(0, dtype=np.int64)
        return cls(np.array([margin]), none, none, np.empty(0), none.reshape(0, 2), none > 0)

    @classmethod
    def mean(cls, forests: Sequence[Self]) -> Self:
        """One forest whose margins are the mean of theirs."""
        starts = np.cumsum([0, *(len(forest.columns) for forest in forests[:-1])])
        placed = list(zip(forests, starts, strict=True))
        columns = np.concatenate([forest.columns for forest in forests])
        numbers = np.concatenate([forest.numbers for forest in forests])
        return cls(
            intercepts=np.mean([forest.intercepts for forest in forests], axis=0),
            roots=np.concatenate([forest.roots + start for forest, start in placed]),
            columns=columns,
            numbers=np.where(columns == _LEAF, numbers / len(forests), numbers),
            children=np.concatenate([forest.children + start for forest, start in placed]),
            missing_right=np.concatenate([forest.missing_right for forest in forests]),
        )

    @cached_property
    def arrays(self) -> ForestArrays:
        """A node's column, and where a low, a high and a missing value go, share a cache line."""
        if_missing = np.where(self.missing_right, self.children[:, 1], self.children[:, 0])
        steps = np.column_stack([self.columns, self.children, if_missing]).astype(np.int32)
        return self.intercepts, self.roots, steps, self.numbers

    def margins(self, values: Floats) -> Floats:
        return forest_margins(values, self.arrays)


@kernel
def forest_margins(values: Floats, forest: ForestArrays) -> Floats:
    """All the trees go down a level together and without a branch, so that their steps overlap."""
    intercepts, roots, steps, numbers = forest
    margins = np.empty((len(values), len(intercepts)))
    nodes, going = np.empty(len(roots), np.uintp), np.empty(len(roots), np.uintp)
    for row in range(len(values)):
        n_going = 0
        for tree, root in enumerate(roots):
            nodes[tree], going[np.uintp(n_going)] = root, tree
            n_going += steps[np.uintp(root), 0] != _LEAF
        while n_going:
            n_went, n_going = n_going, 0
            for place in range(n_went):
                node = nodes[going[place]]
                value = values[row, np.uintp(steps[node, 0])]
                way = 1 + (value > numbers[node]) + 2 * np.isnan(value)
                child = np.uintp(steps[node, np.uintp(way)])
                nodes[going[place]], going[np.uintp(n_going)] = child, going[place]
                n_going += steps[child, 0] != _LEAF
        for output, margin in enumerate(intercepts):
            for tree in range(output, len(roots), len(intercepts)):
                margin += numbers[nodes[np.uintp(tree)]]
            margins[row, output] = margin
    return margins
