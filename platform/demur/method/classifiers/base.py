"""What Demur's own classifiers share: reading tables and labels, predicting, and their state."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import type_of_target

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.features import Features, Table, row_weights
from demur.method.state import State, Stored, from_state, to_state


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    """A fitted classifier as plain data. A row's probabilities depend on that row alone."""

    def proba(self, values: Floats) -> Floats:
        raise NotImplementedError


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier of numeric and categorical columns, with missing cells."""

    kind: ClassVar[str]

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
        weights = row_weights(sample_weight, len(values))
        if not (kept := weights > 0).all():
            values, truth, weights = values[kept], truth[kept], weights[kept]
        self.predictor_ = self._fit_encoded(values, truth, weights, features, names)
        self.features_, self.classes_ = features, names
        return self

    def predict_proba(self, X: Table) -> Floats:
        """The probability of each class in `classes_`, for each row."""
        if not hasattr(self, "predictor_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.predictor_.proba(self.features_.encode(X))

    def predict(self, X: Table) -> np.ndarray:
        """The likeliest class of each row; of tied classes, the first."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @property
    def n_features_in_(self) -> int:
        return len(self.features_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.features_.named:
            raise AttributeError("This classifier was fitted to columns that have no names.")
        return np.array(self.features_.names, dtype=object)

    def to_state(self) -> State:
        """The fitted classifier as JSON values and arrays."""
        parameters = {
            name: {str(key): p for key, p in value.items()}
            if isinstance(value, Mapping)
            else np.asarray(value).tolist()
            for name, value in self.get_params().items()
        }
        return {
            "kind": self.kind,
            "parameters": parameters,
            "classes": self.classes_.tolist(),
            "features": to_state(self.features_),
            "predictor": to_state(self.predictor_),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `to_state`."""
        classifier = cls(**state["parameters"])
        classifier.classes_ = pd.Index(state["classes"]).to_numpy()
        classifier.features_ = from_state(state["features"])
        classifier.predictor_ = from_state(state["predictor"])
        return classifier

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit_encoded(
        self,
        values: Floats,
        truth: Integers,
        weights: Floats,
        features: Features,
        classes: np.ndarray,
    ) -> Predictor:
        """The predictor for encoded rows of positive weight. The estimator does not change."""
        raise NotImplementedError


def read_labels(
    y: ArrayLike, rows: int, classes: ArrayLike | None = None, *, novel: bool = False
) -> tuple[np.ndarray, Integers]:
    """The classes (by default the sorted labels), and each label's position in them.

    Any other label is refused or, if `novel` ones are allowed, has the position −1.
    """
    # Given a Series of nullable integers or booleans, scikit-learn would make floats of them.
    labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if len(labels) != rows:
        raise InputError(f"There are {rows} rows but {len(labels)} labels.")
    if not rows:
        raise InputError("There are no rows to fit.")
    if (missing := pd.isna(labels)).any():
        raise InputError(f"Row {missing.argmax()} has no label.")
    codes, seen = pd.factorize(labels)
    if len({isinstance(label, str) for label in seen}) > 1:
        raise InputError("Some labels are text and some are not. Give them all one type.")
    if type_of_target(seen[:20], input_name="y", raise_unknown=True) == "continuous":
        raise InputError("The labels are continuous numbers, not classes.")
    names = np.sort(seen) if classes is None else np.asarray(classes)
    positions = pd.Index(names).get_indexer(pd.Index(seen)).astype(np.int64)
    if positions.min() < 0 and not novel:
        raise InputError(f"The label {str(seen[positions.argmin()])!r} is not among the classes.")
    return names, positions[codes]
