"""A second opinion on each case's class, from the labelled cases that resemble it.

It is kernel ridge regression on a few hundred landmark cases. Its normal equations are sums over
rows, so the fit that leaves out a fold costs one more small solve.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.linalg import cho_factor, cho_solve

from demur.method.arrays import Flags, Floats
from demur.method.classifiers.linear import Linear, Standardiser
from demur.method.state import Stored

_LANDMARKS = 512
_PENALTIES = (0.1, 1.0)
_JITTER = 1e-3


@dataclass(frozen=True, eq=False)
class Opinion(Stored):
    """Estimates each class's probability from a case's similarity to the landmarks.

    A case is a point: its standardised columns, times `stretch`. Each column of `landmarks` is one.
    """

    tag = "opinion"

    standardiser: Standardiser
    stretch: Floats
    landmarks: Floats
    regression: Linear

    def estimates(self, columns: Floats) -> Floats:
        points = self.standardiser.transform(columns) * self.stretch
        return self.regression.margins(_similarities(points, self.landmarks))


def fit_opinions(
    standardiser: Standardiser,
    stretch: Floats,
    columns: Floats,
    targets: Floats,
    weights: Floats,
    folds: list[Flags],
    random_state: int,
) -> tuple[Opinion, list[Opinion], Floats]:
    """Regress `targets` on the similarities, with the penalty that cross-validates best.

    Returns the fit to all rows, the fit that leaves out each fold, and the out-of-fold estimates.
    """
    points = standardiser.transform(columns) * stretch
    chosen = np.random.default_rng(random_state).permutation(len(points))[:_LANDMARKS]
    landmarks = points[chosen].T.copy()
    roughness = _similarities(points[chosen], landmarks) + _JITTER * np.eye(len(chosen))
    similar = [_similarities(points[held], landmarks) for held in folds]
    sums = [
        _normal_equations(part, targets[held], weights[held])
        for part, held in zip(similar, folds, strict=True)
    ]
    gram, moments = (np.sum(parts, axis=0) for parts in zip(*sums, strict=True))

    def solve(gram: Floats, moments: Floats, penalty: float) -> Opinion:
        factor = cho_factor(gram + penalty * roughness, check_finite=False)
        regression = Linear(cho_solve(factor, moments).copy(order="C"), np.zeros(moments.shape[1]))
        return Opinion(standardiser, stretch, landmarks, regression)

    trials = []
    for penalty in _PENALTIES:
        fits = [solve(gram - own, moments - own_moments, penalty) for own, own_moments in sums]
        estimates = np.empty_like(targets)
        for fit, part, held in zip(fits, similar, folds, strict=True):
            estimates[held] = part @ fit.regression.weights
        error = weights @ np.square(estimates - targets).sum(axis=1)
        trials.append((error, penalty, fits, estimates))
    _, penalty, fits, estimates = min(trials, key=lambda trial: trial[0])
    return solve(gram, moments, penalty), fits, estimates


def _normal_equations(similar: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    root = np.sqrt(weights)[:, None]
    scaled = similar * root
    return scaled.T @ scaled, scaled.T @ (targets * root)


@njit(cache=True, nogil=True, error_model="numpy")
def _similarities(points: Floats, landmarks: Floats) -> Floats:
    """A rational quadratic kernel, whose long tail makes the choice of scale matter little."""
    out = np.zeros((points.shape[0], landmarks.shape[1]))
    for row in range(points.shape[0]):
        for axis in range(points.shape[1]):
            value = points[row, axis]
            for landmark in range(landmarks.shape[1]):
                out[row, landmark] += (value - landmarks[axis, landmark]) ** 2
        for landmark in range(landmarks.shape[1]):
            out[row, landmark] = 1 / (1 + out[row, landmark]) ** 2
    return out
