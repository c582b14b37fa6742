"""Naive Bayes on searched features, as a member of the blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.blending.discriminant import FEWEST_ROWS
from demur.method.blending.member import CrossFitted, Sample
from demur.method.classifiers.base import Classifier, EncodedRows
from demur.method.classifiers.histogram_nb import Histograms
from demur.method.features import Features
from demur.method.folds import each_fold


@dataclass(frozen=True, eq=False)
class SearchedBayes:
    """Its samples hold all the `features` as they are, and it picks its own."""

    chosen: Classifier
    subsets: int
    """How many subsets its search scored."""
    search_again: Callable[[Flags], Classifier]
    """Searches on some of the rows only."""
    features: Features

    @property
    def columns(self) -> Integers:
        return self._columns_of(self.chosen)

    def cross_fit(self, sample: Sample) -> CrossFitted:
        """Every fold gets the chosen features, so its answers are too good: it helped choose."""
        return self._cross_fit(sample, lambda _: self.chosen)

    def nested_cross_fit(self, sample: Sample) -> CrossFitted:
        """Each fold gets features that were searched without it. The sample must be all rows."""
        return self._cross_fit(sample, self.search_again)

    def _cross_fit(self, sample: Sample, search: Callable[[Flags], Classifier]) -> CrossFitted:
        def without(held: Flags) -> Callable[[Floats], Floats]:
            model = search(~held)
            fitted, columns = self._fit(model, sample.take(~held)), self._columns_of(model)
            return lambda values: fitted.proba(values.take(columns, axis=1))

        by_fold = [without(held) for held in each_fold(sample.folds)]
        return CrossFitted(by_fold, lambda: self._fit(self.chosen, sample))

    def _fit(self, model: Classifier, sample: Sample) -> Histograms:
        """A class of very few rows gets the others' mean, since its own bins would spell them."""
        columns, names = self._columns_of(model), model.features_.names
        read = Features(names, tuple(self.features.categories[at] for at in columns), True)
        values, classes = sample.columns.take(columns, axis=1), np.arange(sample.n_classes)
        fitted = model.predictor(EncodedRows(values, sample.actual, sample.weights, read, classes))
        assert isinstance(fitted, Histograms)
        terms = fitted.terms.copy()
        few = np.bincount(sample.actual, minlength=len(classes)) < FEWEST_ROWS
        terms[:, few] = 0 if few.all() else terms[:, ~few].mean(axis=1, keepdims=True)
        return replace(fitted, terms=terms)

    def _columns_of(self, model: Classifier) -> Integers:
        return np.array([self.features.names.index(name) for name in model.features_.names])
