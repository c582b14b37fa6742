"""Random problems, and comparisons of results."""

import dataclasses

import numpy as np
import pytest

from demur.method.search.problems import ClassifierProblem, GateProblem
from tests.search import twins


def gate_problem(n_features, n_rows, *, seed=0, spread=300, refined=False):
    random = np.random.default_rng(seed)
    wrong = random.random(n_rows) < 0.4
    terms = random.integers(-spread, spread + 1, (n_features, n_rows))
    cuts = random.integers(-spread, spread + 1, n_rows)
    cuts[::11] = random.choice([-(2**31), 2**31 - 1], len(cuts[::11]))
    gains = random.integers(-20, 21, n_rows) / 20 if refined else np.where(wrong, 0.85, 0.35 - 1)
    return GateProblem(terms, cuts, wrong, gains)


def classifier_problem(
    n_features, n_rows, n_classes, *, seed=0, spread=600, costs=False, weights=False
):
    random = np.random.default_rng(seed)
    truth = random.integers(n_classes, size=n_rows)
    terms = -random.integers(spread + 1, size=(n_features, n_rows, n_classes))
    terms[::2, np.arange(n_rows), truth] //= 2
    priors = -random.integers(spread + 1, size=(n_rows, n_classes))
    priors[::7, 0] = -(2**29)
    truth[5::13] = random.choice([-1, n_classes], len(truth[5::13]))
    return ClassifierProblem(
        terms,
        priors,
        truth,
        random.integers(30, size=(n_classes, n_classes)) / 10 if costs else None,
        random.integers(1, 5, n_rows) / 3 if weights else None,
    )


def assert_matches_twin(problem, result, at_most=300):
    """Counts are equal, and scores tie and rank exactly as the twin's fractions do."""
    table = result.evaluations
    sample = np.random.default_rng(0).permutation(len(table))[:at_most]
    pairs = set()
    for index in {0, len(table) - 1, result.winner, *sample.tolist()}:
        features = table.features(index)
        counts, score = twins.evaluate(problem, features)
        assert (table.tp[index], table.fn[index], table.fp[index], table.tn[index]) == counts
        assert table.size[index] == len(features) > 0
        assert table.score[index] == pytest.approx(float(score), abs=1e-12)
        pairs.add((score, table.score[index]))
    assert len(pairs) == len({exact for exact, _ in pairs}) == len({fast for _, fast in pairs})


def assert_same(one, other):
    np.testing.assert_equal(dataclasses.asdict(one), dataclasses.asdict(other))
