"""Histogram naive Bayes, the paper's classifier."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import Classifier, EncodedRows, Predictor
from demur.method.classifiers.linear import softmax
from demur.method.compiled import row_kernel
from demur.method.fixed_point import SCALE, classifier_priors, classifier_terms
from demur.method.histograms import (
    Binning,
    Bins,
    category_edges,
    check_bins,
    fill_totals,
    numeric_edges,
)

Prior = Literal["uniform", "empirical"] | Mapping[Hashable, float] | Sequence[float]


@dataclass(frozen=True, eq=False)
class Histograms(Predictor):
    """`terms[cell, class]` and `priors[class]` are the integers that a search adds up too."""

    tag = "histograms"

    bins: Bins
    terms: NDArray[np.int16]
    priors: NDArray[np.int32]

    def proba(self, values: Floats) -> Floats:
        proba = np.empty((len(values), len(self.priors)))
        _fill_proba(proba, values, *self._arrays)
        return proba

    @cached_property
    def _arrays(self) -> tuple[Floats, Integers, Floats, Floats]:
        # The scale is a power of two, so these floats add up as exactly as the integers do.
        return self.bins.edges, self.bins.starts, self.terms / SCALE, self.priors / SCALE


@row_kernel
def _fill_proba(
    proba: Floats, values: Floats, edges: Floats, starts: Integers, terms: Floats, priors: Floats
) -> None:
    fill_totals(proba, values, edges, starts, terms, priors)
    softmax(proba)


class HistogramNB(Classifier):
    """Naive Bayes on one histogram for each feature and class.

    A numeric column gets up to `bins` bins, of equal width or by `"quantile"`, and each category
    is a bin of its own. `smoothing` is added to every count. `prior` is `"uniform"`,
    `"empirical"`, or each class's probability, by name or in the order of `classes_`.

    A missing value or an unseen category adds nothing to any class, and a value outside the
    training range goes to the end bin. After fitting, `n_bins_` is each column's real bin count.

    >>> X, y = [[1.0], [1.2], [3.0], [3.3]], ["ash", "ash", "elm", "elm"]
    >>> HistogramNB(bins=2).fit(X, y).predict([[1.1], [9.0]]).tolist()
    ['ash', 'elm']
    """

    kind = "naive-bayes"

    def __init__(
        self,
        bins: int = 16,
        binning: Binning = "equal-width",
        smoothing: float = 0.1,
        prior: Prior = "uniform",
    ) -> None:
        self.bins = bins
        self.binning = binning
        self.smoothing = smoothing
        self.prior = prior

    @property
    def n_bins_(self) -> Integers:
        assert isinstance(self.predictor_, Histograms)
        return self.predictor_.bins.sizes

    def predictor(self, rows: EncodedRows) -> Histograms:
        values, truth, weights, features, classes = rows
        self._check_parameters()
        bins = Bins.of(
            [
                numeric_edges(column, self.bins, self.binning)
                if categories is None
                else category_edges(len(categories))
                for column, categories in zip(values.T, features.categories, strict=True)
            ]
        )
        counts = bins.counts(bins.cells(values), truth, weights, len(classes))
        logs = bins.log_likelihoods(counts, self.smoothing, features.categorical)
        totals = np.bincount(truth, weights, minlength=len(classes)).astype(np.float64)
        logs[:, totals == 0] = -np.inf
        with np.errstate(divide="ignore"):
            log_priors = np.log(self._prior(totals, classes))
        return Histograms(bins, classifier_terms(logs), classifier_priors(log_priors))

    def _check_parameters(self) -> None:
        check_bins(self.bins)
        if self.binning not in get_args(Binning):
            raise InputError(f"binning is {self.binning!r}; choose 'equal-width' or 'quantile'.")
        if not 0 < self.smoothing < np.inf:
            raise InputError(f"smoothing is {self.smoothing!r}; it must be above 0.")

    def _prior(self, totals: Floats, classes: np.ndarray) -> Floats:
        """Each class's prior, up to a common factor. It is 0 for a class that has no rows."""
        if isinstance(self.prior, str):
            if self.prior not in ("uniform", "empirical"):
                raise InputError(
                    f"prior is {self.prior!r}; give 'uniform', 'empirical' or probabilities."
                )
            return totals if self.prior == "empirical" else np.sign(totals)
        if isinstance(self.prior, Mapping):
            by_name = {str(name): p for name, p in self.prior.items()}
            if lacking := [str(name) for name in classes if str(name) not in by_name]:
                raise InputError(f"The prior lacks the classes {', '.join(map(repr, lacking))}.")
            given = np.array([by_name[str(name)] for name in classes], dtype=np.float64)
        else:
            given = np.array(self.prior, dtype=np.float64)
        valid = given.shape == totals.shape and np.isfinite(given).all() and given.min() >= 0
        if not (valid and given @ totals > 0):
            raise InputError(
                f"The prior needs a probability for each of the {len(classes)} classes, above 0 "
                "for at least one that has rows."
            )
        return np.asarray(given * (totals > 0))
