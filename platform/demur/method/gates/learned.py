"""The learned gates. Each predicts whether rejecting gains, weighting a case by how much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.forest import (
    Forest,
    ForestArrays,
    forest_contributions,
    forest_margins,
)
from demur.method.classifiers.linear import (
    Linear,
    LinearArrays,
    Standardiser,
    StandardiserArrays,
    linear_margins,
    standardised,
)
from demur.method.compiled import row_kernel
from demur.method.decision import Evidence, Rule
from demur.method.gates.base import MOST_ROWS, Candidate, GateKind, TrainingRows
from demur.method.gates.columns import (
    INPUT,
    NO_INPUTS,
    SHAPE,
    ColumnArrays,
    Columns,
    column_values,
    fill_similar_cases,
)
from demur.method.gates.kernel_ridge import KernelRidgeArrays, ridge_estimates
from demur.method.metafeatures import presorted
from demur.method.monitor import current_monitor
from demur.method.rejection import Rejection
from demur.values import as_text

_BATCH = 256
_CERTAIN = 10.0
_STAGE = "Fitting learned gates"
_C = 0.01
_TRUSTED = ("similar_cases", "log_margin", "highest")
_TRUST = 6.0
_LARGE_TIE = 0.005
_MOST_INPUTS = 3
_WORTH_NAMING = 0.2
"""A reason names a term that pushes at least this share as hard as the strongest."""


@dataclass(frozen=True, eq=False)
class LearnedRule(Rule):
    """The mean log-odds of a logistic model, of boosted trees, or of both."""

    tag = "learned"

    evidence: Columns
    standardiser: Standardiser
    logistic: Linear | None
    boosted: Forest | None

    @property
    def training_rows_held(self) -> int:
        ridge = self.evidence.opinion
        return 0 if ridge is None or ridge.synthetic else ridge.landmarks.shape[1]

    def scores(self, evidence: Evidence) -> Floats:
        return np.asarray(self.margins(evidence)[-1])

    def margins(self, evidence: Evidence) -> Floats:
        """Each case's log-odds: by the logistic model, by the trees, and by the rule."""
        proba, inputs = evidence.probabilities, evidence.inputs
        margins, inputs = np.empty((3, len(proba))), NO_INPUTS if inputs is None else inputs
        _fill_margins(proba, margins, presorted(proba), evidence.answers, inputs, *self._arrays)
        return margins

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        """Each thing that the columns describe, with its share of the score under both models."""
        names, terms = self.terms_of(evidence)
        return dict(zip(names, terms.T, strict=True))

    def terms_of(self, evidence: Evidence) -> tuple[Sequence[str], Floats]:
        proba, inputs = evidence.probabilities, evidence.inputs
        names, summing = self._summing[0], self._summing[1:]
        terms, inputs = np.zeros((len(proba), len(names))), NO_INPUTS if inputs is None else inputs
        _fill_terms(
            terms, proba, presorted(proba), evidence.answers, inputs, *self._arrays, *summing
        )
        return names, terms

    def reasons(self, case: Rejection) -> list[str]:
        """The probabilities, and then the strongest of the other things that count against it."""
        by_input: dict[str, float] = {}
        others: dict[str, float] = {}
        by_shape = 0.0
        for name, push in case.drivers.items():
            if name in SHAPE:
                by_shape += push
            else:
                (by_input if name.startswith(INPUT) else others)[name] = push
        strongest_input = next(iter(by_input.values()), 0.0)
        strongest = max(by_shape, strongest_input, *others.values())
        least = least_input = _WORTH_NAMING * strongest
        named = [name for name, push in others.items() if push >= least]
        if "similar_cases" in named:
            # Inputs push mostly through the similar cases, so their own terms understate them.
            least_input = min(least, max(least / 4, strongest_input / 2))
        inputs = [name for name, push in by_input.items() if push >= least_input][:_MOST_INPUTS]
        reasons = [case.doubt() if by_shape == strongest else f"{case.chances()}."]
        if inputs:
            facts = "; ".join(
                case.stated(n.removeprefix(INPUT), self._usual.get(n)) for n in inputs
            )
            reasons.append(f"Against this answer: {facts}.")
        if "similar_cases" in named:
            reasons.append(f"Similar past cases were too often not {case.answer_name}.")
        if "predicted_class" in named:
            reasons.append(f"The answer {case.answer_name} is riskier to accept than others.")
        return reasons

    def shifted(self, cut: float) -> Rule:
        """Both models move, so that their mean does."""
        logistic, boosted = self.logistic, self.boosted
        return replace(
            self,
            logistic=logistic and replace(logistic, intercepts=logistic.intercepts - cut),
            boosted=boosted and replace(boosted, intercepts=boosted.intercepts - cut),
        )

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        model = "Boosted trees" if self.logistic is None else "A logistic model"
        if self.logistic is not None and self.boosted is not None:
            model = "The average of a logistic model and boosted trees"
        basis = (
            "the probabilities, the inputs" if self.evidence.input_names else "the probabilities"
        )
        return {
            "summary": f"{model}, reading {basis} and the classes of similar cases.",
            "inputs": list(self.evidence.input_names),
        }

    @cached_property
    def _arrays(
        self,
    ) -> tuple[
        ColumnArrays, KernelRidgeArrays, StandardiserArrays, LinearArrays, ForestArrays, int
    ]:
        """A model that is absent gives 0, so that one compiled kernel serves every rule."""
        assert self.evidence.opinion is not None
        logistic = self.logistic or Linear(np.empty((0, 1)), np.zeros(1))
        boosted = self.boosted or Forest.constant(0.0)
        parts = self.evidence.arrays, self.evidence.opinion.arrays, self.standardiser.arrays
        return *parts, logistic.arrays, boosted.arrays, self._n_models

    @cached_property
    def _usual(self) -> dict[str, str]:
        """The training rows' mean of each numeric column, to three digits."""
        names, scaling = self.evidence.names, self.standardiser
        numeric = np.flatnonzero(np.isnan(scaling.categories) & np.isfinite(scaling.scales))
        return {
            names[scaling.sources[at]]: as_text(float(f"{scaling.centres[at]:.3g}"))
            for at in numeric
        }

    @property
    def _n_models(self) -> int:
        return (self.logistic is not None) + (self.boosted is not None)

    @cached_property
    def _summing(self) -> tuple[list[str], Integers, Floats]:
        """The things that the columns describe, each column's place among them, and node values."""
        names = list(dict.fromkeys(self.evidence.names))
        places = np.array([names.index(name) for name in self.evidence.names])
        return names, places, (self.boosted or Forest.constant(0.0)).node_values


