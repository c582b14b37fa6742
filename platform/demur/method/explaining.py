"""Why a gate rejected each case: its strongest terms, and sentences for a reviewer."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from demur.method.decision import Decided, Evidence, Rule
from demur.method.features import Features
from demur.method.rejection import Rejection

_MOST_DRIVERS = 3
_PUSH = itemgetter(1)


class Explanation(NamedTuple):
    drivers: dict[str, float]
    reasons: list[str]


_ACCEPTED = Explanation({}, [])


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
    explanations = [_ACCEPTED] * len(rejected)
    if not any(rejected):
        return explanations
    own = evidence if all(rejected) else evidence.take(decided.rejected)
    (names, terms), inputs, groups = rule.terms_of(own), own.inputs, own.groups
    rows = [row for row, out in enumerate(rejected) if out]
    cases = zip(rows, own.probabilities.tolist(), own.answers.tolist(), terms.tolist(), strict=True)
    for at, (row, probabilities, answer, pushes) in enumerate(cases):
        drivers = [pair for pair in zip(names, pushes, strict=True) if pair[1] > 0]
        drivers.sort(key=_PUSH, reverse=True)
        case = Rejection(
            classes,
            probabilities,
            answer,
            decided.scores.item(row),
            dict(drivers),
            features,
            None if inputs is None else inputs[at],
            None if groups is None else groups[at],
        )
        explanations[row] = Explanation(dict(drivers[:_MOST_DRIVERS]), rule.reasons(case))
    return explanations
