"""Which rows train, which are held out, and which fold each belongs to."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Folds = NDArray[np.int8]


class Role(IntEnum):
    """What a row is for. The numbers are stored, so they never change."""

    UNUSED = 0
    """A row of a withheld class that is not held out, or a row of weight 0."""
    TRAINING = 1
    HELD_OUT = 2
    TEST = 3
    """The paper's test rows, which choose the features and then fit and choose the gate."""


@dataclass(frozen=True, eq=False)
class Split:
    """A role and a fold for each row of a dataset; the fold is −1 where a row has none.

    Under the nested protocol every row has a fold and is scored in that outer fold; rows of a
    withheld class are then `HELD_OUT`, and all others `TRAINING`.
    """

    roles: NDArray[np.int8]
    folds: Folds

    def __len__(self) -> int:
        return len(self.roles)

    def rows(self, role: Role) -> Rows:
        return np.flatnonzero(self.roles == role)

    def outer_fold(self, fold: int) -> Self:
        """The split in which this outer fold is held out, and the other folds train."""
        held_out = self.folds == fold
        training = ~held_out & (self.roles == Role.TRAINING)
        roles = np.select([held_out, training], [Role.HELD_OUT, Role.TRAINING], Role.UNUSED)
        return type(self)(roles.astype(np.int8), np.where(training, self.folds, np.int8(-1)))

    def to_bytes(self) -> bytes:
        """One byte for each row's role, then one for each row's fold."""
        return self.roles.tobytes() + self.folds.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        roles, folds = np.frombuffer(data, dtype=np.int8).reshape(2, -1)
        return cls(roles, folds)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()


def stratified_folds(
    strata: NDArray[np.intp], parts: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Assign rows to folds, so that each stratum is spread as evenly as it can be."""
    order = _shuffled_within(strata, rng)
    folds = np.empty(len(strata), dtype=np.int64)
    folds[order] = np.arange(len(strata)) % parts
    return folds


def draw(strata: NDArray[np.intp], count: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Mark `count` rows at random; each stratum gives its share of them, to within one row."""
    order = _shuffled_within(strata, rng)
    drawn = np.zeros(len(strata), dtype=bool)
    drawn[order[((np.arange(count) + rng.random()) * len(strata) / count).astype(np.intp)]] = True
    return drawn


def cut(units: NDArray[np.intp], shares: NDArray[np.float64]) -> NDArray[np.int8]:
    """Cut ranked units (groups or moments) into consecutive parts with these shares of the rows.

    A unit is never divided, and no part is empty, provided that there are enough units.
    """
    _, unit_of_row, sizes = np.unique(units, return_inverse=True, return_counts=True)
    middles = (np.cumsum(sizes) - sizes / 2) / len(units)
    starts = np.searchsorted(middles, np.cumsum(shares)[:-1])
    earliest = np.arange(1, len(shares))
    slack = np.clip(starts - earliest, 0, len(sizes) - len(shares))
    starts = earliest + np.maximum.accumulate(slack)
    return np.searchsorted(starts, unit_of_row, side="right").astype(np.int8)


def _shuffled_within(strata: NDArray[np.intp], rng: np.random.Generator) -> Rows:
    shuffled = rng.permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]
