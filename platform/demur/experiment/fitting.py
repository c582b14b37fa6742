"""Fitting each profile's gate to a classifier's answers. Nothing here reads a held-out row."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from demur.dataset import Column, Dataset
from demur.experiment.columns import row_clusters
from demur.experiment.object_level import ObjectLevel
from demur.experiment.selection import selection_delivered
from demur.experiment.spec import ExperimentSpec
from demur.method.answering import answer_fitter, answers_by_cost, likeliest
from demur.method.arrays import Flags, Floats, Integers
from demur.method.classifiers.auto import AutoClassifier
from demur.method.decision import AnswerRule, above_cut, as_probabilities, choose_answers
from demur.method.gate import Gate
from demur.method.gates.base import GATES
from demur.method.model import Model
from demur.method.splits import Folds, Rows
from demur.method.utilities import Utilities
from demur.method.voting import Voting
from demur.outputs.frames import list_ends
from demur.outputs.packed import cell_of
from demur.outputs.shape import Scored


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, and the tuned threshold that it is measured against."""

    model: Model
    threshold: Gate
    better_answers: AnswerRule | None
    """A rule that did better on the training rows than the team's own answers or the limits'."""
    ranks_by_cost: bool
    """Whether the threshold ranked the training rows better than the gate, over all cuts."""
    selection_delivered: float


def fit_model(
    dataset: Dataset, spec: ExperimentSpec, level: ObjectLevel, utilities: Utilities
) -> Fitted:
    """Fit one profile's gate, and its second level, on the classifier's answers."""
    sample, scored, paper = level.sample, level.scored, spec.protocol == "paper"
    if (
        not spec.own_answers
        and level.can_answer_otherwise
        and answers_by_cost(utilities, level.classes)
    ):
        scored = Scored(scored.probabilities)

    def fit(kind: str, **parameters: Any) -> Gate:
        gate = Gate(
            utilities, kind, None, spec.seed, paper=paper, **dict(spec.limits), **parameters
        )
        return gate.fit(
            scored,
            sample.y,
            sample.X if spec.use_inputs and len(sample.X.columns) else None,
            classes=level.classes,
            sample_weight=sample.weights,
            cv=None if paper else sample.folds,
            groups=None if spec.max_error is None else row_clusters(dataset, spec, level.rows),
            by=dataset.frame[list(spec.by)].iloc[level.rows] if spec.limits_by_group else None,
            reserved=level.reserved,
            calibrated=isinstance(level.classifier, AutoClassifier),
        )

    gate = fit(spec.gate, options=spec.options_of(GATES), candidates=spec.gate_candidates)
    if level.classifier and gate.has_capacity_alone:
        refitted = Scored(level.classifier.predict_proba(sample.X))
        gate.keep_capacity_on(refitted, sample.X, sample.weights)
    threshold = gate.candidate("threshold") if "threshold" in gate.candidates_ else fit("threshold")

    second_level = None
    if spec.second_level:
        predicted = np.array(level.classes, dtype=object)[choose_answers(*scored, gate.answering_)]
        second_level = fit_second_level(
            Utilities.parse(spec.second_level),
            gate.cv_scores_,
            predicted != sample.y.to_numpy(),
            folds=sample.folds,
            weights=sample.weights,
            random_state=spec.seed,
        )

    needed = {*gate.input_names_, *(level.outputs.columns if level.outputs else ())}
    needed.update(level.classifier.feature_names_in_ if level.classifier else ())
    # A list's last part tells how long the list must be.
    cells = set(map(cell_of, needed))
    needed.update(end for cell, end in list_ends(sample.X.columns).items() if cell in cells)
    model = Model(
        classifier=level.classifier,
        gate=gate,
        utilities=utilities,
        classes=level.classes,
        inputs=_inputs(dataset, needed, gate.groups_.names if gate.groups_ else ()),
        second_level=second_level,
        voting=Voting(spec.vote_top, spec.vote_window) if spec.vote_window else None,
        outputs=level.outputs,
    )
    own = scored.answers is not None and level.can_answer_otherwise
    better = _better_answers(level, gate, scored) if own or gate.answers_moved_ else None
    selection = selection_delivered(dataset, spec, model, level.rows, scored)
    return Fitted(
        model, threshold, better, _ranks_by_cost(gate, threshold, level, scored), selection
    )


def _ranks_by_cost(gate: Gate, threshold: Gate, level: ObjectLevel, scored: Scored) -> bool:
    """Cuts by class may be right at their own share, and far from the best at others."""
    if not gate.utilities.by_class or GATES[gate.kind_].memorises or gate.groups_:
        return False
    evidence, (classes, actual, weights) = gate.evidence(*scored, None, None), _truth(level)
    gains = weights * gate.utilities.gains(classes)[evidence.answers, actual]
    by_cost, by_gate = rankdata(
        [threshold.rule_.scores(evidence), gate.rule_.scores(evidence)], axis=1
    )
    return bool(gains @ (by_cost - by_gate) > 0)


def _truth(level: ObjectLevel) -> tuple[list[str], Rows, Floats]:
    """The classes with any novel ones, each row's position among them, and its weight."""
    labels, weights = pd.Index(level.sample.y), level.sample.weights
    classes = [*level.classes, *sorted(set(labels.unique()).difference(level.classes))]
    actual = pd.Index(classes).get_indexer(labels)
    return classes, actual, np.ones(len(actual)) if weights is None else weights


def _inputs(dataset: Dataset, needed: set[str], groups: Collection[str]) -> tuple[Column, ...]:
    """The columns that new cases need. One that only sets the cut is read as a category."""
    return tuple(
        replace(column, missing=0, kind=column.kind if column.name in needed else "categorical")
        for column in dataset.columns
        if column.name in needed or column.name in groups
    )


def _better_answers(level: ObjectLevel, gate: Gate, scored: Scored) -> AnswerRule | None:
    """A rule for the best answers with no review, unless those of the gate are as good."""
    proba, (classes, actual, weights) = scored.probabilities, _truth(level)
    worth, given = gate.utilities.table(classes)[0], choose_answers(*scored, gate.answering_)
    rule: AnswerRule = likeliest(len(level.classes))
    if answers_by_cost(gate.utilities, level.classes):
        rule = answer_fitter(proba, actual, weights)(worth)
    lead = worth[rule.answers(proba), actual] - worth[given, actual]
    return rule if weights @ lead > 0 else None


FEWEST_REJECTIONS = 10
"""With fewer training rejections than this, there is nothing for a second level to learn."""


def fit_second_level(
    utilities: Utilities,
    scores: Floats,
    wrong: Flags,
    *,
    folds: Folds | Integers,
    weights: Floats | None = None,
    random_state: int = 0,
) -> Gate | None:
    """Learn which rejections to overrule, from the gate's out-of-fold `scores`.

    A rejection is right if the classifier was `wrong`. Only rejections can be overruled, so only
    they train the second level. Returns None if there are too few, or all lie in one fold.
    """
    rejected = above_cut(scores)
    if rejected.sum() < FEWEST_REJECTIONS or np.ptp(folds[rejected]) == 0:
        return None
    return Gate(utilities, random_state=random_state).fit(
        as_probabilities(scores[rejected]),
        wrong[rejected].astype(np.int64),
        sample_weight=None if weights is None else weights[rejected],
        cv=folds[rejected],
    )
