"""The report of one profile, from its model's answers on the held-out rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import JsonValue

from demur.dataset import Dataset
from demur.experiment import remarks
from demur.experiment.fitting import Fitted
from demur.experiment.held_out import held_out_decisions
from demur.experiment.performance import figures, measure
from demur.experiment.report import (
    Baselines,
    Counts,
    Curve,
    Description,
    Estimate,
    InSample,
    NoReview,
    Novelty,
    Report,
    Selection,
    TradeOffPoint,
    TriedGate,
)
from demur.experiment.scoring import ScoredRows, answer
from demur.experiment.spec import ExperimentSpec
from demur.method import fixed_point
from demur.method.arrays import Flags, Floats
from demur.method.classifiers.auto import AutoClassifier
from demur.method.curves import risk_coverage
from demur.method.decision import above_cut
from demur.method.gate import Gate
from demur.method.intervals import ZERO
from demur.method.model import Model
from demur.method.search.result import SearchRecord
from demur.method.splits import Role, Split
from demur.method.valuation import Decisions, Valuation, value

_CURVE_POINTS = 200
_CURVE_DECIMALS = 6
_PERCENTS = (*range(20), *range(20, 100, 2))
_INTERVAL_METHODS = {
    "stratified": "dirichlet",
    "copies": "groups",
    "group": "groups",
    "time": "blocks",
}
_NUMBER_FORMAT: dict[str, JsonValue] = {
    "type": "int16",
    "steps_per_nat": fixed_point.SCALE,
    "gate_clip": fixed_point.GATE_CLIP,
    "classifier_clip": fixed_point.CLASSIFIER_CLIP,
}


def build_report(
    dataset: Dataset,
    split: Split,
    spec: ExperimentSpec,
    fitted: Fitted,
    searches: Sequence[SearchRecord],
    answers: ScoredRows,
) -> Report:
    model, cases = fitted.model, answers.cases
    gate = before_voting(model, cases, dataset, spec)
    baselines = _baselines(gate, cases)
    is_threshold = (spec.gate if spec.protocol == "nested" else model.gate.kind_) == "threshold"
    report = Report(
        **dict(measure(model, cases, dataset, split, spec)),
        protocol=spec.protocol,
        training_cases=len(split.rows(Role.TRAINING)),
        weighted=gate.decisions.weights is not None,
        baselines=baselines,
        interval_method=_INTERVAL_METHODS[spec.split],
        share_of_ceiling=gate.net_gain.value / baselines.ceiling if baselines.ceiling else None,
        over_threshold=Estimate.of(
            ZERO
            if is_threshold and not spec.second_level
            else gate.gain_over(_instead(gate, cases["by_threshold"].to_numpy()))
        ),
        over_reject_all=Estimate.of(gate.gain_over(_instead(gate, True))),
        no_review=_no_review(model, cases, dataset, spec),
        in_sample=_in_sample(dataset, split, spec, fitted) if spec.protocol == "paper" else None,
        selection=Selection(
            delivered=fitted.selection_delivered, meets_limits=model.gate.limits_.met
        ),
        classifier=_describe_classifier(spec, model, searches),
        gate=Description(kind=model.gate.kind_, details=model.gate.description_),
        candidates=_candidates(gate, model.gate, answers),
        curve=_curve(gate, -cases["score"].to_numpy()),
        trade_off=[] if model.voting else _trade_off(gate, cases["ranking"].to_numpy()),
        confidence_curve=_curve(gate, cases["confidence"].to_numpy()),
        novelty=_novelty(gate.decisions, cases["novel"].to_numpy()),
        number_format=_NUMBER_FORMAT,
        warnings=[],
        notes=[],
    )
    words = {
        "warnings": remarks.warnings(report, dataset, split, spec, model),
        "notes": remarks.notes(report, dataset, split, spec, model),
    }
    return report.model_copy(update=words)


def before_voting(
    model: Model, cases: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec
) -> Valuation:
    """The gate's decisions on single cases, which is what other gates are compared with."""
    single = cases.drop(columns="ballot", errors="ignore")
    decisions = held_out_decisions(single, dataset, spec, model.classes, model.gate.kind_)
    return value(decisions, model.utilities)


def _instead(gate: Valuation, rejected: Flags | bool) -> Valuation:
    """The same answers, with other cases rejected."""
    return value(gate.decisions.rejecting(rejected), gate.utilities)


def _baselines(gate: Valuation, cases: pd.DataFrame) -> Baselines:
    mean, possible = gate.decisions.mean, _instead(gate, True).gains
    return Baselines(
        reject_all=mean(possible),
        threshold=mean(_instead(gate, cases["by_threshold"].to_numpy()).gains),
        ceiling=mean(_instead(gate, possible > 0).gains),
    )


