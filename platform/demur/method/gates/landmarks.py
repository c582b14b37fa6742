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
    for name in np.unique(drawn_for):
        own, wanted = points[classes == name], drawn_for == name
        landmarks[wanted] += _gaussian(
            own if len(own) >= _FEWEST_ROWS else points, wanted.sum(), rng
        )
    return np.asarray(landmarks)


def _gaussian(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draws with the points' mean and covariance, which need no matrix of axes by axes."""
    centre = points.mean(axis=0)
    mixing = rng.normal(size=(count, len(points))) / np.sqrt(len(points))
    return np.asarray(centre + mixing @ (points - centre))