@row_kernel
def _fill_margins(
    proba: Floats,
    margins: Floats,
    ordered: Floats,
    answers: Integers,
    inputs: Floats,
    layout: ColumnArrays,
    ridge: KernelRidgeArrays,
    standardiser: StandardiserArrays,
    logistic: LinearArrays,
    boosted: ForestArrays,
    n_models: int,
) -> None:
    """Run every step in one kernel, since for a single case a call costs more than its work."""
    for start in range(0, len(proba), _BATCH):
        rows = slice(start, start + _BATCH)
        columns = column_values(proba[rows], ordered[rows], answers[rows], inputs[rows], layout)
        fill_similar_cases(columns, ridge_estimates(columns, ridge), layout)
        linear = linear_margins(standardised(columns, standardiser), logistic)
        trees = forest_margins(columns, boosted)
        for row in range(len(columns)):
            margins[0, start + row], margins[1, start + row] = linear[row, 0], trees[row, 0]
            margins[2, start + row] = (linear[row, 0] + trees[row, 0]) / n_models


@row_kernel
def _fill_terms(
    terms: Floats,
    proba: Floats,
    ordered: Floats,
    answers: Integers,
    inputs: Floats,
    layout: ColumnArrays,
    ridge: KernelRidgeArrays,
    standardiser: StandardiserArrays,
    logistic: LinearArrays,
    boosted: ForestArrays,
    n_models: int,
    places: Integers,
    node_values: Floats,
) -> None:
    columns = column_values(proba, ordered, answers, inputs, layout)
    fill_similar_cases(columns, ridge_estimates(columns, ridge), layout)
    scaled, weights = standardised(columns, standardiser), logistic[0]
    by_trees = forest_contributions(columns, boosted, node_values)
    for row in range(len(columns)):
        for column, place in enumerate(places):
            terms[row, place] += by_trees[row, column] / n_models
        for column in range(len(weights)):
            place = places[standardiser[0][column]]
            terms[row, place] += scaled[row, column] * weights[column, 0] / n_models


class _LearnedGate(GateKind):
    reads_inputs = by_class = True
    lead_needed = 0.5  # These gates are regularised, so a lucky lead of theirs costs little.

    def candidate(self, rows: TrainingRows) -> Candidate:
        if "learned" not in rows.shared:
            rows.shared["learned"] = _fit_learned(rows)
        found: Candidate = rows.shared["learned"][self.name]
        return found

    def scores_as_of_new_cases(self, rule: Rule, cv_scores: Floats, rows: TrainingRows) -> Floats:
        """The folds' models vary more than their mean, which in turn knows its training rows a
        little. Half of each comes closer than either, but would split a tie that the rule has."""
        scores, some = cv_scores.copy(), np.arange(0, min(len(rows), 2 * MOST_ROWS), 2)
        scores[some] = rule.scores(rows.evidence.take(some))
        tied = np.unique(scores[some], return_counts=True)[1].max()
        return rule.scores(rows.evidence) if tied > max(_LARGE_TIE * len(some), 2) else scores


