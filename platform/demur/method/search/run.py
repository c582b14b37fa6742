import numpy as np

from demur.method.monitor import current_monitor
from demur.method.search.archive import Archive
from demur.method.search.exhaustive import exhaustive
from demur.method.search.heuristics import HEURISTICS
from demur.method.search.plan import Strategy, check_size, resolve
from demur.method.search.problems import Problem
from demur.method.search.result import SearchResult


def search(
    problem: Problem, strategy: Strategy = "auto", *, keep_best: bool = False, random_state: int = 0
) -> SearchResult:
    """Look for the best non-empty subset of the problem's features, under the current monitor.

    `keep_best` matters to the exhaustive search only; the others score few enough to keep all.
    """
    most = check_size(problem.n_features, strategy, keep_best)
    strategy = resolve(strategy, problem.n_features)
    monitor = current_monitor()
    stage = "Searching metafeatures" if problem.level == "gate" else "Searching features"
    if strategy == "exhaustive":
        return exhaustive(problem, keep_best, monitor, stage)
    archive = Archive(problem, monitor.threads, lambda done: monitor.progress(stage, done, most))
    HEURISTICS[strategy](archive, np.random.default_rng(random_state))
    monitor.progress(stage, most, most)
    return SearchResult(strategy, archive.evaluations(), len(archive))
