"""Classification rules: recipes that turn a training set into a classifier."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.errors import InputError
from demur.estimation.arrays import MAX_POINTS, Floats, Labels, Samples, Weights
from demur.estimation.discrete import TIE
from demur.estimation.kernels import counting, discriminants
from demur.estimation.values import Description, whole


@runtime_checkable
class SklearnLike(Protocol):
    """What Demur needs of a scikit-learn classifier."""

    def fit(self, X: Floats, y: Labels) -> object: ...
    def predict(self, X: Floats) -> ArrayLike: ...
    def get_params(self) -> dict[str, object]: ...


class Learner(ABC):
    """A learning rule. Ties go to class 0; a one-class training set always predicts that class."""

    batch: ClassVar[int] = 32
    """The most samples to simulate between two reports of progress."""

    @abstractmethod
    def describe(self) -> Description:
        """The settings that determine the rule's behaviour."""

    @abstractmethod
    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        """Refit on each training set, as the kernels do."""

    def check(self, sizes: NDArray[np.int64], features: int) -> None:
        """Refuse a sample with these class sizes if the rule cannot be fitted to it."""
        if len(sizes) != 2:
            name = self.describe()["name"]
            raise InputError(f"The rule {name} is for two classes, and there are {len(sizes)}.")

    def predict(self, samples: Samples, points: Floats) -> Labels:
        out = np.zeros((len(points), 1, points.shape[1]), np.int16)
        self._classify(samples, _everything(samples), np.ascontiguousarray(points), False, out)
        return out[:, 0]

    def predict_left_out(self, samples: Samples, weights: Weights) -> Labels:
        """Fit on each training set, and classify at least the points that it leaves out."""
        out = np.zeros(weights.shape, np.int16)
        self._classify(samples, weights, samples.X, True, out)
        return out


@dataclass(frozen=True, eq=False)
class Histogram(Learner):
    """In each bin, the class that would have cost least on the training set."""

    bins: int
    loss: Floats
    batch = 4096

    def describe(self) -> Description:
        return {"name": "histogram", "loss": self.loss.tolist()}

    def check(self, sizes: NDArray[np.int64], features: int) -> None:
        """Any sample will do."""

    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        tie = TIE * np.abs(self.loss).max()
        counting.histogram(samples.X, samples.y, weights, points, self.bins, self.loss, tie, out)


@dataclass(frozen=True)
class Discriminant(Learner):
    """Linear discriminant analysis. `offset` is the log-odds of class 1, if they are known."""

    offset: float | None
    batch = 1024

    def describe(self) -> Description:
        return {"name": "lda", "offset": _rounded(self.offset)}

    def planes(self, samples: Samples) -> Floats:
        """The classifier fitted on each whole sample: its coefficients, then its intercept."""
        return self._planes(samples, _everything(samples))[:, 0]

    def _planes(self, samples: Samples, weights: Weights) -> Floats:
        moments = discriminants.class_moments(samples.X, samples.y, weights)
        planes: Floats = discriminants.lda(*moments, _variances(samples), _or_nan(self.offset))
        return planes

    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        discriminants.sides(self._planes(samples, weights), weights, points, left_out, out)


@dataclass(frozen=True)
class Quadratic(Learner):
    """Quadratic discriminant analysis."""

    offset: float | None

    def describe(self) -> Description:
        return {"name": "qda", "offset": _rounded(self.offset)}

    def check(self, sizes: NDArray[np.int64], features: int) -> None:
        super().check(sizes, features)
        if sizes.min() <= features:
            raise InputError(
                f"QDA needs more rows in each class than features ({features}), and the smaller "
                f"class has {sizes.min()}. Use fewer features, or LDA."
            )

    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        moments = discriminants.class_moments(samples.X, samples.y, weights)
        offset = _or_nan(self.offset)
        discriminants.qda(moments, _variances(samples), offset, weights, points, left_out, out)


@dataclass(frozen=True)
class Neighbours(Learner):
    """Three nearest neighbours; if `scaled`, after standardising each training set."""

    scaled: bool

    def describe(self) -> Description:
        return {"name": "scaled-3nn" if self.scaled else "3nn"}

    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        counting.neighbours(samples.X, samples.y, weights, points, left_out, self.scaled, out)


