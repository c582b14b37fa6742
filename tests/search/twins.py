"""Slow, obvious twins of the search kernels. They share no code with them, and use fractions."""

from fractions import Fraction

import numpy as np


def exact(value):
    """The simple fraction that a float was meant to be."""
    return Fraction(float(value)).limit_denominator(10**6)


def weighted_sum(values):
    distinct, counts = np.unique(values, return_counts=True)
    return sum(exact(value) * int(count) for value, count in zip(distinct, counts, strict=True))


def gate(problem, features):
    rejected = problem.terms[list(features)].sum(axis=0, dtype=np.int64) > problem.cuts
    right = ~problem.wrong
    outcomes = [~rejected & right, rejected & right, ~rejected & ~right, rejected & ~right]
    score = Fraction(weighted_sum(problem.gains[rejected]), len(rejected))
    return tuple(int(outcome.sum()) for outcome in outcomes), score


def classifier(problem, features):
    sums = problem.priors + problem.terms[list(features)].sum(axis=0, dtype=np.int64)
    predicted = sums.argmax(axis=1)
    right = predicted == problem.truth
    weights = np.ones(len(right)) if problem.weights is None else problem.weights
    if problem.costs is None:
        worth = right
    else:
        known = np.isin(problem.truth, range(len(problem.costs)))
        worth = np.full(len(right), -problem.costs.max())
        worth[known] = -problem.costs[predicted[known], problem.truth[known]]
    score = weighted_sum(worth * weights) / weighted_sum(weights)
    return (int(right.sum()), 0, int((~right).sum()), 0), score


def evaluate(problem, features):
    """(tp, fn, fp, tn) and the score of one subset."""
    return (gate if problem.level == "gate" else classifier)(problem, features)


def every_subset(n_features):
    """In rising order of number."""
    return [
        tuple(f for f in range(n_features) if number >> f & 1) for number in range(1, 2**n_features)
    ]
