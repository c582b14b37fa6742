"""Fitting each kind of gate, and choosing among them."""

from demur.method.gates.bayes import BayesSearch
from demur.method.gates.kinds import GateKind
from demur.method.gates.rule import Candidate, Cases, cross_validated
from demur.method.gates.threshold import fit_class_thresholds, fit_none, fit_threshold

_SIMPLE = {"none": fit_none, "threshold": fit_threshold, "class-threshold": fit_class_thresholds}


def fit_candidates(kind: GateKind, cases: Cases, bayes: BayesSearch) -> dict[str, Candidate]:
    if kind in _SIMPLE:
        return {kind: cross_validated(_SIMPLE[kind], cases)}
    if kind == "bayes" or bayes.paper:
        return {"bayes": bayes.fit(cases)}
    return {name: cross_validated(fit, cases) for name, fit in _SIMPLE.items()} | {
        "bayes": bayes.fit(cases)
    }


def choose(candidates: dict[str, Candidate], cases: Cases) -> str:
    return max(candidates, key=lambda name: candidates[name].score)
