"""The logistic and boosted classifiers, for teams that have no model of their own."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import Classifier, Predictor
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.linear import Linear, Standardiser, softmax
from demur.method.features import Features

_MOST_ROUNDS = 100
_FEWEST_ROUNDS = 30
_TREE_BUDGET = 800


@dataclass(frozen=True, eq=False)
class MarginPredictor(Predictor):
    """The softmax of a model's margins, over the classes that had rows (`present`).

    With two of those, the model gives the second's margin alone. With one, there is no model.
    """

    tag = "margins"

    model: Linear | Forest | None
    present: Integers
    n_classes: int
    standardiser: Standardiser | None = None

    def proba(self, values: Floats) -> Floats:
        margins = np.full((len(values), self.n_classes), -np.inf)
        margins[:, self.present[0]] = 0
        if self.model is not None:
            columns = self.standardiser.transform(values) if self.standardiser else values
            outputs = self.present[-len(self.model.intercepts) :]
            margins[:, outputs] = self.model.margins(columns)
        softmax(margins)
        return margins


class LogisticClassifier(Classifier):
    """Multinomial logistic regression on standardised numbers and one column for each category."""

    kind = "logistic"

    def _fit_encoded(
        self,
        values: Floats,
        truth: Integers,
        weights: Floats,
        features: Features,
        classes: np.ndarray,
    ) -> Predictor:
        if len(present := np.unique(truth)) == 1:
            return MarginPredictor(None, present, len(classes))
        standardiser = Standardiser.fit(values, features.categorical)
        with reproducibly():
            model = LogisticRegression(max_iter=200)
            model.fit(standardiser.transform(values), truth, sample_weight=weights)
        linear = Linear(model.coef_.T.copy(), model.intercept_.copy())
        return MarginPredictor(linear, present, len(classes), standardiser)


class BoostedClassifier(Classifier):
    """Gradient-boosted trees. A round adds a tree for each class, so many classes get fewer."""

    kind = "boosted"

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def _fit_encoded(
        self,
        values: Floats,
        truth: Integers,
        weights: Floats,
        features: Features,
        classes: np.ndarray,
    ) -> Predictor:
        if len(present := np.unique(truth)) == 1:
            return MarginPredictor(None, present, len(classes))
        rounds = int(np.clip(_TREE_BUDGET // len(present), _FEWEST_ROUNDS, _MOST_ROUNDS))
        model = HistGradientBoostingClassifier(
            max_iter=rounds,
            learning_rate=0.1 * _MOST_ROUNDS / rounds,
            max_leaf_nodes=16,
            min_samples_leaf=int(np.clip(len(truth) // 20, 1, 20)),
            l2_regularization=2.0,
            early_stopping=False,
            random_state=self.random_state,
        )
        with reproducibly():
            forest = Forest.fit(model, values, truth, weights)
        return MarginPredictor(forest, present, len(classes))