class LogisticGate(_LearnedGate):
    name = "logistic"
    complexity = 40


class BoostedGate(_LearnedGate):
    name = "boosted"
    complexity = 50


class AverageGate(_LearnedGate):
    name = "average"
    complexity = 60


def _fit_learned(rows: TrainingRows) -> dict[str, Candidate]:
    """The candidates of all the learned kinds that are being tried, which share most of the work.

    One model is fitted without each fold. It scores that fold, and the rule is their mean.
    """
    sample, folds = rows.at_most(MOST_ROWS), np.unique(rows.folds).tolist()
    monitor, columns = current_monitor(), Columns.of(sample)
    monitor.progress(_STAGE, 0, len(folds) + 1)
    table = columns.values(sample.evidence)
    linears, forests, margins = [], [], np.empty((3, len(rows)))
    with reproducibly():
        regressions = columns.regressions(sample, table)
        fill_similar_cases(table, regressions.estimates(), columns.arrays)
        standardiser = Standardiser.fit(table, columns.categorical(sample))
        freedom = np.where(np.isin(columns.names, _TRUSTED), _TRUST, 1.0)[standardiser.sources]
        for done, fold in enumerate(folds, 1):
            monitor.progress(_STAGE, done, len(folds) + 1)
            fill_similar_cases(table, regressions.estimates(without=fold), columns.arrays)
            train, held = (sample.folds != fold) & (sample.gains != 0), rows.folds == fold
            known, gains = table[train], sample.gains[train]
            if {"logistic", "average"}.intersection(rows.kinds):
                linears.append(_logistic(standardiser.transform(known), gains, freedom))
            if {"boosted", "average"}.intersection(rows.kinds):
                forests.append(_boosted(known, gains, rows.seed + fold))
            partial = replace(columns, opinion=regressions.fit(without=fold))
            rule = _mean_rule(partial, standardiser, linears[-1:], forests[-1:])
            margins[:, held] = rule.margins(rows.evidence.take(held))
        whole = replace(columns, opinion=regressions.fit())
    rule = _mean_rule(whole, standardiser, linears, forests)
    rules = {
        "logistic": replace(rule, boosted=None),
        "boosted": replace(rule, logistic=None),
        "average": rule,
    }
    sampled = (
        f"The learned gates were fitted to a weighted sample of {len(sample):,} of the "
        f"{len(rows):,} rows. Their selection scores are of all the rows."
    )
    notes = (sampled,) if len(sample) < len(rows) else ()
    return {
        kind: Candidate.of(rule, scores, rows, notes=notes)
        for (kind, rule), scores in zip(rules.items(), margins, strict=True)
    }


def _mean_rule(
    columns: Columns, standardiser: Standardiser, linears: list[Linear], forests: list[Forest]
) -> LearnedRule:
    logistic = Linear.mean(linears) if linears else None
    return LearnedRule(columns, standardiser, logistic, Forest.mean(forests) if forests else None)


def _logistic(columns: Floats, gains: Floats, freedom: Floats) -> Linear:
    """A column's penalty is divided by the square of its `freedom`."""
    if (margin := _unanimous(gains)) is not None:
        return Linear(np.zeros((columns.shape[1], 1)), np.array([margin]))
    model = LogisticRegression(C=_C, solver="newton-cholesky", tol=1e-3)
    model.fit(columns * freedom, gains > 0, sample_weight=_weights(gains))
    return Linear((model.coef_ * freedom).T.copy(), model.intercept_.copy())


def _boosted(columns: Floats, gains: Floats, random_state: int) -> Forest:
    if (margin := _unanimous(gains)) is not None:
        return Forest.constant(margin)
    return Forest.fit(
        columns,
        (gains > 0).astype(np.int64),
        _weights(gains),
        num_iterations=30,
        learning_rate=0.16,
        num_leaves=8,
        min_data_in_leaf=int(np.clip(len(gains) // 12, 2, 15)),
        lambda_l2=5.0,
        feature_fraction_bynode=0.3,
        max_bin=63,
        seed=random_state,
    )


def _weights(gains: Floats) -> Floats:
    return np.asarray(np.abs(gains) / np.abs(gains).mean())


def _unanimous(gains: Floats) -> float | None:
    """The log-odds when the cases leave nothing to learn, since all or none of them gain."""
    if not (gains > 0).any():
        return -_CERTAIN
    return None if (gains < 0).any() else _CERTAIN
