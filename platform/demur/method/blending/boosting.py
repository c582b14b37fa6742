"""Boosted trees for the blend. The folds are boosted in step, until they stop improving."""

from functools import partial
from typing import Any

import numpy as np

from demur.method.arrays import Floats
from demur.method.blending.member import CrossFitted, Sample
from demur.method.classifiers.forest import Forest, lightgbm_settings, load_lightgbm
from demur.method.classifiers.margins import MarginPredictor
from demur.method.folds import each_fold

_TREE_BUDGET = 1000
_FEWEST_ROUNDS = 40
_MOST_ROUNDS = 500
_PATIENCE = 10
_ROWS_IN_LEAF = 10


def cross_fit_boosting(sample: Sample) -> CrossFitted:
    lightgbm, classes = load_lightgbm(), sample.n_classes
    rounds = int(np.clip(_TREE_BUDGET // classes, _FEWEST_ROUNDS, _MOST_ROUNDS))
    # LightGBM counts rows, of which each may stand for several.
    rows_in_leaf = min(_ROWS_IN_LEAF / sample.weights.mean(), len(sample) / 20)
    parameters = {
        "learning_rate": 0.1 if classes == 2 else 0.15,
        "num_leaves": int(np.clip(np.sqrt(len(sample)) / 2.5, 8, 96)),
        "min_data_in_leaf": int(np.ceil(rows_in_leaf)),
        "min_data_in_bin": 1,
        "feature_fraction_bynode": 0.5,
        "lambda_l2": 1.0,
        "seed": sample.seed,
    }
    boosters = lightgbm.cv(
        lightgbm_settings(classes) | parameters,
        lightgbm.Dataset(sample.columns, sample.actual, weight=sample.weights),
        rounds,
        folds=[(np.flatnonzero(~held), np.flatnonzero(held)) for held in each_fold(sample.folds)],
        callbacks=[
            lightgbm.early_stopping(_PATIENCE, verbose=False),
            lambda state: sample.progress(state.iteration, rounds),
        ],
        return_cvbooster=True,
    )["cvbooster"]
    rounds = boosters.best_iteration if boosters.best_iteration > 0 else rounds

    def proba(booster: Any, values: Floats) -> Floats:
        given: Floats = booster.predict(values, num_iteration=rounds, num_threads=1)
        return given if classes > 2 else np.column_stack([1 - given, given])

    def refit() -> MarginPredictor:
        forest = Forest.fit(
            sample.columns,
            sample.actual,
            sample.weights,
            progress=sample.progress,
            num_iterations=rounds,
            **parameters,
        )
        return MarginPredictor(forest, np.arange(classes), classes)

    return CrossFitted([partial(proba, booster) for booster in boosters.boosters], refit)
