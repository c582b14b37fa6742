"""Multinomial logistic regression on standardised numbers and one column for each category."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import ClassifierKind, EncodedRows, Predictor
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.linear import Linear, Standardiser
from demur.method.classifiers.margins import MarginPredictor


class Logistic(ClassifierKind):
    name = "logistic"
    complexity = 20

    def fit(self, rows: EncodedRows, seed: int) -> Predictor:
        standardiser = Standardiser.fit(rows.values, rows.features.categorical)
        columns = standardiser.transform(rows.values)
        fitted = fit_logistic(columns, rows.actual, rows.weights, len(rows.classes))
        return replace(fitted, standardiser=standardiser) if fitted.model else fitted


def fit_logistic(
    columns: Floats, actual: Integers, weights: Floats, n_classes: int
) -> MarginPredictor:
    if len(present := np.unique(actual)) == 1:
        return MarginPredictor(None, present, n_classes)
    with reproducibly():
        model = LogisticRegression(max_iter=200).fit(columns, actual, sample_weight=weights)
    return MarginPredictor(
        Linear(model.coef_.T.copy(), model.intercept_.copy()), present, n_classes
    )
