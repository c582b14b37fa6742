"""The gate: it accepts or rejects each answer of a classifier known by its probabilities."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from demur.errors import InputError, LimitsWarning
from demur.method.answering import answers_by_cost
from demur.method.archive import FilePath, dump_document, write_file
from demur.method.arrays import Flags, Floats, Integers
from demur.method.decision import AnswerRule, Decided, Evidence, Rule, choose_answers, decide
from demur.method.decision_table import decision_table
from demur.method.explaining import as_reason, explain
from demur.method.features import Features, Table, row_weights
from demur.method.folds import (
    CrossValidation,
    copies_among,
    fold_numbers,
    read_clusters,
    refuse_dependent_rows,
)
from demur.method.gate_fitting import GateTask, set_aside, unless_threshold_suffices
from demur.method.gate_inputs import encoded_groups, encoded_inputs, usable_inputs
from demur.method.gate_state import gate_state, stored_fit, stored_parameters
from demur.method.gates.auto import kinds_to_try
from demur.method.gates.base import GATES, GateKind, TrainingRows
from demur.method.given import Classes, Given, read_cases, read_training
from demur.method.groups import Combinations, as_group_frame, group_columns
from demur.method.histograms import check_bins
from demur.method.limits.cuts import cut_for_share
from demur.method.limits.terms import Limits, LimitsKept
from demur.method.money import refuse_unknown_classes
from demur.method.search.plan import Strategy, resolve
from demur.method.state import State
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.outputs.search import Hints
from demur.outputs.shape import Outputs, Scale, Scored
from demur.specs.base import as_list
from demur.values import as_text
from demur.wording import listed

_MOST_FOLDS = 10


class Gate(BaseEstimator):  # type: ignore[misc]
    """Learns which of a classifier's answers are worth rejecting under `utilities`.

    >>> proba = [[0.9, 0.1], [0.2, 0.8], [0.55, 0.45], [0.4, 0.6]] * 5
    >>> utilities = Utilities(tp=1, fn=0.35, fp=0, tn=0.85)
    >>> gate = Gate(utilities, "threshold").fit(proba, [0, 1, 1, 0] * 5)
    >>> gate.decide([[0.95, 0.05], [0.5, 0.5]])
       predicted  rejected  answer
    0          0     False       0
    1          0      True    <NA>

    `kind` names a kind of gate, or is "auto", which chooses among the `candidates` by
    cross-validation, or by default among all kinds. `options` holds the kinds' own options by name.
    `bins` and `search` are those of the "bayes" gate, and `bins=None` lets cross-validation choose.
    With `paper`, that gate is fitted, searched and scored on the same rows, as published, and
    "auto" means "bayes".

    `max_rejected` is the largest share of cases to reject. `max_error` is the largest share of
    wrong answers among the accepted, which the gate promises with this `confidence`.

    After fitting, `kind_` is the kind in use, `description_` says what it does, and `notes_` what
    was unusual. `limits_.met` says whether it keeps its limits, and `limits_.summary` what it
    promises. `candidates_` holds every kind that was tried, `searches_` the searches of
    metafeatures, and `cv_scores_` the out-of-fold scores of the `cv_rows_` that it was fitted to.
    `selection_score_` is their net gain. It was used to choose, so measure on other rows.
    """

    rule_: Rule
    limits_: LimitsKept
    answering_: AnswerRule | None
    groups_: Features | None

    def __init__(
        self,
        utilities: Utilities = DEFAULT_UTILITIES,
        kind: str = "auto",
        bins: int | None = None,
        random_state: int | None = 0,
        *,
        max_rejected: float | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
        search: Strategy = "auto",
        paper: bool = False,
        candidates: Sequence[str] = (),
        options: Mapping[str, object] | None = None,
    ) -> None:
        self.utilities = utilities
        self.kind = kind
        self.bins = bins
        self.random_state = random_state
        self.max_rejected = max_rejected
        self.max_error = max_error
        self.confidence = confidence
        self.search = search
        self.paper = paper
        self.candidates = candidates
        self.options = options

    def fit(
        self,
        proba: Table | Scored,
        y: ArrayLike,
        X: Table | None = None,
        *,
        classes: Classes = None,
        predicted: ArrayLike | None = None,
        score: str | Sequence[str] = (),
        probabilities: str | None = None,
        positive: object = None,
        scale: Scale | None = None,
        keep: Collection[str] = (),
        sample_weight: ArrayLike | None = None,
        cv: CrossValidation = None,
        groups: ArrayLike | None = None,
        by: Table | None = None,
        reserved: ArrayLike | None = None,
        calibrated: bool = False,
    ) -> Self:
        """Fit to a classifier's outputs for rows that it did not train on, and their labels.

        `proba` has a column of probabilities for each class, or is a DataFrame or a Series in any
        shape that Demur reads from a file; `score`, `probabilities`, `positive` and `scale` are
        then the reading options of those names. `predicted` is the classifier's own answers, or
        their column.

        `y` holds column numbers, the names of a DataFrame's columns, or labels among `classes`.
        Any other label is a novel class, and always wrong. `X` is the classifier's inputs, which
        the learned kinds can use. A column of it that gives the outcome away is left out, unless
        `keep` names it. `cv` is a number of folds, each row's fold, or splits; more than ten folds
        are merged into ten. Rows of one of the `groups` may depend on each other.

        The limits hold within each group of the column or columns `by`. To test `max_error`, some
        rows are kept out of the fit: the `reserved` ones, or else a random two thirds.

        If the probabilities are `calibrated`, the cut follows from the utilities, unless another
        cut or another kind does clearly better.
        """
        limits, from_caller = self.limits, not isinstance(proba, Scored)
        if groups is None and X is not None:
            groups = copies_among(X, y, cv)
        kinds, clusters = self._kinds(), read_clusters(groups, np.size(y))
        aside = set_aside(limits, np.size(y), reserved, clusters, self.random_state)
        scores = tuple(map(str, as_list(score)))
        hints = Hints(
            probabilities, scores, positive=as_text(positive) or None, scale=_checked(scale)
        )
        given = read_training(proba, y, classes, predicted, hints, aside)
        self.classes_, self.columns_ = tuple(map(as_text, given.known)), tuple(given.columns)
        self.labels_, self.outputs_ = tuple(given.known), given.outputs
        if from_caller:
            self.check_request([*self.classes_, *given.novel], cv, groups)
        if not any(kind.reads_inputs for kind in kinds):
            X = None
        elif from_caller and isinstance(X, pd.DataFrame):
            X = usable_inputs(X, given, as_list(keep))
        rows = self._training_rows(given, X, by, sample_weight, cv, clusters)
        rows = replace(rows, calibrated=calibrated and not self.paper)
        values, own = given.scored
        self.own_answers_ = own is not None and bool((own != choose_answers(values)).any())
        by_cost = own is None and not self.paper and answers_by_cost(self.utilities, self.classes_)
        if aside is not None and reserved is None and not (by_cost or _raw(given.outputs)):
            kinds, aside = unless_threshold_suffices(limits, kinds, aside)
        combinations = Combinations.of(self.groups_) if self.groups_ else None
        found = GateTask(rows, by_cost, limits, aside, clusters, combinations).fit(kinds)
        self.answering_, self.candidates_ = found.answering, found.candidates
        self.answers_moved_ = found.answers_moved
        self.cv_rows_ = np.arange(len(rows)) if aside is None else np.flatnonzero(~aside)
        self.searches_ = [record for each in self.candidates_.values() for record in each.searches]
        self._adopt(found.chosen)
        self.notes_ = tuple(dict.fromkeys([*given.notes, *found.notes]))
        if from_caller:
            self.warn_of_unmet_limits()
        return self

    def decide(
        self,
        proba: Table,
        X: Table | None = None,
        *,
        predicted: ArrayLike | None = None,
        by: Table | None = None,
    ) -> pd.DataFrame:
        """Each row's `predicted` class, whether it is `rejected`, and the `answer` if accepted."""
        decided = self._decide(self.read(proba, X, predicted, by))
        return decision_table(decided, np.array(self.labels_), proba)

    def rejects(
        self,
        proba: Table | Scored,
        X: Table | None = None,
        *,
        predicted: ArrayLike | None = None,
        by: Table | None = None,
    ) -> Flags:
        """Whether each row's answer is rejected."""
        return self._decide(self.read(proba, X, predicted, by)).rejected

    def scores(
        self,
        proba: Table | Scored,
        X: Table | None = None,
        *,
        predicted: ArrayLike | None = None,
        by: Table | None = None,
    ) -> Floats:
        """Each row's rejection score. A row whose score is above 0 is rejected."""
        return self._decide(self.read(proba, X, predicted, by)).scores

    def drivers(
        self,
        proba: Table,
        X: Table | None = None,
        *,
        predicted: ArrayLike | None = None,
        by: Table | None = None,
    ) -> pd.DataFrame:
        """Each term's contribution to each row's rejection score."""
        evidence = self.read(proba, X, predicted, by)
        return pd.DataFrame(self.rule_.drivers(evidence), _index_of(proba, len(evidence.answers)))

    def reasons(
        self,
        proba: Table | Scored,
        X: Table | None = None,
        *,
        predicted: ArrayLike | None = None,
        by: Table | None = None,
    ) -> "pd.Series[str]":
        """Why each row is rejected, in sentences. It is missing where the answer is accepted."""
        evidence = self.read(proba, X, predicted, by)
        decided = self._decide(evidence)
        explained = explain(self.rule_, evidence, decided, self.classes_, self.features_)
        texts = [as_reason(each.reasons) for each in explained]
        return pd.Series(texts, _index_of(proba, len(texts)), dtype="str", name="reason")

    def candidate(self, kind: str) -> Self:
        """A copy of this gate that uses another of its `candidates_`."""
        if kind not in self.candidates_:
            raise InputError(f"This gate tried {', '.join(self.candidates_)}, and not {kind!r}.")
        other = copy(self)
        other._adopt(kind)
        return other

    @property
    def description_(self) -> dict[str, Any]:
        """JSON values that say what the rule does, with a sentence under "summary"."""
        answer = {"answer": self.answering_.describe(self.classes_)} if self.answering_ else {}
        return {"kind": self.kind_} | self.rule_.describe(self.classes_) | answer

    @property
    def limits(self) -> Limits:
        return Limits.parse({name: getattr(self, name) for name in Limits.model_fields})

    @property
    def input_names_(self) -> tuple[str, ...]:
        """The columns of `X` that the fitted gate needs; none if it reads probabilities alone."""
        return self.features_.names if self.features_ else ()

    def save(self, path: FilePath) -> None:
        """Write the fitted gate to a file, which `demur.load` reads."""
        write_file(path, dump_document(gate=self.to_state()))

    def save_onnx(self, path: FilePath) -> None:
        """Write the fitted gate as an ONNX graph that gives `predicted`, `rejected` and `score`."""
        from demur.method.exporting.models import of_gate  # It is built on this module.

        self._require_fit()
        write_file(path, of_gate(self))

    def to_state(self) -> State:
        """The fitted gate as JSON values and arrays, which `from_state` turns back."""
        self._require_fit()
        return gate_state(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        gate = cls(**stored_parameters(state))
        for name, value in stored_fit(state).items():
            setattr(gate, name, value)
        return gate

    def check_request(
        self, classes: Sequence[str], cv: CrossValidation, groups: ArrayLike | None
    ) -> None:
        """Refuse what only a caller of the library can get wrong. A run is checked earlier."""
        refuse_unknown_classes(self.utilities, classes)
        if self.max_error is not None:
            refuse_dependent_rows(cv, groups)

    @property
    def has_capacity_alone(self) -> bool:
        """Whether its one limit is a capacity for all cases together, so that its cut may move."""
        return self.max_rejected is not None and self.max_error is None and not self.groups_

    def keep_capacity_on(self, scored: Scored, X: Table | None, weights: Floats | None) -> None:
        """Move the cut, if a refitted classifier's answers on its own rows overrun the capacity.

        The cut was set on the folds' classifiers, whose scores may tie at other values.
        """
        capacity = self.limits.max_rejected
        assert capacity is not None
        scores, chosen = self.scores(scored, X), self.candidates_[self.kind_]
        if (cut := cut_for_share(scores, row_weights(weights, len(scores)), capacity)) > 0:
            self.candidates_[self.kind_] = replace(chosen, rule=chosen.rule.shifted(cut))
            self._adopt(self.kind_)

    def warn_of_unmet_limits(self) -> None:
        if not self.limits_.met:
            warnings.warn(self.limits_.summary, LimitsWarning, stacklevel=3)

    def _require_fit(self) -> None:
        if not hasattr(self, "rule_"):
            raise NotFittedError("This Gate is not fitted yet; call fit first.")

    def _kinds(self) -> list[GateKind]:
        if not isinstance(self.utilities, Utilities):
            raise InputError(f"utilities is {self.utilities!r}; it must be a demur.Utilities.")
        if self.bins is not None:
            check_bins(self.bins)
        resolve(self.search, n_features=1)
        options = {"bins": self.bins, "search": self.search, **(self.options or {})}
        if unknown := [name for name in options if GATES.prefix + name not in GATES.options()]:
            raise InputError(f"No kind of gate has the option {unknown[0]!r}.")
        if self.paper and self.limits.limited:
            raise InputError("The paper's gate is scored in-sample, so it takes no limits.")
        names = kinds_to_try(self.kind, self.candidates, self.paper, self.max_error is not None)
        return [GATES.create(name, options) for name in names]

    def _training_rows(
        self,
        given: Given,
        X: Table | None,
        by: Table | None,
        sample_weight: ArrayLike | None,
        cv: CrossValidation,
        clusters: Integers | None,
    ) -> TrainingRows:
        if by is not None and not self.limits.limited:
            raise InputError("by= makes limits hold in each group. Set max_rejected or max_error.")
        (values, own), count = given.scored, len(given.truth)
        self._offered = None if X is None else Features.of(X)
        self.groups_ = None if by is None else group_columns(as_group_frame(by))
        blocks = encoded_inputs(self._offered, X, count), encoded_groups(self.groups_, by, count)
        evidence = Evidence(values, choose_answers(values, own), *blocks)
        weights, wrong = row_weights(sample_weight, count), evidence.answers != given.truth
        folds = fold_numbers(cv, wrong.astype(np.int64), self.random_state, clusters)
        return TrainingRows(
            evidence,
            given.truth,
            classes=[*self.classes_, *given.novel],
            utilities=self.utilities,
            weights=weights / weights.mean(),
            folds=folds % _MOST_FOLDS,
            features=self._offered,
            seed=int(np.random.default_rng(self.random_state).integers(2**30)),
            paper=self.paper,
        )

    def _decide(self, evidence: Evidence) -> Decided:
        return decide(self.rule_, evidence)

    def _adopt(self, kind: str) -> None:
        chosen = self.candidates_[kind]
        self.kind_, self.rule_, self.limits_ = kind, chosen.rule, chosen.limits
        self.selection_score_, self.cv_scores_ = chosen.score, chosen.cv_scores
        # Categories are values from the training rows, so none is kept that the rule does not read.
        self.features_ = self._offered if GATES[kind].reads_inputs else None

    def read(
        self, proba: Table | Scored, X: Table | None, predicted: ArrayLike | None, by: Table | None
    ) -> Evidence:
        """What a caller gave, checked and in the order of the classes, with each row's answer."""
        self._require_fit()
        if self.answering_ and predicted is not None:
            raise InputError(
                "This gate chooses each answer by cost. To judge the classifier's own answers, "
                "pass them to fit as predicted= too."
            )
        if not isinstance(proba, Scored):
            if by is not None and self.groups_ is None:
                raise InputError("This gate was fitted without by=, so it has one cut for all.")
            proba = read_cases(proba, predicted, self.classes_, self.columns_, self.outputs_)
        if self.own_answers_ and proba.answers is None:
            raise InputError(
                "This gate judges the classifier's own answers, which are not always its likeliest "
                "class. Pass them as predicted=."
            )
        rows = len(proba.probabilities)
        inputs = encoded_inputs(self.features_, X, rows)
        return self.evidence(*proba, inputs, encoded_groups(self.groups_, by, rows))

    def evidence(
        self, proba: Floats, own: Integers | None, inputs: Floats | None, groups: Floats | None
    ) -> Evidence:
        return Evidence(proba, choose_answers(proba, own, self.answering_), inputs, groups)


def _raw(outputs: Outputs | None) -> bool:
    return outputs is not None and outputs.raw


def _checked(scale: Scale | None) -> Scale | None:
    if scale not in (None, *get_args(Scale)):
        raise InputError(f"scale is {scale!r}; it must be one of {listed(get_args(Scale))}.")
    return scale


def _index_of(proba: Table | Scored, rows: int) -> pd.Index:
    return proba.index if isinstance(proba, pd.DataFrame | pd.Series) else pd.RangeIndex(rows)
