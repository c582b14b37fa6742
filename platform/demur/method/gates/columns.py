"""The table that the learned gates read: a case's evidence as named blocks of columns."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.linear import Standardiser
from demur.method.compiled import row_kernel
from demur.method.decision import Evidence
from demur.method.gates.base import TrainingRows
from demur.method.gates.kernel_ridge import KernelRidge, KernelRidgeFits, ridge_estimates
from demur.method.metafeatures import NAMES, metafeatures_of_answers, presorted
from demur.method.state import Stored

ColumnArrays = tuple[Integers, float, Floats, Integers]
NO_INPUTS = np.empty((0, 0))

METAFEATURES = (
    "entropy",
    "highest",
    "second_highest",
    "top_three_entropy",
    "entropy_without_highest",
)
INPUT = "input "
"""What the name of a column starts with, if it holds one of the classifier's inputs."""
SHAPE = frozenset({*METAFEATURES, "log_margin", "lower_log_gaps", "class_probabilities"})
"""The names of the columns that describe the probabilities alone."""

_METAFEATURE_COLUMNS = np.array([NAMES.index(name) for name in METAFEATURES])
GAPS = 3
_MOST_SLOTS = 32
_MOST_INPUTS = 64
_SMALLEST_FLOOR = 1e-100
_INPUT_SHARE = 0.75
SQUASH = 4.0


class Blocks(NamedTuple):
    """The column at which each block starts. Saved gates rely on this order."""

    metafeatures: int
    gaps: int
    predicted_class: int
    log_probabilities: int
    probabilities: int
    inputs: int
    similar_cases: int
    end: int


@register_jitable
def blocks_for(n_slots: int, n_inputs: int) -> Blocks:
    gaps = len(_METAFEATURE_COLUMNS)
    logs = gaps + GAPS + 1
    inputs = logs + 2 * n_slots
    similar = inputs + n_inputs
    return Blocks(0, gaps, gaps + GAPS, logs, logs + n_slots, inputs, similar, similar + 4)


@dataclass(frozen=True, eq=False)
class Columns(Stored):
    """Turns evidence into the columns that `names` lists.

    Each class has a slot among the columns; past 32 classes, the least predicted share the last.
    Logarithms treat a probability below `floor` as `floor`. `sources` are the inputs that are read.
    `gains` is what rejecting gains, by the slots of the predicted and the actual class. `opinion`
    is the kernel ridge regression that fills the block of similar cases.
    """

    tag = "evidence"

    slots: Integers
    floor: float
    gains: Floats
    sources: Integers
    input_names: tuple[str, ...]
    opinion: KernelRidge | None = None

    @classmethod
    def of(cls, rows: TrainingRows) -> Self:
        """The columns before they have a regression. Nothing in them depends on the labels."""
        proba, answers = rows.evidence.probabilities, rows.evidence.answers
        by_use = np.argsort(-np.bincount(answers, minlength=rows.n_classes), kind="stable")
        slots, own = np.minimum(np.argsort(by_use), _MOST_SLOTS - 1), by_use[:_MOST_SLOTS]
        floor = max(proba.min(where=proba > 0, initial=1) / 2, _SMALLEST_FLOOR)
        gains = rows.utilities.gains(rows.classes)[np.ix_(own, own)]
        sources = _telling_inputs(rows)
        names = tuple(rows.features.names[source] for source in sources) if rows.features else ()
        return cls(slots, float(floor), gains, sources, names)

    @property
    def blocks(self) -> Blocks:
        return blocks_for(len(self.gains), len(self.sources))

    @property
    def names(self) -> list[str]:
        """What each column describes. Columns that describe one thing share a name."""
        at = self.blocks
        return [
            *METAFEATURES,
            "log_margin",
            *["lower_log_gaps"] * (GAPS - 1),
            "predicted_class",
            *["class_probabilities"] * (at.inputs - at.log_probabilities),
            *(INPUT + name for name in self.input_names),
            *["similar_cases"] * (at.end - at.similar_cases),
        ]

    @property
    def arrays(self) -> ColumnArrays:
        return self.slots, self.floor, self.gains, self.sources

    def categorical(self, rows: TrainingRows) -> list[bool]:
        at, given = self.blocks, rows.features.categorical if rows.features else []
        flags = [column == at.predicted_class for column in range(at.end)]
        flags[at.inputs : at.similar_cases] = [given[source] for source in self.sources]
        return flags

    def values(self, evidence: Evidence) -> Floats:
        """The columns of some cases. Until there is a regression, its block holds zeros."""
        proba, inputs = evidence.probabilities, evidence.inputs
        inputs = NO_INPUTS if inputs is None else inputs
        table = column_values(proba, presorted(proba), evidence.answers, inputs, self.arrays)
        if self.opinion is not None:
            fill_similar_cases(table, ridge_estimates(table, self.opinion.arrays), self.arrays)
        return table

    def regressions(self, rows: TrainingRows, table: Floats) -> KernelRidgeFits:
        """The regressions that these rows and their columns can give. A novel class has no slot."""
        known = np.flatnonzero(rows.actual < rows.n_classes)
        targets = np.zeros((len(rows), len(self.gains)))
        targets[known, self.slots[rows.actual[known]]] = 1
        space = self._space(table, self.categorical(rows))
        return KernelRidgeFits(space, table, targets, rows)

    def _space(self, table: Floats, categorical: list[bool]) -> tuple[Standardiser, Floats]:
        """The space in which cases are compared: their log-probabilities, and their inputs."""
        at = self.blocks
        sources = np.r_[at.log_probabilities : at.probabilities, at.inputs : at.similar_cases]
        part = Standardiser.fit(table[:, sources], [categorical[source] for source in sources])
        standardiser = replace(part, sources=sources[part.sources])
        variances = standardiser.transform(table).var(axis=0)
        stretch = np.zeros(len(variances))
        is_input = standardiser.sources >= at.inputs
        share = _INPUT_SHARE if is_input.any() else 0.0
        for block, weight in ((is_input, share), (~is_input, 1 - share)):
            stretch[block] = math.sqrt(weight / (2 * variances[block].sum() or 1))
        return standardiser, stretch


