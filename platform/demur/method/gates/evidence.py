"""The columns that the learned gates read: the probabilities, the inputs and a second opinion."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.linear import Standardiser
from demur.method.compiled import kernel
from demur.method.gates.opinion import Opinion, Opinions, opinion_estimates
from demur.method.gates.rule import Cases
from demur.method.metafeatures import DEFAULT_Q, NAMES, metafeatures_of, presorted
from demur.method.state import Stored

EvidenceArrays = tuple[Integers, float, Floats, Integers]

NO_INPUTS = np.empty((0, 0))

_METAFEATURES = (
    "entropy",
    "highest",
    "second_highest",
    "top_three_entropy",
    "entropy_without_highest",
)
_GAPS = 3
_MOST_SLOTS = 32
_MOST_INPUTS = 64
_SMALLEST_FLOOR = 1e-100
_INPUT_SHARE = 0.75
_SQUASH = 4.0

_METAFEATURE_COLUMNS = np.array([NAMES.index(name) for name in _METAFEATURES])
_SHARED = len(_METAFEATURES) + _GAPS + 1
_OPINIONS = 4


@dataclass(frozen=True, eq=False)
class Evidence(Stored):
    """Builds the columns that `names` lists.

    Each class has a slot among the columns; past 32 classes, the least predicted share the last.
    Logarithms treat a probability below `floor` as `floor`. `sources` are the inputs that are read.
    `gains` is what rejecting gains, by the slots of the predicted and the actual class.
    """

    tag = "evidence"

    slots: Integers
    floor: float
    gains: Floats
    sources: Integers
    input_names: tuple[str, ...]
    opinion: Opinion | None = None

    @classmethod
    def of(cls, cases: Cases) -> Self:
        """The evidence before it has an opinion. Nothing in it depends on the labels."""
        by_use = np.argsort(-np.bincount(cases.predicted, minlength=cases.n_classes), kind="stable")
        slots = np.minimum(np.argsort(by_use), _MOST_SLOTS - 1)
        floor = max(cases.proba.min(where=cases.proba > 0, initial=1) / 2, _SMALLEST_FLOOR)
        gains = cases.gain_table[np.ix_(by_use[:_MOST_SLOTS], by_use[:_MOST_SLOTS])]
        sources = _telling_inputs(cases)
        names = tuple(cases.features.names[source] for source in sources) if cases.features else ()
        return cls(slots, float(floor), gains, sources, names)

    @property
    def names(self) -> list[str]:
        """What each column speaks of. Columns that speak of one thing share a name."""
        return [
            *_METAFEATURES,
            "log_margin",
            *["lower_log_gaps"] * (_GAPS - 1),
            "predicted_class",
            *["class_probabilities"] * (2 * len(self.gains)),
            *(f"input {name}" for name in self.input_names),
            *["similar_cases"] * _OPINIONS,
        ]

    def categorical(self, cases: Cases) -> list[bool]:
        """Which columns hold categories."""
        given = cases.features.categorical if cases.features else []
        inputs = [given[source] for source in self.sources]
        flags = [*[False] * (_SHARED - 1), True, *[False] * (2 * len(self.gains)), *inputs]
        return flags + [False] * _OPINIONS

    @property
    def arrays(self) -> EvidenceArrays:
        return self.slots, self.floor, self.gains, self.sources

    def columns(self, proba: Floats, inputs: Floats | None) -> Floats:
        """The columns of some cases. Until there is an opinion, the last ones are 0."""
        inputs = NO_INPUTS if inputs is None else inputs
        columns = evidence_columns(proba, presorted(proba), inputs, self.arrays)
        if self.opinion is not None:
            fill_opinion(columns, opinion_estimates(columns, self.opinion.arrays), self.gains)
        return columns

    def opinions(self, cases: Cases, columns: Floats, random_state: int) -> Opinions:
        """The opinions that these cases and their columns can give. A novel class has no slot."""
        known = np.flatnonzero(cases.truth < cases.n_classes)
        targets = np.zeros((len(cases), len(self.gains)))
        targets[known, self.slots[cases.truth[known]]] = 1
        space = self._space(columns, self.categorical(cases))
        return Opinions(
            space, columns, cases.predicted, targets, cases.weights, cases.folds, random_state
        )

    def _space(self, columns: Floats, categorical: list[bool]) -> tuple[Standardiser, Floats]:
        """The space in which cases are compared: their log-probabilities, and their inputs."""
        logs = np.arange(len(self.gains)) + _SHARED
        inputs = np.arange(_SHARED + 2 * len(self.gains), columns.shape[1] - _OPINIONS)
        sources = np.append(logs, inputs)
        part = Standardiser.fit(columns[:, sources], [categorical[source] for source in sources])
        standardiser = replace(part, sources=sources[part.sources])
        variances = standardiser.transform(columns).var(axis=0)
        stretch = np.zeros(len(variances))
        is_input = part.sources >= len(logs)
        share = _INPUT_SHARE if is_input.any() else 0.0
        for block, weight in ((is_input, share), (~is_input, 1 - share)):
            stretch[block] = math.sqrt(weight / (2 * variances[block].sum() or 1))
        return standardiser, stretch


def _telling_inputs(cases: Cases) -> Integers:
    """All the inputs or, of very many, those that differ most between the predicted classes."""
    if cases.inputs is None:
        return np.empty(0, dtype=np.int64)
    if cases.inputs.shape[1] <= _MOST_INPUTS:
        return np.arange(cases.inputs.shape[1])
    numbers = Standardiser.fit(cases.inputs, [False] * cases.inputs.shape[1])
    sizes = np.maximum(np.bincount(cases.predicted), 1)
    spread = [
        (np.bincount(cases.predicted, column) ** 2 / sizes).sum()
        for column in numbers.transform(cases.inputs).T
    ]
    return np.sort(np.argsort(spread, kind="stable")[-_MOST_INPUTS:])


@kernel
def evidence_columns(
    proba: Floats, ordered: Floats, inputs: Floats, evidence: EvidenceArrays
) -> Floats:
    slots, floor, gains, sources = evidence
    metafeatures = metafeatures_of(ordered, DEFAULT_Q)
    n_slots, top = len(gains), np.empty(_GAPS + 1)
    out = np.zeros((len(proba), _SHARED + 2 * n_slots + len(sources) + _OPINIONS))
    for row in range(len(proba)):
        for column, source in enumerate(_METAFEATURE_COLUMNS):
            value = metafeatures[row, source]
            out[row, column] = 0.0 if np.isnan(value) else value
        top[:] = 0
        for column, p in enumerate(proba[row]):
            out[row, _SHARED + n_slots + slots[column]] += p
            if p > top[0]:
                out[row, _SHARED - 1] = slots[column]
            for rank in range(len(top)):
                top[rank], p = max(top[rank], p), min(top[rank], p)
        for rank in range(min(_GAPS, proba.shape[1] - 1)):
            gap = math.log(max(top[0], floor) / max(top[rank + 1], floor))
            out[row, len(_METAFEATURE_COLUMNS) + rank] = math.log1p(gap)
        for slot in range(n_slots):
            surprise = -math.log(max(out[row, _SHARED + n_slots + slot], floor))
            out[row, _SHARED + slot] = math.log1p(surprise / _SQUASH)
        for column, source in enumerate(sources):
            out[row, _SHARED + 2 * n_slots + column] = inputs[row, source]
    return out


@kernel
def fill_opinion(out: Floats, estimates: Floats, gains: Floats) -> None:
    """The last columns: the estimates for the predicted class and its rival, and expected gain."""
    for row in range(len(estimates)):
        predicted = int(out[row, _SHARED - 1])
        rival, total, gain = -1.0, 1e-9, 0.0
        for slot, estimate in enumerate(estimates[row]):
            if slot != predicted:
                rival = max(rival, estimate)
            total += max(estimate, 0.0) ** 2
            gain += max(estimate, 0.0) ** 2 * gains[predicted, slot]
        out[row, -4] = estimates[row, predicted]
        out[row, -3] = rival
        out[row, -2] = estimates[row, predicted] - rival
        out[row, -1] = gain / total
