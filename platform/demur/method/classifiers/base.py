"""What a kind of classifier is, and the scikit-learn estimator that fits and saves one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from demur.errors import InputError
from demur.method.archive import FilePath, dump_document, write_file
from demur.method.arrays import Flags, Floats, Integers
from demur.method.decision import choose_answers
from demur.method.features import Features, Table, row_weights
from demur.method.kinds import Kind, Kinds
from demur.method.labels import read_labels
from demur.method.monitor import current_monitor
from demur.method.search.result import SearchRecord
from demur.method.splits import Folds
from demur.method.state import State, Stored, from_state, to_state


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    """A fitted classifier: a frozen dataclass of arrays and JSON values, saved under its `tag`.

    >>> @dataclass(frozen=True, eq=False)
    ... class Shares(Predictor):
    ...     tag = "shares"
    ...     shares: np.ndarray
    ...
    ...     def proba(self, values):
    ...         return np.tile(self.shares, (len(values), 1))
    >>> Shares(np.array([0.25, 0.75])).proba(np.zeros((1, 3)))
    array([[0.25, 0.75]])
    """

    def proba(self, values: Floats) -> Floats:
        """Each row's class probabilities, which must depend on that row alone."""
        raise NotImplementedError


class EncodedRows(NamedTuple):
    """Training rows as numbers. A category is its position, and a missing value is NaN.

    `actual` holds positions in `classes`, some of which may have no rows. Weights are positive.

    >>> X = pd.DataFrame({"size": [1.5, None], "colour": ["red", "blue"]})
    >>> features, classes = Features.of(X), np.array(["ash", "elm"])
    >>> EncodedRows(features.encode(X), np.array([0, 1]), np.ones(2), features, classes).values
    array([[1.5, 1. ],
           [nan, 0. ]])
    """

    values: Floats
    actual: Integers
    weights: Floats
    features: Features
    classes: np.ndarray

    def take(self, rows: Flags) -> Self:
        parts = {name: getattr(self, name)[rows] for name in ("values", "actual", "weights")}
        return self._replace(**parts)


