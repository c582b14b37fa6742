"""Gates that look at the answer's probability alone: none, Chow's cut, and Fumera's by class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.method.arrays import Floats
from demur.method.decision import Evidence, Rule
from demur.method.gates.base import CLEAR_LEAD, GateKind, TrainingRows
from demur.method.gates.expected_gain import GainThreshold
from demur.method.histograms import between
from demur.method.intervals import right_and_wrong
from demur.method.rejection import Rejection

_ABOVE_ONE = float(np.nextafter(1.0, 2.0))
_ROUNDING = 1e-12
_LEAST_DOUBT = 1e-4


@dataclass(frozen=True, eq=False)
class AcceptAll(Rule):
    """Rejects nothing. Its scores still rank the cases, by their answers' probabilities."""

    tag = "none"

    def scores(self, evidence: Evidence) -> Floats:
        return -evidence.confidence

    def shifted(self, cut: float) -> Rule:
        return self if cut >= 0 else Threshold(0.0, 0.0, 0.0).shifted(cut)

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        return {"summary": "Accepts every answer."}


@dataclass(frozen=True, eq=False)
class Threshold(Rule):
    """Rejects when the answer's probability is below `cut`; a case exactly on it is accepted.

    Every cut above `low` and up to `high` gains the same on the training rows.
    """

    tag = "threshold"

    cut: float
    low: float
    high: float

    def scores(self, evidence: Evidence) -> Floats:
        return self.cut - evidence.confidence

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return {"highest": self.scores(evidence)}

    def reasons(self, case: Rejection) -> list[str]:
        return _below(case, self.cut)

    def shifted(self, cut: float) -> Rule:
        moved = min(max(self.cut - cut, 0.0), _ABOVE_ONE)
        return Threshold(moved, moved, moved) if cut else self

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        summary = f"Rejects an answer whose probability is below {self.cut:.6g}."
        if not 0 < self.cut <= 1:
            summary = "Rejects every answer." if self.cut else "Accepts every answer."
        return {"summary": summary, "cut": self.cut, "tied_range": [self.low, self.high]}


@dataclass(frozen=True, eq=False)
class ClassThresholds(Rule):
    """One cut for each predicted class, with the ends of its tied range."""

    tag = "class-threshold"

    cuts: Floats
    lows: Floats
    highs: Floats

    def scores(self, evidence: Evidence) -> Floats:
        return self.cuts[evidence.answers] - evidence.confidence

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return {"highest": self.scores(evidence)}

    def reasons(self, case: Rejection) -> list[str]:
        return _below(case, float(self.cuts[case.answer]))

    def for_limits(self) -> Rule:
        return RelativeDoubt(self)

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        ranges = np.column_stack([self.lows, self.highs]).tolist()
        return {
            "summary": "Rejects an answer whose probability is below the cut of its class.",
            "cuts": dict(zip(classes, self.cuts.tolist(), strict=True)),
            "tied_ranges": dict(zip(classes, ranges, strict=True)),
        }


@dataclass(frozen=True, eq=False)
class RelativeDoubt(Rule):
    """Cuts by class that move in proportion: from 0.9 to 0.8 as another goes from 0.99 to 0.98."""

    tag = "relative-doubt"

    rule: ClassThresholds

    def scores(self, evidence: Evidence) -> Floats:
        return self.rule.scores(evidence) / self.doubts[evidence.answers]

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return {"highest": self.scores(evidence)}

    def shifted(self, cut: float) -> Rule:
        moved = (self.rule.cuts - cut * self.doubts).clip(0, _ABOVE_ONE)
        return ClassThresholds(moved, moved, moved) if cut else self.rule

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        return self.rule.describe(classes)

    @property
    def doubts(self) -> Floats:
        return (1 - self.rule.cuts).clip(min=_LEAST_DOUBT)


class NoGate(GateKind):
    name = "none"
    complexity = 0
    memorises = False
    exact = in_paper = True

    def fit(self, rows: TrainingRows) -> AcceptAll:
        return AcceptAll()


class ThresholdGate(GateKind):
    name = "threshold"
    complexity = 10
    memorises = False
    exact = in_paper = True

    def fit(self, rows: TrainingRows) -> Rule:
        if rows.utilities.by_class and not rows.paper:
            return GainThreshold.fit(rows)
        tuned = _sweep(rows.evidence.confidence, rows.gains)
        return _chows_unless_beaten(tuned, rows) if rows.calibrated else tuned


class ClassThresholdGate(GateKind):
    name = "class-threshold"
    complexity = 20
    memorises = False
    exact = in_paper = by_class = True

    def fit(self, rows: TrainingRows) -> ClassThresholds:
        """A class that was never predicted takes the cut that is best for all classes together."""
        highest, gains = rows.evidence.confidence, rows.gains
        shared = _sweep(highest, gains)
        groups = (rows.evidence.answers == column for column in range(rows.n_classes))
        rules = [_sweep(highest[own], gains[own]) if own.any() else shared for own in groups]
        return ClassThresholds(*np.array([(r.cut, r.low, r.high) for r in rules]).T.copy())


def _chows_unless_beaten(tuned: Threshold, rows: TrainingRows) -> Threshold:
    """Chow's cut is the best for true probabilities, and unlike a tuned one it has no noise."""
    if_right, if_wrong = right_and_wrong(rows.gain_table)
    if not if_right < 0 < if_wrong:
        return tuned
    cut, confidence = if_wrong / (if_wrong - if_right), rows.evidence.confidence
    moved = (confidence < tuned.cut).astype(int) - (confidence < cut)
    # The lead's variance if the probabilities are true.
    variances = (moved * rows.weights * (if_wrong - if_right)) ** 2 * confidence * (1 - confidence)
    if moved @ rows.gains > CLEAR_LEAD * np.sqrt(variances.sum()):
        return tuned
    low, high = (
        confidence[confidence < cut].max(initial=0),
        confidence[confidence >= cut].min(initial=1),
    )
    return Threshold(cut, float(low), float(high))


def _sweep(highest: Floats, gains: Floats) -> Threshold:
    """Try a cut between every two distinct values. Of tied cuts, the one rejecting fewest wins."""
    values, position = np.unique(highest, return_inverse=True)
    totals = np.concatenate([[0], np.cumsum(np.bincount(position, gains))])
    tied = totals >= totals.max() - _ROUNDING * np.abs(gains).sum()
    first = int(tied.argmax())
    past = first + int(np.append(tied[first:], False).argmin())
    bounds = np.concatenate([[0], values, [1]])
    low, high = float(bounds[first]), float(bounds[past])
    if first == 0 or first == len(values):
        return Threshold(_ABOVE_ONE if first else 0.0, low, high)
    return Threshold(float(between(bounds[first], bounds[first + 1])), low, high)


def _below(case: Rejection, cut: float) -> list[str]:
    confidence = case.confidence
    digits = next((n for n in range(3, 16) if round(confidence, n) < round(cut, n)), 16)
    reasons = [f"Its confidence, {confidence:.{digits}f}, is below the cut of {cut:.{digits}f}."]
    if cut > 1:
        reasons = [f"The gate rejects the answer {case.answer_name} whatever its confidence."]
    trails = confidence < max(case.probabilities)
    return [*reasons, f"{case.chances()}."] if trails else reasons
