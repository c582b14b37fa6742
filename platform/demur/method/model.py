"""A classifier and its gate, kept together, since a gate is valid for its own classifier only."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from demur.dataset import Column, Scale
from demur.errors import InputError
from demur.method.arrays import Flags, Floats
from demur.method.classifiers.base import Classifier
from demur.method.classifiers.load import classifier_from_state
from demur.method.features import Case, Features
from demur.method.gate import Gate
from demur.method.probabilities import from_scale, read_probabilities
from demur.method.second_level import upheld
from demur.method.state import State
from demur.method.utilities import Utilities
from demur.method.voting import Ballot, Voting

_MOST_DRIVERS = 3


class Decision(NamedTuple):
    """One case's line of `Model.decide`, and its ballot if the model votes."""

    predicted: str
    rejected: bool
    answer: str | None
    score: float
    ballot: Ballot
    drivers: dict[str, float]


@dataclass(frozen=True, eq=False)
class Model:
    """All that it takes to answer a case.

    Without a `classifier`, the probability columns among the `inputs` stand in for one. Under the
    nested protocol, `fold_models` are the models that were scored, one for each outer fold; they
    are kept so that the run can be replayed, and answer nothing else. `scale` is how the
    probability columns were written in the file that the model was fitted on.
    """

    classifier: Classifier | None
    gate: Gate
    utilities: Utilities
    classes: tuple[str, ...]
    inputs: tuple[Column, ...]
    second_level: Gate | None = None
    voting: Voting | None = None
    fold_models: tuple["Model", ...] = ()
    scale: Scale = "probabilities"

    @property
    def training_rows_held(self) -> int:
        """How many training rows its file holds, counting a row each time. A new one has none."""
        gates = filter(None, (self.gate, self.second_level))
        own = sum(gate.rule_.training_rows_held for gate in gates)
        return own + sum(model.training_rows_held for model in self.fold_models)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        """Each row's probabilities, in the order of `classes`. Columns are matched by name."""
        if lacking := [column.name for column in self.inputs if column.name not in frame]:
            raise InputError(f"The model needs the columns {', '.join(map(repr, lacking))}.")
        if self.classifier is None:
            return read_probabilities(from_scale(self._upstream.encode(frame), self.scale))[0]
        return self.classifier.predict_proba(frame)

    def decide(self, frame: pd.DataFrame, *, explain: bool = False) -> pd.DataFrame:
        """`predicted`, `rejected`, `answer` (missing where rejected) and `score` for each row.

        A higher score is more reason to reject. A model that votes adds each row's `ballot`, for
        `Voting.answers`. `explain` adds `drivers`: what pushed a rejected row toward rejection,
        as names and amounts, strongest first, where the kind of gate can tell.
        """
        proba = self.probabilities(frame)
        scores = self.gate.scores(proba, frame)
        rejected = upheld(self.second_level, scores)
        predicted = pd.Series(self.classes, dtype="str").array.take(proba.argmax(axis=1))
        decisions = pd.DataFrame({"predicted": predicted, "rejected": rejected}, index=frame.index)
        decisions["answer"] = decisions["predicted"].mask(rejected)
        decisions["score"] = scores
        if self.voting is not None:
            ballots = self._ballots(proba, rejected, self.voting.top)
            decisions["ballot"] = pd.Series(ballots, index=frame.index, dtype=object)
        if explain:
            drivers = self._drivers(proba, frame, rejected)
            decisions["drivers"] = pd.Series(drivers, index=frame.index, dtype=object)
        return decisions

    def decide_one(self, case: Case, *, explain: bool = False) -> Decision:
        """The same decision for one mapping of column names to values, without pandas' costs."""
        if self.classifier is None:
            proba = read_probabilities(from_scale(self._upstream.encode_one(case), self.scale))[0]
        else:
            proba = self.classifier.predictor_.proba(self.classifier.features_.encode_one(case))
        rule, features = self.gate.rule_, self.gate.features_
        inputs = features.encode_one(case) if features and rule.reads_inputs else None
        scores = rule.scores(proba, inputs)
        verdicts = upheld(self.second_level, scores)
        predicted, rejected = self.classes[proba.argmax()], bool(verdicts[0])
        ballot = self._ballots(proba, verdicts, self.voting.top)[0] if self.voting else None
        terms = rule.drivers(proba, inputs) if explain and rejected else {}
        drivers = _strongest({name: float(pushes[0]) for name, pushes in terms.items()})
        answer = None if rejected else predicted
        return Decision(predicted, rejected, answer, float(scores[0]), ballot, drivers)

    def to_state(self) -> State:
        """JSON values and arrays. Saved models hold these keys, so they never change."""
        return {
            "classifier": None if self.classifier is None else self.classifier.to_state(),
            "gate": self.gate.to_state(),
            "utilities": self.utilities.to_dict(),
            "classes": list(self.classes),
            "inputs": [[column.name, column.kind, column.class_name] for column in self.inputs],
            "second_level": None if self.second_level is None else self.second_level.to_state(),
            "voting": None if self.voting is None else asdict(self.voting),
            "fold_models": [model.to_state() for model in self.fold_models],
            "scale": self.scale,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            classifier=state["classifier"] and classifier_from_state(state["classifier"]),
            gate=Gate.from_state(state["gate"]),
            utilities=Utilities.from_dict(state["utilities"]),
            classes=tuple(state["classes"]),
            inputs=tuple(Column(name, kind, class_name=of) for name, kind, of in state["inputs"]),
            second_level=state["second_level"] and Gate.from_state(state["second_level"]),
            voting=state["voting"] and Voting(**state["voting"]),
            fold_models=tuple(cls.from_state(model) for model in state["fold_models"]),
            scale=state.get("scale", "probabilities"),
        )

    @cached_property
    def _upstream(self) -> Features:
        column_of = {column.class_name: column.name for column in self.inputs}
        names = tuple(column_of[name] for name in self.classes)
        return Features(names, (None,) * len(names), named=True)

    def _ballots(self, proba: Floats, rejected: Flags, top: int) -> list[Ballot]:
        order = np.argsort(-proba, axis=1, kind="stable")[:, :top]
        ranked = np.array(self.classes, dtype=object)[order].tolist()
        return [None if out else names for names, out in zip(ranked, rejected, strict=True)]

    def _drivers(
        self, proba: Floats, frame: pd.DataFrame, rejected: Flags
    ) -> list[dict[str, float]]:
        drivers: list[dict[str, float]] = [{} for _ in rejected]
        if rejected.any():
            terms = self.gate.drivers(proba[rejected], frame[rejected])
            names = terms.columns.tolist()
            for row, pushes in zip(
                np.flatnonzero(rejected), terms.to_numpy().tolist(), strict=True
            ):
                drivers[row] = _strongest(dict(zip(names, pushes, strict=True)))
        return drivers


def _strongest(pushes: dict[str, float]) -> dict[str, float]:
    names = sorted(pushes, key=pushes.__getitem__, reverse=True)[:_MOST_DRIVERS]
    return {name: pushes[name] for name in names if pushes[name] > 0}
