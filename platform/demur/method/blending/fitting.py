"""Fitting a blend: each member out of fold, then the weights, then the members that are kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.blending.boosting import cross_fit_boosting
from demur.method.blending.columns import SoftStandardiser
from demur.method.blending.discriminant import fit_discriminant
from demur.method.blending.extra_trees import fit_extra_trees
from demur.method.blending.fourier import cross_fit_fourier_ridge
from demur.method.blending.member import STAGE, CrossFitted, Sample, fold_by_fold, thinning
from demur.method.blending.pooling import ROWS_AT_ONCE, Blend, Member, pool_weights
from demur.method.blending.searched import SearchedBayes
from demur.method.classifiers.base import EncodedRows, Predictor
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.linear import softmax
from demur.method.classifiers.logistic import fit_logistic
from demur.method.monitor import current_monitor

_MOST_CELLS = 2**26
_MOST_POOLED_CELLS = 2**20
_FEWEST_POOLED_ROWS = 4000
_MOST_BOOSTED_CLASSES = 100
_MOST_NESTED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    cross_fit: Callable[[Sample], CrossFitted]
    most_rows: int = _MOST_CELLS
    floor: float = 1e-4
    features: Integers | None = None
    """The features that the member reads as they are, if it does not read the standardised ones."""
    toll: float = 0.0


def fit_blend(
    rows: EncodedRows, folds: Integers, searched: SearchedBayes | None, seed: int
) -> tuple[Blend, Floats]:
    """The blend, and each row's probabilities from members that were fitted to the other folds."""
    present, actual = np.unique(rows.actual, return_inverse=True)
    standardiser = SoftStandardiser.fit(rows.values, rows.features.categorical)
    blend = Blend(standardiser, (), present, len(rows.classes))
    if len(present) == 1:
        return blend, blend.proba(rows.values)
    if not np.ptp(folds):
        raise InputError("All the rows that have weight lie in one fold. Give them two or more.")
    folds = np.unique(folds, return_inverse=True)[1]
    fit = _Fit(Sample(rows.values, actual, rows.weights, folds, len(present), seed), standardiser)
    with reproducibly():
        fitted = {each: each.cross_fit(fit.sample_for(each)) for each in _recipes(len(present))}
        weights, out_of_fold = (
            _with_naive_bayes(fit, fitted, searched) if searched else fit.pooled(fitted)
        )
        members = tuple(
            Member(recipe.name, fitted[recipe].refit(), weight, recipe.floor, recipe.features)
            for recipe, weight in weights.items()
        )
    proba = np.zeros((len(actual), len(rows.classes)))
    proba[:, present] = out_of_fold
    return replace(blend, members=members), proba


def _recipes(classes: int) -> Iterator[Recipe]:
    def logistic(sample: Sample) -> Predictor:
        return fit_logistic(sample.columns, sample.actual, sample.weights, sample.n_classes)

    yield Recipe("logistic regression", fold_by_fold(logistic), 50_000)
    yield Recipe("discriminant analysis", fold_by_fold(fit_discriminant), 100_000)
    yield Recipe("kernel ridge", cross_fit_fourier_ridge, 50_000)
    yield Recipe("extra trees", fold_by_fold(fit_extra_trees), 60_000, floor=0.005)
    if classes <= _MOST_BOOSTED_CLASSES:
        yield Recipe("boosted trees", cross_fit_boosting)


def _with_naive_bayes(
    fit: "_Fit", fitted: dict[Recipe, CrossFitted], searched: SearchedBayes
) -> tuple[dict[Recipe, float], Floats]:
    """Add that member to the `fitted` ones, and pool them.

    The best of N subsets gains about log N or more by chance, on the folds that chose it. On most
    tables it does not add that much, which spares further searches. If it does, and the rows are
    few enough for a search to overfit, it is weighed on folds that its search never saw.
    """
    toll = float(np.log(searched.subsets))
    quick = Recipe("naive Bayes", searched.cross_fit, features=searched.columns, toll=toll)
    fitted[quick] = quick.cross_fit(fit.sample_for(quick))
    weights, proba = fit.pooled(fitted)
    if quick not in weights or len(fit.rows) > _MOST_NESTED_ROWS:
        return weights, proba
    del fitted[quick]
    nested = replace(quick, cross_fit=searched.nested_cross_fit, toll=1.0)
    fitted[nested] = nested.cross_fit(fit.rows)
    return fit.pooled(fitted)


@dataclass(frozen=True, eq=False)
class _Fit:
    rows: Sample
    standardiser: SoftStandardiser

    def sample_for(self, recipe: Recipe) -> Sample:
        most = min(recipe.most_rows, _MOST_CELLS // len(self.standardiser.sources))
        chosen, weights = self._thinned(most)
        sample = self.rows.take(chosen)
        columns = self._read(recipe, sample.columns)
        return replace(sample, columns=columns, weights=weights, name=recipe.name)

    def pooled(self, fitted: dict[Recipe, CrossFitted]) -> tuple[dict[Recipe, float], Floats]:
        """The weights of the members that are kept, and every row's pooled probabilities."""
        rows = self.rows
        chosen, weights = self._thinned(
            max(_MOST_POOLED_CELLS // rows.n_classes, _FEWEST_POOLED_ROWS)
        )
        logs = np.array([self._logs(recipe, fitted[recipe], chosen) for recipe in fitted])
        tolls = np.array([recipe.toll for recipe in fitted])
        found = pool_weights(logs, rows.actual[chosen], weights, tolls)
        kept = {recipe: w for recipe, w in zip(fitted, found.tolist(), strict=True) if w}
        proba = np.zeros((len(rows), rows.n_classes))
        proba[chosen] = np.tensordot(found, logs, 1)
        others = np.delete(np.arange(len(rows)), chosen)
        for recipe, weight in kept.items():
            proba[others] += weight * self._logs(recipe, fitted[recipe], others)
        softmax(proba)
        return kept, proba

    def _thinned(self, most: int) -> tuple[Integers, Floats]:
        """Some rows, with weights that keep the classes' shares and add up to no more rows."""
        rows = self.rows
        chosen, standing_for = thinning(rows.actual, rows.folds, most, rows.seed)
        return chosen, rows.weights[chosen] * standing_for / standing_for.mean()

    def _logs(self, recipe: Recipe, fitted: CrossFitted, chosen: Integers) -> Floats:
        proba = np.empty((len(chosen), self.rows.n_classes))
        for fold, predict in enumerate(fitted.by_fold):
            held = np.flatnonzero(self.rows.folds[chosen] == fold)
            for start in range(0, len(held), ROWS_AT_ONCE):
                current_monitor().progress(f"{STAGE}: blending", fold, len(fitted.by_fold))
                part = held[start : start + ROWS_AT_ONCE]
                proba[part] = predict(self._read(recipe, self.rows.columns[chosen[part]]))
        return np.log(proba + recipe.floor)

    def _read(self, recipe: Recipe, values: Floats) -> Floats:
        if recipe.features is None:
            return self.standardiser.transform(values)
        return values
