"""A package's own gate and classifier. Nothing in Demur names either."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from demur.kinds import ClassifierKind, GateKind, Predictor, Rule, option


@dataclass(frozen=True, eq=False)
class Lead(Rule):
    tag = "lead"

    cut: float

    def scores(self, evidence):
        return self.cut - evidence.metafeatures("margin")[:, 0]


class LeadGate(GateKind):
    name = "lead"

    steps: Annotated[int, option("Gate", "Cuts to try")] = 20
    """How many cuts the lead gate tries."""

    def fit(self, rows):
        rules = [Lead(float(cut)) for cut in np.linspace(0, 1.001, self.steps)]
        return max(rules, key=lambda rule: rows.gains[rule.scores(rows.evidence) > 0].sum())


@dataclass(frozen=True, eq=False)
class Centres(Predictor):
    tag = "centres"

    centres: np.ndarray

    def proba(self, values):
        closeness = np.exp(-np.square(values[:, None] - self.centres).sum(axis=2) / 2)
        return closeness / closeness.sum(axis=1, keepdims=True)


class NearestCentre(ClassifierKind):
    name = "centres"

    def fit(self, rows, seed):
        classes = range(len(rows.classes))
        return Centres(np.array([rows.values[rows.actual == k].mean(axis=0) for k in classes]))
