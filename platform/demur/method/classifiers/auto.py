"""The default classifier: several kinds of model, blended by how they do out of fold."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from demur.method.arrays import Flags, Floats, Integers
from demur.method.blending.fitting import fit_blend
from demur.method.blending.pooling import Blend
from demur.method.blending.searched import SearchedBayes
from demur.method.classifiers.base import Classifier, EncodedRows, TableRows, Trained
from demur.method.classifiers.naive_bayes import NaiveBayes
from demur.method.classifiers.wrapper import is_constant
from demur.method.features import Features, Table, as_frame, row_weights
from demur.method.folds import CrossValidation, copies_among, fold_numbers
from demur.method.kinds import TableOutline
from demur.method.labels import read_labels
from demur.method.search.result import SearchRecord
from demur.method.state import State


class AutoClassifier(Classifier):
    """A calibrated blend of several kinds of model, which needs no tuning and no preprocessing.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoClassifier().fit(X, y).predict([[5.1, 3.5, 1.4, 0.2]]).tolist()
    [0]

    It tries logistic regression, discriminant analysis, kernel ridge regression, extra trees,
    boosted trees, and naive Bayes on searched features. `cv` gives the folds on which their weights
    are fitted: a number, each row's fold, a splitter or its splits. After fitting, `members_` holds
    the share of each member that was kept.
    """

    kind = "blend"

    def __init__(self, cv: CrossValidation = None, random_state: int | None = 0) -> None:
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Fit to `X` and its labels. A row of weight 2 counts as that row twice in its fold."""
        self.cross_fit(X, y, sample_weight, self.cv, classes)
        return self

    def cross_fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        cv: CrossValidation,
        classes: ArrayLike | None = None,
    ) -> Floats:
        """Fit, and return the out-of-fold probabilities of the rows, which it does not keep."""
        frame = as_frame(X)
        values = Features.of(frame).encode(frame)
        names, truth = read_labels(y, len(frame), classes)
        weights, seed = row_weights(sample_weight, len(frame)), self._seed()
        folds = fold_numbers(cv, truth, seed, copies_among(frame, truth, cv))
        weights /= min(weights[weights > 0].mean(), 1.0)  # Weights that sum to 1 are not one row.
        distinct, merged, places = _merged(values, truth, folds, weights)
        rows, numbered = frame.iloc[distinct], [str(number) for number in range(len(names))]
        sample = TableRows(
            rows, pd.Series(np.take(numbered, truth[distinct])), merged, folds[distinct]
        )
        kind = Blended().resolved(TableOutline(rows, numbered, (), paper=False))
        trained = kind.train(sample, numbered, seed, None)
        assert trained.out_of_fold is not None
        self.features_ = replace(trained.classifier.features_, named=isinstance(X, pd.DataFrame))
        self.predictor_, self.classes_ = trained.classifier.predictor_, names
        proba = trained.out_of_fold[places]
        if (unused := weights == 0).any():
            proba[unused] = self.predictor_.proba(self.features_.encode(frame[unused]))
        return proba

    @property
    def members_(self) -> dict[str, float]:
        assert isinstance(self.predictor_, Blend)
        return self.predictor_.shares

    def to_state(self) -> State:
        """Folds that were given row by row describe the training rows, so they are left out."""
        numbers = self.get_params().items()
        kept = {name: int(value) for name, value in numbers if isinstance(value, int | np.integer)}
        return self.state_with(kept)

    def _seed(self) -> int:
        return int(np.random.default_rng(self.random_state).integers(2**30))


class Blended(NaiveBayes):
    """It inherits the options of naive Bayes, which apply to that member and its search."""

    name = "blend"
    complexity = 40
    exact = False
    exclusive = ()

    @classmethod
    def estimator(cls, **parameters: Any) -> Classifier:
        return AutoClassifier(**parameters)

    def train(
        self, sample: TableRows, classes: Sequence[str], seed: int, test: TableRows | None
    ) -> Trained:
        names, truth = read_labels(sample.y, len(sample.X), classes)
        weights = row_weights(sample.weights, len(truth))
        features = _without_lone_categories(Features.of(sample.X), sample.X, weights)
        rows = EncodedRows(features.encode(sample.X), truth, weights, features, names)
        searched, searches = self._searched(sample, classes, seed, features)
        model, folds = AutoClassifier(random_state=seed), sample.folds.astype(np.int64)
        model.predictor_, out_of_fold = fit_blend(rows, folds, searched, seed)
        model.features_, model.classes_ = features, names
        return Trained(model, searches, out_of_fold)

    def _searched(
        self, sample: TableRows, classes: Sequence[str], seed: int, features: Features
    ) -> tuple[SearchedBayes | None, tuple[SearchRecord, ...]]:
        if not _varies(sample.X):
            return None, ()
        chosen, searches, _ = super().train(sample, classes, seed, None)
        at_its_bins = self.model_copy(update={"bins": (chosen.bins,), "keep_best": True})

        def search_again(rows: Flags) -> Classifier:
            X, folds = sample.X[rows], sample.folds[rows]
            if len(X) < 2 or not _varies(X):
                return chosen
            weights = None if sample.weights is None else sample.weights[rows]
            folds = folds if np.ptp(folds) else np.arange(len(X)) % 2
            part = TableRows(X, sample.y[rows], weights, folds)
            return NaiveBayes.train(at_its_bins, part, classes, seed, None).classifier

        subsets = sum(each.result.evaluated for each in searches)
        return SearchedBayes(chosen, subsets, search_again, features), searches


def _varies(X: pd.DataFrame) -> bool:
    return not all(is_constant(column) for _, column in X.items())


def _without_lone_categories(features: Features, X: pd.DataFrame, weights: Floats) -> Features:
    """A category of one row teaches nothing, and may name a person. It counts as missing."""
    if not any(features.categorical):
        return features
    kept = []
    for names, codes in zip(features.categories, features.encode(X).T, strict=True):
        known = ~np.isnan(codes) & (names is not None)
        rows = np.bincount(codes[known].astype(int), weights[known].clip(min=1), len(names or ()))
        kept.append(None if names is None else tuple(compress(names, rows >= 2)))
    return replace(features, categories=tuple(kept))


def _merged(
    values: Floats, truth: Integers, folds: Integers, weights: Floats
) -> tuple[Integers, Floats, Integers]:
    """One of each set of equal rows in a fold, their total weights, and each row's place there.

    Their order depends on the rows' contents alone, so the fit does not depend on the order given.
    """
    table = pd.DataFrame(np.column_stack([values, truth, folds]))
    used = np.flatnonzero(weights)
    keys = pd.util.hash_pandas_object(table, index=False).to_numpy()[used]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    places = np.zeros(len(weights), dtype=np.int64)
    places[used] = inverse
    return used[first], np.asarray(np.bincount(inverse, weights[used]), np.float64), places
