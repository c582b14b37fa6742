"""From a classifier's probabilities to a decision: the answer, the gate's score, and its cut.

Fitting, held-out scoring, the library, serving, MLflow, replays and retraining all call `decide`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from demur.method.arrays import Flags, Floats, Integers
from demur.method.metafeatures import NAMES, metafeatures_of_answers, presorted
from demur.method.rejection import Rejection
from demur.method.state import Stored


@dataclass(frozen=True, eq=False)
class AnswerRule(Stored):
    """A fitted rule that chooses each case's answer by what mistakes cost."""

    def answers(self, probabilities: Floats) -> Integers:
        raise NotImplementedError

    def describe(self, classes: tuple[str, ...]) -> str:
        raise NotImplementedError


def choose_answers(
    probabilities: Floats, own: Integers | None = None, by_cost: AnswerRule | None = None
) -> Integers:
    """Each case's answer, as a column of its probabilities.

    A gate has a rule `by_cost` only if it was fitted without the classifier's `own` answers. With
    neither, the answer is the first of the likeliest classes.
    """
    if by_cost is not None:
        return by_cost.answers(probabilities)
    answers: Integers = probabilities.argmax(axis=1) if own is None else own
    return answers


def above_cut(scores: Floats) -> Flags:
    """Which of a gate's scores reject their cases."""
    return scores > 0


@dataclass(eq=False)
class Evidence:
    """What a gate may read of some cases, in named blocks that each have a row for every case.

    `probabilities` has a column for each class, with 0 where the classifier gave none. `answers`
    holds the column that was chosen, which need not be the likeliest.
    `inputs` are the classifier's features as numbers, for the kinds of gate that read them.
    `groups` are the columns within whose groups the limits hold, which only the cut depends on.

    >>> evidence = Evidence.of(np.array([[0.2, 0.8], [0.6, 0.4]]))
    >>> evidence.answers, evidence.confidence
    (array([1, 0]), array([0.8, 0.6]))
    >>> evidence.metafeatures("margin", "second_highest")
    array([[0.6, 0.2],
           [0.2, 0.4]])
    """

    probabilities: Floats
    answers: Integers
    inputs: Floats | None = None
    groups: Floats | None = None

    @classmethod
    def of(
        cls, probabilities: Floats, inputs: Floats | None = None, own: Integers | None = None
    ) -> Self:
        return cls(probabilities, choose_answers(probabilities, own), inputs)

    @property
    def confidence(self) -> Floats:
        """The probability of each case's answer."""
        return self.probabilities[np.arange(len(self.answers)), self.answers]

    def metafeatures(self, *names: str) -> Floats:
        """A column for each of the named metafeatures."""
        return self._metafeatures.take([NAMES.index(name) for name in names], axis=1)

    def take(self, rows: Flags | Integers) -> "Evidence":
        inputs, groups = (None if b is None else b[rows] for b in (self.inputs, self.groups))
        return Evidence(self.probabilities[rows], self.answers[rows], inputs, groups)

    @cached_property
    def _metafeatures(self) -> Floats:
        return metafeatures_of_answers(
            self.probabilities, presorted(self.probabilities), self.answers
        )


@dataclass(frozen=True, eq=False)
class Rule(Stored):
    """A fitted gate: a frozen dataclass of arrays, numbers and texts, saved under its `tag`.

    >>> @dataclass(frozen=True, eq=False)
    ... class Doubt(Rule):
    ...     tag = "doubt"
    ...     cut: float
    ...
    ...     def scores(self, evidence):
    ...         return self.cut - evidence.confidence
    >>> decide(Doubt(cut=0.7), Evidence.of(np.array([[0.2, 0.8], [0.6, 0.4]]))).rejected
    array([False,  True])
    """

    def scores(self, evidence: Evidence) -> Floats:
        """Each case's rejection score. A case whose score is above 0 is rejected.

        A case's score must depend on that case alone, down to the last bit.
        """
        raise NotImplementedError

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        """How far each named term pushes each case toward rejection, if the rule has terms."""
        return {}

    def terms_of(self, evidence: Evidence) -> tuple[Sequence[str], Floats]:
        """The `drivers` as their names, and a row of pushes for each case."""
        drivers = self.drivers(evidence)
        pushes = np.array(list(drivers.values())).reshape(len(drivers), len(evidence.answers))
        return list(drivers), pushes.T

    def reasons(self, case: Rejection) -> list[str]:
        """Why a case was rejected, as one or more sentences for its reviewer."""
        return [case.doubt()]

    def for_limits(self) -> "Rule":
        """A rule with the same decisions, whose scores rank the cases well far from its cut."""
        return self

    def shifted(self, cut: float) -> "Rule":
        """The rule that rejects where this one scores above `cut`. Limits set that cut."""
        return Shifted(self, cut)

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        """JSON values that say what the rule does, with a sentence under "summary"."""
        return {"summary": f"Rejects answers by the rule {self.tag!r}."}

    @property
    def training_rows_held(self) -> int:
        """How many training rows can be read from it. Only rules from model file 1 hold any."""
        return 0


@dataclass(frozen=True, eq=False)
class Shifted(Rule):
    """Another rule with its cut moved. Demur's own rules move theirs without this extra step."""

    tag = "shifted"

    rule: Rule
    cut: float

    def scores(self, evidence: Evidence) -> Floats:
        return self.rule.scores(evidence) - self.cut

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return self.rule.drivers(evidence)

    def reasons(self, case: Rejection) -> list[str]:
        """The rule's own reasons may quote its own cut, so they serve only where it rejects."""
        return self.rule.reasons(case) if case.score + self.cut > 0 else [case.doubt()]

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        own = self.rule.describe(classes)
        return own | {"summary": f"{own['summary']} The limits moved its cut by {self.cut:.6g}."}


class Decided(NamedTuple):
    """Each case's answer, as a column of its probabilities, with its score and its rejection."""

    answers: Integers
    scores: Floats
    rejected: Flags


def decide(rule: Rule, evidence: Evidence, second_level: Rule | None = None) -> Decided:
    """Accept or reject each case's answer. A second level may overrule rejections."""
    scores = rule.scores(evidence)
    rejected = above_cut(scores)
    if second_level is not None and rejected.any():
        rejections = Evidence.of(as_probabilities(scores[rejected]))
        rejected[rejected] = ~decide(second_level, rejections).rejected
    return Decided(evidence.answers, scores, rejected)


def as_probabilities(scores: Floats) -> Floats:
    """A gate's scores as a second level reads them: the chances of accepting and of rejecting."""
    return np.column_stack([expit(-scores), expit(scores)])