def _telling_inputs(rows: TrainingRows) -> Integers:
    """All the inputs or, of very many, those that differ most between the predicted classes."""
    inputs, answers = rows.evidence.inputs, rows.evidence.answers
    if inputs is None:
        return np.empty(0, dtype=np.int64)
    if inputs.shape[1] <= _MOST_INPUTS:
        return np.arange(inputs.shape[1])
    numbers = Standardiser.fit(inputs, [False] * inputs.shape[1])
    sizes = np.maximum(np.bincount(answers), 1)
    spread = [
        (np.bincount(answers, column) ** 2 / sizes).sum() for column in numbers.transform(inputs).T
    ]
    return np.sort(np.argsort(spread, kind="stable")[-_MOST_INPUTS:])


@row_kernel
def column_values(
    proba: Floats, ordered: Floats, answers: Integers, inputs: Floats, columns: ColumnArrays
) -> Floats:
    slots, floor, gains, sources = columns
    metafeatures = metafeatures_of_answers(proba, ordered, answers)
    at = blocks_for(len(gains), len(sources))
    out, top = np.zeros((len(proba), at.end)), np.empty(GAPS + 1)
    for row in range(len(proba)):
        for column, source in enumerate(_METAFEATURE_COLUMNS):
            value = metafeatures[row, source]
            out[row, at.metafeatures + column] = 0.0 if np.isnan(value) else value
        out[row, at.predicted_class] = slots[answers[row]]
        top[:] = 0
        for column, p in enumerate(proba[row]):
            out[row, at.probabilities + slots[column]] += p
            for rank in range(len(top)):
                top[rank], p = max(top[rank], p), min(top[rank], p)
        for rank in range(min(GAPS, proba.shape[1] - 1)):
            gap = math.log(max(top[0], floor) / max(top[rank + 1], floor))
            out[row, at.gaps + rank] = math.log1p(gap)
        own = proba[row, answers[row]]
        if own < top[0]:  # The answer trails the likeliest class.
            out[row, at.gaps] = -math.log1p(math.log(max(top[0], floor) / max(own, floor)))
        for slot in range(len(gains)):
            surprise = -math.log(max(out[row, at.probabilities + slot], floor))
            out[row, at.log_probabilities + slot] = math.log1p(surprise / SQUASH)
        for column, source in enumerate(sources):
            out[row, at.inputs + column] = inputs[row, source]
    return out


@row_kernel
def fill_similar_cases(out: Floats, estimates: Floats, columns: ColumnArrays) -> None:
    """The estimates for the predicted class and its rival, their gap, and the expected gain."""
    _, _, gains, sources = columns
    at = blocks_for(len(gains), len(sources))
    for row in range(len(estimates)):
        predicted = int(out[row, at.predicted_class])
        own, rival, total, gain = estimates[row, predicted], -1.0, 1e-9, 0.0
        for slot, estimate in enumerate(estimates[row]):
            if slot != predicted:
                rival = max(rival, estimate)
            total += max(estimate, 0.0) ** 2
            gain += max(estimate, 0.0) ** 2 * gains[predicted, slot]
        for column, value in enumerate((own, rival, own - rival, gain / total)):
            out[row, at.similar_cases + column] = value
