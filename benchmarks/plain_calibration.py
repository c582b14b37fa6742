"""Calibration trials as one would write them in NumPy: one sample, and one refit, at a time."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import invwishart

BINS, DISCRETE_N, CLASS_SIZE = 8, 20, 15
CHI_MEDIAN = 1.177410


def fit_histogram(X, y):
    return np.bincount(X[y == 1], minlength=BINS) > np.bincount(X[y == 0], minlength=BINS)


def fit_lda(X, y):
    means = np.array([X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)])
    centred = X - means[y]
    a = np.linalg.solve(centred.T @ centred / (len(y) - 2), means[1] - means[0])
    return a, -a @ (means[0] + means[1]) / 2


def histogram_errors(labels, X, y):
    return np.count_nonzero(labels[X] != y)


def lda_errors(plane, X, y):
    return np.count_nonzero((X @ plane[0] + plane[1] > 0) != y)


def discrete_trial(rng):
    """A sample, the classifier fitted on it, and that classifier's true error."""
    p = rng.dirichlet(np.ones(BINS), 2)
    n1 = rng.binomial(DISCRETE_N, 0.5)
    sizes = (DISCRETE_N - n1, n1)
    X = np.concatenate([rng.choice(BINS, size, p=row) for size, row in zip(sizes, p, strict=True)])
    y = np.repeat([0, 1], sizes)
    labels = fit_histogram(X, y)
    return X, y, labels, (p[0, labels].sum() + p[1, ~labels].sum()) / 2


def gaussian_trial(rng):
    covariances = invwishart.rvs(6, 3 * np.eye(2), size=2, random_state=rng)
    means = [rng.multivariate_normal([c, c], covariances[c] / 4) for c in (0, 1)]
    X = np.vstack([rng.multivariate_normal(means[c], covariances[c], CLASS_SIZE) for c in (0, 1)])
    y = np.repeat([0, 1], CLASS_SIZE)
    a, a0 = fit_lda(X, y)
    z = [(1 - 2 * c) * (a @ means[c] + a0) / np.sqrt(a @ covariances[c] @ a) for c in (0, 1)]
    return X, y, (a, a0), ndtr(z).mean()


def bolstered(X, y, plane):
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    distances[(y[:, None] != y) | np.eye(len(y), dtype=bool)] = np.inf
    nearest = distances.min(axis=1)
    widths = np.array([nearest[y == c].mean() for c in (0, 1)]) / CHI_MEDIAN
    a, a0 = plane
    return ndtr((1 - 2 * y) * (X @ a + a0) / (widths[y] * np.linalg.norm(a))).mean()


def splits(name, n, rng):
    """Pairs of training rows and test rows."""
    rows = np.arange(n)
    if name == "leave-one-out":
        return [(rows != i, rows == i) for i in range(n)]
    if name == "cross-validation":
        deals = [rng.permutation(n) % 5 for _ in range(10)]
        return [
            (stratified_folds != fold, stratified_folds == fold)
            for stratified_folds in deals
            for fold in range(5)
        ]
    return [
        (drawn, np.bincount(drawn, minlength=n) == 0) for drawn in rng.integers(n, size=(100, n))
    ]


def trials(setting, name, count):
    """The raw estimate and the true error of each trial."""
    draw, fit, errors = {
        "discrete": (discrete_trial, fit_histogram, histogram_errors),
        "Gaussian": (gaussian_trial, fit_lda, lda_errors),
    }[setting]
    rng, results = np.random.default_rng(0), []
    for _ in range(count):
        X, y, classifier, true = draw(rng)
        if name == "resubstitution":
            raw = errors(classifier, X, y) / len(y)
        elif name == "bolstered":
            raw = bolstered(X, y, classifier)
        else:
            pairs = splits(name, len(y), rng)
            wrong = sum(errors(fit(X[train], y[train]), X[test], y[test]) for train, test in pairs)
            raw = wrong / sum(np.count_nonzero(test) for _, test in pairs)
        results.append((raw, true))
    return results
