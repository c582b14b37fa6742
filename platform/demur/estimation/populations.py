"""Populations simulated from a prior, on which a classifier's true error is known."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from demur.errors import InputError
from demur.estimation.arrays import Floats, Labels, Samples
from demur.estimation.gaussian import GaussianPrior, belief_of, describe
from demur.estimation.kernels import sampling
from demur.estimation.posterior import error_scores, mislabelled
from demur.estimation.rules import Discriminant, Learner
from demur.estimation.scaling import Scaling, scaling_of
from demur.estimation.values import Description

TEST_POINTS = 1_000
"""Fresh points of each class that measure the true error of a rule that is not linear."""


class Populations(Protocol):
    """A population for each sample of a batch, and the sample that was drawn from it."""

    @property
    def samples(self) -> Samples: ...

    def class_losses(self, rule: Learner, loss: Floats, rng: np.random.Generator) -> Floats:
        """The true loss on each class of the rule fitted on each sample: [sample, class]."""


class PriorModel(Protocol):
    """A prior that can be drawn from."""

    def describe(self) -> Description: ...

    def draw(self, y: Labels, rng: np.random.Generator) -> Populations:
        """For each row of `y`, draw a population, and from it points with those labels."""


@dataclass(frozen=True, eq=False)
class DiscreteModel:
    """Each class's bin probabilities are Dirichlet(`alpha[class]`)."""

    alpha: Floats

    def describe(self) -> Description:
        return {"model": "discrete", "alpha": self.alpha.tolist()}

    def draw(self, y: Labels, rng: np.random.Generator) -> "_Bins":
        probabilities = np.stack([rng.dirichlet(row, len(y)) for row in self.alpha], axis=1)
        bins = sampling.categories(probabilities, y, rng.random(y.shape))
        return _Bins(Samples(bins[..., None].astype(np.float64), y, len(self.alpha)), probabilities)


@dataclass(frozen=True, eq=False)
class _Bins:
    samples: Samples
    probabilities: Floats

    def class_losses(self, rule: Learner, loss: Floats, rng: np.random.Generator) -> Floats:
        count, _, bins = self.probabilities.shape
        every_bin = np.broadcast_to(np.arange(float(bins))[:, None], (count, bins, 1))
        costs = loss.take(rule.predict(self.samples, every_bin), axis=0)
        losses: Floats = np.einsum("tcb,tbc->tc", self.probabilities, costs)
        return losses


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """Gaussian classes. With a `scaling`, each sample is scaled by itself, as a study's is."""

    prior: GaussianPrior
    scaling: Scaling = "none"

    def __post_init__(self) -> None:
        if flaw := belief_of(self.prior).flaw():
            raise InputError(
                f"The prior is improper ({flaw}), so no population can be drawn from it and "
                "nothing calibrated. Use a proper prior, or the Bayesian estimate alone."
            )

    def describe(self) -> Description:
        return {"model": "gaussian", "scaling": self.scaling} | describe(self.prior)

    def draw(self, y: Labels, rng: np.random.Generator) -> "_Gaussians":
        means, roots = belief_of(self.prior).draw(rng, len(y))
        noise = rng.standard_normal((*y.shape, means.shape[-1]))
        first, second = (noise @ roots[:, c].mT.copy() + means[:, None, c] for c in range(2))
        X = np.where(y[..., None] == 0, first, second)
        if self.scaling != "none":
            centre, matrix = scaling_of(X, self.scaling)
            X, means = (X - centre) @ matrix, (means - centre) @ matrix
            roots = matrix.mT[:, None] @ roots
        return _Gaussians(Samples(X, y), means, roots)


@dataclass(frozen=True, eq=False)
class _Gaussians:
    samples: Samples
    means: Floats
    roots: Floats

    def class_losses(self, rule: Learner, loss: Floats, rng: np.random.Generator) -> Floats:
        errors: Floats
        if isinstance(rule, Discriminant):
            covariances = self.roots @ self.roots.mT
            errors = special.ndtr(error_scores(rule.planes(self.samples), self.means, covariances))
        else:
            count, _, features = self.means.shape
            noise = rng.standard_normal((count, 2, TEST_POINTS, features))
            points = self.means[:, :, None] + noise @ self.roots.mT
            errors = mislabelled(rule, self.samples, points).mean(axis=-1)
        return errors