@dataclass(frozen=True, eq=False)
class TableRows:
    """Rows of a table as an experiment gives them to a kind of classifier."""

    X: pd.DataFrame
    y: pd.Series
    weights: Floats | None
    folds: Folds | Integers


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier of numeric and categorical columns, with missing cells."""

    kind: str

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Fit to `X` and its labels. A row of weight 0 is left out.

        `classes` fixes the classes and their order, and may hold some that have no rows. Those
        are never predicted.
        """
        features = Features.of(X)
        values = features.encode(X)
        names, truth = read_labels(y, len(values), classes)
        rows = EncodedRows(values, truth, row_weights(sample_weight, len(values)), features, names)
        self.predictor_ = self.predictor(
            rows if rows.weights.all() else rows.take(rows.weights > 0)
        )
        self.features_, self.classes_ = features, names
        return self

    def predict_proba(self, X: Table) -> Floats:
        """The probability of each class in `classes_`, for each row."""
        self._require_fit()
        return self.predictor_.proba(self.features_.encode(X))

    def predict(self, X: Table) -> np.ndarray:
        """The likeliest class of each row; of tied classes, the first."""
        answers = choose_answers(self.predict_proba(X))
        return np.asarray(self.classes_[answers])

    @property
    def n_features_in_(self) -> int:
        return len(self.features_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.features_.named:
            raise AttributeError("This classifier was fitted to columns that have no names.")
        return np.array(self.features_.names, dtype=object)

    @property
    def is_of_its_kind(self) -> bool:
        """False for a subclass, whose own code no file can hold."""
        return type(self) is type(CLASSIFIERS[self.kind].estimator())

    def save(self, path: FilePath) -> None:
        """Write the fitted classifier to a file, which `demur.load` reads."""
        self._require_saveable()
        write_file(path, dump_document(classifier=self.to_state()))

    def save_onnx(self, path: FilePath) -> None:
        """Write it as an ONNX graph that gives `predicted` and `probabilities`."""
        from demur.method.exporting.models import of_classifier  # It is built on this module.

        self._require_saveable()
        write_file(path, of_classifier(self))

    def to_state(self) -> State:
        parameters = {
            name: {str(key): p for key, p in value.items()}
            if isinstance(value, Mapping)
            else np.asarray(value).tolist()
            for name, value in self.get_params().items()
        }
        return self.state_with(parameters)

    def state_with(self, parameters: Mapping[str, object]) -> State:
        return {
            "kind": self.kind,
            "parameters": parameters,
            "classes": self.classes_.tolist(),
            "features": to_state(self.features_),
            "predictor": to_state(self.predictor_),
        }

    @staticmethod
    def from_state(state: State) -> "Classifier":
        classifier = CLASSIFIERS[state["kind"]].estimator(**state["parameters"])
        classifier.classes_ = pd.Index(state["classes"]).to_numpy()
        classifier.features_ = from_state(state["features"])
        classifier.predictor_ = from_state(state["predictor"])
        return classifier

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def predictor(self, rows: EncodedRows) -> Predictor:
        """Fit to rows that are encoded already. The estimator itself does not change."""
        raise NotImplementedError

    def _require_saveable(self) -> None:
        self._require_fit()
        if not self.is_of_its_kind:
            raise InputError(f"{type(self).__name__} has code of its own, which no file can hold.")

    def _require_fit(self) -> None:
        if not hasattr(self, "predictor_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")


class Trained(NamedTuple):
    """A classifier that was fitted for an experiment, and the searches that went into it."""

    classifier: Classifier
    searches: tuple[SearchRecord, ...] = ()
    out_of_fold: Floats | None = None
    """The rows' cross-fitted probabilities, if fitting gave them along the way."""

    def to_state(self) -> State:
        searches = [search.to_state() for search in self.searches]
        return self._asdict() | {"classifier": self.classifier.to_state(), "searches": searches}

    @classmethod
    def from_state(cls, state: State) -> Self:
        searches = tuple(map(SearchRecord.from_state, state["searches"]))
        return cls(Classifier.from_state(state["classifier"]), searches, state["out_of_fold"])


class KindClassifier(Classifier):
    """The estimator of any kind of classifier that has none of its own."""

    def __init__(
        self, kind: str, options: Mapping[str, object] | None = None, random_state: int = 0
    ) -> None:
        self.kind = kind
        self.options = options
        self.random_state = random_state

    def predictor(self, rows: EncodedRows) -> Predictor:
        return CLASSIFIERS.create(self.kind, self.options or {}).fit(rows, self.random_state)


class ClassifierKind(Kind):
    """A kind of classifier. Give a subclass a `name`, any options as fields, and a `fit`.

    >>> from demur.method.classifiers.logistic import Logistic
    >>> class Unweighted(ClassifierKind):
    ...     name = "unweighted"
    ...
    ...     def fit(self, rows, seed):
    ...         return Logistic().fit(rows._replace(weights=np.ones(len(rows.weights))), seed)
    >>> Unweighted.estimator().fit([[0.0], [1.0]], ["ash", "elm"]).predict([[0.9]]).tolist()
    ['elm']
    """

    def fit(self, rows: EncodedRows, seed: int) -> Predictor:
        """Fit a classifier that gives a probability for each of the rows' `classes`."""
        raise NotImplementedError

    @classmethod
    def estimator(cls, **parameters: Any) -> Classifier:
        """An unfitted scikit-learn estimator of this kind."""
        return KindClassifier(parameters.pop("kind", cls.name), **parameters)

    def train(
        self, sample: TableRows, classes: Sequence[str], seed: int, test: TableRows | None
    ) -> Trained:
        """Fit for an experiment, with any searches. `test` is for the paper's protocol."""
        current_monitor().progress("Fitting the classifier", 0, 1)
        classifier = self.estimator(options=self.model_dump(mode="json"), random_state=seed)
        return Trained(classifier.fit(sample.X, sample.y, sample.weights, classes=classes))


CLASSIFIERS = Kinds(ClassifierKind, "classifier", prefix="")
