"""Boosted trees, fitted by LightGBM, then stored and evaluated as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from demur.errors import UnavailableError
from demur.method.arrays import Flags, Floats, Integers
from demur.method.compiled import row_kernel
from demur.method.state import Stored

ForestArrays = tuple[Floats, Integers, NDArray[np.int32], Floats]

_LEAF = -1
_REPRODUCIBLY = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    """Trees whose leaves add up to margins. Tree t starts at node `roots[t]`.

    A node sends a row to `children[node, 0]` if its column is at most `numbers[node]`, and to
    `children[node, 1]` otherwise. At a leaf, the column is −1 and the number is the leaf's value.
    Successive trees add to successive margins, which start at `intercepts`.
    """

    tag = "forest"

    intercepts: Floats
    roots: Integers
    columns: Integers
    numbers: Floats
    children: Integers
    missing_right: Flags

    @classmethod
    def fit(
        cls,
        values: Floats,
        y: Integers,
        weights: Floats,
        progress: Callable[[int, int], None] = lambda done, total: None,
        **parameters: float,
    ) -> Self:
        """Fit to classes numbered from 0, under LightGBM's `parameters`."""
        lightgbm, settings = load_lightgbm(), lightgbm_settings(int(y.max()) + 1)
        trees = lightgbm.train(
            settings | parameters,
            lightgbm.Dataset(values, y, weight=weights),
            callbacks=[lambda state: progress(state.iteration, state.end_iteration)],
        ).dump_model()["tree_info"]
        nodes: list[Any] = []
        roots = [_add_node(nodes, tree["tree_structure"]) for tree in trees]
        return cls(
            np.zeros(settings["num_class"]),
            np.array(roots),
            *map(np.array, zip(*nodes, strict=True)),
        )

    @classmethod
    def constant(cls, margin: float) -> Self:
        none = np.empty(0, dtype=np.int64)
        return cls(np.array([margin]), none, none, np.empty(0), none.reshape(0, 2), none > 0)

    @classmethod
    def mean(cls, forests: Sequence[Self]) -> Self:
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

    @cached_property
    def node_values(self) -> Floats:
        """A leaf's value, or the mean of a node's two children, which come after it."""
        values = self.numbers.copy()
        for node in np.flatnonzero(self.columns != _LEAF)[::-1]:
            values[node] = values[self.children[node]].mean()
        return values


def lightgbm_settings(classes: int) -> dict[str, Any]:
    """The objective for this many classes, and what makes a fit reproducible."""
    objective, outputs = ("multiclass", classes) if classes > 2 else ("binary", 1)
    return _REPRODUCIBLY | {"objective": objective, "num_class": outputs}


def load_lightgbm() -> ModuleType:
    """Import LightGBM, which only fitting needs."""
    try:
        return import_module("lightgbm")
    except OSError as error:
        raise UnavailableError(
            f"LightGBM, which fits boosted trees, cannot start: {error}. Install the OpenMP "
            "runtime, as with `apt install libgomp1`."
        ) from error


def _add_node(nodes: list[Any], node: dict[str, Any]) -> int:
    """Append a node of LightGBM's dump, then those below it, and return its position."""
    position = len(nodes)
    nodes.append((_LEAF, float(node.get("leaf_value", 0)), (position, position), False))
    if "split_feature" in node:
        below = node["left_child"], node["right_child"]
        left, right = (child.get("internal_count", child.get("leaf_count")) for child in below)
        # If no training value was missing, a missing one goes the way that most rows went.
        missing_right = not node["default_left"] if node["missing_type"] == "NaN" else right > left
        children = [_add_node(nodes, child) for child in below]
        nodes[position] = node["split_feature"], float(node["threshold"]), children, missing_right
    return position


@row_kernel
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


@row_kernel
def forest_contributions(values: Floats, forest: ForestArrays, node_values: Floats) -> Floats:
    """How far each column moves each row's margin, for a forest that has one margin.

    A step down a tree is credited to the column that it tests (Saabas's method).
    """
    _, roots, steps, numbers = forest
    moved = np.zeros(values.shape)
    for row in range(len(values)):
        for root in roots:
            node = root
            while steps[node, 0] != _LEAF:
                column = steps[node, 0]
                value = values[row, column]
                child = steps[node, 1 + (value > numbers[node]) + 2 * np.isnan(value)]
                moved[row, column] += node_values[child] - node_values[node]
                node = child
    return moved
