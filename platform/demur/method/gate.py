"""The gate: it accepts or rejects each answer of a classifier known by its probabilities."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from demur.errors import InputError
from demur.method.arrays import Flags, Floats
from demur.method.decision import Decided, Evidence, Rule, decide
from demur.method.decision_table import decision_table
from demur.method.features import Features, Table, row_weights
from demur.method.folds import CrossValidation, fold_numbers
from demur.method.gates.auto import choose, kinds_to_try
from demur.method.gates.base import GATES, GateKind, TrainingRows
from demur.method.histograms import check_bins
from demur.method.labels import match_labels
from demur.method.probabilities import class_columns, read_probabilities
from demur.method.search.plan import Strategy, resolve
from demur.method.state import State, from_state, to_state
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

_MOST_FOLDS = 10
_STORED = ("kind_", "classes_", "columns_", "features_", "rule_", "selection_score_", "notes_")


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

    After fitting, `kind_` is the kind in use, `description_` says what it does, and `notes_` what
    was unusual. `candidates_` holds every kind that was tried, `searches_` the searches of
    metafeatures, and `cv_scores_` each training row's out-of-fold score. `selection_score_` is
    their net gain. It was used to choose, so measure performance on other rows.
    """

    rule_: Rule

    def __init__(
        self,
        utilities: Utilities = DEFAULT_UTILITIES,
        kind: str = "auto",
        bins: int | None = None,
        random_state: int | None = 0,
        *,
        search: Strategy = "auto",
        paper: bool = False,
        candidates: Sequence[str] = (),
        options: Mapping[str, object] | None = None,
    ) -> None:
        self.utilities = utilities
        self.kind = kind
        self.bins = bins
        self.random_state = random_state
        self.search = search
        self.paper = paper
        self.candidates = candidates
        self.options = options

    def fit(
        self,
        proba: Table,
        y: ArrayLike,
        X: Table | None = None,
        *,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        cv: CrossValidation = None,
    ) -> Self:
        """Fit to probabilities for rows that the classifier did not train on, and their labels.

        `y` holds column numbers, the names of a DataFrame's columns, or labels among `classes`.
        Any other label is a novel class, and always wrong. `X` is the classifier's inputs, which
        the learned kinds can use. `cv` is a number of folds, each row's fold, or splits; more
        than ten folds are merged into ten.
        """
        kinds = self._kinds()
        columns = _column_names(proba)
        values, renormalised = read_probabilities(proba)
        known, novel, truth = match_labels(y, values, classes, columns)
        names = [str(name) for name in known]
        if columns and (order := class_columns(columns, names)):
            values, columns = values.take(order, axis=1), [columns[index] for index in order]
        reads_inputs = any(kind.reads_inputs for kind in kinds)
        features = Features.of(X) if reads_inputs and X is not None else None
        evidence = Evidence.of(values, _inputs(features, X, len(values)))
        weights, wrong = row_weights(sample_weight, len(values)), evidence.answers != truth
        rows = TrainingRows(
            evidence,
            truth,
            classes=names + novel,
            utilities=self.utilities,
            weights=weights / weights.mean(),
            folds=fold_numbers(cv, wrong.astype(np.int64), self.random_state) % _MOST_FOLDS,
            features=features,
            seed=int(np.random.default_rng(self.random_state).integers(2**30)),
            paper=self.paper,
            kinds=tuple(kind.name for kind in kinds),
        )
        self.candidates_ = {kind.name: kind.candidate(rows) for kind in kinds}
        self.classes_, self.columns_ = tuple(names), tuple(columns or ())
        self.labels_, self._offered = tuple(known), features
        self.searches_ = [record for each in self.candidates_.values() for record in each.searches]
        self._adopt(choose(self.candidates_, rows))
        notes = _notes(rows, renormalised)
        notes += [note for each in self.candidates_.values() for note in each.notes]
        self.notes_ = tuple(dict.fromkeys(notes))
        return self

    def decide(self, proba: Table, X: Table | None = None) -> pd.DataFrame:
        """Each row's `predicted` class, whether it is `rejected`, and the `answer` if accepted."""
        return decision_table(self._decide(proba, X), np.array(self.labels_), proba)

    def rejects(self, proba: Table, X: Table | None = None) -> Flags:
        """Whether each row's answer is rejected."""
        return self._decide(proba, X).rejected

    def scores(self, proba: Table, X: Table | None = None) -> Floats:
        """Each row's rejection score. A row whose score is above 0 is rejected."""
        return self._decide(proba, X).scores

    def drivers(self, proba: Table, X: Table | None = None) -> pd.DataFrame:
        """Each term's contribution to each row's rejection score."""
        values, inputs = self.read(proba, X)
        index = proba.index if isinstance(proba, pd.DataFrame) else range(len(values))
        return pd.DataFrame(self.rule_.drivers(Evidence.of(values, inputs)), index=index)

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
        return {"kind": self.kind_} | self.rule_.describe(self.classes_)

    @property
    def input_names_(self) -> tuple[str, ...]:
        """The columns of `X` that the fitted gate needs; none if it reads probabilities alone."""
        return self.features_.names if self.features_ else ()

    def to_state(self) -> State:
        """The fitted gate as JSON values and arrays, which `from_state` turns back."""
        parameters = {name: to_state(value) for name, value in self.get_params().items()}
        fitted = {name: to_state(getattr(self, name)) for name in (*_STORED, "labels_")}
        return {"parameters": parameters | {"utilities": self.utilities.to_dict()}} | fitted

    @classmethod
    def from_state(cls, state: State) -> Self:
        kind, parameters = GATES[state["kind_"]], state["parameters"]
        gate = cls(**parameters | {"utilities": Utilities.from_dict(parameters["utilities"])})
        gate.candidates = tuple(gate.candidates)
        for name in _STORED:
            setattr(gate, name, from_state(state[name]))
        gate.labels_ = from_state(state.get("labels_", state["classes_"]))
        gate.features_ = gate.features_ if kind.reads_inputs else None
        return gate

    def _kinds(self) -> list[GateKind]:
        if not isinstance(self.utilities, Utilities):
            raise InputError(f"utilities is {self.utilities!r}; it must be a demur.Utilities.")
        if self.bins is not None:
            check_bins(self.bins)
        resolve(self.search, n_features=1)
        options = {"bins": self.bins, "search": self.search, **(self.options or {})}
        if unknown := [name for name in options if GATES.prefix + name not in GATES.options()]:
            raise InputError(f"No kind of gate has the option {unknown[0]!r}.")
        names = kinds_to_try(self.kind, self.candidates, self.paper)
        return [GATES.create(name, options) for name in names]

    def _decide(self, proba: Table, X: Table | None) -> Decided:
        values, inputs = self.read(proba, X)
        return decide(self.rule_, values, inputs)

    def _adopt(self, kind: str) -> None:
        chosen = self.candidates_[kind]
        self.kind_, self.rule_ = kind, chosen.rule
        self.selection_score_, self.cv_scores_ = chosen.score, chosen.cv_scores
        # Categories are values from the training rows, so none is kept that the rule does not read.
        self.features_ = self._offered if GATES[kind].reads_inputs else None

    def read(self, proba: Table, X: Table | None) -> tuple[Floats, Floats | None]:
        """Checked probabilities in the order of the classes, and the inputs that the rule reads."""
        if not hasattr(self, "rule_"):
            raise NotFittedError("This Gate is not fitted yet; call fit first.")
        if isinstance(proba, pd.DataFrame):
            proba = self._in_class_order(proba)
        values = read_probabilities(proba)[0]
        if values.shape[1] != len(self.classes_):
            raise InputError(
                f"The probabilities have {values.shape[1]} columns, but the gate was fitted to "
                f"{len(self.classes_)}."
            )
        return values, _inputs(self.features_, X, len(values))

    def _in_class_order(self, proba: pd.DataFrame) -> pd.DataFrame:
        given = _column_names(proba)
        if given is None:
            return proba
        if self.columns_ and set(self.columns_) <= set(given):
            return proba.iloc[:, [given.index(name) for name in self.columns_]]
        if order := class_columns(given, self.classes_):
            return proba.iloc[:, order]
        if lacking := [name for name in self.columns_ if name not in given]:
            raise InputError(f"The probabilities lack the columns {', '.join(map(repr, lacking))}.")
        return proba


