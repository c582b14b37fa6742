"""The learned gates. Each predicts whether rejecting gains, weighting a case by how much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from demur.method.arrays import Floats
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.forest import Forest, ForestArrays, forest_margins
from demur.method.classifiers.linear import (
    Linear,
    LinearArrays,
    Standardiser,
    StandardiserArrays,
    linear_margins,
    standardised,
)
from demur.method.compiled import kernel
from demur.method.gates.evidence import (
    NO_INPUTS,
    Evidence,
    EvidenceArrays,
    evidence_columns,
    fill_opinion,
)
from demur.method.gates.opinion import OpinionArrays, opinion_estimates
from demur.method.gates.rule import Candidate, Cases, Rule
from demur.method.metafeatures import presorted
from demur.method.monitor import current_monitor

MOST_ROWS = 20_000
"""Past this many cases, the learned gates are fitted to a weighted sample."""

_BATCH = 256
_CERTAIN = 10.0
_STAGE = "Fitting learned gates"
_C = 0.01
_TRUSTED = ("similar_cases", "log_margin", "highest")
_TRUST = 6.0


@dataclass(frozen=True, eq=False)
class LearnedRule(Rule):
    """The mean log-odds of a logistic model, of boosted trees, or of both."""

    tag = "learned"

    evidence: Evidence
    standardiser: Standardiser
    logistic: Linear | None
    boosted: Forest | None

    @property
    def reads_inputs(self) -> bool:
        return len(self.evidence.sources) > 0

    @property
    def training_rows_held(self) -> int:
        opinion = self.evidence.opinion
        return 0 if opinion is None or opinion.synthetic else opinion.landmarks.shape[1]

    def scores(self, proba: Floats, inputs: Floats | None) -> Floats:
        return np.asarray(self.margins(proba, inputs)[-1])

    def margins(self, proba: Floats, inputs: Floats | None) -> Floats:
        """Each case's log-odds: by the logistic model, by the trees, and by the rule."""
        margins, inputs = np.empty((3, len(proba))), NO_INPUTS if inputs is None else inputs
        _fill_margins(margins, proba, presorted(proba), inputs, *self._arrays)
        return margins

    def drivers(self, proba: Floats, inputs: Floats | None) -> dict[str, Floats]:
        """The logistic model's terms. Trees have none."""
        if self._terms is None:
            return {}
        names, terms = self._terms
        columns = self.standardiser.transform(self.evidence.columns(proba, inputs))
        return dict(zip(names, terms.margins(columns).T, strict=True))

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        model = "Boosted trees" if self.logistic is None else "A logistic model"
        if self.logistic is not None and self.boosted is not None:
            model = "The average of a logistic model and boosted trees"
        basis = "the probabilities, the inputs" if self.reads_inputs else "the probabilities"
        return {
            "summary": f"{model}, reading {basis} and the classes of similar cases.",
            "inputs": list(self.evidence.input_names),
        }

    @cached_property
    def _arrays(
        self,
    ) -> tuple[EvidenceArrays, OpinionArrays, StandardiserArrays, LinearArrays, ForestArrays, int]:
        """A model that is absent gives 0, so that one compiled kernel serves every rule."""
        assert self.evidence.opinion is not None
        logistic = self.logistic or Linear(np.empty((0, 1)), np.zeros(1))
        boosted = self.boosted or Forest.constant(0.0)
        parts = self.evidence.arrays, self.evidence.opinion.arrays, self.standardiser.arrays
        return *parts, logistic.arrays, boosted.arrays, self._n_models

    @property
    def _n_models(self) -> int:
        return (self.logistic is not None) + (self.boosted is not None)

    @cached_property
    def _terms(self) -> tuple[list[str], Linear] | None:
        """The things that the columns speak of, and a model of each one's share of the score."""
        if self.logistic is None:
            return None
        spoken_of = np.array(self.evidence.names)[self.standardiser.sources]
        names = list(dict.fromkeys(spoken_of.tolist()))
        weights = self.logistic.weights / self._n_models
        return names, Linear(weights * (spoken_of[:, None] == names), np.zeros(len(names)))


