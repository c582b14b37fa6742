"""The rules that count: the histogram rule, histogram naive Bayes and nearest neighbours."""

import math

import numpy as np

from demur.estimation.arrays import Floats, Labels, Weights
from demur.estimation.kernels.shared import list_wanted, log_odds
from demur.method.compiled import inlined, kernel


@kernel
def histogram(
    X: Floats,
    y: Labels,
    weights: Weights,
    points: Floats,
    bins: int,
    loss: Floats,
    tie: float,
    out: Labels,
) -> None:
    classes = len(loss)
    counts = np.empty((classes, bins), np.int32)
    labels = np.empty(bins, np.int16)
    for t in range(len(X)):
        for r in range(weights.shape[1]):
            counts.fill(0)
            for i in range(X.shape[1]):
                counts[y[t, i], int(X[t, i, 0])] += weights[t, r, i]
            for b in range(bins):
                best, least = 0, math.inf
                for j in range(classes):
                    cost = 0.0
                    for k in range(classes):
                        cost += loss[j, k] * counts[k, b]
                    best = j if cost < least - tie else best
                    least = min(least, cost)
                labels[b] = best
            for i in range(points.shape[1]):
                out[t, r, i] = labels[int(points[t, i, 0])]


@kernel
def naive_bayes(
    X: Floats,
    y: Labels,
    weights: Weights,
    points: Floats,
    left_out: bool,
    bins: int,
    offset: float,
    out: Labels,
) -> None:
    n = X.shape[1]
    counts, odds = np.empty((2, bins)), np.empty(bins)
    wanted, scores = np.empty(points.shape[1], np.int64), np.empty(points.shape[1])
    for t in range(len(X)):
        for r in range(weights.shape[1]):
            n0 = n1 = 0.0
            for i in range(n):
                n0 += weights[t, r, i] * (1 - y[t, i])
                n1 += weights[t, r, i] * y[t, i]
            count = list_wanted(weights, t, r, left_out, wanted)
            scores.fill(log_odds(n0, n1, offset) if n0 and n1 else n1 - n0)
            for a in range(X.shape[2] if n0 and n1 else 0):
                low, span = _range(X, weights, t, r, a)
                if span == 0:
                    continue
                counts.fill(1)
                for i in range(n):
                    counts[y[t, i], _bin(X[t, i, a], low, span, bins)] += weights[t, r, i]
                for b in range(bins):
                    odds[b] = math.log(counts[1, b] * (n0 + bins) / (counts[0, b] * (n1 + bins)))
                for w in range(count):
                    scores[w] += odds[_bin(points[t, wanted[w], a], low, span, bins)]
            for w in range(count):
                # A tie's logarithms cancel only to rounding.
                out[t, r, wanted[w]] = scores[w] > 1e-12


@inlined
def _range(X: Floats, weights: Weights, t: int, r: int, a: int) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for i in range(X.shape[1]):
        low = min(low, X[t, i, a] if weights[t, r, i] else low)
        high = max(high, X[t, i, a] if weights[t, r, i] else high)
    return low, high - low


@inlined
def _bin(value: float, low: float, span: float, bins: int) -> int:
    return int(min(max(bins * (value - low) / span, 0.0), bins - 1.0))


@kernel
def neighbours(
    X: Floats,
    y: Labels,
    weights: Weights,
    points: Floats,
    left_out: bool,
    scaled: bool,
    out: Labels,
) -> None:
    """The majority of the three nearest, a repeated point counting as often as it is repeated."""
    n, d = X.shape[1:]
    train, labels = np.empty((d, 3 * n)), np.empty(3 * n, np.int16)
    distances, precision = np.empty(3 * n), np.ones(d)
    wanted = np.empty(points.shape[1], np.int64)
    for t in range(len(X)):
        for r in range(weights.shape[1]):
            size = 0
            for i in range(n):
                for _ in range(min(weights[t, r, i], 3)):
                    for a in range(d):
                        train[a, size] = X[t, i, a]
                    labels[size] = y[t, i]
                    size += 1
            for a in range(d if scaled else 0):
                precision[a] = _precision(X, weights, t, r, a)
            for w in range(list_wanted(weights, t, r, left_out, wanted)):
                distances[:size].fill(0)
                for a in range(d):
                    value, scale = points[t, wanted[w], a], precision[a]
                    for i in range(size):
                        distances[i] += (train[a, i] - value) ** 2 * scale
                out[t, r, wanted[w]] = _vote(distances, labels, size)


@inlined
def _precision(X: Floats, weights: Weights, t: int, r: int, a: int) -> float:
    """One over a feature's variance in a training set; 0 if it is constant there."""
    low, span = _range(X, weights, t, r, a)
    size = total = squares = 0.0
    for i in range(X.shape[1]):
        size += weights[t, r, i]
        total += weights[t, r, i] * (X[t, i, a] - low)
        squares += weights[t, r, i] * (X[t, i, a] - low) ** 2
    return size / (squares - total * total / size) if span else 0.0


@inlined
def _vote(distances: Floats, labels: Labels, size: int) -> bool:
    first = second = third = math.inf
    vote1 = vote2 = vote3 = 0
    for i in range(size):
        distance = distances[i]
        if distance < third:
            third, vote3 = distance, 2 * labels[i] - 1
            if distance < second:
                second, third, vote2, vote3 = third, second, vote3, vote2
                if distance < first:
                    first, second, vote1, vote2 = second, first, vote2, vote1
    return vote1 + vote2 + vote3 > 0