def _column_names(proba: Table) -> list[str] | None:
    """A DataFrame's column names, unless they are only pandas' default numbering."""
    if not isinstance(proba, pd.DataFrame):
        return None
    default = isinstance(proba.columns, pd.RangeIndex) and proba.columns.start == 0
    return None if default else [str(name) for name in proba.columns]


def _inputs(features: Features | None, X: Table | None, rows: int) -> Floats | None:
    if features is None:
        return None
    if X is None:
        raise InputError("This gate was fitted with the classifier's inputs, so pass X as well.")
    inputs = features.encode(X)
    if len(inputs) != rows:
        raise InputError(f"X has {len(inputs)} rows, but the probabilities have {rows}.")
    return inputs


def _notes(rows: TrainingRows, renormalised: int) -> list[str]:
    classes, novel = rows.classes[: rows.n_classes], rows.classes[rows.n_classes :]
    counts = np.bincount(rows.actual, minlength=len(classes))
    empty = [name for name, count in zip(classes, counts, strict=False) if not count]
    refined = {name for _, *names in rows.utilities.refined for name in names}
    strangers = sorted(refined - {*classes, *novel})
    notes = {
        f"{renormalised:,} rows of probabilities were renormalised to sum to 1.": renormalised,
        f"Novel classes have no probability column, and are always wrong: {', '.join(novel)}.": (
            novel
        ),
        f"The gate saw no rows of these classes: {', '.join(empty)}.": empty,
        f"The utilities name classes that are not here: {', '.join(strangers)}.": strangers,
        "The gate saw no wrong answers.": not rows.wrong.any(),
        "The gate saw no right answers.": rows.wrong.all(),
    }
    return [note for note, holds in notes.items() if holds] + rows.utilities.warnings()