@kernel
def _fill_margins(
    margins: Floats,
    proba: Floats,
    ordered: Floats,
    inputs: Floats,
    evidence: EvidenceArrays,
    opinion: OpinionArrays,
    standardiser: StandardiserArrays,
    logistic: LinearArrays,
    boosted: ForestArrays,
    n_models: int,
) -> None:
    """Every step in one call, since for a single case a call costs more than its work."""
    for start in range(0, len(proba), _BATCH):
        rows = slice(start, start + _BATCH)
        columns = evidence_columns(proba[rows], ordered[rows], inputs[rows], evidence)
        fill_opinion(columns, opinion_estimates(columns, opinion), evidence[2])
        linear = linear_margins(standardised(columns, standardiser), logistic)
        trees = forest_margins(columns, boosted)
        for row in range(len(columns)):
            margins[0, start + row], margins[1, start + row] = linear[row, 0], trees[row, 0]
            margins[2, start + row] = (linear[row, 0] + trees[row, 0]) / n_models


def fit_learned(kinds: Sequence[str], cases: Cases, random_state: int) -> dict[str, Candidate]:
    """Fit "logistic", "boosted" or both, and for both their "average" too.

    One model is fitted without each fold. It scores that fold, and the rule is their mean.
    """
    sample = cases.at_most(MOST_ROWS)
    folds = np.unique(cases.folds).tolist()
    monitor, evidence = current_monitor(), Evidence.of(sample)
    monitor.progress(_STAGE, 0, len(folds) + 1)
    columns = evidence.columns(sample.proba, sample.inputs)
    linears, forests, margins = [], [], np.empty((3, len(cases)))
    with reproducibly():
        opinions = evidence.opinions(sample, columns, random_state)
        fill_opinion(columns, opinions.estimates(), evidence.gains)
        standardiser = Standardiser.fit(columns, evidence.categorical(sample))
        freedom = np.where(np.isin(evidence.names, _TRUSTED), _TRUST, 1.0)[standardiser.sources]
        for done, fold in enumerate(folds, 1):
            monitor.progress(_STAGE, done, len(folds) + 1)
            fill_opinion(columns, opinions.estimates(without=fold), evidence.gains)
            train, held = (sample.folds != fold) & (sample.gains != 0), cases.folds == fold
            known, gains = columns[train], sample.gains[train]
            if "logistic" in kinds:
                linears.append(_logistic(standardiser.transform(known), gains, freedom))
            if "boosted" in kinds:
                forests.append(_boosted(known, gains, random_state + fold))
            partial = replace(evidence, opinion=opinions.opinion(without=fold))
            rule = _mean_rule(partial, standardiser, linears[-1:], forests[-1:])
            margins[:, held] = rule.margins(cases.proba[held], cases.inputs_of(held))
        whole = replace(evidence, opinion=opinions.opinion())
    rule = _mean_rule(whole, standardiser, linears, forests)
    fitted = {
        "logistic": (replace(rule, boosted=None), margins[0]),
        "boosted": (replace(rule, logistic=None), margins[1]),
        "average": (rule, margins[2]),
    }
    sampled = (
        f"The learned gates were fitted to a weighted sample of {len(sample):,} of the "
        f"{len(cases):,} rows. Their selection scores are of all the rows."
    )
    notes = (sampled,) if len(sample) < len(cases) else ()
    return {
        kind: Candidate(rule, scores, cases.net_gain(scores), notes=notes)
        for kind, (rule, scores) in fitted.items()
        if kind in kinds or len(kinds) > 1
    }


def _mean_rule(
    evidence: Evidence, standardiser: Standardiser, linears: list[Linear], forests: list[Forest]
) -> LearnedRule:
    logistic = Linear.mean(linears) if linears else None
    return LearnedRule(evidence, standardiser, logistic, Forest.mean(forests) if forests else None)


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
    model = HistGradientBoostingClassifier(
        max_iter=30,
        learning_rate=0.16,
        max_leaf_nodes=8,
        min_samples_leaf=int(np.clip(len(gains) // 12, 2, 15)),
        l2_regularization=5.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=random_state,
    )
    return Forest.fit(model, columns, (gains > 0).astype(np.int64), _weights(gains))


def _weights(gains: Floats) -> Floats:
    return np.asarray(np.abs(gains) / np.abs(gains).mean())


def _unanimous(gains: Floats) -> float | None:
    """The log-odds when the cases leave nothing to learn, since all or none of them gain."""
    if not (gains > 0).any():
        return -_CERTAIN
    return None if (gains < 0).any() else _CERTAIN
