"""What a model is worth on its held-out rows, as it would be deployed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment import report
from demur.experiment.assurance import group_figures, limit_figures
from demur.experiment.columns import row_weights
from demur.experiment.held_out import held_out_decisions, streams_of
from demur.experiment.spec import ExperimentSpec
from demur.method.bands import ScoreBands, band_edges
from demur.method.decision import above_cut
from demur.method.gaps import gaps
from demur.method.model import Model
from demur.method.money import scale_of
from demur.method.splits import Role, Split
from demur.method.utilities import Utilities
from demur.method.valuation import AgainstBaselines, Decisions, Valuation, best_constant, value

NO_BETTER_THAN_CONSTANT = (
    "The classifier is no better than a constant answer, as far as the held-out rows show."
)


def measure(
    model: Model, scored: pd.DataFrame, dataset: Dataset, split: Split, spec: ExperimentSpec
) -> report.Performance:
    """Measure the model from `scored`, its held-out decisions as `rescore` gives them."""
    decisions = held_out_decisions(scored, dataset, spec, model.classes, model.gate.kind_)
    valuation = value(decisions, model.utilities)
    training, weights = split.rows(Role.TRAINING), row_weights(dataset, spec)
    constant = best_constant(
        dataset.labels.iloc[training],
        None if weights is None else weights[training],
        model.utilities,
    )
    against = AgainstBaselines.of(valuation, constant)
    alternatives = report.Alternatives(
        constant_class=constant,
        constant=decisions.mean(against.constant.deliveries),
        reject_all=decisions.mean(against.reject_all.deliveries),
        accept_all=decisions.mean(against.classifier.deliveries),
        over_constant=report.Estimate.of(valuation.lead_over(against.constant)),
        over_reject_all=report.Estimate.of(valuation.lead_over(against.reject_all)),
    )
    delivered, error = report.HeldOut.of(valuation.delivered), valuation.accepted_error
    beats_constant = against.beats_constant
    second = next(filter(None, (each.second_level for each in model.fold_models or [model])), None)
    by_group = list(group_figures(valuation, dataset, scored["row"], spec.by))
    groups = [each.group for each in by_group]
    return report.Performance(
        **dict(figures(valuation)),
        delivered=delivered,
        net_gain=report.NetGain.of(valuation.net_gain, selection=model.gate.selection_score_),
        verdict=valuation.verdict,
        accepted_error=report.HeldOut.of(error) if error else None,
        alternatives=alternatives,
        beats_constant=beats_constant,
        by_class=_by_class(decisions, len(model.classes)),
        second_level=_second_level(valuation, scored, second.utilities) if second else None,
        voting=_voting(valuation, scored, dataset, spec) if model.voting else None,
        limits=limit_figures(model.gate.limits_, valuation, groups),
        groups=by_group,
        group_gaps=gaps(groups, scale_of(model.utilities)),
        summary=_summary(delivered, alternatives, beats_constant),
    )


def score_bands(
    model: Model, scored: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec
) -> ScoreBands:
    """What a deployment of the model can expect of a case, from the gate's score."""
    decisions = held_out_decisions(scored, dataset, spec, model.classes, model.gate.kind_)
    # The folds' models scored the rows of a nested run, and may be of other kinds than this one.
    own = model.decide(dataset.frame.iloc[scored["row"]]) if model.fold_models else scored
    return ScoreBands.of(
        value(decisions, model.utilities),
        scored["score"].to_numpy(),
        scored["rejected"].to_numpy(),
        edges=band_edges(own["score"].to_numpy(), own["rejected"].to_numpy()),
        voting=model.voting is not None,
    )


def figures(valuation: Valuation) -> report.Figures:
    cases = valuation.decisions
    ungated = value(cases.rejecting(False), valuation.utilities)
    return report.Figures(
        cases=len(cases),
        counts=report.Counts(**valuation.counts),
        rejection_rate=cases.mean(cases.rejected),
        accuracies=report.Accuracies(
            object_level=cases.mean(~ungated.decisions.wrong),
            metalevel=cases.mean(cases.wrong == cases.rejected),
            net=cases.share(~cases.wrong, among=~cases.rejected),
        ),
        expected_utility=report.ExpectedUtility(
            with_gate=cases.mean(valuation.expected), without_gate=cases.mean(ungated.expected)
        ),
        confusion=_confusion(cases),
    )


