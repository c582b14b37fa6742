"""The learned gates. Each predicts whether rejecting gains, weighting a case by how much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from demur.method.arrays import Floats
from demur.method.classifiers.fitting import reproducibly
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.linear import Linear, Standardiser
from demur.method.gates.evidence import Evidence
from demur.method.gates.rule import Candidate, Cases, Rule
from demur.method.monitor import current_monitor

MOST_ROWS = 20_000
"""Past this many cases, the learned gates are fitted to a weighted sample."""

_BATCH = 4096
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

    def scores(self, proba: Floats, inputs: Floats | None) -> Floats:
        margins = self.margins(proba, inputs)
        return np.asarray(margins[0] if len(margins) == 1 else (margins[0] + margins[1]) / 2)

    def margins(self, proba: Floats, inputs: Floats | None) -> Floats:
        """The log-odds by model and case, in batches that keep the columns small."""
        margins = np.empty(((self.logistic is not None) + (self.boosted is not None), len(proba)))
        for start in range(0, len(proba), _BATCH):
            rows = slice(start, start + _BATCH)
            columns = self.evidence.columns(proba[rows], None if inputs is None else inputs[rows])
            if self.logistic is not None:
                margins[0, rows] = self.logistic.margins(self.standardiser.transform(columns))[:, 0]
            if self.boosted is not None:
                margins[-1, rows] = self.boosted.margins(columns)[:, 0]
        return margins

    def drivers(self, proba: Floats, inputs: Floats | None) -> dict[str, Floats]:
        """The logistic model's terms. Trees have none."""
        if self.logistic is None:
            return {}
        columns = self.standardiser.transform(self.evidence.columns(proba, inputs))
        terms = columns * self.logistic.weights.T / (1 if self.boosted is None else 2)
        names = np.array(self.evidence.names)[self.standardiser.sources]
        return {name: terms[:, names == name].sum(axis=1) for name in dict.fromkeys(names.tolist())}

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        model = "Boosted trees" if self.logistic is None else "A logistic model"
        if self.logistic is not None and self.boosted is not None:
            model = "The average of a logistic model and boosted trees"
        basis = "the probabilities, the inputs" if self.reads_inputs else "the probabilities"
        return {
            "summary": f"{model}, reading {basis} and the classes of similar cases.",
            "inputs": list(self.evidence.input_names),
        }


def fit_learned(kinds: Sequence[str], cases: Cases, random_state: int) -> dict[str, Candidate]:
    """Fit "logistic", "boosted" or both, and for both their "average" too.

    One model is fitted without each fold. It scores that fold, and the rule is their mean.
    """
    sample = cases.at_most(MOST_ROWS)
    folds = np.unique(cases.folds).tolist()
    monitor, evidence = current_monitor(), Evidence.of(sample)
    monitor.progress(_STAGE, 0, len(folds) + 1)
    columns = evidence.columns(sample.proba, sample.inputs)
    linears, forests, margins = [], [], np.empty((len(kinds), len(cases)))
    with reproducibly():
        opinions = evidence.opinions(sample, columns, random_state)
        evidence.fill_opinion(columns, opinions.estimates())
        standardiser = Standardiser.fit(columns, evidence.categorical(sample))
        freedom = np.where(np.isin(evidence.names, _TRUSTED), _TRUST, 1.0)[standardiser.sources]
        for done, fold in enumerate(folds, 1):
            monitor.progress(_STAGE, done, len(folds) + 1)
            evidence.fill_opinion(columns, opinions.estimates(without=fold))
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
        "boosted": (replace(rule, logistic=None), margins[-1]),
        "average": (rule, margins.mean(axis=0)),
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
