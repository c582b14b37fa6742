"""Made-up points that lie where the training cases do, so that a model need hold no real one."""

import numpy as np

from demur.method.arrays import Floats, Integers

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
