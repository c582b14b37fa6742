"""Gradient-boosted trees. A round adds a tree for each class, so many classes get fewer rounds."""

import numpy as np

from demur.method.classifiers.base import ClassifierKind, EncodedRows, Predictor
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.margins import MarginPredictor

_MOST_ROUNDS = 100
_FEWEST_ROUNDS = 30
_TREE_BUDGET = 800


class Boosted(ClassifierKind):
    name = "boosted"
    complexity = 30

    def fit(self, rows: EncodedRows, seed: int) -> Predictor:
        present, actual = np.unique(rows.actual, return_inverse=True)
        if len(present) == 1:
            return MarginPredictor(None, present, len(rows.classes))
        rounds = int(np.clip(_TREE_BUDGET // len(present), _FEWEST_ROUNDS, _MOST_ROUNDS))
        forest = Forest.fit(
            rows.values,
            actual,
            rows.weights,
            num_iterations=rounds,
            learning_rate=0.1 * _MOST_ROUNDS / rounds,
            num_leaves=16,
            min_data_in_leaf=int(np.clip(len(actual) // 20, 1, 20)),
            lambda_l2=2.0,
            seed=seed,
        )
        return MarginPredictor(forest, present, len(rows.classes))
