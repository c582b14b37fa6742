"""Comparing a challenger with the live model, on rows that neither was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.assurance import breaches
from demur.experiment.held_out import final_answers
from demur.experiment.report import Estimate, LimitFigures, Part
from demur.experiment.spec import ExperimentSpec
from demur.method.arrays import Floats
from demur.method.intervals import Verdict, time_blocks
from demur.method.model import Model
from demur.method.money import scale_of
from demur.method.splits import Rows
from demur.method.utilities import Utilities
from demur.method.valuation import AgainstBaselines, Decisions, Valuation, best_constant, value

GateDecision = Literal["accepted", "rejected"]


class Profile(NamedTuple):
    id: int
    name: str
    utilities: Utilities


class ModelFigures(Part):
    """One model's figures, per case."""

    delivered: Estimate | None = None
    cost: Estimate | None = None
    """The cost per case, under a profile in money."""
    net_gain: Estimate | None
    utility: float | None
    """Expected utility with the gate, which cannot compare different classifiers."""


class ProfileComparison(Part):
    """The live model (`before`) and the challenger (`after`), valued under one profile."""

    profile_id: int
    profile: str
    before: ModelFigures
    after: ModelFigures
    difference: Estimate | None
    """The challenger's lead in the comparison's `measure`, paired by case."""
    labelled_difference: Estimate
    """The lead on accepted cases alone, or rejected ones, if only those have labels."""

    @property
    def verdict(self) -> Verdict:
        return self.difference.direction if self.difference else "unclear"


class Challenge(Part):
    cases: int
    unlabelled: GateDecision | None
    """The live model's decision, if any, whose cases in the window have too few labels."""
    profiles: list[ProfileComparison]
    """The first is the deployment's own, which decides."""
    measure: Literal["delivered utility", "expected utility"] = "expected utility"
    """The figure that decides. Events that ended under schema 0007 used expected utility."""
    challenger_has_learned: bool | None = None
    """Whether it is clearly better than having no model, under the deployment's profile."""
    challenger_misses: str | None = None
    """How the challenger misses its limits, if it does."""
    live_breaks: str | None = None
    """Which of the challenger's limits the live model clearly breaks on the window, if any."""


def answer_window(model: Model, dataset: Dataset, rows: Rows, spec: ExperimentSpec) -> pd.DataFrame:
    """A model's decisions on a snapshot's window, after any votes."""
    # A column that callers now leave empty is not in the snapshot, but the live model reads it.
    window = dataset.frame.iloc[rows].reindex(columns=[column.name for column in model.inputs])
    decided = model.decide(window).assign(row=rows)
    return decided.assign(answer=final_answers(decided, dataset, spec))


def compare(
    live: pd.DataFrame,
    challenger: pd.DataFrame,
    labels: pd.Series,
    weights: Floats,
    profiles: Sequence[Profile],
    unlabelled: GateDecision | None = None,
    limits: LimitFigures | None = None,
) -> Challenge:
    """Compare two models' decisions on the same labelled cases, which come in order of time.

    Delivered utility decides. Net gain and expected utility both reward a classifier for being
    wrong where its gate can tell. `limits` are those of the challenger's run.
    """
    classes = sorted({*labels, *live["predicted"], *challenger["predicted"]})
    clusters = time_blocks(np.arange(len(labels)))
    old, new = (
        replace(Decisions.of(cases, labels, classes), weights=weights, clusters=clusters)
        for cases in (live, challenger)
    )

    def worth(valuation: Valuation) -> ModelFigures:
        if unlabelled:
            return ModelFigures(net_gain=None, utility=None)
        scale = scale_of(valuation.utilities)
        return ModelFigures(
            delivered=Estimate.of(valuation.delivered),
            cost=Estimate.of(scale.costs(valuation.delivered)) if scale else None,
            net_gain=Estimate.of(valuation.net_gain),
            utility=valuation.decisions.mean(valuation.expected),
        )

    def under(profile: Profile) -> ProfileComparison:
        before, after = value(old, profile.utilities), value(new, profile.utilities)
        lead = Estimate.of(after.lead_over(before))
        return ProfileComparison(
            profile_id=profile.id,
            profile=profile.name,
            before=worth(before),
            after=worth(after),
            difference=None if unlabelled else lead,
            labelled_difference=lead,
        )

    deciding = profiles[0].utilities
    against = AgainstBaselines.of(value(new, deciding), best_constant(labels, weights, deciding))
    limits = limits or LimitFigures()
    broken = [] if unlabelled else breaches(limits.promised, value(old, deciding))
    return Challenge(
        cases=len(labels),
        unlabelled=unlabelled,
        profiles=list(map(under, profiles)),
        measure="delivered utility",
        challenger_has_learned=against.has_learned,
        challenger_misses=None if limits.met else limits.summary,
        live_breaks=" ".join(broken) or None,
    )


def judge(
    comparison: Challenge, evidence: Literal["interval", "estimate"], *, stale: bool
) -> tuple[bool | None, str]:
    """Whether to promote, or None if only a person can say, and why.

    Limits come before worth, since a model can deliver more by breaking them.
    """
    better, why = _by_worth(comparison, evidence, stale=stale)
    if comparison.challenger_misses:
        live = " Nor does the live model keep to them." if comparison.live_breaks else ""
        why += f" It does not meet its limits, so only a person can promote it.{live}"
        return (False if better is False else None), why
    if comparison.live_breaks and comparison.challenger_has_learned:
        keeps = "The challenger keeps to the limits, and the live model does not."
        return True, f"{keeps} {comparison.live_breaks}"
    return better, why


def _by_worth(
    comparison: Challenge, evidence: Literal["interval", "estimate"], *, stale: bool
) -> tuple[bool | None, str]:
    """Whether the challenger is worth promoting, or None if the window cannot tell, and why.

    A `stale` gate was fitted to another upstream model or to other utilities. It stays only if
    the challenger is clearly worse, or has learned nothing.
    """
    deciding = comparison.profiles[0]
    if deciding.difference is None:
        return None, (
            f"The labels do not cover the window's {comparison.unlabelled} cases, so the models' "
            "worth is unknown, and only a person can promote the challenger."
        )
    if deciding.verdict != "unclear":
        better = deciding.verdict == "helps"
        return better, f"The challenger is clearly {'better' if better else 'worse'}."
    if not comparison.challenger_has_learned:
        return (
            False,
            "The challenger is not clearly better than the live model or a constant answer.",
        )
    if stale:
        return True, (
            "The challenger is not clearly worse, and the gate that it would replace was fitted "
            "to another upstream model or profile."
        )
    if deciding.difference.value > 0:
        return evidence == "estimate", "The challenger leads, but not clearly."
    return False, "The challenger does not lead."