def _no_review(
    model: Model, cases: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec
) -> NoReview:
    decisions = held_out_decisions(cases, dataset, spec, model.classes, model.gate.kind_)
    answers = pd.Index(decisions.classes).get_indexer(pd.Index(cases["best_answer"]))
    deployed, own, best = (
        value(each, model.utilities)
        for each in (decisions, decisions.rejecting(False), decisions.answering(answers))
    )
    differs = bool((answers != decisions.predicted).any())
    return NoReview(
        delivered=decisions.mean(best.deliveries),
        saved=Estimate.of(deployed.lead_over(best) if differs else deployed.lead_by_rejecting),
        over_own=Estimate.of(best.lead_over(own)) if differs else None,
    )


def _in_sample(dataset: Dataset, split: Split, spec: ExperimentSpec, fitted: Fitted) -> InSample:
    cases = answer(fitted, dataset, split.rows(Role.TEST)).cases
    gate = before_voting(fitted.model, cases, dataset, spec)
    gain = gate.decisions.mean(gate.gains)
    return InSample(**dict(figures(gate)), net_gain=gain, baselines=_baselines(gate, cases))


def _describe_classifier(
    spec: ExperimentSpec, model: Model, searches: Sequence[SearchRecord]
) -> Description:
    details: dict[str, JsonValue] = {}
    if model.classifier is not None:
        details["features"] = [str(name) for name in model.classifier.feature_names_in_]
        if isinstance(model.classifier, AutoClassifier):
            details["members"] = dict(model.classifier.members_)
    if searches:
        chosen = next(search for search in searches if search.chosen)
        evaluations = chosen.result.evaluations
        details["bins"] = chosen.bins
        details["search_rows"] = int(evaluations.tp[0] + evaluations.fp[0])
        details |= spec.model_dump(include={"binning", "smoothing", "prior", "search"})
        details["chosen_by"] = "cost" if dict(spec)["costs"] else "accuracy"
    return Description(kind=spec.classifier, details=details)


def _candidates(valuation: Valuation, gate: Gate, answers: ScoredRows) -> list[TriedGate]:
    """Each kind that was tried, before any second level."""
    chosen = _instead(valuation, above_cut(answers.cases["score"].to_numpy()))
    candidates = []
    for kind in filter(answers.candidates.columns.__contains__, gate.candidates_):
        scores = answers.candidates[kind].to_numpy()
        own = _instead(valuation, kind != "none" and above_cut(scores))
        same = np.array_equal(scores, answers.cases["score"])
        candidates.append(
            TriedGate(
                kind=kind,
                chosen=kind == gate.kind_,
                selection=gate.candidates_[kind].score,
                held_out=Estimate.of(own.net_gain),
                difference=Estimate.of(ZERO if same else own.gain_over(chosen)),
                counts=Counts(**own.counts),
                rejection_rate=own.decisions.mean(own.decisions.rejected),
                curve=_curve(valuation, -scores),
            )
        )
    return candidates


def _curve(gate: Valuation, confidence: Floats) -> Curve:
    cases = gate.decisions
    full = risk_coverage(confidence, cases.wrong, _instead(gate, True).gains, cases.weights)
    points = full.thinned(_CURVE_POINTS)[::-1]
    coverage, errors = full.coverage[points], full.errors[points]
    return Curve(
        rejection_rate=(1 - coverage).round(_CURVE_DECIMALS).tolist(),
        risk=[*(errors[:-1] / coverage[:-1]).round(_CURVE_DECIMALS).tolist(), None],
        gain=full.gain[points].round(_CURVE_DECIMALS).tolist(),
        aurc=full.aurc,
        augrc=full.augrc,
    )


def _trade_off(gate: Valuation, ranking: Floats) -> list[TradeOffPoint]:
    cases, accepting = gate.decisions, _instead(gate, False).deliveries
    gains = _instead(gate, True).deliveries - accepting
    curve, shares = (
        risk_coverage(-ranking, cases.wrong, gains, cases.weights),
        np.divide(_PERCENTS, 100),
    )
    errors, gained = (np.interp(1 - shares, curve.coverage, y) for y in (curve.errors, curve.gain))
    columns = np.round(
        [shares, errors / (1 - shares), cases.mean(accepting) + gained], _CURVE_DECIMALS
    )
    return [TradeOffPoint(rejected=r, error=e, delivered=d) for r, e, d in columns.T]


def _novelty(cases: Decisions, novel: Flags) -> Novelty | None:
    share = cases.share(cases.rejected, among=novel)
    if share is None:
        return None
    return Novelty(
        classes=[cases.classes[k] for k in np.unique(cases.actual[novel])],
        cases=int(novel.sum()),
        rejected=int(cases.rejected[novel].sum()),
        rejected_share=share,
        known_rejected_share=cases.share(cases.rejected, among=~novel),
    )
