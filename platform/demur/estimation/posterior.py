"""The Bayesian estimate for Gaussian classes: exact for a linear classifier, else by simulation."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from demur.errors import InputError
from demur.estimation.arrays import Floats, Samples, finite
from demur.estimation.gaussian import Belief, GaussianPrior, belief_of
from demur.estimation.rules import Discriminant, Learner, SklearnLike, continuous_rule
from demur.estimation.shares import Shares
from demur.estimation.values import Estimate, whole

SIGNS = np.array([1.0, -1.0])
"""The side of a plane on which a point of each class is an error."""

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
_POINTS = 200_000
_DRAWS, _POINTS_A_DRAW = 4_000, 50


def bayesian_gaussian(
    X: ArrayLike,
    y: ArrayLike,
    prior: GaussianPrior,
    rule: str | SklearnLike | tuple[ArrayLike, float] = "lda",
    *,
    c: float | None = None,
    c_prior: ArrayLike | None = None,
    fixed_sizes: bool = False,
    random_state: int = 0,
) -> Estimate:
    """The posterior mean of the true error of `rule` fitted on this sample, and its RMS.

    Args:
        X: The features, on the scale that the prior speaks of.
        y: Two classes; class 0 is the label that sorts first.
        prior: It may be improper if the sample makes the posterior proper.
        rule: A rule's name, a scikit-learn classifier, or `(a, a0)` for the fixed classifier that
            predicts class 1 where `a · x + a0 > 0`.
        c: The probability of class 0, if known.
        c_prior: Otherwise the two weights of its beta prior; uniform by default.
        fixed_sizes: Whether the design fixed the class sizes, which then say nothing of `c`.
        random_state: Seeds the simulation, which only a rule that is not linear needs.
    """
    sample, shares = Samples.of(X, y), Shares.of(c, c_prior)
    posterior = _checked_posterior(belief_of(prior), sample)
    if isinstance(rule, tuple):
        moments = plane_moments(posterior, _plane(rule, posterior.features))
    else:
        fitting = continuous_rule(rule, shares.offset)
        fitting.check(sample.sizes[0], posterior.features)
        rng = np.random.default_rng(whole(random_state, "random_state", 0))
        moments = error_moments(posterior, fitting, sample, rng)
    return (shares if fixed_sizes else shares.given(sample.sizes)).estimate(*moments)


def _checked_posterior(prior: Belief, sample: Samples) -> Belief:
    if sample.classes != 2:
        raise InputError(f"The Gaussian model is for two classes, and y has {sample.classes}.")
    if sample.X.shape[2] != prior.features:
        raise InputError(f"The prior is for {prior.features} features; X has {sample.X.shape[2]}.")
    posterior = prior.given(sample)
    if flaw := posterior.flaw():
        raise InputError(
            f"The prior is improper, and this sample does not make up for it: {flaw}. "
            "Add rows, remove a constant or repeated feature, or use a proper prior."
        )
    return posterior


def error_moments(
    posterior: Belief, rule: Learner, sample: Samples, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The posterior mean and variance of each class's error, for a batch of one."""
    if isinstance(rule, Discriminant):
        return plane_moments(posterior, rule.planes(sample))
    mean = _simulated_mean(posterior, rule, sample, rng)
    return mean, _simulated_variance(posterior, rule, sample, rng)


def plane_moments(posterior: Belief, planes: Floats) -> tuple[Floats, Floats]:
    """`error_moments` in closed form, for `planes[sample]`: coefficients, then intercept."""
    z = error_scores(planes, posterior.m, posterior.psi)
    constant = np.isinf(z)
    # The mean squared error rate is the chance that two new points are both errors: a bivariate
    # t probability, which reduces to an integral over an angle.
    limit = np.arctan(np.sqrt(posterior.nu / (posterior.nu + 2)))
    ratio = (z[..., None] / np.cos(limit[..., None] * (_NODES + 1) / 2)) ** 2
    if posterior.covariance == "known":
        mean, height = special.ndtr(z), np.exp(-ratio / 2)
    else:
        dof = posterior.dof[..., None]
        mean, height = special.stdtr(posterior.dof, z), np.exp(-dof / 2 * np.log1p(ratio / dof))
    variance = mean * (1 - mean) - height @ _NODE_WEIGHTS * limit / (2 * np.pi)
    return mean, np.where(constant, 0, np.maximum(variance, 0))


def error_scores(planes: Floats, means: Floats, covariances: Floats) -> Floats:
    """How far each class's mean lies on the wrong side of a plane, in standard deviations."""
    slopes = planes[:, :-1]
    side = (means * slopes[:, None]).sum(axis=-1) + planes[:, -1:]
    outer = slopes[:, None, :, None] * slopes[:, None, None, :]
    sd = np.sqrt(np.maximum((covariances * outer).sum(axis=(2, 3)), 0))
    scores: Floats = standardised(side, sd) * SIGNS
    return scores


def standardised(side: Floats, sd: Floats) -> Floats:
    """`side / sd`; where nothing varies it is infinite, and a tie goes to class 0."""
    ratio: Floats = np.where(side > 0, np.inf, -np.inf)
    np.divide(side, sd, out=ratio, where=sd > 0)
    return ratio


def mislabelled(rule: Learner, samples: Samples, points: Floats) -> Floats:
    """Whether the fitted rule mislabels each of `points[sample, class, point]`."""
    labels = rule.predict(samples, points.reshape(len(points), -1, points.shape[-1]))
    wrong: Floats = (labels.reshape(points.shape[:-1]) != np.arange(2)[:, None]).astype(np.float64)
    return wrong


def _simulated_mean(
    posterior: Belief, rule: Learner, sample: Samples, rng: np.random.Generator
) -> Floats:
    noise = rng.standard_normal((1, 2, _POINTS, posterior.features))
    noise = noise @ np.linalg.cholesky(posterior.psi).mT
    if posterior.covariance != "known":
        dof = posterior.dof[..., None, None]
        noise /= np.sqrt(np.maximum(rng.chisquare(dof, (1, 2, _POINTS, 1)), 1e-30) / dof)
    mean: Floats = mislabelled(rule, sample, posterior.m[:, :, None] + noise).mean(axis=-1)
    return mean


def _simulated_variance(
    posterior: Belief, rule: Learner, sample: Samples, rng: np.random.Generator
) -> Floats:
    means, roots = posterior.draw(rng, _DRAWS)
    noise = rng.standard_normal((_DRAWS, 2, _POINTS_A_DRAW, posterior.features))
    points = (means[:, :, None] + noise @ roots.mT).swapaxes(0, 1)
    wrong = mislabelled(rule, sample, points.reshape(1, 2, -1, posterior.features))
    errors = wrong.reshape(1, 2, _DRAWS, _POINTS_A_DRAW).sum(axis=-1)
    # Pairs of distinct points: the plain variance of the error rates would include their noise.
    pairs = errors * (errors - 1) / (_POINTS_A_DRAW * (_POINTS_A_DRAW - 1))
    variance: Floats = pairs.mean(axis=-1) - (errors.mean(axis=-1) / _POINTS_A_DRAW) ** 2
    return np.maximum(variance, 0)


def _plane(rule: tuple[ArrayLike, float], features: int) -> Floats:
    plane = np.concatenate([finite(part, "rule").ravel() for part in rule])
    if len(rule) != 2 or len(plane) != features + 1:
        raise InputError(f"A linear classifier is (a, a0), with {features} coefficients in a.")
    return plane[None]
