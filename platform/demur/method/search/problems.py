"""The input of a search: plain arrays, from which any subset's score is found by sums."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from demur.errors import InputError, LimitError
from demur.method.fixed_point import CLASSIFIER_CLIP, GATE_CLIP, OFFSET_CLIP
from demur.method.search.block_kernels import MAX_CLASSES
from demur.method.search.tables import ClassTable, CutTable, classifier_table, gate_table

Level = Literal["classifier", "gate"]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class _Problem:
    terms: NDArray[np.int16]

    @property
    def n_features(self) -> int:
        return int(self.terms.shape[0])

    @property
    def n_rows(self) -> int:
        return int(self.terms.shape[1])

    @property
    def subset_work(self) -> int:
        """Comparisons that one subset takes at most; a core does about 10^10 a second."""
        n_classes = self.terms.shape[2] if self.terms.ndim == 3 else 2
        per_row = 1 if n_classes == 2 else 2 * n_classes
        return int(self.n_rows * per_row + 64)

    @property
    def work(self) -> int:
        """Comparisons that an exhaustive search takes at most."""
        return self.subset_work << self.n_features

    def to_arrays(self) -> Arrays:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**arrays)

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of the content: equal problems have equal digests, on any host."""
        content = hashlib.sha256()
        for name, array in self.to_arrays().items():
            content.update(f"{name}{array.shape}".encode())
            for part in array if array.ndim == 3 else [array]:
                content.update(np.ascontiguousarray(part, array.dtype.newbyteorder("<")).data)
        return content.hexdigest()

    def _coerce(
        self, name: str, dtype: type, shape: tuple[int, ...], low: float, high: float
    ) -> None:
        """Check one array and fix its type, since the kernels check neither index nor overflow."""
        array = np.asarray(getattr(self, name))
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, not {shape}.")
        if array.size and not low <= array.min() <= array.max() <= high:
            raise ValueError(f"{name} must lie between {low} and {high}.")
        object.__setattr__(self, name, array.astype(dtype, copy=False))

    def _require_rows(self) -> None:
        if not self.n_rows:
            raise InputError("There is no row to score a search on.")


_FINITE = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False)
class GateProblem(_Problem):
    """Row n is rejected when `terms[subset, n].sum() > cuts[n]`.

    A subset's score is the sum of the rejected rows' `gains`, divided by the number of rows.
    `terms[feature, row]` and `cuts` come from `fixed_point`; `gains` includes any row weights.
    """

    cuts: NDArray[np.int32]
    wrong: NDArray[np.bool_]
    gains: NDArray[np.float64]
    level: ClassVar[Level] = "gate"

    def __post_init__(self) -> None:
        self._require_rows()
        rows = (self.n_rows,)
        object.__setattr__(self, "cuts", np.clip(self.cuts, -OFFSET_CLIP, OFFSET_CLIP))
        self._coerce("terms", np.int16, (self.n_features, *rows), -GATE_CLIP, GATE_CLIP)
        self._coerce("cuts", np.int32, rows, -OFFSET_CLIP, OFFSET_CLIP)
        self._coerce("wrong", np.bool_, rows, 0, 1)
        self._coerce("gains", np.float64, rows, -_FINITE, _FINITE)

    @cached_property
    def table(self) -> CutTable:
        return gate_table(self.terms, self.cuts, self.wrong, self.gains)


@dataclass(frozen=True, eq=False)
class ClassifierProblem(_Problem):
    """Row n gets the first class that maximises `priors[n] + terms[subset, n].sum(axis=0)`.

    A subset's score is the accuracy, or minus the mean of `costs[predicted, actual]`, weighted by
    `weights` if given. A row whose `truth` is no class's number is always wrong, at the highest
    cost. `terms[feature, row, class]` and `priors[row, class]` come from `fixed_point`.
    """

    priors: NDArray[np.int32]
    truth: NDArray[np.int64]
    costs: NDArray[np.float64] | None = None
    weights: NDArray[np.float64] | None = None
    level: ClassVar[Level] = "classifier"

    def __post_init__(self) -> None:
        self._require_rows()
        n_rows, n_classes = self.n_rows, self.terms.shape[-1]
        if n_classes > MAX_CLASSES:
            raise LimitError(
                f"There are {n_classes:,} classes, and a feature search takes {MAX_CLASSES:,} at "
                "most. Merge some classes, or give your own model's probabilities."
            )
        self._coerce("terms", np.int16, (self.n_features, n_rows, n_classes), -CLASSIFIER_CLIP, 0)
        self._coerce("priors", np.int32, (n_rows, n_classes), -OFFSET_CLIP, 0)
        self._coerce("truth", np.int64, (n_rows,), -1, _FINITE)
        if self.costs is not None:
            self._coerce("costs", np.float64, (n_classes, n_classes), -_FINITE, _FINITE)
        if self.weights is not None:
            self._coerce("weights", np.float64, (n_rows,), 0, _FINITE)
            if not self.weights.any():
                raise InputError("Every row has weight zero, so no subset can be scored.")

    @cached_property
    def table(self) -> CutTable | ClassTable:
        return classifier_table(self.terms, self.priors, self.truth, self.costs, self.weights)


Problem = GateProblem | ClassifierProblem


def problem_from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Problem:
    return (GateProblem if "cuts" in arrays else ClassifierProblem).from_arrays(arrays)
