"""Any scikit-learn classifier together with a gate."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from demur.errors import InputError
from demur.method.answering import answers_by_cost
from demur.method.archive import FilePath, dump_document, write_file
from demur.method.arrays import Flags, Floats, Integers
from demur.method.classifiers.auto import AutoClassifier
from demur.method.classifiers.base import Classifier
from demur.method.decision import choose_answers, decide
from demur.method.decision_table import decision_table
from demur.method.features import Table, is_table, row_weights
from demur.method.folds import CrossValidation, copies_among, each_fold, fold_numbers, read_clusters
from demur.method.gate import Gate
from demur.method.gate_fitting import require_rows
from demur.method.labels import read_labels
from demur.method.limits.guarantee import RESERVED_FROM_CLASSIFIER, reserve
from demur.method.monitor import current_monitor
from demur.method.probabilities import read_probabilities
from demur.outputs.shape import Scored
from demur.values import as_text
from demur.wording import listed


class GatedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that has `predict_proba`, and a gate fitted to its out-of-fold answers.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GatedClassifier(GaussianNB(), Gate(kind="threshold")).fit(X, y)
    >>> model.decide([[5.1, 3.5, 1.4, 0.2]])
       predicted  rejected  answer
    0          0     False       0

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

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        by: Table | None = None,
    ) -> Self:
        """Fit the classifier, and fit the gate to its cross-fitted answers.

        `groups` and `by` are the gate's. If the gate has a `max_error`, a third of the rows is
        reserved to test it, and the classifier is fitted to the others.
        """
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{type(self.estimator).__name__} has no predict_proba to gate.")
        if not isinstance(self.gate, Gate | None):
            raise InputError(f"gate is {self.gate!r}; it must be a Gate(utilities, kind).")
        (X,) = indexable(X)
        names, truth = read_labels(y, _count_rows(X))
        labels = names[truth]
        weights = None if sample_weight is None else row_weights(sample_weight, len(truth))
        gate = Gate() if self.gate is None else clone(self.gate)
        own_cv = self.estimator.cv if isinstance(self.estimator, AutoClassifier) else None
        cv = own_cv if self.cv is None else self.cv
        gate.check_request(list(map(as_text, names)), cv, groups)
        groups = copies_among(X, truth, cv) if groups is None else groups
        clusters, reserved = read_clusters(groups, len(truth)), None
        folds = fold_numbers(cv, truth, gate.random_state, clusters)
        if isinstance(self.estimator, FrozenEstimator):
            self._fit_classifier(X, labels, weights)
            proba, own = self._answers_of(self.estimator_, X)
        elif gate.max_error is None:
            proba, own = self._fit_and_cross_fit(X, labels, weights, folds)
        else:
            require_rows(gate.limits, len(truth), RESERVED_FROM_CLASSIFIER)
            reserved = reserve(len(truth), RESERVED_FROM_CLASSIFIER, clusters, gate.random_state)
            proba, own = self._fitted_without(reserved, X, labels, weights, folds)
        has_own_rule = (own != choose_answers(proba)).any()
        by_cost = not has_own_rule and answers_by_cost(
            gate.utilities, list(map(as_text, self.classes_))
        )
        gate.fit(
            Scored(read_probabilities(proba)[0], None if by_cost else own),
            labels,
            X if self.use_inputs and is_table(X) else None,
            classes=self.classes_,
            sample_weight=weights,
            cv=folds,
            groups=clusters,
            by=by,
            reserved=reserved,
            calibrated=isinstance(self.estimator_, AutoClassifier),
        )
        if gate.has_capacity_alone and not isinstance(self.estimator, FrozenEstimator):
            proba, own = self._answers_of(self.estimator_, X)
            gate.keep_capacity_on(Scored(read_probabilities(proba)[0], own), X, weights)
        gate.warn_of_unmet_limits()
        if rare := [str(name) for name in names[np.bincount(truth) <= folds.max()]]:
            gate.notes_ += (f"These classes have fewer rows than folds: {', '.join(rare)}.",)
        self.gate_ = gate
        return self

    def predict(self, X: Table) -> np.ndarray:
        """The answers, whether or not the gate would reject them.

        They are the classifier's own, unless the gate chooses them by cost.
        """
        classifier = self._classifier
        if self.gate_.answering_ is None:
            return np.asarray(classifier.predict(X))
        return np.asarray(
            self.classes_[self.gate_.answering_.answers(self._scored(X).probabilities)]
        )

    def predict_proba(self, X: Table) -> Floats:
        """The classifier's own probabilities."""
        return np.asarray(self._classifier.predict_proba(X))

    def decide(self, X: Table, *, by: Table | None = None) -> pd.DataFrame:
        """What `predict` gives, whether it is `rejected`, and the `answer`, missing if it is."""
        classifier, gate = self._classifier, self.gate_
        if isinstance(classifier, Classifier) and gate.groups_ is None:
            # Demur's probabilities need no check, and the two parts often read X alike.
            inputs = classifier.features_.encode(X)
            proba = classifier.predictor_.proba(inputs)
            if (read := gate.features_) and not read.encodes_as(classifier.features_):
                inputs = read.encode(X)
            evidence = gate.evidence(proba, None, inputs if read else None, None)
        else:
            evidence = gate.read(self._scored(X), X, None, by)
        return decision_table(decide(gate.rule_, evidence), self.classes_, X)

    def reasons(self, X: Table, *, by: Table | None = None) -> "pd.Series[str]":
        """Why each row is rejected, in sentences. It is missing where the answer is accepted."""
        scored = self._scored(X)
        reasons = self.gate_.reasons(scored, X, by=by)
        return reasons.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else reasons

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file, which `demur.load` reads.

        A file holds no code, so of a model that wraps your own estimator it holds the gate alone.
        """
        own = self._own_classifier
        parts = {"classifier": own and own.to_state(), "use_inputs": self.use_inputs}
        write_file(path, dump_document(gate=self.gate_.to_state(), gated=parts))
        if own is None:
            warnings.warn(
                f"Only the gate was saved, since {type(self._unfrozen).__name__} is not Demur's. "
                "Save model.estimator_ as you usually do, and join the two again with "
                f"demur.load({str(path)!r}, estimator=estimator).",
                stacklevel=2,
            )

    def save_onnx(self, path: FilePath) -> None:
        """Write the model as an ONNX graph that gives `predicted`, `rejected` and `score`."""
        from demur.method.exporting.models import of_gate  # Slow to import, and seldom needed.

        if (own := self._own_classifier) is None:
            raise InputError(
                f"{type(self._unfrozen).__name__} is not Demur's, so Demur cannot export it to "
                "ONNX. Export it with its own converter, and the gate with model.gate_.save_onnx."
            )
        write_file(path, of_gate(self.gate_, own))

    @classmethod
    def joined(cls, estimator: BaseEstimator, gate: Gate, *, use_inputs: bool = True) -> Self:
        """A fitted model, from a fitted classifier and the gate that was fitted to it."""
        if not (hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_")):
            raise InputError("The estimator must be a fitted classifier that has predict_proba.")
        if (classes := tuple(map(as_text, estimator.classes_))) != gate.classes_:
            raise InputError(
                f"The gate was fitted to the classes {listed(gate.classes_)}, but this estimator "
                f"has {listed(classes)}. A gate is valid only for the classifier it was fitted to."
            )
        model = cls(estimator, gate, use_inputs=use_inputs)
        model.estimator_, model.gate_ = estimator, gate
        model.classes_ = np.asarray(estimator.classes_)
        return model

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

    @property
    def _unfrozen(self) -> BaseEstimator:
        fitted = self._classifier
        return fitted.estimator if isinstance(fitted, FrozenEstimator) else fitted

    @property
    def _own_classifier(self) -> Classifier | None:
        fitted = self._unfrozen
        return fitted if isinstance(fitted, Classifier) and fitted.is_of_its_kind else None

    def _scored(self, X: Table) -> Scored:
        proba, own = self._answers_of(self._classifier, X)
        return Scored(read_probabilities(proba)[0], own)

    def _fit_classifier(self, X: Table, labels: np.ndarray, weights: Floats | None) -> None:
        self.estimator_ = self._fitted(X, labels, weights)
        self.classes_ = np.asarray(self.estimator_.classes_)

    def _fit_and_cross_fit(
        self, X: Table, labels: np.ndarray, weights: Floats | None, folds: Integers
    ) -> tuple[Floats, Integers]:
        if not isinstance(self.estimator, AutoClassifier):
            self._fit_classifier(X, labels, weights)
            return self._cross_fitted(X, labels, weights, folds)
        self.estimator_ = clone(self.estimator)  # It cross-fits its members anyway.
        proba = self.estimator_.cross_fit(X, labels, weights, folds)
        self.classes_ = self.estimator_.classes_
        return proba, choose_answers(proba)

    def _fitted_without(
        self, reserved: Flags, X: Table, labels: np.ndarray, weights: Floats | None, folds: Integers
    ) -> tuple[Floats, Integers]:
        """The reserved rows get their answers from the very classifier that is kept."""
        train, held = np.flatnonzero(~reserved), np.flatnonzero(reserved)
        rows = _take_rows(X, train), labels[train], None if weights is None else weights[train]
        out_of_fold = self._fit_and_cross_fit(*rows, folds[train])
        proba, own = np.zeros((len(labels), len(self.classes_))), np.empty(len(labels), np.int64)
        proba[train], own[train] = out_of_fold
        proba[held], own[held] = self._answers_of(self.estimator_, _take_rows(X, held))
        return proba, own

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

    def _answers_of(self, fitted: BaseEstimator, X: Table) -> tuple[Floats, Integers]:
        """Its probabilities and its own answers. A class that it never saw has probability 0."""
        position = pd.Index(self.classes_).get_indexer
        given = np.asarray(fitted.predict_proba(X))
        proba = np.zeros((len(given), len(self.classes_)))
        proba[:, position(fitted.classes_)] = given
        if isinstance(fitted, Classifier):
            return proba, choose_answers(proba)
        own = position(pd.Index(np.ravel(fitted.predict(X)))).astype(np.int64)
        if (own < 0).any():
            raise InputError(f"{type(fitted).__name__}.predict gives answers that are no classes.")
        return proba, own

    def _cross_fitted(
        self, X: Table, labels: np.ndarray, weights: Floats | None, folds: Integers
    ) -> tuple[Floats, Integers]:
        """Each row's probabilities and answer, from a fit to the other folds."""
        proba, own = np.zeros((len(labels), len(self.classes_))), np.empty(len(labels), np.int64)
        for done, in_fold in enumerate(each_fold(folds)):
            current_monitor().progress("Cross-fitting the classifier", done, folds.max() + 1)
            train, held = np.flatnonzero(~in_fold), np.flatnonzero(in_fold)
            if len(seen := np.unique(labels[train])) > 1:
                part = None if weights is None else weights[train]
                fitted = self._fitted(_take_rows(X, train), labels[train], part)
                proba[held], own[held] = self._answers_of(fitted, _take_rows(X, held))
            else:
                own[held] = pd.Index(self.classes_).get_indexer(seen)
                proba[held, own[held]] = 1
        return proba, own


def _count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _take_rows(X: Any, rows: Integers) -> Any:
    """Rows of anything that `indexable` returns. Only pandas' and Arrow's tables lack `X[rows]`."""
    if isinstance(X, Sequence):
        return [X[row] for row in rows]
    return X.take(rows) if hasattr(X, "iloc") or hasattr(X, "num_rows") else X[rows]
