"""A classifier and its gate, kept together, since a gate is valid for its own classifier only."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from demur.dataset import Column, plain_outputs
from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import Classifier
from demur.method.decision import Decided, Evidence, decide
from demur.method.explaining import explain
from demur.method.features import Case
from demur.method.gate import Gate
from demur.method.money import utilities_from
from demur.method.state import State
from demur.method.utilities import Utilities
from demur.method.voting import Ballot, Voting
from demur.outputs.frames import read_frame, with_input_parts
from demur.outputs.shape import Outputs, Scored


class Decision(NamedTuple):
    """One case's line of `Model.decide`, and its ballot if the model votes."""

    predicted: str
    rejected: bool
    answer: str | None
    score: float
    ballot: Ballot
    drivers: dict[str, float]
    reasons: list[str]


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier, its gate, and all else that is needed to answer a case.

    Without a `classifier`, the `outputs` of the team's own model stand in for one, and their
    columns are among the `inputs`. It takes them as Demur stores and logs them or, if `as_written`,
    as the run's file had them. Under the nested protocol, `fold_models` are the models that were
    scored, one for each outer fold; they are kept so that the run can be replayed.
    """

    classifier: Classifier | None
    gate: Gate
    utilities: Utilities
    classes: tuple[str, ...]
    inputs: tuple[Column, ...]
    second_level: Gate | None = None
    voting: Voting | None = None
    fold_models: tuple["Model", ...] = ()
    outputs: Outputs | None = None
    as_written: bool = False

    @property
    def training_rows_held(self) -> int:
        """How many training rows its file holds, counting a row each time. A new one has none."""
        gates = filter(None, (self.gate, self.second_level))
        own = sum(gate.rule_.training_rows_held for gate in gates)
        return own + sum(model.training_rows_held for model in self.fold_models)

    def scored(self, frame: pd.DataFrame) -> Scored:
        """What the classifier says of each row. Columns are matched by name."""
        if self.outputs:
            scale = None if self.as_written else self.outputs.stored_scale
            return read_frame(self.outputs, frame, scale)
        if lacking := [column.name for column in self.inputs if column.name not in frame]:
            raise InputError(f"The model needs the columns {', '.join(map(repr, lacking))}.")
        assert self.classifier
        return Scored(self.classifier.predict_proba(frame))

    def decide(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`predicted`, `rejected`, `answer` (missing where rejected) and `score` for each row.

        A higher score is more reason to reject. A model that votes adds each row's `ballot`, for
        `Voting.answers`.
        """
        if self.as_written:
            frame = with_input_parts(frame, [column.name for column in self.inputs], self.outputs)
        gate = self.gate
        scored = self.scored(frame)
        inputs, groups = (r.encode(frame) if r else None for r in (gate.features_, gate.groups_))
        decided, ballots = self._decide(gate.evidence(*scored, inputs, groups))
        predicted = pd.Series(self.classes, dtype="str").array.take(decided.answers)
        table = pd.DataFrame({"predicted": predicted, "rejected": decided.rejected}, frame.index)
        table["answer"], table["score"] = table["predicted"].mask(decided.rejected), decided.scores
        if self.voting:
            table["ballot"] = pd.Series(list[object](ballots), frame.index, dtype=object)
        return table

    def decide_cases(self, cases: Sequence[Case]) -> list[Decision]:
        """The same decisions with their reasons, for cases that are checked and ready to log."""
        if not cases:
            return []
        gate, (scored, inputs) = self.gate, self._read_cases(cases)
        groups = gate.groups_.encode_cases(cases) if gate.groups_ else None
        evidence = gate.evidence(*scored, inputs, groups)
        decided, ballots = self._decide(evidence)
        explained = explain(gate.rule_, evidence, decided, self.classes, gate.features_)
        columns = map(np.ndarray.tolist, decided)
        return [
            Decision(name := self.classes[answer], out, None if out else name, score, ballot, *why)
            for answer, score, out, ballot, why in zip(*columns, ballots, explained, strict=True)
        ]

    def ballots(self, proba: Floats, decided: Decided) -> Sequence[Ballot]:
        if not self.voting:
            return [None] * len(decided.answers)
        ranked = self._ranked(proba, decided.answers, self.voting.top)
        pairs = zip(ranked, decided.rejected.tolist(), strict=True)
        return [None if out else names for names, out in pairs]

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
            "outputs": self.outputs and self.outputs.model_dump(mode="json"),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        inputs = tuple(Column(name, kind, class_name=of) for name, kind, of in state["inputs"])
        return cls(
            classifier=state["classifier"] and Classifier.from_state(state["classifier"]),
            gate=Gate.from_state(state["gate"]),
            utilities=utilities_from(state["utilities"]),
            classes=tuple(state["classes"]),
            inputs=inputs,
            second_level=state["second_level"] and Gate.from_state(state["second_level"]),
            voting=state["voting"] and Voting(**state["voting"]),
            fold_models=tuple(cls.from_state(model) for model in state["fold_models"]),
            outputs=Outputs(**shape) if (shape := state.get("outputs")) else plain_outputs(inputs),
        )

    def _read_cases(self, cases: Sequence[Case]) -> tuple[Scored, Floats | None]:
        """What the classifier says of the cases, and the inputs that the gate reads."""
        read = self.gate.features_
        if self.classifier:
            values = self.classifier.features_.encode_cases(cases)
            inputs = values if self._reads_alike else read.encode_cases(cases) if read else None
            return Scored(self.classifier.predictor_.proba(values)), inputs
        outputs = self.outputs
        assert outputs
        scores = np.array([[case[name] for name in outputs.scores] for case in cases], np.float64)
        answers = [[case[name] for case in cases] for name in outputs.class_columns]
        return outputs.scored(scores, answers), read.encode_cases(cases) if read else None

    @cached_property
    def _reads_alike(self) -> bool:
        """Whether the gate reads the very columns that the classifier does."""
        read = self.gate.features_
        return bool(self.classifier and read and read.encodes_as(self.classifier.features_))

    def _decide(self, evidence: Evidence) -> tuple[Decided, Sequence[Ballot]]:
        """The decisions, with each case's ballot if the model votes."""
        second_level = self.second_level.rule_ if self.second_level else None
        decided = decide(self.gate.rule_, evidence, second_level)
        return decided, self.ballots(evidence.probabilities, decided)

    def _ranked(self, proba: Floats, answers: Integers, top: int) -> list[list[str]]:
        """Each case's answer, and then the likeliest of the other classes that have a score."""
        merit = proba.copy()
        merit[np.arange(len(merit)), answers] = np.inf
        order = np.argsort(-merit, axis=1, kind="stable")[:, :top]
        ranked: list[list[str]] = np.array(self.classes, dtype=object)[order].tolist()
        if self.outputs is None or self.outputs.complete:
            return ranked
        return [names[:count] for names, count in zip(ranked, (merit > 0).sum(axis=1), strict=True)]
