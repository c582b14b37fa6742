"""A classifier and its gate, kept together, since a gate is valid for its own classifier only."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from demur.dataset import Column, Scale
from demur.errors import InputError
from demur.method.arrays import Floats
from demur.method.classifiers.base import Classifier
from demur.method.decision import Decided, Evidence, decide
from demur.method.features import Case, Features
from demur.method.gate import Gate
from demur.method.probabilities import from_scale, read_probabilities
from demur.method.state import State, to_state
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
    """A classifier, its gate, and all else that is needed to answer a case.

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
            return self._from_outputs(self._upstream.encode(frame))
        return self.classifier.predict_proba(frame)

    def decide(self, frame: pd.DataFrame, *, explain: bool = False) -> pd.DataFrame:
        """`predicted`, `rejected`, `answer` (missing where rejected) and `score` for each row.

        A higher score is more reason to reject. A model that votes adds each row's `ballot`, for
        `Voting.answers`. `explain` adds `drivers`: what pushed a rejected row toward rejection,
        as names and amounts, strongest first, where the kind of gate can tell.
        """
        proba = self.probabilities(frame)
        inputs = self.gate.features_.encode(frame) if self.gate.features_ else None
        decided, ballots, drivers = self._decide(proba, inputs, explain)
        predicted = pd.Series(self.classes, dtype="str").array.take(decided.answers)
        table = pd.DataFrame({"predicted": predicted, "rejected": decided.rejected}, frame.index)
        table["answer"], table["score"] = table["predicted"].mask(decided.rejected), decided.scores
        if self.voting:
            table["ballot"] = pd.Series(list[object](ballots), frame.index, dtype=object)
        if explain:
            table["drivers"] = pd.Series(drivers, frame.index, dtype=object)
        return table

    def decide_cases(self, cases: Sequence[Case]) -> list[Decision]:
        """The same decisions with their drivers, for mappings of column names to values."""
        if not cases:
            return []
        features = self.classifier.features_ if self.classifier else self._upstream
        values, read = features.encode_cases(cases), self.gate.features_
        proba = (self.classifier.predictor_.proba if self.classifier else self._from_outputs)(
            values
        )
        inputs = None if read is None else values if self._reads_alike else read.encode_cases(cases)
        decided, ballots, drivers = self._decide(proba, inputs, explain=True)
        columns = map(np.ndarray.tolist, decided)
        return [
            Decision(
                name := self.classes[answer], out, None if out else name, score, ballot, pushes
            )
            for answer, score, out, ballot, pushes in zip(*columns, ballots, drivers, strict=True)
        ]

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
            classifier=state["classifier"] and Classifier.from_state(state["classifier"]),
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

    def _from_outputs(self, outputs: Floats) -> Floats:
        return read_probabilities(from_scale(outputs, self.scale))[0]

    @cached_property
    def _reads_alike(self) -> bool:
        """Whether the gate reads the very columns that the classifier does."""
        own = self.classifier and to_state(self.classifier.features_)
        return bool(own == to_state(self.gate.features_))

    def _decide(
        self, proba: Floats, inputs: Floats | None, explain: bool
    ) -> tuple[Decided, Sequence[Ballot], list[dict[str, float]]]:
        """The decisions, with each case's ballot if the model votes, and its drivers if asked."""
        rule, second_level = self.gate.rule_, self.second_level
        decided = decide(rule, proba, inputs, second_level.rule_ if second_level else None)
        rejected: list[bool] = decided.rejected.tolist()
        ballots: list[Ballot] = [None] * len(rejected)
        if self.voting:
            order = np.argsort(-proba, axis=1, kind="stable")[:, : self.voting.top]
            ranked = np.array(self.classes, dtype=object)[order].tolist()
            ballots = [None if out else names for names, out in zip(ranked, rejected, strict=True)]
        terms: dict[str, Floats] = {}
        if explain and any(rejected):
            evidence = Evidence(proba, decided.answers, inputs)
            terms = rule.drivers(evidence if all(rejected) else evidence.take(decided.rejected))
        pushes = zip(*map(np.ndarray.tolist, terms.values()), strict=True)
        drivers = [_strongest(terms, next(pushes)) if out and terms else {} for out in rejected]
        return decided, ballots, drivers


def _strongest(names: Iterable[str], pushes: Iterable[float]) -> dict[str, float]:
    ranked = sorted(zip(names, pushes, strict=True), key=itemgetter(1), reverse=True)
    return {name: push for name, push in ranked[:_MOST_DRIVERS] if push > 0}
