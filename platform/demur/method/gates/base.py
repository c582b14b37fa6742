"""The base class of the kinds of gate, with the rows that they fit and the result they return."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.decision import Evidence, Rule, above_cut
from demur.method.features import Features
from demur.method.folds import each_fold
from demur.method.kinds import Kind, Kinds
from demur.method.limits.terms import LimitsKept
from demur.method.search.result import SearchRecord
from demur.method.utilities import Utilities

MOST_ROWS = 20_000
"""Past this many rows, the slower kinds of gate are fitted to a weighted sample."""

CLEAR_LEAD = 2.0
"""A lead of so many standard errors is taken to be more than chance."""


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """A classifier's answers on rows that it did not train on, with their actual classes.

    `actual` holds positions in `classes`, whose last ones may be novel and have no probabilities.
    The weights have mean 1. `features` names the columns of the evidence's inputs.

    >>> from demur import Utilities
    >>> evidence = Evidence.of(np.array([[0.2, 0.8], [0.6, 0.4]]))
    >>> utilities, actual = Utilities(tp=1, fn=0.5, fp=0, tn=0.75), np.array([1, 1])
    >>> rows = TrainingRows(evidence, actual, ["no", "yes"], utilities, np.ones(2), np.arange(2))
    >>> rows.wrong, rows.gains
    (array([False,  True]), array([-0.5 ,  0.75]))
    """

    evidence: Evidence
    actual: Integers
    classes: list[str]
    utilities: Utilities
    weights: Floats
    folds: Integers
    features: Features | None = None
    seed: int = 0
    paper: bool = False
    calibrated: bool = False
    """Whether the probabilities can be taken at their word, so that a rule needs good evidence to
    depart from them."""
    kinds: tuple[str, ...] = ()
    """The kinds of gate that are being compared on these rows."""
    prices: tuple[float, float] = (0.0, 0.0)
    """What limits take from the gain of rejecting a right answer, and of rejecting a wrong one."""
    shared: dict[str, Any] = field(default_factory=dict, init=False)
    """Where those kinds may keep work that they have in common."""

    def __len__(self) -> int:
        return len(self.actual)

    @property
    def n_classes(self) -> int:
        """How many classes have probabilities."""
        return int(self.evidence.probabilities.shape[1])

    @cached_property
    def wrong(self) -> Flags:
        return np.asarray(self.evidence.answers != self.actual)

    @cached_property
    def gains(self) -> Floats:
        """What rejecting each row gains over accepting it, times its weight."""
        return np.asarray(self.gain_table[self.evidence.answers, self.actual] * self.weights)

    @cached_property
    def gain_table(self) -> Floats:
        """What rejecting gains, by answer and actual class, with the prices that limits set."""
        if_right, if_wrong = self.prices
        right = np.eye(len(self.classes), dtype=bool)
        return self.utilities.gains(self.classes) - np.where(right, if_right, if_wrong)

    def take(self, rows: Flags | Integers) -> Self:
        parts = {name: getattr(self, name)[rows] for name in ("actual", "weights", "folds")}
        return replace(self, evidence=self.evidence.take(rows), **parts)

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


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule fitted to all the rows, with each row's out-of-fold score and their net gain."""

    rule: Rule
    cv_scores: Floats
    score: float
    searches: tuple[SearchRecord, ...] = ()
    notes: tuple[str, ...] = ()
    limits: LimitsKept = field(default_factory=LimitsKept)

    @classmethod
    def of(cls, rule: Rule, cv_scores: Floats, rows: TrainingRows, **more: Any) -> Self:
        gain = float(rows.gains[above_cut(cv_scores)].sum() / len(rows))
        return cls(rule, cv_scores, gain, **more)


class GateKind(Kind):
    """A kind of gate. Give a subclass a `name`, any options as fields, and a `fit`.

    >>> from demur import Gate
    >>> from demur.method.gates.threshold import Threshold
    >>> class FixedCut(GateKind):
    ...     name = "fixed"
    ...     in_auto = False
    ...     cut: float = 0.5
    ...
    ...     def fit(self, rows):
    ...         return Threshold(self.cut, self.cut, self.cut)
    >>> proba = [[0.2, 0.8], [0.6, 0.4]]
    >>> Gate(kind="fixed", options={"cut": 0.7}).fit(proba, [1, 1]).rejects(proba)
    array([False,  True])
    """

    reads_inputs: ClassVar[bool] = False
    """Whether its evidence includes the classifier's inputs, when there are any."""
    by_class: ClassVar[bool] = False
    """Whether it can treat each predicted class in its own way, as refined utilities may need."""
    in_auto: ClassVar[bool] = True
    """Whether `auto` tries it by default."""
    in_paper: ClassVar[bool] = False
    """Whether the paper's protocol allows it."""
    memorises: ClassVar[bool] = True
    """Whether its rule may score its own training rows otherwise than it scores new cases."""
    lead_needed: ClassVar[float] = CLEAR_LEAD
    """By how many standard errors it must beat a tuned threshold for `auto` to choose it."""

    def fit(self, rows: TrainingRows) -> Rule:
        """Fit and return the rule that gains most on these rows."""
        raise NotImplementedError

    def candidate(self, rows: TrainingRows) -> Candidate:
        """Cross-validate `fit`. Only a kind that has a faster way needs to override this."""
        return Candidate.of(self.fit(self._readable(rows)), self.out_of_fold_scores(rows), rows)

    def out_of_fold_scores(self, rows: TrainingRows) -> Floats:
        """Each fold's scores, by a rule that was fitted to the other folds."""
        scores, rows = np.empty(len(rows)), self._readable(rows)
        for held in each_fold(rows.folds):
            scores[held] = self.fit(rows.take(~held)).scores(rows.evidence.take(held))
        return scores

    def scores_as_of_new_cases(self, rule: Rule, cv_scores: Floats, rows: TrainingRows) -> Floats:
        """A score for each training row, spread as the rule's scores of new cases will be."""
        scores = rule.scores(rows.evidence)
        if self.memorises:  # Either spread may be off, so each rank takes the higher score.
            order = np.argsort(scores)
            scores[order] = np.maximum(scores[order], np.sort(cv_scores))
        return scores

    def _readable(self, rows: TrainingRows) -> TrainingRows:
        if self.reads_inputs or rows.features is None:
            return rows
        return replace(rows, evidence=replace(rows.evidence, inputs=None), features=None)


GATES = Kinds(GateKind, "gate", prefix="gate_")
