"""Beliefs about two Gaussian classes: normal-inverse-Wishart priors and their posteriors."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.errors import InputError
from demur.estimation.arrays import Floats, Samples, finite, shaped
from demur.estimation.values import Description

Covariance = Literal["general", "scaled-identity", "known"]

_SINGULAR = 1e-12


@dataclass(frozen=True, eq=False)
class Belief:
    """Hyperparameters for each sample of a batch and each class: [sample, class, ...]."""

    covariance: Covariance
    m: Floats
    nu: Floats
    kappa: Floats
    S: Floats

    @property
    def features(self) -> int:
        return int(self.m.shape[-1])

    def given(self, samples: Samples) -> "Belief":
        """The posterior after each of these samples. An empty class keeps its prior."""
        member = (samples.y[:, None] == np.arange(2)[:, None]).astype(np.float64)
        size = member.sum(axis=-1)
        # Measured from one of its own points, a class's constant feature has no spread at all.
        origin = np.take_along_axis(samples.X, member.argmax(axis=-1)[..., None], axis=1)
        offsets = (samples.X[:, None] - origin[:, :, None]) * member[..., None]
        shift = offsets.sum(axis=2) / np.maximum(size, 1)[..., None]
        nu = self.nu + size
        pull = size / np.where(nu > 0, nu, 1)
        gap = origin + shift - self.m
        scale = self.S
        if self.covariance != "known":
            centred = (offsets - shift[:, :, None]) * member[..., None]
            between = gap[..., :, None] * gap[..., None, :]
            scale = scale + centred.mT @ centred + (self.nu * pull)[..., None, None] * between
        return Belief(self.covariance, self.m + pull[..., None] * gap, nu, self.kappa + size, scale)

    @property
    def dof(self) -> Floats:
        """The degrees of freedom of a new point's Student-t density."""
        if self.covariance == "known":
            return np.full_like(self.nu, np.inf)
        if self.covariance == "general":
            return self.kappa - self.features + 1
        return (self.kappa + self.features + 1) * self.features - 2

    @property
    def spread(self) -> Floats:
        """`S` as the covariance model sees it."""
        if self.covariance != "scaled-identity":
            return self.S
        spread: Floats = np.linalg.trace(self.S)[..., None, None] * np.eye(self.features)
        return spread

    @property
    def psi(self) -> Floats:
        """The scale matrix of a new point's Student-t density, which is not its covariance."""
        factor = (self.nu + 1) / self.nu
        if self.covariance != "known":
            factor = factor / self.dof
        return factor[..., None, None] * self.spread

    def flaw(self) -> str | None:
        """Why this is not a probability distribution, or None if it is one."""
        flaws = {
            "nu is not above 0": self.nu <= 0,
            "kappa is too small for the number of features": self.dof <= 0,
            "S is singular": ~_positive_definite(self.spread),
        }
        for reason, found in flaws.items():
            if found.any():
                return f"for class {np.argwhere(found)[0, -1]}, {reason}"
        return None

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Means and square roots of covariances, [draw, class, ...], from a batch of one."""
        shape = (count, 2, self.features)
        root = np.asarray(np.linalg.cholesky(self.spread), np.float64)
        if self.covariance == "general":
            # Bartlett's decomposition of the precision matrix.
            lower = np.tril(rng.standard_normal((*shape, self.features)), -1)
            diagonal = np.arange(self.features)
            lower[..., diagonal, diagonal] = _chi(rng, self.kappa[..., None] - diagonal, shape)
            root = root @ np.linalg.inv(lower).mT
        elif self.covariance == "scaled-identity":
            root = root / _chi(rng, self.dof, shape[:2])[..., None, None]
        root = np.broadcast_to(root, (*shape, self.features))
        noise = np.einsum("tcij,tcj->tci", root, rng.standard_normal(shape))
        return self.m + noise / np.sqrt(self.nu)[..., None], root


class GaussianPrior:
    """A prior on two Gaussian classes, independent of each other.

    >>> from demur.estimation import bayesian_gaussian
    >>> prior = GaussianPrior(m=[[0], [2]], nu=2, S=1, covariance="known")
    >>> round(bayesian_gaussian([[-1], [1], [1], [3]], [0, 0, 1, 1], prior).estimate, 2)
    0.19

    Each of `nu`, `kappa` and `S` is one value for both classes, or a pair.

    Args:
        m: The expected mean of each class: `m[class, feature]`.
        nu: How many cases that expectation is worth. A mean is Normal(m, covariance / nu).
        S: The scale matrix of the covariance, or a number that multiplies the identity.
        kappa: The covariance's degrees of freedom.
        covariance: "general" (inverse-Wishart), "scaled-identity" (an inverse-gamma multiple of
            the identity) or "known" (`S` is the covariance itself, and `kappa` is unused).
    """

    def __init__(
        self,
        m: ArrayLike,
        nu: ArrayLike,
        S: ArrayLike,  # noqa: N803
        kappa: ArrayLike = 0,
        covariance: Covariance = "general",
    ) -> None:
        models: dict[str, Covariance] = {name: name for name in get_args(Covariance)}
        model = models.get(str(covariance).replace("_", "-"))
        if model is None:
            raise InputError(f"covariance is {covariance!r}; choose from {', '.join(models)}.")
        means = finite(m, "m")
        if means.ndim != 2 or len(means) != 2 or not means.size:
            raise InputError("m needs two rows: the expected mean of class 0 and that of class 1.")
        weight = shaped(nu, "nu", (1, 2))
        if weight.min() < 0:
            raise InputError("nu cannot be negative.")
        dof = shaped(0 if model == "known" else kappa, "kappa", (1, 2))
        self._belief = Belief(model, means[None], weight, dof, _scales(S, means.shape[1]))
        if model == "known" and not _positive_definite(self._belief.S).all():
            raise InputError("A known covariance S cannot be singular. Leave a feature out.")

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in describe(self).items())
        return f"GaussianPrior({arguments})"


def belief_of(prior: GaussianPrior) -> Belief:
    """The prior's hyperparameters. This is no method, to keep it off the public class."""
    if not isinstance(prior, GaussianPrior):
        raise InputError(f"prior is {prior!r}; it must be a GaussianPrior.")
    return prior._belief


