"""Linear and quadratic discriminant analysis."""

import math

import numpy as np

from demur.estimation.arrays import Floats, Labels, Weights
from demur.estimation.kernels.shared import list_wanted, log_odds
from demur.method.compiled import kernel

RIDGE = 1e-6
"""The share of each feature's overall variance that is added to a singular covariance."""
_SINGULAR = 1e-10


@kernel
def class_moments(X: Floats, y: Labels, weights: Weights) -> tuple[Floats, Floats, Floats]:
    """Each training set's class sizes, class means, and lower triangles of the class scatters.

    A training set's sums are the whole sample's, corrected for the points whose weight is not 1.
    """
    samples, refits, n = weights.shape
    d = X.shape[2]
    sizes = np.empty((samples, refits, 2))
    means = np.empty((samples, refits, 2, d))
    scatters = np.empty((samples, refits, 2, d, d))
    width = 1 + d + d * (d + 1) // 2
    terms, whole, sums = np.empty((n, width)), np.empty((2, width)), np.empty((2, width))
    changed = np.empty(n, np.int64)
    for t in range(samples):
        _terms(X[t], y[t], terms, whole)
        for r in range(refits):
            count = 0
            for i in range(n):
                changed[count] = i
                count += weights[t, r, i] != 1
            sums.fill(0)
            for i in changed[:count]:
                for k in range(width):
                    sums[y[t, i], k] += (weights[t, r, i] - 1) * terms[i, k]
            for c in range(2):
                sizes[t, r, c] = whole[c, 0] + sums[c, 0]
                size, k = max(sizes[t, r, c], 1.0), 1 + d
                for a in range(d):
                    sums[c, 1 + a] += whole[c, 1 + a]
                    means[t, r, c, a] = X[t, 0, a] + sums[c, 1 + a] / size
                    for b in range(a + 1):
                        centring = sums[c, 1 + a] * sums[c, 1 + b] / size
                        scatters[t, r, c, a, b] = whole[c, k] + sums[c, k] - centring
                        k += 1
    return sizes, means, scatters


@kernel
def _terms(X: Floats, y: Labels, terms: Floats, whole: Floats) -> None:
    """Each point's 1, x and xx', measured from the first point to keep the digits that matter."""
    d = X.shape[1]
    whole.fill(0)
    for i in range(len(X)):
        terms[i, 0], k = 1, 1 + d
        for a in range(d):
            terms[i, 1 + a] = X[i, a] - X[0, a]
            for b in range(a + 1):
                terms[i, k] = terms[i, 1 + a] * terms[i, 1 + b]
                k += 1
        for k in range(terms.shape[1]):
            whole[y[i], k] += terms[i, k]


@kernel
def _factor(matrix: Floats, variances: Floats, t: int, root: Floats) -> None:
    """Cholesky's factor of a covariance, after adding a ridge if it is singular."""
    ridge, singular = 0.0, True
    while singular:
        singular = False
        for a in range(len(root)):
            for b in range(a + 1):
                rest = matrix[a, b]
                for k in range(b):
                    rest -= root[a, k] * root[b, k]
                if b < a:
                    root[a, b] = rest / root[b, b]
                else:
                    rest += ridge * variances[t, a]
                    singular |= ridge == 0 and rest <= _SINGULAR * variances[t, a]
                    root[a, a] = math.sqrt(max(rest, _SINGULAR * variances[t, a]))
        ridge = RIDGE


@kernel
def lda(sizes: Floats, means: Floats, scatters: Floats, variances: Floats, offset: float) -> Floats:
    """Each training set's plane: the coefficients, then the intercept."""
    samples, refits, _, d = means.shape
    planes = np.zeros((samples, refits, d + 1))
    pooled, root, half = np.empty((d, d)), np.empty((d, d)), np.empty(d)
    for t in range(samples):
        for r in range(refits):
            n0, n1 = sizes[t, r, 0], sizes[t, r, 1]
            if n0 == 0 or n1 == 0:
                planes[t, r, d] = n1 - n0
                continue
            for a in range(d):
                for b in range(a + 1):
                    within = scatters[t, r, 0, a, b] + scatters[t, r, 1, a, b]
                    pooled[a, b] = within / max(n0 + n1 - 2, 1.0)
            _factor(pooled, variances, t, root)
            for a in range(d):
                rest = means[t, r, 1, a] - means[t, r, 0, a]
                for b in range(a):
                    rest -= root[a, b] * half[b]
                half[a] = rest / root[a, a]
            intercept = log_odds(n0, n1, offset)
            for a in range(d - 1, -1, -1):
                rest = half[a]
                for b in range(a + 1, d):
                    rest -= root[b, a] * planes[t, r, b]
                planes[t, r, a] = rest / root[a, a]
                intercept -= planes[t, r, a] * (means[t, r, 0, a] + means[t, r, 1, a]) / 2
            planes[t, r, d] = intercept
    return planes


@kernel
def sides(planes: Floats, weights: Weights, points: Floats, left_out: bool, out: Labels) -> None:
    d = points.shape[2]
    wanted = np.empty(points.shape[1], np.int64)
    for t in range(len(planes)):
        for r in range(planes.shape[1]):
            for w in range(list_wanted(weights, t, r, left_out, wanted)):
                side = planes[t, r, d]
                for a in range(d):
                    side += planes[t, r, a] * points[t, wanted[w], a]
                out[t, r, wanted[w]] = side > 0


@kernel
def qda(
    moments: tuple[Floats, Floats, Floats],
    variances: Floats,
    offset: float,
    weights: Weights,
    points: Floats,
    left_out: bool,
    out: Labels,
) -> None:
    sizes, means, scatters = moments
    d = points.shape[2]
    covariance, root, half = np.empty((d, d)), np.empty((d, d)), np.empty(d)
    wanted, scores = np.empty(points.shape[1], np.int64), np.empty(points.shape[1])
    for t in range(len(sizes)):
        for r in range(sizes.shape[1]):
            n0, n1 = sizes[t, r, 0], sizes[t, r, 1]
            count = list_wanted(weights, t, r, left_out, wanted)
            scores.fill(log_odds(n0, n1, offset) if n0 and n1 else n1 - n0)
            for c in range(2 if n0 and n1 else 0):
                for a in range(d):
                    for b in range(a + 1):
                        covariance[a, b] = scatters[t, r, c, a, b] / max(sizes[t, r, c] - 1, 1.0)
                _factor(covariance, variances, t, root)
                log_determinant = _log_determinant(root)
                for w in range(count):
                    distance = 0.0
                    for a in range(d):
                        rest = points[t, wanted[w], a] - means[t, r, c, a]
                        for b in range(a):
                            rest -= root[a, b] * half[b]
                        half[a] = rest / root[a, a]
                        distance += half[a] * half[a]
                    scores[w] += (0.5 - c) * (distance + log_determinant)
            for w in range(count):
                out[t, r, wanted[w]] = scores[w] > 0


@kernel
def _log_determinant(root: Floats) -> float:
    total = 0.0
    for a in range(len(root)):
        total += 2 * math.log(root[a, a])
    return total
