"""What every kind of gate is fitted to, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.features import Features
from demur.method.folds import each_fold
from demur.method.metafeatures import metafeature_values
from demur.method.search.record import SearchRecord
from demur.method.state import Stored


@dataclass(frozen=True, eq=False)
class Cases:
    """A classifier's labelled answers.

    `truth` is a column of `proba` or, past its last column, a novel class. `gain_table` is what
    rejecting gains, by predicted and actual class. `inputs` are encoded by `features`.
    """

    proba: Floats
    truth: Integers
    gain_table: Floats
    weights: Floats
    folds: Integers
    inputs: Floats | None = None
    features: Features | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def n_classes(self) -> int:
        return int(self.proba.shape[1])

    @cached_property
    def predicted(self) -> Integers:
        return np.asarray(self.proba.argmax(axis=1))

    @cached_property
    def wrong(self) -> Flags:
        return np.asarray(self.predicted != self.truth)

    @cached_property
    def gains(self) -> Floats:
        """What rejecting each case gains, times its weight."""
        return self.gain_table[self.predicted, self.truth] * self.weights

    @cached_property
    def metafeatures(self) -> Floats:
        return metafeature_values(self.proba)

    def net_gain(self, scores: Floats) -> float:
        """The net gain of rejecting the cases whose score is positive."""
        return float(self.gains[scores > 0].sum() / len(self))

    def take(self, rows: Flags | Integers) -> Self:
        """Some of the cases."""
        return replace(
            self,
            proba=self.proba[rows],
            truth=self.truth[rows],
            weights=self.weights[rows],
            folds=self.folds[rows],
            inputs=None if self.inputs is None else self.inputs[rows],
        )

    def at_most(self, limit: int) -> Self:
        """A weighted sample that keeps all it can of the rarer of right and wrong answers."""
        if len(self) <= limit:
            return self
        rarer, commoner = sorted(map(np.flatnonzero, (self.wrong, ~self.wrong)), key=len)
        n_rarer = min(len(rarer), limit // 2)
        random, factors = np.random.default_rng(0), np.zeros(len(self))
        for rows, size in ((rarer, n_rarer), (commoner, limit - n_rarer)):
            factors[random.choice(rows, size, replace=False)] = len(rows) / max(size, 1)
        sample = self.take(kept := factors > 0)
        return replace(sample, weights=sample.weights * factors[kept] * limit / len(self))

    def inputs_of(self, rows: Flags) -> Floats | None:
        return None if self.inputs is None else self.inputs[rows]


@dataclass(frozen=True, eq=False)
class Rule(Stored):
    """A fitted gate. A row's score depends on that row alone, and a positive score rejects it."""

    @property
    def reads_inputs(self) -> bool:
        return False

    @property
    def training_rows_held(self) -> int:
        """How many training rows can be read from it. Only rules from model file 1 hold any."""
        return 0

    def scores(self, proba: Floats, inputs: Floats | None) -> Floats:
        """How much reason there is to reject each case."""
        raise NotImplementedError

    def drivers(self, proba: Floats, inputs: Floats | None) -> dict[str, Floats]:
        """Each named term's push toward rejecting each case."""
        raise NotImplementedError

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        """JSON values that say what the rule does, with a sentence under "summary"."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule fitted to all the cases, with each case's out-of-fold score and their net gain."""

    rule: Rule
    cv_scores: Floats
    score: float
    searches: tuple[SearchRecord, ...] = ()
    notes: tuple[str, ...] = ()


def out_of_fold_scores(fit: Callable[[Cases], Rule], cases: Cases) -> Floats:
    """Score each fold by a rule that was fitted to the other folds' probabilities."""
    scores, cases = np.empty(len(cases)), replace(cases, inputs=None, features=None)
    for held in each_fold(cases.folds):
        scores[held] = fit(cases.take(~held)).scores(cases.proba[held], None)
    return scores


def cross_validated(fit: Callable[[Cases], Rule], cases: Cases) -> Candidate:
    """The candidate of a kind that needs nothing but a function that fits it."""
    scores = out_of_fold_scores(fit, cases)
    return Candidate(fit(cases), scores, cases.net_gain(scores))
