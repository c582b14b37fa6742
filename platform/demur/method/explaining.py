"""Why a gate rejected each case: its strongest terms, and sentences for a reviewer."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from demur.method.decision import Decided, Evidence, Rule
from demur.method.features import Features
from demur.method.rejection import Rejection

_MOST_DRIVERS = 3


class Explanation(NamedTuple):
    drivers: dict[str, float]
    reasons: list[str]


def as_reason(sentences: Sequence[str]) -> str | None:
    return " ".join(sentences) or None


def explain(
    rule: Rule,
    evidence: Evidence,
    decided: Decided,
    classes: Sequence[str],
    features: Features | None,
) -> list[Explanation]:
    """An explanation for each case. That of an accepted case is empty."""
    rejected: list[bool] = decided.rejected.tolist()
    explanations = [Explanation({}, []) for _ in rejected]
    if not any(rejected):
        return explanations
    terms = rule.drivers(evidence if all(rejected) else evidence.take(decided.rejected))
    pushes = zip(*map(np.ndarray.tolist, terms.values()), strict=True)
    for row in (row for row, out in enumerate(rejected) if out):
        ranked = sorted(zip(terms, next(pushes, ()), strict=True), key=itemgetter(1), reverse=True)
        drivers = [(name, push) for name, push in ranked if push > 0]
        case = Rejection(
            classes,
            evidence.probabilities[row].tolist(),
            int(evidence.answers[row]),
            float(decided.scores[row]),
            dict(drivers),
            features,
            None if evidence.inputs is None else evidence.inputs[row],
            None if evidence.groups is None else evidence.groups[row],
        )
        explanations[row] = Explanation(dict(drivers[:_MOST_DRIVERS]), rule.reasons(case))
    return explanations
