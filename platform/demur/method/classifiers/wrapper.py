"""The wrapper search: which features, and how many bins, histogram naive Bayes should use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from demur.errors import InputError
from demur.method.arrays import Flags, Floats
from demur.method.classifiers.base import EncodedRows
from demur.method.classifiers.histogram_nb import HistogramNB
from demur.method.features import Features, row_weights
from demur.method.folds import CrossValidation, each_fold, fold_numbers
from demur.method.labels import read_labels
from demur.method.monitor import current_monitor
from demur.method.search.plan import Strategy
from demur.method.search.problems import ClassifierProblem
from demur.method.search.result import SearchRecord
from demur.method.search.run import search

_LARGEST_TABLE = 2**27
"""Features × rows × classes in one search. Past it, a random sample of rows is scored."""
_FEWEST_SCORED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class _Rows:
    """Encoded rows, and for each fit the rows that it learns from and the rows that it scores."""

    encoded: EncodedRows
    fits: list[tuple[Flags, Flags]]


def search_classifier(
    template: HistogramNB,
    X: pd.DataFrame,
    y: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    bins: Sequence[int] = (),
    folds: CrossValidation = None,
    scored_on: tuple[pd.DataFrame, ArrayLike] | None = None,
    costs: Floats | None = None,
    sample_weight: ArrayLike | None = None,
    strategy: Strategy = "auto",
    keep_best: bool = False,
    random_state: int = 0,
) -> tuple[HistogramNB, list[SearchRecord]]:
    """Search at each bin count, then fit the winner to all of `X`. Ties go to fewer bins.

    Subsets are scored out of fold or, as in the paper, on the rows of `scored_on`. The score is
    the accuracy, or minus the mean of `costs[predicted, actual]`.
    """
    skipped = {str(name): "constant" for name, column in X.items() if is_constant(column)}
    varying = [name for name in X.columns if str(name) not in skipped]
    if not varying:
        raise InputError("Every feature is constant, so there is nothing to classify by.")
    rows = _read(X[varying], y, classes, sample_weight, folds, scored_on, random_state)
    counts = sorted(set(bins)) or [template.bins]
    if None not in rows.encoded.features.categories:
        counts = counts[:1]
    models = [clone(template).set_params(bins=count) for count in counts]
    results = [
        search(
            _problem(model, rows, costs), strategy, keep_best=keep_best, random_state=random_state
        )
        for model in models
    ]
    best = int(np.argmax([result.score for result in results]))
    records = [
        SearchRecord(
            "classifier", rows.encoded.features.names, count, skipped, result, index == best
        )
        for index, (count, result) in enumerate(zip(counts, results, strict=True))
    ]
    chosen = [varying[position] for position in results[best].features]
    return models[best].fit(X[chosen], y, sample_weight, classes=rows.encoded.classes), records


def is_constant(column: pd.Series) -> bool:
    known = column.dropna()
    return known.empty or bool((known == known.iloc[0]).all())


def _read(
    X: pd.DataFrame,
    y: ArrayLike,
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    folds: CrossValidation,
    scored_on: tuple[pd.DataFrame, ArrayLike] | None,
    random_state: int,
) -> _Rows:
    features = Features.of(X)
    values, weights = features.encode(X), row_weights(sample_weight, len(X))
    names, truth = read_labels(y, len(X), classes)
    if scored_on is None:
        scored = list(each_fold(fold_numbers(folds, truth, random_state)))
    else:
        others, labels = scored_on
        values = np.vstack([values, features.encode(others)])
        truth = np.append(truth, read_labels(labels, len(others), names, novel=True)[1])
        weights = np.append(weights, np.ones(len(others)))
        scored = [np.arange(len(truth)) >= len(X)]
    room = max(_LARGEST_TABLE // (values.shape[1] * len(names)), _FEWEST_SCORED_ROWS)
    sampled = np.zeros(len(truth), dtype=bool)
    every = np.flatnonzero(np.any(scored, axis=0))
    sampled[np.random.default_rng(random_state).permutation(every)[:room]] = True
    fits = [(~held & (weights > 0), held & sampled) for held in scored]
    return _Rows(EncodedRows(values, truth, weights, features, names), fits)


def _problem(model: HistogramNB, rows: _Rows, costs: Floats | None) -> ClassifierProblem:
    order = np.concatenate([np.flatnonzero(held) for _, held in rows.fits])
    terms = np.empty(
        (rows.encoded.values.shape[1], len(order), len(rows.encoded.classes)), dtype=np.int16
    )
    priors = np.empty(terms.shape[1:], dtype=np.int32)
    start = 0
    for done, (train, held) in enumerate(rows.fits):
        current_monitor().progress("Counting histograms", done, len(rows.fits))
        fitted = model.predictor(rows.encoded.take(train))
        cells = fitted.bins.cells(rows.encoded.values[held])
        span = slice(start, start := start + len(cells))
        terms[:, span], priors[span] = fitted.terms.take(cells.T, axis=0), fitted.priors
    weights = rows.encoded.weights[order]
    return ClassifierProblem(
        terms, priors, rows.encoded.actual[order], costs, weights if np.ptp(weights) else None
    )