@dataclass(frozen=True)
class BinnedBayes(Learner):
    """Naive Bayes on equal-width bins over each training set's range, with 1 added to each."""

    bins: int
    offset: float | None

    def describe(self) -> Description:
        return {"name": "naive-bayes", "bins": self.bins, "offset": _rounded(self.offset)}

    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        offset = _or_nan(self.offset)
        counting.naive_bayes(
            samples.X, samples.y, weights, points, left_out, self.bins, offset, out
        )


class SklearnRule(Learner):
    """A scikit-learn classifier or pipeline, cloned for each fit and seeded where it was not."""

    batch = 1

    def __init__(self, classifier: SklearnLike) -> None:
        from sklearn.base import clone, is_regressor

        if isinstance(classifier, type):
            raise InputError(f"The rule is a class. Give an instance: {classifier.__name__}().")
        if hasattr(classifier, "__sklearn_tags__") and is_regressor(classifier):
            raise InputError(f"{type(classifier).__name__} is a regressor; a rule must classify.")
        self._clone = clone
        unseeded = {
            name: 0
            for name, value in classifier.get_params().items()
            if name.endswith("random_state") and value is None
        }
        self._classifier: SklearnLike = clone(classifier).set_params(**unseeded)

    def describe(self) -> Description:
        kind = type(self._classifier)
        parameters = sorted(self._classifier.get_params().items())
        return {
            "name": f"{kind.__module__}.{kind.__qualname__}",
            "parameters": {name: getattr(v, "__qualname__", repr(v)) for name, v in parameters},
        }

    def check(self, sizes: NDArray[np.int64], features: int) -> None:
        """The classifier makes its own checks."""

    def _classify(
        self, samples: Samples, weights: Weights, points: Floats, left_out: bool, out: Labels
    ) -> None:
        for t, r in np.ndindex(weights.shape[:2]):
            rows = np.repeat(np.arange(samples.n), weights[t, r])
            wanted = weights[t, r] == 0 if left_out else np.ones(points.shape[1], bool)
            if wanted.any():
                X, y = samples.X[t, rows], samples.y[t, rows]
                out[t, r, wanted] = self._fit_and_predict(X, y, points[t, wanted])

    def _fit_and_predict(self, X: Floats, y: Labels, points: Floats) -> ArrayLike:
        if (y == y[0]).all():
            return int(y[0])
        model: SklearnLike = self._clone(self._classifier)
        try:
            model.fit(X, y)
            return model.predict(points)
        except ValueError as error:
            name = type(model).__name__
            raise InputError(
                f"{name} failed on a training set of {len(y)} rows: {error}"
            ) from error


def continuous_rule(rule: str | SklearnLike, offset: float | None) -> Learner:
    if isinstance(rule, SklearnLike):
        return SklearnRule(rule)
    name, _, bins = str(rule).lower().replace("_", "-").partition(":")
    if name == "naive-bayes":
        count = int(bins) if bins.isdecimal() else bins or 4
        return BinnedBayes(whole(count, "The number of bins", 2, MAX_POINTS), offset)
    rules = {
        "lda": Discriminant(offset),
        "qda": Quadratic(offset),
        "3nn": Neighbours(scaled=False),
        "scaled-3nn": Neighbours(scaled=True),
    }
    if bins or name not in rules:
        raise InputError(
            f"No rule {rule!r} for continuous features. Choose from {', '.join(rules)}, "
            "naive-bayes and naive-bayes:BINS, or give a scikit-learn classifier."
        )
    return rules[name]


def _everything(samples: Samples) -> Weights:
    return np.ones((len(samples.y), 1, samples.n), np.int8)


def _variances(samples: Samples) -> Floats:
    """The scale of each feature's ridge. It is 1 for a constant, which then has no effect."""
    shifted = samples.X - samples.X[:, :1]
    variances: Floats = np.einsum("tid,tid->td", shifted, shifted) / samples.n
    variances -= (np.einsum("tid->td", shifted) / samples.n) ** 2
    return np.where(variances > 0, variances, 1)


def _or_nan(offset: float | None) -> float:
    return math.nan if offset is None else offset


def _rounded(offset: float | None) -> float | None:
    """Round a logarithm, whose last digit may vary by machine and so change a table's key."""
    return None if offset is None else round(offset, 12) + 0.0