def describe(prior: GaussianPrior) -> Description:
    belief = belief_of(prior)
    values = {"m": belief.m, "nu": belief.nu, "S": belief.S, "kappa": belief.kappa}
    return {name: value[0].tolist() for name, value in values.items()} | {
        "covariance": belief.covariance
    }


def _scales(given: ArrayLike, features: int) -> Floats:
    scales = finite(given, "S")
    if scales.ndim < 2:
        scales = scales[..., None, None] * np.eye(features)
    if scales.shape[-2:] != (features, features):
        raise InputError(f"S must be {features} by {features}, since m has {features} features.")
    scales = shaped(scales, "S", (1, 2, features, features))
    negative = np.linalg.eigvalsh(scales).min() < -_SINGULAR * np.abs(scales).max()
    if negative or not np.allclose(scales, scales.mT):
        raise InputError("S must be symmetric, with no negative eigenvalue.")
    return scales


def _positive_definite(matrices: Floats) -> NDArray[np.bool_]:
    """Test the correlation matrix, so that the features' units do not matter."""
    variances = np.linalg.diagonal(matrices)
    sd = np.sqrt(np.where(variances > 0, variances, 1))
    least = np.linalg.eigvalsh(matrices / sd[..., :, None] / sd[..., None, :])[..., 0]
    return least > _SINGULAR


def _chi(rng: np.random.Generator, dof: Floats, shape: tuple[int, ...]) -> Floats:
    # With a fraction of a degree of freedom a draw can underflow, and it is used as a divisor.
    return np.sqrt(np.maximum(rng.chisquare(dof, shape), 1e-30))
