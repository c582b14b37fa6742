"""Any scikit-learn classifier together with a gate."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import _num_samples, has_fit_parameter

from demur.errors import InputError
from demur.method.arrays import Flags, Floats, Integers
from demur.method.classifiers.base import Classifier, read_labels
from demur.method.features import Table, row_weights
from demur.method.folds import CrossValidation, each_fold, fold_numbers
from demur.method.gate import Gate
from demur.method.monitor import current_monitor

_ROWS_TO_COMPARE = 1000
_NULLABLE = {"i": pd.arrays.IntegerArray, "u": pd.arrays.IntegerArray, "b": pd.arrays.BooleanArray}


class GatedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that has `predict_proba`, and a gate fitted to its out-of-fold answers.

    `cv` is a number of stratified folds, each row's fold, a splitter or its splits. Wrap a
    classifier that is already fitted in `FrozenEstimator`, and fit on rows that it has not seen.
    With `use_inputs`, the gate may read `X` as well, if `X` is a table.

    After fitting, `estimator_` and `gate_` are the two fitted parts.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        gate: Gate | None = None,
        *,
        cv: CrossValidation = None,
        use_inputs: bool = True,
    ) -> None:
        self.estimator = estimator
        self.gate = gate
        self.cv = cv
        self.use_inputs = use_inputs

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Cross-fit the classifier, fit the gate to its answers, and refit it to all the rows."""
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{type(self.estimator).__name__} has no predict_proba to gate.")
        if not isinstance(self.gate, Gate | None):
            raise InputError(f"gate is {self.gate!r}; it must be a Gate(utilities, kind).")
        (X,) = indexable(X)
        names, truth = read_labels(y, _num_samples(X))
        labels = names[truth]
        weights = None if sample_weight is None else row_weights(sample_weight, len(truth))
        gate = Gate() if self.gate is None else clone(self.gate)
        self.estimator_ = self._fitted(X, labels, weights)
        self.classes_ = np.asarray(self.estimator_.classes_)
        folds = fold_numbers(self.cv, truth, gate.random_state)
        if isinstance(self.estimator, FrozenEstimator):
            proba = self.estimator_.predict_proba(X)
        else:
            proba = self._cross_fitted(X, labels, weights, folds)
        inputs = X if self.use_inputs and _is_table(X) else None
        gate.fit(proba, labels, inputs, classes=self.classes_, sample_weight=weights, cv=folds)
        if rare := [str(name) for name in names[np.bincount(truth) <= folds.max()]]:
            gate.notes_ += (f"These classes have fewer rows than folds: {', '.join(rare)}.",)
        if self._predicts_otherwise(X):
            gate.notes_ += (
                "The classifier's predict does not always give its likeliest class. The gate "
                "judges the likeliest class, and decide answers with it.",
            )
        self.gate_ = gate
        return self

    def predict(self, X: Table) -> np.ndarray:
        """The classifier's own labels, rejected or not."""
        return np.asarray(self._classifier.predict(X))

    def predict_proba(self, X: Table) -> Floats:
        """The classifier's own probabilities."""
        return np.asarray(self._classifier.predict_proba(X))

    def decide(self, X: Table) -> pd.DataFrame:
        """The likeliest class, whether it is `rejected`, and the `answer`, missing if it is."""
        proba, scores = self._judge(X)
        if len(proba) == 1:
            label, rejected = self.classes_[proba.argmax()], scores.item() > 0
            decisions = _one_decision(label, self.classes_.dtype, rejected).copy(deep=False)
        else:
            decisions = _decisions(self.classes_[proba.argmax(axis=1)], scores > 0, copy=True)
        if isinstance(X, (pd.DataFrame, pd.Series)):
            decisions.index = X.index
        return decisions

    @property
    def n_features_in_(self) -> int:
        return int(self._classifier.n_features_in_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.asarray(self._classifier.feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def _classifier(self) -> BaseEstimator:
        if not hasattr(self, "gate_"):
            raise NotFittedError("This GatedClassifier is not fitted yet; call fit first.")
        return self.estimator_

    def _judge(self, X: Table) -> tuple[Floats, Floats]:
        """The classifier's probabilities, and the gate's scores."""
        classifier = self._classifier
        if not isinstance(classifier, Classifier):
            proba = self.predict_proba(X)
            return proba, self.gate_.scores(proba, X)
        # Both parts were fitted to the same columns, and Demur's probabilities need no check.
        values = classifier.features_.encode(X)
        proba = classifier.predictor_.proba(values)
        return proba, self.gate_.rule_.scores(proba, values)

    def _fitted(self, X: Table, labels: np.ndarray, weights: Floats | None) -> BaseEstimator:
        estimator = clone(self.estimator)
        if weights is None or isinstance(estimator, FrozenEstimator):
            return estimator.fit(X, labels)
        prefix, last = "", estimator
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        if not has_fit_parameter(last, "sample_weight"):
            raise InputError(f"{type(last).__name__} does not take sample weights.")
        return estimator.fit(X, labels, **{f"{prefix}sample_weight": weights})

    def _predicts_otherwise(self, X: Table) -> bool:
        """Whether `predict` has a rule of its own, as under a tuned decision threshold."""
        rows = _num_samples(X)
        some = _safe_indexing(X, np.arange(0, rows, 1 + rows // _ROWS_TO_COMPARE))
        likeliest = self.classes_[np.argmax(self.estimator_.predict_proba(some), axis=1)]
        return bool((self.estimator_.predict(some) != likeliest).any())

    def _cross_fitted(
        self, X: Table, labels: np.ndarray, weights: Floats | None, folds: Integers
    ) -> Floats:
        """Out-of-fold probabilities. A class that a fit never saw has probability 0 there."""
        proba = np.zeros((len(labels), len(self.classes_)))
        for done, in_fold in enumerate(each_fold(folds)):
            current_monitor().progress("Cross-fitting the classifier", done, folds.max() + 1)
            train, held = np.flatnonzero(~in_fold), np.flatnonzero(in_fold)
            seen, answers = np.unique(labels[train]), np.ones((len(held), 1))
            if len(seen) > 1:
                part = None if weights is None else weights[train]
                fitted = self._fitted(_safe_indexing(X, train), labels[train], part)
                seen, answers = fitted.classes_, fitted.predict_proba(_safe_indexing(X, held))
            proba[np.ix_(held, pd.Index(self.classes_).get_indexer(seen))] = answers
        return proba


def _decisions(predicted: np.ndarray, rejected: Flags, *, copy: bool) -> pd.DataFrame:
    # Whole numbers and booleans need a type that can be missing; text has one already.
    nullable = _NULLABLE.get(predicted.dtype.kind)
    answers = nullable(predicted, rejected) if nullable else pd.Series(predicted).mask(rejected)
    return pd.DataFrame(
        {"predicted": predicted, "rejected": rejected, "answer": answers}, copy=copy
    )


@lru_cache(maxsize=2**12)
def _one_decision(label: Hashable, dtype: np.dtype, rejected: bool) -> pd.DataFrame:
    """Building a DataFrame takes far longer than deciding, and one row has few forms.

    Callers get shallow copies. The arrays are read-only, for writes that go round pandas.
    """
    predicted, flags = np.array([label], dtype), np.array([rejected])
    predicted.flags.writeable = flags.flags.writeable = False
    return _decisions(predicted, flags, copy=False)


def _is_table(X: Table) -> bool:
    """Texts, images, sparse matrices and ragged lists are for the classifier alone."""
    if isinstance(X, pd.DataFrame):
        return True
    try:
        return np.asarray(X).ndim == 2
    except ValueError:
        return False
