"""Chow's rule where outcomes are valued by class: one cut on the expected gain of rejecting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from demur.method.arrays import Floats, Integers
from demur.method.compiled import row_kernel
from demur.method.decision import Evidence, Rule
from demur.method.gates.base import TrainingRows
from demur.method.limits.cuts import cut_after
from demur.method.rejection import Rejection


@dataclass(frozen=True, eq=False)
class GainThreshold(Rule):
    """Rejects when the expected gain of doing so is above `cut`.

    `gains` is by answer and actual class. `otherwise` is each answer's gain for the probability
    that no class has, as when a model gives only its best few.
    """

    tag = "gain-threshold"

    gains: Floats
    otherwise: Floats
    cut: float = 0.0

    @classmethod
    def fit(cls, rows: TrainingRows) -> Self:
        """Probabilities are seldom exact, so the cut is tuned, and not left at 0."""
        gains = rows.gain_table[: rows.n_classes, : rows.n_classes].copy()
        rule = cls(gains, gains.mean(axis=1, where=~np.eye(len(gains), dtype=bool)))
        values, position = np.unique(rule.scores(rows.evidence), return_inverse=True)
        totals = np.append(0, np.bincount(position, rows.gains)[::-1].cumsum())
        rejected = int((totals >= totals.max() - 1e-12 * np.abs(rows.gains).sum()).argmax())
        if rejected in (0, len(values)):
            return replace(rule, cut=float(gains.min() - 1 if rejected else gains.max() + 1))
        return replace(rule, cut=cut_after(values, values[-rejected - 1]))

    def scores(self, evidence: Evidence) -> Floats:
        return _scores(
            evidence.probabilities, evidence.answers, self.gains, self.otherwise, self.cut
        )

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return {"expected_gain": self.scores(evidence)}

    def reasons(self, case: Rejection) -> list[str]:
        return [f"{case.chances()}, so the risk of a wrong {case.answer_name} is too great."]

    def shifted(self, cut: float) -> Rule:
        return replace(self, cut=self.cut + cut)

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        summary = f"Rejects an answer if that is expected to gain more than {self.cut:.3g}."
        if not self.gains.min() <= self.cut < self.gains.max():
            summary = f"{'Rejects' if self.cut < self.gains.min() else 'Accepts'} every answer."
        return {"summary": summary, "cut_on_gain": self.cut}


@row_kernel
def _scores(
    proba: Floats, answers: Integers, gains: Floats, otherwise: Floats, cut: float
) -> Floats:
    scores = np.empty(len(answers))
    for row, answer in enumerate(answers):
        total = otherwise[answer]
        for actual in range(proba.shape[1]):
            total += proba[row, actual] * (gains[answer, actual] - otherwise[answer])
        scores[row] = total - cut
    return scores
