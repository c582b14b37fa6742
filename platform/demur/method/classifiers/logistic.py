"""Multinomial logistic regression on standardised numbers and one column for each category."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.method.classifiers.base import ClassifierKind, EncodedRows, Predictor
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.linear import Linear, Standardiser
from demur.method.classifiers.margins import MarginPredictor


class Logistic(ClassifierKind):
    name = "logistic"
    complexity = 20

    def fit(self, rows: EncodedRows, seed: int) -> Predictor:
        if len(present := np.unique(rows.actual)) == 1:
            return MarginPredictor(None, present, len(rows.classes))
        standardiser = Standardiser.fit(rows.values, rows.features.categorical)
        with reproducibly():
            model = LogisticRegression(max_iter=200)
            model.fit(standardiser.transform(rows.values), rows.actual, sample_weight=rows.weights)
        linear = Linear(model.coef_.T.copy(), model.intercept_.copy())
        return MarginPredictor(linear, present, len(rows.classes), standardiser)
