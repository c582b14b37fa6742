"""Extremely randomised trees, grown by scikit-learn, then stored and evaluated as plain arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from demur.method.arrays import Floats
from demur.method.blending.member import Sample
from demur.method.classifiers.base import Predictor
from demur.method.compiled import row_kernel

Indices = NDArray[np.int32]
Singles = NDArray[np.float32]

_TREES = 64
_MOST_LEAVES = 16_000
_LEAF = -1


@dataclass(frozen=True, eq=False)
class ExtraTrees(Predictor):
    """Trees whose nodes lie in depth-first order. Tree t starts at node `roots[t]`.

    A row goes on to the next node if its column is at most the node's `numbers`, and otherwise
    `jumps` further. At a leaf, the column is −1 − a class and the number is that class's share. A
    leaf of several classes takes several nodes, and each `jumps` by 1 if another follows.
    """

    tag = "extra-trees"

    roots: Indices
    columns: Indices
    numbers: Singles
    jumps: Indices
    n_classes: int

    @classmethod
    def of(cls, trees: Sequence[ExtraTreeClassifier], n_classes: int) -> Self:
        columns, numbers, jumps = zip(*map(_nodes, trees), strict=True)
        return cls(
            np.cumsum([0, *map(len, columns[:-1])], dtype=np.int32),
            np.concatenate(columns, dtype=np.int32),
            np.concatenate(numbers, dtype=np.float32),
            np.concatenate(jumps, dtype=np.int32),
            n_classes,
        )

    def proba(self, values: Floats) -> Floats:
        return _votes(values, self.roots, self.columns, self.numbers, self.jumps, self.n_classes)


def fit_extra_trees(sample: Sample) -> ExtraTrees:
    """With many rows the leaves grow, so that the model's file does not."""
    columns, width = np.asfortranarray(sample.columns, np.float32), sample.columns.shape[1]
    tried = math.ceil(np.clip(width / 3, math.sqrt(width), 2 * math.sqrt(width)))
    least = math.ceil(len(sample) / _MOST_LEAVES)
    with config_context(skip_parameter_validation=True):
        trees = [
            ExtraTreeClassifier(max_features=tried, min_samples_leaf=least, random_state=seed).fit(
                columns, sample.actual, sample.weights, check_input=False
            )
            for seed in np.random.default_rng(sample.seed).integers(2**31, size=_TREES).tolist()
        ]
    return ExtraTrees.of(trees, sample.n_classes)


def _nodes(grown: ExtraTreeClassifier) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tree = grown.tree_
    splits, shares = tree.children_left >= 0, tree.value[:, 0]
    voting = (shares > 0) & ~splits[:, None]
    voting[splits, 0] = True
    node, position = voting.nonzero()
    starts, splitting = np.searchsorted(node, np.arange(len(splits))), splits[node]
    return (
        np.where(splitting, tree.feature[node], _LEAF - grown.classes_[position]),
        np.where(splitting, tree.threshold[node], shares[node, position]),
        np.where(
            splitting,
            starts[tree.children_right[node]] - starts[node],
            np.append(node[1:] == node[:-1], False),
        ),
    )


@row_kernel
def _votes(
    values: Floats, roots: Indices, columns: Indices, numbers: Singles, jumps: Indices, classes: int
) -> Floats:
    """Tree by tree, so that each stays in the cache while all the rows go down it."""
    votes = np.zeros((len(values), classes))
    for root in roots:
        for row in range(len(values)):
            node = root
            while columns[node] >= 0:
                node += jumps[node] if values[row, columns[node]] > numbers[node] else 1
            votes[row, _LEAF - columns[node]] += numbers[node] / len(roots)
            while jumps[node]:
                node += 1
                votes[row, _LEAF - columns[node]] += numbers[node] / len(roots)
    return votes
