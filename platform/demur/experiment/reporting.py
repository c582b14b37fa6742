"""The report of one profile, from its model's answers on the sealed rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import JsonValue

from demur.dataset import Dataset
from demur.experiment import remarks
from demur.experiment.columns import row_codes, row_moments
from demur.experiment.fitting import Fitted
from demur.experiment.outcomes import Outcomes, tally
from demur.experiment.report import (
    Candidate,
    ClassRejection,
    Description,
    InSample,
    NetGain,
    Novelty,
    Report,
    SecondLevelEffect,
    VotingEffect,
)
from demur.experiment.revaluing import NOTHING, ScoredGate
from demur.experiment.scoring import Answers, answer
from demur.method import fixed_point
from demur.method.arrays import Flags
from demur.method.gate import Gate
from demur.method.model import Model
from demur.method.search.record import SearchRecord
from demur.method.splits import Role, Split
from demur.method.utilities import Utilities
from demur.method.voting import Voting
from demur.specs.experiment import ExperimentSpec

_INTERVAL_METHODS = {"stratified": "dirichlet", "group": "groups", "time": "blocks"}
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
    answers: Answers,
) -> Report:
    model, cases = fitted.model, answers.cases
    outcomes = Outcomes.of(cases, dataset, spec, model.classes, model.utilities)
    rejected, by_threshold = cases["rejected"].to_numpy(), cases["by_threshold"].to_numpy()
    figures = outcomes.figures(rejected, by_threshold)
    kind = spec.gate if spec.protocol == "nested" else model.gate.kind_
    worth = ScoredGate(outcomes, rejected, can_reject=kind != "none").valuation()
    gain = worth.net_gain
    selection, ceiling = model.gate.selection_score_, figures.baselines.ceiling
    report = Report(
        **dict(figures),
        protocol=spec.protocol,
        training_cases=len(split.rows(Role.TRAINING)),
        weighted=outcomes.weights is not None,
        net_gain=NetGain(held_out=gain.value, low=gain.low, high=gain.high, selection=selection),
        verdict=worth.verdict,
        interval_method=_INTERVAL_METHODS[spec.split],
        share_of_ceiling=gain.value / ceiling if ceiling else None,
        over_threshold=(
            NOTHING
            if kind == "threshold" and not spec.second_level
            else outcomes.advantage(rejected, by_threshold)
        ),
        over_reject_all=outcomes.advantage(rejected, np.ones_like(rejected)),
        in_sample=_in_sample(dataset, split, spec, fitted) if spec.protocol == "paper" else None,
        classifier=_describe_classifier(spec, model, searches),
        gate=Description(kind=model.gate.kind_, details=model.gate.description_),
        candidates=_candidates(outcomes, model.gate, answers),
        curve=outcomes.curve(-cases["score"].to_numpy()),
        confidence_curve=outcomes.curve(cases["confidence"].to_numpy()),
        by_class=_by_class(outcomes, rejected, len(model.classes)),
        novelty=_novelty(outcomes, rejected, cases["novel"].to_numpy()),
        second_level=_second_level(outcomes, cases, spec.second_level),
        voting=_voting(outcomes, cases, model.voting, dataset, spec),
        number_format=_NUMBER_FORMAT,
        warnings=[],
        notes=[],
    )
    words = {
        "warnings": remarks.warnings(report, dataset, split, spec, model),
        "notes": remarks.notes(report, dataset, split, spec, model),
    }
    return report.model_copy(update=words)


def _in_sample(dataset: Dataset, split: Split, spec: ExperimentSpec, fitted: Fitted) -> InSample:
    """The paper's figures: those of its test rows, which fitted and chose the gate."""
    cases = answer(fitted, dataset, split.rows(Role.TEST)).cases
    outcomes = Outcomes.of(cases, dataset, spec, fitted.model.classes, fitted.model.utilities)
    rejected = cases["rejected"].to_numpy()
    figures = outcomes.figures(rejected, cases["by_threshold"].to_numpy())
    return InSample(**dict(figures), net_gain=outcomes.gain(rejected))


def _describe_classifier(
    spec: ExperimentSpec, model: Model, searches: Sequence[SearchRecord]
) -> Description:
    details: dict[str, JsonValue] = {}
    if model.classifier is not None:
        details["features"] = [str(name) for name in model.classifier.feature_names_in_]
    if searches:
        chosen = next(search for search in searches if search.chosen)
        evaluations = chosen.result.evaluations
        details["bins"] = chosen.bins
        details["search_rows"] = int(evaluations.tp[0] + evaluations.fp[0])
        details |= spec.model_dump(include={"binning", "smoothing", "prior", "search"})
        details["chosen_by"] = "cost" if spec.costs else "accuracy"
    return Description(kind=spec.classifier, details=details)


