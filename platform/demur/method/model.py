"""A classifier and its gate, kept together, since a gate is valid for its own classifier only."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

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
        decided, more = self._decide(proba, inputs, explain)
        predicted = pd.Series(self.classes, dtype="str").array.take(decided.answers)
        table = pd.DataFrame({"predicted": predicted, "rejected": decided.rejected}, frame.index)
        return table.assign(
            answer=table["predicted"].mask(decided.rejected),
            score=decided.scores,
            **{name: pd.Series(cells, frame.index, dtype=object) for name, cells in more.items()},
        )

    def decide_cases(self, cases: Sequence[Case]) -> list[Decision]:
        """The same decisions with their drivers, for mappings of column names to values."""
        if self.classifier is None:
            proba = self._from_outputs(self._upstream.encode_cases(cases))
        else:
            proba = self.classifier.predictor_.proba(self.classifier.features_.encode_cases(cases))
        inputs = self.gate.features_.encode_cases(cases) if self.gate.features_ else None
        decided, more = self._decide(proba, inputs, explain=True)
        names = [self.classes[answer] for answer in decided.answers.tolist()]
        columns = decided.rejected.tolist(), decided.scores.tolist(), more["drivers"]
        return [
            Decision(name, rejected, None if rejected else name, score, ballot, drivers)
            for name, rejected, score, drivers, ballot in zip(
                names, *columns, more.get("ballot", [None] * len(cases)), strict=True
            )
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

    def _decide(
        self, proba: Floats, inputs: Floats | None, explain: bool
    ) -> tuple[Decided, dict[str, list[Any]]]:
        """The decisions, and the further columns `ballot` and `drivers` where they apply."""
        second_level = self.second_level.rule_ if self.second_level else None
        decided = decide(self.gate.rule_, proba, inputs, second_level)
        rejected, more = decided.rejected, dict[str, list[Any]]()
        if self.voting:
            order = np.argsort(-proba, axis=1, kind="stable")[:, : self.voting.top]
            ranked = np.array(self.classes, dtype=object)[order].tolist()
            more["ballot"] = [None if out else r for r, out in zip(ranked, rejected, strict=True)]
        if explain:
            more["drivers"] = [{} for _ in rejected]
        if explain and rejected.any():
            terms = self.gate.rule_.drivers(Evidence(proba, decided.answers, inputs).take(rejected))
            for place, row in enumerate(np.flatnonzero(rejected)):
                pushes = {name: float(column[place]) for name, column in terms.items()}
                more["drivers"][row] = _strongest(pushes)
        return decided, more


def _strongest(pushes: dict[str, float]) -> dict[str, float]:
    names = sorted(pushes, key=pushes.__getitem__, reverse=True)[:_MOST_DRIVERS]
    return {name: pushes[name] for name in names if pushes[name] > 0}
