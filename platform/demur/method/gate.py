"""The gate: it accepts or rejects each answer of a classifier known by its probabilities."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from demur.errors import InputError
from demur.method.arrays import Flags, Floats
from demur.method.decision import Decided, Evidence, Rule, choose_answers, decide
from demur.method.decision_table import decision_table
from demur.method.features import Features, Table, row_weights
from demur.method.folds import CrossValidation, fold_numbers
from demur.method.gates.auto import choose, kinds_to_try
from demur.method.gates.base import GATES, GateKind, TrainingRows
from demur.method.given import Classes, Given, read_cases, read_training
from demur.method.histograms import check_bins
from demur.method.search.plan import Strategy, resolve
from demur.method.state import State, from_state, to_state
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.outputs.frames import with_input_parts
from demur.outputs.leaks import find_leaks
from demur.outputs.packed import unpack_frame
from demur.outputs.search import Hints
from demur.outputs.shape import Outputs, Scale, Scored
from demur.specs.base import as_list
from demur.values import as_text
from demur.wording import listed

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
        are merged into ten.
        """
        kinds = self._kinds()
        scores = tuple(map(str, as_list(score)))
        hints = Hints(
            probabilities, scores, positive=as_text(positive) or None, scale=_checked(scale)
        )
        given = read_training(proba, y, classes, predicted, hints)
        (values, own), truth, notes = given.scored, given.truth, given.notes
        names = list(map(as_text, given.known))
        features = None
        if X is not None and any(kind.reads_inputs for kind in kinds):
            if isinstance(X, pd.DataFrame) and not isinstance(proba, Scored):
                X = _without_leaks(_with_vectors_unpacked(X), given, as_list(keep))
            features = None if isinstance(X, pd.DataFrame) and X.empty and notes else Features.of(X)
        evidence = Evidence.of(values, _inputs(features, X, len(values)), own)
        weights, wrong = row_weights(sample_weight, len(values)), evidence.answers != truth
        rows = TrainingRows(
            evidence,
            truth,
            classes=[*names, *given.novel],
            utilities=self.utilities,
            weights=weights / weights.mean(),
            folds=fold_numbers(cv, wrong.astype(np.int64), self.random_state) % _MOST_FOLDS,
            features=features,
            seed=int(np.random.default_rng(self.random_state).integers(2**30)),
            paper=self.paper,
            kinds=tuple(kind.name for kind in kinds),
        )
        self.candidates_ = {kind.name: kind.candidate(rows) for kind in kinds}
        self.classes_, self.columns_ = tuple(names), tuple(given.columns)
        self.labels_, self._offered, self.outputs_ = tuple(given.known), features, given.outputs
        self.own_answers_ = bool((evidence.answers != choose_answers(values)).any())
        self.searches_ = [record for each in self.candidates_.values() for record in each.searches]
        self._adopt(choose(self.candidates_, rows))
        notes += _notes(rows)
        notes += [note for each in self.candidates_.values() for note in each.notes]
        self.notes_ = tuple(dict.fromkeys(notes))
        return self

    def decide(
        self, proba: Table, X: Table | None = None, *, predicted: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Each row's `predicted` class, whether it is `rejected`, and the `answer` if accepted."""
        return decision_table(self._decide(proba, X, predicted), np.array(self.labels_), proba)

    def rejects(
        self, proba: Table | Scored, X: Table | None = None, *, predicted: ArrayLike | None = None
    ) -> Flags:
        """Whether each row's answer is rejected."""
        return self._decide(proba, X, predicted).rejected

    def scores(
        self, proba: Table | Scored, X: Table | None = None, *, predicted: ArrayLike | None = None
    ) -> Floats:
        """Each row's rejection score. A row whose score is above 0 is rejected."""
        return self._decide(proba, X, predicted).scores

    def drivers(
        self, proba: Table, X: Table | None = None, *, predicted: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Each term's contribution to each row's rejection score."""
        (values, own), inputs = self.read(proba, X, predicted)
        index = proba.index if isinstance(proba, pd.DataFrame | pd.Series) else range(len(values))
        return pd.DataFrame(self.rule_.drivers(Evidence.of(values, inputs, own)), index=index)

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
        fitted = {
            name: to_state(getattr(self, name)) for name in (*_STORED, "labels_", "own_answers_")
        }
        fitted["outputs_"] = self.outputs_ and self.outputs_.model_dump(mode="json")
        return {"parameters": parameters | {"utilities": self.utilities.to_dict()}} | fitted

    @classmethod
    def from_state(cls, state: State) -> Self:
        kind, parameters = GATES[state["kind_"]], state["parameters"]
        gate = cls(**parameters | {"utilities": Utilities.from_dict(parameters["utilities"])})
        gate.candidates = tuple(gate.candidates)
        for name in _STORED:
            setattr(gate, name, from_state(state[name]))
        gate.labels_ = from_state(state.get("labels_", state["classes_"]))
        gate.own_answers_ = state.get("own_answers_", False)
        gate.outputs_ = Outputs(**shape) if (shape := state.get("outputs_")) else None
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

    def _decide(
        self, proba: Table | Scored, X: Table | None, predicted: ArrayLike | None
    ) -> Decided:
        (values, own), inputs = self.read(proba, X, predicted)
        return decide(self.rule_, values, inputs, own=own)

    def _adopt(self, kind: str) -> None:
        chosen = self.candidates_[kind]
        self.kind_, self.rule_ = kind, chosen.rule
        self.selection_score_, self.cv_scores_ = chosen.score, chosen.cv_scores
        # Categories are values from the training rows, so none is kept that the rule does not read.
        self.features_ = self._offered if GATES[kind].reads_inputs else None

    def read(
        self, proba: Table | Scored, X: Table | None, predicted: ArrayLike | None
    ) -> tuple[Scored, Floats | None]:
        """The checked outputs in the order of the classes, and the inputs that the rule reads."""
        if not hasattr(self, "rule_"):
            raise NotFittedError("This Gate is not fitted yet; call fit first.")
        if not isinstance(proba, Scored):
            proba = read_cases(proba, predicted, self.classes_, self.columns_, self.outputs_)
        if self.own_answers_ and proba.answers is None:
            raise InputError(
                "This gate judges the classifier's own answers, which are not always its likeliest "
                "class. Pass them as predicted=."
            )
        return proba, _inputs(self.features_, X, len(proba.probabilities))


def _checked(scale: Scale | None) -> Scale | None:
    if scale not in (None, *get_args(Scale)):
        raise InputError(f"scale is {scale!r}; it must be one of {listed(get_args(Scale))}.")
    return scale


def _with_vectors_unpacked(X: pd.DataFrame) -> pd.DataFrame:
    first = dict(zip(X.columns, X.iloc[0], strict=True)) if len(X) else {}
    vectors = [name for name, cell in first.items() if isinstance(cell, list | np.ndarray)]
    return unpack_frame(X.rename(columns=str), map(str, vectors)) if vectors else X


def _without_leaks(X: pd.DataFrame, given: Given, keep: Collection[object]) -> pd.DataFrame:
    """The inputs without those that give the outcome away, each of which gets a note."""
    if len(X) != len(given.truth) or X.columns.has_duplicates:
        return X  # To be refused.
    leaks = find_leaks(X.loc[:, ~X.columns.isin(keep)], given.truth, given.scored)
    given.notes.extend(
        f"Column {name!r} {fault}, so it is left out. To use it, name it in keep=."
        for name, fault in leaks.items()
    )
    return X.drop(columns=list(leaks))


def _inputs(features: Features | None, X: Table | None, rows: int) -> Floats | None:
    if features is None:
        return None
    if X is None:
        raise InputError("This gate was fitted with the classifier's inputs, so pass X as well.")
    if features.has_parts and isinstance(X, pd.DataFrame):
        X = with_input_parts(X, features.names)
    inputs = features.encode(X)
    if len(inputs) != rows:
        raise InputError(f"X has {len(inputs)} rows, but the probabilities have {rows}.")
    return inputs


def _notes(rows: TrainingRows) -> list[str]:
    classes, novel = rows.classes[: rows.n_classes], rows.classes[rows.n_classes :]
    counts = np.bincount(rows.actual, minlength=len(classes))
    empty = [name for name, count in zip(classes, counts, strict=False) if not count]
    strangers = rows.utilities.unknown_classes(rows.classes)
    notes = {
        f"Novel classes have no probability column, and are always wrong: {', '.join(novel)}.": (
            novel
        ),
        f"The gate saw no rows of these classes: {', '.join(empty)}.": empty,
        f"The utilities name classes that are not here: {', '.join(strangers)}.": strangers,
        "The gate saw no wrong answers.": not rows.wrong.any(),
        "The gate saw no right answers.": rows.wrong.all(),
    }
    return [note for note, holds in notes.items() if holds] + rows.utilities.warnings()
