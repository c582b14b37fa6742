"""Fitting each kind of gate, and choosing among them."""

from dataclasses import replace

import numpy as np

from demur.method.gates.bayes import BayesSearch
from demur.method.gates.kinds import GateKind
from demur.method.gates.learned import MOST_ROWS, fit_learned
from demur.method.gates.rule import Candidate, Cases, Rule, cross_validated, out_of_fold_scores
from demur.method.gates.threshold import fit_class_thresholds, fit_none, fit_threshold

_SIMPLE = {"none": fit_none, "threshold": fit_threshold, "class-threshold": fit_class_thresholds}
_LEARNED = ("logistic", "boosted")

# By how many standard errors a kind must beat the plain choice. The learned gates are
# regularised, so a lucky lead of theirs costs little.
_LEAD = 2.0
_LEADS = {"logistic": 0.5, "boosted": 0.5, "average": 0.5}


def fit_candidates(kind: GateKind, cases: Cases, bayes: BayesSearch) -> dict[str, Candidate]:
    """The candidate of one kind or, for "auto", one of every kind, simplest first."""
    if kind in _SIMPLE:
        return {kind: cross_validated(_SIMPLE[kind], cases)}
    if kind in _LEARNED:
        return fit_learned([kind], cases, bayes.random_state)
    if kind == "bayes" or (kind == "auto" and bayes.paper):
        return {"bayes": bayes.fit(cases)}
    assert kind == "auto", f"Nothing fits a {kind} gate."
    # These kinds and their order are fixed, since stored runs must replay to the same choice.
    simple = ("none", "threshold", "class-threshold")
    candidates = {name: cross_validated(_SIMPLE[name], cases) for name in simple}
    candidates["bayes"] = _searched_in_each_fold(bayes, cases)
    return candidates | fit_learned(_LEARNED, cases, bayes.random_state)


def choose(candidates: dict[str, Candidate], cases: Cases) -> str:
    """The best kind that clearly beats the threshold; failing that, the threshold or none."""
    if len(candidates) == 1:
        return next(iter(candidates))
    plain = "threshold" if candidates["threshold"].score > 0 else "none"
    better = [
        kind
        for kind, candidate in candidates.items()
        if _leads(candidate, candidates[plain], cases, _LEADS.get(kind, _LEAD))
    ]
    return max(better, key=lambda kind: candidates[kind].score, default=plain)


def _leads(challenger: Candidate, holder: Candidate, cases: Cases, errors: float) -> bool:
    """Whether the paired difference is above so many standard errors."""
    differences = cases.gains * ((challenger.cv_scores > 0).astype(int) - (holder.cv_scores > 0))
    return bool(differences.mean() > errors * differences.std() / np.sqrt(len(cases)))


def _searched_in_each_fold(bayes: BayesSearch, cases: Cases) -> Candidate:
    """The best of many subsets' scores flatters, so each fold judges a search that never saw it."""

    def fit(others: Cases) -> Rule:
        others = others.at_most(MOST_ROWS)
        if np.ptp(others.folds) == 0:
            others = replace(others, folds=np.arange(len(others)) * 2 // len(others))
        return bayes.fit(others).rule

    scores = out_of_fold_scores(fit, cases)
    return replace(bayes.fit(cases), cv_scores=scores, score=cases.net_gain(scores))