def _candidates(outcomes: Outcomes, gate: Gate, answers: Answers) -> list[Candidate]:
    """Each kind that was tried, before any second level."""
    by_chosen = answers.cases["score"].to_numpy() > 0
    candidates = []
    for kind in filter(answers.candidates.columns.__contains__, gate.candidates_):
        scores = answers.candidates[kind].to_numpy()
        rejected = scores > 0
        candidates.append(
            Candidate(
                kind=kind,
                chosen=kind == gate.kind_,
                selection=gate.candidates_[kind].score,
                held_out=NOTHING if kind == "none" else outcomes.gain_estimate(rejected),
                difference=(
                    NOTHING
                    if np.array_equal(scores, answers.cases["score"])
                    else outcomes.advantage(rejected, by_chosen)
                ),
                counts=tally(outcomes.wrong, rejected),
                rejection_rate=outcomes.mean(rejected),
                curve=outcomes.curve(-scores),
            )
        )
    return candidates


def _by_class(outcomes: Outcomes, rejected: Flags, known: int) -> list[ClassRejection]:
    def totals(amounts: np.ndarray | None) -> list[float]:
        return list(map(float, np.bincount(outcomes.actual, amounts, len(outcomes.classes))))

    weights = np.ones(len(rejected)) if outcomes.weights is None else outcomes.weights
    cases, wrong, rejections = totals(None), totals(outcomes.wrong), totals(rejected)
    mass, rejected_mass = totals(weights), totals(weights * rejected)
    return [
        ClassRejection(
            name=name,
            novel=k >= known,
            cases=int(cases[k]),
            wrong=int(wrong[k]),
            rejected=int(rejections[k]),
            rejection_rate=rejected_mass[k] / mass[k] if mass[k] else None,
        )
        for k, name in enumerate(outcomes.classes)
    ]


def _novelty(outcomes: Outcomes, rejected: Flags, novel: Flags) -> Novelty | None:
    share = outcomes.share(rejected, among=novel)
    if share is None:
        return None
    return Novelty(
        classes=[outcomes.classes[k] for k in np.unique(outcomes.actual[novel])],
        cases=int(novel.sum()),
        rejected=int(rejected[novel].sum()),
        rejected_share=share,
        known_rejected_share=outcomes.share(rejected, among=~novel),
    )


def _second_level(
    outcomes: Outcomes, cases: pd.DataFrame, utilities: str | None
) -> SecondLevelEffect | None:
    if not utilities:
        return None
    by_gate, rejected = cases["score"].to_numpy() > 0, cases["rejected"].to_numpy()
    overruled, mistaken = by_gate & ~rejected, by_gate != outcomes.wrong
    if_right, if_mistaken = Utilities.parse(utilities).gains(range(2))[0]
    return SecondLevelEffect(
        overruled_right=int((overruled & ~outcomes.wrong).sum()),
        overruled_wrong=int((overruled & outcomes.wrong).sum()),
        counts=tally(mistaken, overruled),
        own_net_gain=outcomes.mean(np.where(mistaken, if_mistaken, if_right) * overruled),
        net_gain_without=outcomes.gain(by_gate),
        difference=outcomes.advantage(rejected, by_gate),
    )


def _voting(
    outcomes: Outcomes,
    cases: pd.DataFrame,
    voting: Voting | None,
    dataset: Dataset,
    spec: ExperimentSpec,
) -> VotingEffect | None:
    if voting is None:
        return None
    rows, rejected = cases["row"].to_numpy(), cases["rejected"].to_numpy()
    order = np.argsort(row_moments(dataset, spec)[rows], kind="stable")
    streams = row_codes(dataset, spec.stream_column or spec.group_column)[rows]
    position: dict[str | None, int] = {name: k for k, name in enumerate(outcomes.classes)}
    voted = np.empty(len(rows), dtype=np.intp)
    votes = voting.answers(cases["ballot"].iloc[order], streams[order].tolist())
    voted[order] = [position.get(name, -1) for name in votes]
    unknown = voted < 0
    # An UNKNOWN is valued as the rejection of that sample's own classification.
    voted[unknown] = outcomes.predicted[unknown]
    after, before = outcomes.worth(unknown, voted), outcomes.worth(rejected)
    return VotingEffect(
        top=voting.top,
        window=voting.window,
        streams=len(np.unique(streams)),
        changed=int(((unknown != rejected) | (voted != outcomes.predicted)).sum()),
        counts=tally(voted != outcomes.actual, unknown),
        utility_with=outcomes.mean(after),
        utility_without=outcomes.mean(before),
        difference=outcomes.difference(after, before),
    )