def _summary(delivered: report.HeldOut, others: report.Alternatives, beats_constant: bool) -> str:
    bounds = (
        f" (95% interval {delivered.low:.3f} to {delivered.high:.3f})" if delivered.high else ""
    )
    sentence = (
        f"The whole decision delivers {delivered.held_out:.3f} per case{bounds}, against "
        f"{others.constant:.3f} for always answering {others.constant_class!r} and "
        f"{others.reject_all:.3f} for rejecting everything."
    )
    return sentence if beats_constant else f"{NO_BETTER_THAN_CONSTANT} {sentence}"


def _confusion(cases: Decisions) -> report.Confusion:
    size = len(cases.classes)
    given, predicted = np.zeros((2, size, size), dtype=np.int64), np.zeros((size, size), np.int64)
    np.add.at(given, (cases.rejected.astype(np.intp), cases.actual, cases.answered), 1)
    np.add.at(predicted, (cases.actual, cases.predicted), 1)
    return report.Confusion(
        classes=cases.classes,
        accepted=given[0].tolist(),
        rejected=given[1].sum(axis=1).tolist(),
        without_gate=predicted.tolist(),
    )


def _by_class(decisions: Decisions, known: int) -> list[report.ClassRejection]:
    def totals(amounts: np.ndarray | None) -> list[float]:
        return list(map(float, np.bincount(decisions.actual, amounts, len(decisions.classes))))

    rejected = decisions.rejected
    weights = np.ones(len(rejected)) if decisions.weights is None else decisions.weights
    cases, wrong, rejections = totals(None), totals(decisions.wrong), totals(rejected)
    mass, rejected_mass = totals(weights), totals(weights * rejected)
    return [
        report.ClassRejection(
            name=name,
            novel=k >= known,
            cases=int(cases[k]),
            wrong=int(wrong[k]),
            rejected=int(rejections[k]),
            rejection_rate=rejected_mass[k] / mass[k] if mass[k] else None,
        )
        for k, name in enumerate(decisions.classes)
    ]


def _second_level(
    valuation: Valuation, scored: pd.DataFrame, utilities: Utilities
) -> report.SecondLevelEffect:
    both, alone = (
        value(valuation.decisions.rejecting(rejected), valuation.utilities)
        for rejected in (scored["rejected"].to_numpy(), above_cut(scored["score"].to_numpy()))
    )
    cases = both.decisions
    overruled = alone.decisions.rejected & ~cases.rejected
    # To the second level, the gate is a classifier of answers into those to accept and to reject.
    rejects, deserved = alone.decisions.rejected.astype(np.intp), cases.wrong.astype(np.intp)
    above = replace(cases, classes=["accept", "reject"], predicted=rejects, actual=deserved)
    own = value(above.rejecting(overruled), utilities)
    return report.SecondLevelEffect(
        overruled_right=int((overruled & ~cases.wrong).sum()),
        overruled_wrong=int((overruled & cases.wrong).sum()),
        counts=report.Counts(**own.counts),
        own_net_gain=cases.mean(own.gains),
        net_gain_without=cases.mean(alone.gains),
        difference=report.Estimate.of(both.gain_over(alone)),
    )


def _voting(
    voted: Valuation, scored: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec
) -> report.VotingEffect:
    after = voted.decisions
    single = value(after.rejecting(scored["rejected"].to_numpy()), voted.utilities)
    before = single.decisions
    return report.VotingEffect(
        top=spec.vote_top,
        window=spec.vote_window or 1,
        streams=len(np.unique(streams_of(scored, dataset, spec))),
        changed=int(
            ((after.rejected != before.rejected) | (after.answered != before.answered)).sum()
        ),
        counts=report.Counts(**voted.counts),
        utility_with=after.mean(voted.expected),
        utility_without=after.mean(single.expected),
        difference=report.Estimate.of(after.difference(voted.expected, single.expected)),
        counts_without=report.Counts(**single.counts),
        net_gain_without=after.mean(single.gains),
        delivered_without=after.mean(single.deliveries),
    )
