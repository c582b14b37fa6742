"""Slow, obvious versions of the rules. Each fits on `X, y` and classifies `points`."""

import numpy as np
from scipy.stats import multivariate_normal


def _log_odds(y, offset):
    return np.log(y.mean() / (1 - y.mean())) if offset is None else offset


def histogram(X, y, points):
    return np.array(
        [(y[X[:, 0] == b] == 1).sum() > (y[X[:, 0] == b] == 0).sum() for b in points[:, 0]]
    )


def lda(X, y, points, offset=None):
    means = [X[y == c].mean(axis=0) for c in (0, 1)]
    centred = X - np.array(means)[y]
    a = np.linalg.solve(centred.T @ centred / (len(y) - 2), means[1] - means[0])
    return (points - (means[0] + means[1]) / 2) @ a + _log_odds(y, offset) > 0


def qda(X, y, points, offset=None):
    first, second = (
        multivariate_normal(X[y == c].mean(axis=0), np.cov(X[y == c].T)).logpdf(points)
        for c in (0, 1)
    )
    return second - first + _log_odds(y, offset) > 0


def neighbours(X, y, points):
    distances = ((points[:, None] - X) ** 2).sum(axis=2)
    return y[np.argsort(distances, axis=1, kind="stable")[:, :3]].sum(axis=1) >= 2


def scaled_neighbours(X, y, points):
    return neighbours(X / X.std(axis=0), y, points / X.std(axis=0))


def naive_bayes(X, y, points, offset=None, bins=3):
    score = np.full(len(points), _log_odds(y, offset))
    for train, new in zip(X.T, points.T, strict=True):
        if np.ptp(train):
            seen, asked = (
                np.clip(np.floor(bins * (v - train.min()) / np.ptp(train)), 0, bins - 1).astype(int)
                for v in (train, new)
            )
            for c, sign in ((0, -1), (1, 1)):
                counts = np.bincount(seen[y == c], minlength=bins)
                score += sign * np.log((counts[asked] + 1) / (counts.sum() + bins))
    return score > 1e-12
