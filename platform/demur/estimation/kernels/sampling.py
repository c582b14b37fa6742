"""Random samples and training sets, and the sums that the estimators take over them."""

import math

import numpy as np

from demur.estimation.arrays import Floats, Labels, Weights
from demur.method.compiled import kernel


@kernel
def categories(probabilities: Floats, groups: Labels, uniforms: Floats) -> Labels:
    """For each point, a draw from `probabilities[sample, its group]`."""
    samples, group_count, size = probabilities.shape
    drawn = np.empty(groups.shape, np.int16)
    edges = np.empty((group_count, size))
    for t in range(samples):
        for g in range(group_count):
            total = 0.0
            for k in range(size):
                total += probabilities[t, g, k]
                edges[g, k] = total
        for i in range(groups.shape[1]):
            below = 0
            for k in range(size - 1):
                below += edges[groups[t, i], k] <= uniforms[t, i]
            drawn[t, i] = below
    return drawn


@kernel
def assign_folds(uniforms: Floats, folds: int) -> Weights:
    """Shuffle the points once for each of `uniforms[sample, repeat]`, and split them into folds."""
    samples, repeats, n = uniforms.shape
    weights = np.empty((samples, repeats * folds, n), np.int8)
    weights.fill(1)
    order = np.empty(n, np.int64)
    for t in range(samples):
        for r in range(repeats):
            for i in range(n):
                j = int(uniforms[t, r, i] * (i + 1))
                order[i] = order[j]
                order[j] = i
            for fold in range(folds):
                for i in range(fold, n, folds):
                    weights[t, r * folds + fold, order[i]] = 0
    return weights


@kernel
def count_draws(draws: Labels) -> Weights:
    weights = np.zeros(draws.shape, np.int8)
    for t in range(draws.shape[0]):
        for r in range(draws.shape[1]):
            for i in range(draws.shape[2]):
                weights[t, r, draws[t, r, i]] += 1
    return weights


@kernel
def left_out_loss(predicted: Labels, y: Labels, weights: Weights, loss: Floats) -> Floats:
    """Each sample's mean loss over the points left out of its training sets; NaN if none was."""
    samples, refits, n = weights.shape
    means, votes = np.empty(samples), np.empty(n, np.int32)
    for t in range(samples):
        total, count = 0.0, 0
        for label in range(len(loss)):
            votes.fill(0)
            for r in range(refits):
                for i in range(n):
                    votes[i] += (weights[t, r, i] == 0) & (predicted[t, r, i] == label)
            for i in range(n):
                total += votes[i] * loss[label, y[t, i]]
                count += votes[i]
        means[t] = total / count
    return means


@kernel
def nearest_distances(X: Floats, y: Labels) -> Floats:
    """Each class's mean distance from a point to its nearest other; 0 with fewer than two."""
    samples, n, d = X.shape
    means, sizes = np.zeros((samples, 2)), np.zeros((samples, 2))
    for t in range(samples):
        for i in range(n):
            least = math.inf
            for j in range(n):
                distance = 0.0 if j != i and y[t, j] == y[t, i] else math.inf
                for a in range(d):
                    distance += (X[t, i, a] - X[t, j, a]) ** 2
                least = min(least, distance)
            if least < math.inf:
                means[t, y[t, i]] += math.sqrt(least)
                sizes[t, y[t, i]] += 1
        for c in range(2):
            means[t, c] /= max(sizes[t, c], 1.0)
    return means
