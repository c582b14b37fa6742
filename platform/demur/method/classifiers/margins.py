"""Probabilities from the margins of a linear model or of boosted trees."""

from dataclasses import dataclass

import numpy as np

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import Predictor
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.linear import Linear, Standardiser, softmax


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
