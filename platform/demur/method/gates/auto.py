"""How `auto` chooses among the kinds of gate."""

from collections.abc import Collection

import numpy as np

from demur.errors import InputError
from demur.method.decision import above_cut
from demur.method.gates.base import CLEAR_LEAD, GATES, Candidate, TrainingRows

PLAIN = ("none", "threshold")
"""`auto` always tries these, and keeps the better unless another kind clearly beats it."""


def kinds_to_try(
    kind: str, candidates: Collection[str] = (), paper: bool = False, must_reject: bool = False
) -> list[str]:
    """The kinds that a gate fits, the simplest first. For `auto`, those are its `candidates`."""
    if kind == "none" and must_reject:
        raise InputError("The gate 'none' rejects nothing, so it cannot keep to max_error.")
    if kind != "auto":
        return [GATES[kind].name]
    if paper:
        return ["bayes"]
    wanted = {GATES[name] for name in (*PLAIN, *candidates)}
    every = GATES.all().items()
    found = [name for name, each in every if each in wanted or (each.in_auto and not candidates)]
    return [name for name in found if name != "none" or not must_reject]


def choose(candidates: dict[str, Candidate], rows: TrainingRows) -> str:
    """The best kind that clearly beats the threshold; failing that, the threshold or none."""
    if len(candidates) == 1:
        return next(iter(candidates))
    idle = candidates["threshold"].score <= 0 and not rows.calibrated
    plain = "none" if "none" in candidates and idle else "threshold"
    by_plain = above_cut(candidates[plain].cv_scores).astype(int)

    def leads(kind: str) -> bool:
        differences = rows.gains * (above_cut(candidates[kind].cv_scores) - by_plain)
        standard_error = differences.std() / np.sqrt(len(rows))
        needed = max(GATES[kind].lead_needed, CLEAR_LEAD if rows.calibrated else 0)
        return bool(differences.mean() > needed * standard_error)

    return max(filter(leads, candidates), key=lambda kind: candidates[kind].score, default=plain)
