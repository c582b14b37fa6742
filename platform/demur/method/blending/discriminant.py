"""Quadratic discriminant analysis, with Student's t for each class and shrunken covariances."""

from dataclasses import dataclass

import numpy as np

from demur.method.arrays import Floats
from demur.method.blending.member import Sample
from demur.method.classifiers.base import Predictor
from demur.method.classifiers.linear import Linear, softmax
from demur.method.compiled import row_kernel

_MOST_AXES = 48
FEWEST_ROWS = 10
DEGREES_OF_FREEDOM = 8.0
_WHITENING_RIDGE = 0.02
_COVARIANCE_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Discriminant(Predictor):
    """`axes` whiten a row. `deviations` then give its distance from each class, axis by axis."""

    tag = "discriminant"

    axes: Linear
    deviations: Linear
    log_heights: Floats

    def proba(self, values: Floats) -> Floats:
        deviations = self.deviations.margins(self.axes.margins(values))
        return _posterior(deviations, self.log_heights)


def fit_discriminant(sample: Sample) -> Discriminant:
    """A class of very few rows gets the mean of all rows, since its own would give them away."""
    axes = _whitening(sample)
    points, width = axes.margins(sample.columns), len(axes.intercepts)
    totals = np.bincount(sample.actual, sample.weights, sample.n_classes)
    means, scatters = np.zeros((len(totals), width)), np.zeros((len(totals), width, width))
    for name in np.flatnonzero(totals):
        own, weights = points[sample.actual == name], sample.weights[sample.actual == name]
        if len(np.unique(own[:, 0])) >= FEWEST_ROWS:
            means[name] = weights @ own / totals[name]
        scatters[name] = (own - means[name]).T * weights @ (own - means[name])
    pooled = scatters.sum(axis=0) / totals.sum()
    scatters[~means.any(axis=1)] = totals[~means.any(axis=1), None, None] * pooled
    covariances = (scatters + width * pooled) / (totals + width)[:, None, None]
    roots = np.linalg.cholesky(covariances + _COVARIANCE_RIDGE * np.eye(width))
    inverses = np.linalg.inv(roots)
    deviations = Linear(
        inverses.reshape(-1, width).T.copy(), -(inverses @ means[:, :, None]).ravel()
    )
    with np.errstate(divide="ignore"):
        log_heights = np.log(totals) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return Discriminant(axes, deviations, log_heights)


def _whitening(sample: Sample) -> Linear:
    centre = np.average(sample.columns, axis=0, weights=sample.weights)
    spread = (sample.columns - centre) * np.sqrt(sample.weights / sample.weights.sum())[:, None]
    if len(spread) > spread.shape[1]:
        variances, directions = np.linalg.eigh(spread.T @ spread)
        variances, directions = variances[::-1].clip(min=0), directions[:, ::-1]
    else:
        _, singular, transposed = np.linalg.svd(spread, full_matrices=False)
        variances, directions = singular**2, transposed.T
    # With as many axes as rows, the axes themselves would trace the rows.
    width = min(_MOST_AXES, max(len(spread) // 2, 1))
    scales = np.sqrt(variances[:width] + (_WHITENING_RIDGE * variances.mean() or 1.0))
    weights = np.ascontiguousarray(directions[:, :width] / scales)
    return Linear(weights, -centre @ weights)


@row_kernel
def _posterior(deviations: Floats, log_heights: Floats) -> Floats:
    width = deviations.shape[1] // len(log_heights)
    proba = np.empty((len(deviations), len(log_heights)))
    for row in range(len(deviations)):
        for name in range(len(log_heights)):
            squares = 0.0
            for axis in range(name * width, (name + 1) * width):
                squares += deviations[row, axis] ** 2
            falloff = (DEGREES_OF_FREEDOM + width) / 2 * np.log1p(squares / DEGREES_OF_FREEDOM)
            proba[row, name] = log_heights[name] - falloff
    softmax(proba)
    return proba
