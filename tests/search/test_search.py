"""Every search gives its twin's answers, however the work is divided."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from demur.errors import LimitError
from demur.method.monitor import Monitor, monitored
from demur.method.search.block_kernels import MAX_CLASSES
from demur.method.search.exhaustive import score_shard
from demur.method.search.keep_best import MAX_TIES
from demur.method.search.plan import STRATEGIES, check_size
from demur.method.search.problems import ClassifierProblem, GateProblem, problem_from_arrays
from demur.method.search.run import search
from demur.method.search.shards import ShardResult
from tests.search import twins
from tests.search.examples import assert_matches_twin, assert_same, classifier_problem, gate_problem

PROBLEMS = {
    "generic": lambda n: gate_problem(n, 150, spread=2047),
    "refined": lambda n: gate_problem(n, 150, spread=2, refined=True),
    "two classes": lambda n: classifier_problem(n, 99, 2, spread=4095),
    "two classes, costs": lambda n: classifier_problem(
        n, 99, 2, spread=2, costs=True, weights=True
    ),
    "five classes": lambda n: classifier_problem(n, 60, 5, spread=4095),
    "costs": lambda n: classifier_problem(n, 60, 4, spread=2, costs=True, weights=True),
}


class Elsewhere(Monitor):
    """Scores shards from stored arrays, last first, as a queue might."""

    def run_shards(self, problem, shards):
        copy = problem_from_arrays(problem.to_arrays())
        assert copy.digest == problem.digest
        assert len(shards) > 1
        for shard in reversed(shards):
            yield ShardResult.from_arrays(score_shard(copy, shard, 3).to_arrays())


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize("strategy", STRATEGIES[1:])
@pytest.mark.parametrize("n_features", [1, 7, 18])
def test_equals_the_twin(kind, strategy, n_features):
    problem = PROBLEMS[kind](n_features)
    result = search(problem, strategy)
    assert_matches_twin(problem, result, 130)
    assert result.evaluated == len(result.evaluations) <= check_size(n_features, strategy)


@pytest.mark.parametrize("kind", PROBLEMS)
def test_the_winner_is_the_smallest_then_first_of_the_best(kind):
    problem, subsets = PROBLEMS[kind](7), twins.every_subset(7)
    best = max(subsets, key=lambda subset: (twins.evaluate(problem, subset)[1], -len(subset)))
    assert search(problem).features == best


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize("keep_best", [False, True])
def test_threads_and_shards_change_nothing(kind, keep_best, monkeypatch):
    problem = PROBLEMS[kind](17)
    with monitored(Monitor(1)):
        alone = search(problem, "exhaustive", keep_best=keep_best)
    with monitored(Monitor(3)):
        assert_same(alone, search(problem, "exhaustive", keep_best=keep_best))
    monkeypatch.setattr("demur.method.search.shards.SHARD_WORK", 2**21)
    with monitored(Elsewhere()):
        assert_same(alone, search(problem, "exhaustive", keep_best=keep_best))


@pytest.mark.parametrize("n_rows", [2, 90])
def test_keeping_the_best_agrees_with_keeping_all(n_rows):
    problem = gate_problem(17, n_rows)
    full, kept = search(problem, "exhaustive"), search(problem, "exhaustive", keep_best=True)
    assert kept.features == full.features
    best = [(entry.score, entry.ties) for entry in full.best_by_size]
    assert [(entry.score, entry.ties) for entry in kept.best_by_size] == best
    assert len(kept.evaluations) == sum(min(ties, MAX_TIES) for _, ties in best)
    scores, counts = np.unique(full.evaluations.score, return_counts=True)
    np.testing.assert_equal((kept.distribution.low, kept.distribution.count), (scores, counts))


def test_gains_that_cancel_tie_exactly():
    wrong = np.arange(30) < 13
    terms = np.array([np.zeros(30), np.ones(30)])
    problem = GateProblem(terms, np.zeros(30), wrong, np.where(wrong, 0.85, 0.35 - 1) * 1.2345678)
    assert search(problem).evaluations.score.tolist() == [0, 0, 0]


@pytest.mark.parametrize("strategy", ["exhaustive", "hybrid"])
def test_counts_pass_int16_from_several_threads_at_once(strategy):
    terms = np.tile([[1], [-1], [2]], 70_000)
    problem = GateProblem(terms, np.zeros(70_000), np.ones(70_000), np.ones(70_000))
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(search, [problem] * 3, [strategy] * 3):
            assert_matches_twin(problem, result)


@pytest.mark.parametrize("strategy", ["auto", "greedy-forward"])
def test_800_features(strategy):
    problem = classifier_problem(800, 40, 3, spread=4095)
    assert_matches_twin(problem, search(problem, strategy), 50)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_monitor_cancels_by_raising(strategy):
    class Cancel(Monitor):
        def progress(self, stage, done, total):
            if done:
                raise InterruptedError

    with monitored(Cancel()), pytest.raises(InterruptedError):
        search(gate_problem(9, 20), strategy)


@pytest.mark.parametrize(
    ("n_features", "keep_best", "way_out"),
    [(57, True, "hybrid"), (70, True, "hybrid"), (23, False, "keep the best")],
)
def test_too_large_a_search_is_refused(n_features, keep_best, way_out):
    with pytest.raises(LimitError, match=way_out):
        check_size(n_features, "exhaustive", keep_best, 2**32)


def test_more_classes_than_the_kernel_can_number_are_refused():
    def problem(n_classes):
        return ClassifierProblem(np.zeros((2, 1, n_classes)), np.zeros((1, n_classes)), np.zeros(1))

    assert problem(MAX_CLASSES).n_rows == 1
    with pytest.raises(LimitError, match="32,769 classes"):
        problem(MAX_CLASSES + 1)
