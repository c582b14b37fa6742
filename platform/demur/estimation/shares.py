"""The class probabilities: known, or under a Dirichlet prior."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.estimation.arrays import Floats, finite, positive
from demur.estimation.values import Description, Estimate


@dataclass(frozen=True, eq=False)
class Shares:
    """The class probabilities if they are known, else the weights of their Dirichlet prior."""

    values: Floats
    known: bool

    @classmethod
    def of(cls, c: ArrayLike | None, c_prior: ArrayLike | None = None, classes: int = 2) -> Self:
        """From the public arguments: `c` is P(class 0), or the probability of each class."""
        if c is None:
            return cls(positive(1 if c_prior is None else c_prior, "c_prior", (classes,)), False)
        if c_prior is not None:
            raise InputError("Give c if the class probabilities are known, or c_prior; not both.")
        known = finite(c, "c")
        if known.ndim == 0:
            known = np.array([known, 1 - known])
        if known.shape != (classes,) or known.min() <= 0 or not math.isclose(known.sum(), 1):
            raise InputError(
                f"c is {c!r}. Give the probability of each of the {classes} classes, above 0 and "
                "with sum 1; for two classes, that of class 0 is enough."
            )
        return cls(known, True)

    def describe(self) -> Description:
        return {"c" if self.known else "c_prior": self.values.tolist()}

    @property
    def offset(self) -> float | None:
        """The log-odds of class 1 that a two-class rule adds; None if it learns them itself."""
        return math.log(self.values[1] / self.values[0]) if self.known else None

    def given(self, sizes: ArrayLike) -> "Shares":
        """The posterior after random sampling gave these class sizes, [..., class]."""
        return self if self.known else Shares(self.values + np.asarray(sizes), False)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        if self.known:
            return np.tile(self.values, (count, 1))
        return rng.dirichlet(self.values, count)

    def combine(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of the overall loss, from those of each class, [..., class]."""
        total = self.values.sum(axis=-1, keepdims=True)
        share = self.values / total
        mean = (share * means).sum(axis=-1, keepdims=True)
        if self.known:
            terms = share**2 * variances
        else:
            terms = share * (variances * (self.values + 1) + (means - mean) ** 2) / (total + 1)
        return mean[..., 0], terms.sum(axis=-1)

    def estimate(self, means: Floats, variances: Floats) -> Estimate:
        mean, variance = self.combine(means, variances)
        return Estimate(mean.item(), math.sqrt(variance.item()))
