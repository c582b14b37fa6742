"""The searches as one would write them in NumPy: float32 matrix products, in cache-sized blocks.

Threads take blocks of subsets, with BLAS held to one thread each. That is faster than threading
the products alone, since the comparisons and counts then run in parallel too.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from demur.method.search.problems import ClassifierProblem, GateProblem

SUBSETS_AT_ONCE = 256
CELLS_AT_ONCE = 2**17  # Of the product, which then stays in the second-level cache.


def gate_scores(problem: GateProblem, threads: int, n_subsets: int | None = None) -> np.ndarray:
    """The score of each subset, from the empty one on."""
    # The cut is one more feature, which every subset holds. A block's rows share one gain, and
    # are few enough to be counted in bytes.
    table = np.vstack([problem.terms, -problem.cuts], dtype=np.float32).T
    blocks = []
    for gain in np.unique(problem.gains):
        rows = table[problem.gains == gain]
        blocks += [(gain, rows[start : start + 255]) for start in range(0, len(rows), 255)]

    def score(members: np.ndarray) -> np.ndarray:
        with_cut = np.vstack([members.T, np.ones(len(members), np.float32)])
        total = np.zeros(len(members))
        for gain, block in blocks:
            total += gain * (block @ with_cut > 0).view(np.uint8).sum(axis=0, dtype=np.uint8)
        return total / problem.n_rows

    at_once = CELLS_AT_ONCE // min(256, problem.n_rows)
    return _for_subsets(score, problem.n_features, n_subsets, at_once, threads)


def accuracies(
    problem: ClassifierProblem, threads: int, n_subsets: int | None = None
) -> np.ndarray:
    """The accuracy of each subset, from the empty one on."""
    n_features, n_rows, n_classes = problem.terms.shape
    step = max(1, CELLS_AT_ONCE // SUBSETS_AT_ONCE // n_classes)
    rows = np.arange(n_rows)
    # Each class's lead over the true one, plus a half if it would win a tie. The priors are one
    # more feature, which every subset holds. A row is right if no lead is above zero.
    table = np.concatenate([problem.terms, problem.priors[None]], dtype=np.float32)
    table -= table[:, rows, problem.truth][..., None]
    table[-1] += 0.5 * (np.arange(n_classes) < problem.truth[:, None])
    blocks = [
        table[:, start : start + step].transpose(2, 1, 0).reshape(-1, n_features + 1)
        for start in range(0, n_rows, step)
    ]

    def score(members: np.ndarray) -> np.ndarray:
        with_priors = np.vstack([members.T, np.ones(len(members), np.float32)])
        right = np.zeros(len(members))
        for block in blocks:
            leads = (block @ with_priors).reshape(n_classes, -1, len(members))
            right += (leads.max(axis=0) <= 0).sum(axis=0, dtype=np.int16)
        return right / n_rows

    return _for_subsets(score, n_features, n_subsets, SUBSETS_AT_ONCE, threads)


def _for_subsets(score, n_features: int, n_subsets: int | None, at_once: int, threads: int):
    n_subsets = n_subsets or 2**n_features

    def score_from(start: int) -> np.ndarray:
        numbers = np.arange(start, min(start + at_once, n_subsets), dtype="<u8")
        bits = np.unpackbits(numbers.view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
        return score(bits[:, :n_features].astype(np.float32))

    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(score_from, range(0, n_subsets, at_once))))
