"""Kernel ridge regression of a case's class on its similarity to a few hundred synthetic landmarks.

It finds the regions where a classifier is confident and wrong. Its normal equations are sums over
rows, so the fit that leaves out a fold costs one more small solve.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.linear import (
    Linear,
    LinearArrays,
    Standardiser,
    StandardiserArrays,
    linear_margins,
    standardised,
)
from demur.method.compiled import row_kernel
from demur.method.gates.base import TrainingRows
from demur.method.state import Stored

KernelRidgeArrays = tuple[StandardiserArrays, Floats, Floats, LinearArrays]

_PENALTIES = (0.1, 1.0)
_JITTER = 1e-3


@dataclass(frozen=True, eq=False)
class KernelRidge(Stored):
    """Estimates each class's probability from a case's similarity to the landmarks.

    A case is a point: its standardised columns, times `stretch`. Each column of `landmarks` is one.
    Unless they are `synthetic`, as in every model file after format 1, they are training rows.
    """

    tag = "opinion"

    standardiser: Standardiser
    stretch: Floats
    landmarks: Floats
    regression: Linear
    synthetic: bool = False

    @property
    def arrays(self) -> KernelRidgeArrays:
        return self.standardiser.arrays, self.stretch, self.landmarks, self.regression.arrays


class _Part(NamedTuple):
    """Rows of one fold, their similarities to the landmarks, and their normal equations."""

    fold: int
    rows: Integers
    similar: Floats
    gram: Floats
    moments: Floats


class KernelRidgeFits:
    """The regressions that can be fitted to some cases, leaving out any of their folds."""

    def __init__(
        self,
        space: tuple[Standardiser, Floats],
        columns: Floats,
        targets: Floats,
        rows: TrainingRows,
    ) -> None:
        weights = rows.weights
        self._space, self._shape = space, targets.shape
        points = space[0].transform(columns) * space[1]
        # By predicted class, since all folds share the landmarks and none may see another's labels.
        landmarks = draw_landmarks(points, rows.evidence.answers, rows.seed)
        self._landmarks = landmarks.T.copy()
        self._roughness = _similarities(landmarks, self._landmarks)
        self._roughness += _JITTER * np.eye(len(landmarks))
        self._parts = []
        for fold, own in _parts(rows.folds):
            similar = _similarities(points[own], self._landmarks)
            sums = _normal_equations(similar, targets[own], weights[own])
            self._parts.append(_Part(fold, own, similar, *sums))
        self._solutions: dict[tuple[frozenset[int], float], Floats] = {}
        errors = [
            weights @ np.square(self._estimates(None, p) - targets).sum(1) for p in _PENALTIES
        ]
        self._penalty = _PENALTIES[int(np.argmin(errors))]

    def fit(self, without: int | None = None) -> KernelRidge:
        """The fit to every fold but one, or to all."""
        weights = self._solve(self._kept(without), self._penalty)
        regression = Linear(weights, np.zeros(self._shape[1]))
        return KernelRidge(*self._space, self._landmarks, regression, synthetic=True)

    def estimates(self, without: int | None = None) -> Floats:
        """Each row's estimates by a fit that saw neither its own fold nor the fold `without`.

        A model that learns from these has learnt nothing of that fold, whose rows are left at 0.
        """
        return self._estimates(without, self._penalty)

    def _kept(self, without: int | None) -> frozenset[int]:
        return frozenset(index for index, part in enumerate(self._parts) if part.fold != without)

    def _estimates(self, without: int | None, penalty: float) -> Floats:
        estimates, kept = np.zeros(self._shape), self._kept(without)
        for index in kept:
            part = self._parts[index]
            estimates[part.rows] = part.similar @ self._solve(kept - {index}, penalty)
        return estimates

    def _solve(self, kept: frozenset[int], penalty: float) -> Floats:
        if (kept, penalty) in self._solutions:
            return self._solutions[kept, penalty]
        gram = penalty * self._roughness
        moments = np.zeros((len(gram), self._shape[1]))
        for index in sorted(kept):
            gram += self._parts[index].gram
            moments += self._parts[index].moments
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        solution = np.ascontiguousarray(cho_solve(factor, moments, check_finite=False))
        return self._solutions.setdefault((kept, penalty), solution)


def _parts(folds: Integers) -> list[tuple[int, Integers]]:
    """The folds' rows. Two folds are halved, since leaving out both would leave nothing."""
    numbers = np.unique(folds).tolist()
    pieces = 1 if len(numbers) > 2 else 2
    return [
        (fold, rows)
        for fold in numbers
        for rows in np.array_split(np.flatnonzero(folds == fold), pieces)
    ]


def _normal_equations(similar: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    root = np.sqrt(weights)[:, None]
    scaled = similar * root
    return scaled.T @ scaled, scaled.T @ (targets * root)


@row_kernel
def ridge_estimates(columns: Floats, ridge: KernelRidgeArrays) -> Floats:
    standardiser, stretch, landmarks, regression = ridge
    points = standardised(columns, standardiser)
    for row in range(len(points)):
        for axis, factor in enumerate(stretch):
            points[row, axis] *= factor
    return linear_margins(_similarities(points, landmarks), regression)


@row_kernel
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


_MOST_LANDMARKS = 512
_FEWEST_ROWS = 10
"""The Gaussian of a smaller class would say too much about each of its rows."""
_BLUR = 0.02
"""This share of each axis's whole variance is added as noise. Without it, a class of equal rows
would give those very rows, and a class with fewer rows than axes would give away their span."""


def draw_landmarks(points: Floats, classes: Integers, random_state: int) -> Floats:
    """Draw from one Gaussian for each class, in proportion to the classes' sizes.

    The classes that are too small share the Gaussian of all the points.
    """
    rng = np.random.default_rng(random_state)
    drawn_for = rng.permutation(classes)[:_MOST_LANDMARKS]
    landmarks = rng.normal(size=(len(drawn_for), points.shape[1])) * points.std(axis=0) * _BLUR**0.5
    large = np.flatnonzero(np.bincount(classes) >= _FEWEST_ROWS)
    for name in large:
        wanted = drawn_for == name
        landmarks[wanted] += _gaussian(points[classes == name], wanted.sum(), rng)
    if (wanted := ~np.isin(drawn_for, large)).any():
        landmarks[wanted] += _gaussian(points, wanted.sum(), rng)
    return np.asarray(landmarks)


def _gaussian(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draws that depend on the points only through their mean and covariance.

    Random mixtures of the points would have the same distribution. But a model's seed is no secret,
    so they could be solved for the points.
    """
    centre = points.mean(axis=0)
    _, spreads, axes = np.linalg.svd((points - centre) / np.sqrt(len(points)), full_matrices=False)
    # Turning back by the axes makes the draws the same whichever sign each axis was given.
    return np.asarray(centre + rng.normal(size=(count, len(centre))) @ axes.T * spreads @ axes)
