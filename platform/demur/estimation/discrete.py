"""The Bayesian estimate when each case falls in one of a few bins."""

import numpy as np
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.estimation.arrays import Floats, finite, loss_table, positive
from demur.estimation.shares import Shares
from demur.estimation.values import Estimate

TIE = 1e-9
"""Costs closer than this share of the largest loss are tied, as 0.85 × 13 and 0.65 × 17 are."""


def bayesian_discrete(
    counts: ArrayLike,
    classifier: ArrayLike | None = None,
    c: ArrayLike | None = None,
    *,
    c_prior: ArrayLike | None = None,
    alpha: ArrayLike = 1,
    loss: ArrayLike | None = None,
    fixed_sizes: bool = False,
) -> Estimate:
    """The posterior mean of a classifier's true error, or expected loss, and its RMS.

    Args:
        counts: The sample, as `counts[class, bin]`.
        classifier: The class predicted for each bin. By default, the histogram rule's.
        c: The probability of class 0, or of each class, if known.
        c_prior: Otherwise the weights of their Dirichlet prior; uniform by default.
        alpha: The Dirichlet weights of the bins: one number, or `alpha[class, bin]`.
        loss: `loss[predicted, true]`; by default 1 for each error.
        fixed_sizes: Whether the design fixed the class sizes, which then say nothing of `c`.
    """
    table = finite(counts, "counts")
    if table.ndim != 2 or len(table) < 2 or not table.size or table.min() < 0:
        raise InputError("counts needs a row for each of two or more classes, and none negative.")
    classes, bins = table.shape
    costs = loss_table(loss, classes)
    labels = (
        histogram_rule(table, costs) if classifier is None else finite(classifier, "classifier")
    )
    if labels.shape != (bins,) or not np.isin(labels, range(classes)).all():
        raise InputError(
            f"classifier needs a class from 0 to {classes - 1} for each of {bins} bins."
        )
    shares = Shares.of(c, c_prior, classes)
    if not fixed_sizes:
        shares = shares.given(table.sum(axis=1))
    posterior = table + positive(alpha, "alpha", table.shape)
    return shares.estimate(*linear_moments(posterior, costs[labels.astype(int)].T))


def histogram_rule(counts: Floats, loss: Floats) -> Floats:
    """The class that costs least in each bin; ties and empty bins go to the lowest class."""
    costs = loss @ counts
    cheapest = costs <= costs.min(axis=0) + TIE * np.abs(loss).max()
    labels: Floats = cheapest.argmax(axis=0).astype(np.float64)
    return labels


def linear_moments(weights: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of `values · p`, where p is Dirichlet(`weights`) on the last axis."""
    total = weights.sum(axis=-1)
    mean = (weights * values).sum(axis=-1) / total
    return mean, (weights * (values - mean[..., None]) ** 2).sum(axis=-1) / (total * (total + 1))
