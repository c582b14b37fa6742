"""The search that scores every subset: shard by shard, each shared among threads."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from demur.method.monitor import Monitor
from demur.method.search.block_kernels import BLOCK, block_accuracy, block_classes, block_cuts
from demur.method.search.keep_best import Keeper, distribution, merge
from demur.method.search.lanes import LANES
from demur.method.search.problems import Problem
from demur.method.search.result import Evaluations, SearchResult, evaluations_of
from demur.method.search.shards import Shard, ShardResult, plan_shards
from demur.method.search.tables import CutTable, Table
from demur.method.search.threads import in_threads, share


def exhaustive(problem: Problem, keep_best: bool, monitor: Monitor, stage: str) -> SearchResult:
    results = _shard_results(problem, keep_best, monitor, stage)
    evaluated = (1 << problem.n_features) - 1
    if keep_best:
        kept = next(results)
        for result in results:
            kept = merge(Shard(0, evaluated + 1, keep_best), [kept, result])
        evaluations = _evaluations(problem, kept.numbers, kept.totals, kept.counts)
        scores = distribution(kept.histogram, problem.table.scale)
        return SearchResult("exhaustive", evaluations, evaluated, scores, kept.ties)

    parts = sorted(results, key=lambda result: result.shard.start)
    totals, counts = parts[0].totals, parts[0].counts
    if len(parts) > 1:
        totals = np.concatenate([part.totals for part in parts])
        counts = np.concatenate([part.counts for part in parts], axis=1)
    evaluations = _evaluations(problem, np.arange(1, evaluated + 1), totals[1:], counts[:, 1:])
    return SearchResult("exhaustive", evaluations, evaluated)


def score_shard(problem: Problem, shard: Shard, threads: int = 1) -> ShardResult:
    """Score one shard. The result depends on the problem and the shard alone."""
    table, length = problem.table, len(shard)
    parts = share(shard.start, shard.stop, LANES, threads, length * problem.subset_work)

    def keep_the_best(part: range) -> ShardResult:
        keeper = Keeper(problem.n_features, table.scale)
        totals, counts = _room_for(BLOCK)
        for block in _blocks(part):
            _score_block(table, block, totals, counts)
            keeper.sift(block, totals, counts)
        return keeper.result(shard)

    if shard.keep_best:
        return merge(shard, in_threads(keep_the_best, parts))

    totals, counts = _room_for(max(length, LANES))

    def keep_all(part: range) -> None:
        for block in _blocks(part):
            at = block.start - shard.start
            _score_block(table, block, totals[at:], counts[:, at:])

    in_threads(keep_all, parts)
    nothing = np.empty(0, np.int64)
    return ShardResult(shard, totals[:length], counts[:, :length], nothing, nothing, nothing)


def _shard_results(
    problem: Problem, keep_best: bool, monitor: Monitor, stage: str
) -> Iterator[ShardResult]:
    shards = plan_shards(problem, keep_best)
    awaited, total, done = set(shards), shards[-1].stop - 1, -1
    monitor.progress(stage, 0, total)
    for result in monitor.run_shards(problem, shards):
        if result.shard not in awaited:
            raise RuntimeError(f"{result.shard} was not asked for, or came twice.")
        awaited.remove(result.shard)
        done += len(result.shard)
        monitor.progress(stage, done, total)
        yield result
    if awaited:
        raise RuntimeError(f"{len(awaited)} of {len(shards)} shards gave no result.")


def _blocks(part: range) -> Iterator[range]:
    for edge in range(part.start - part.start % BLOCK, part.stop, BLOCK):
        yield range(max(edge, part.start), min(edge + BLOCK, part.stop))


def _room_for(n_subsets: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    return np.empty(n_subsets, np.int64), np.empty((2, n_subsets), np.int32)


def _score_block(
    table: Table, block: range, totals: NDArray[np.int64], counts: NDArray[np.int32]
) -> None:
    """Fill the start of `totals` and `counts`, in whole lines, for subsets within one block."""
    length = max(len(block), LANES)
    totals[:length], counts[:, :length] = 0, 0
    lines = totals[:length].reshape(-1, LANES)
    first, second = (count[:length].reshape(-1, LANES) for count in counts)
    if isinstance(table, CutTable):
        rows = table.terms, table.cuts, table.units, table.kinds, table.order
        block_cuts(*rows, block.start, lines, (first, second))
    elif table.plain:
        block_accuracy(table.terms, table.priors, table.truth, block.start, first)
        lines[:] = first
    else:
        classes = table.terms, table.priors, table.truth, table.groups, table.payoffs
        block_classes(*classes, block.start, lines, first)


def _evaluations(
    problem: Problem,
    numbers: NDArray[np.int64],
    totals: NDArray[np.int64],
    counts: NDArray[np.int32],
) -> Evaluations:
    n_bytes = -(-problem.n_features // 8)
    width = 1 << (n_bytes - 1).bit_length()
    as_bytes = numbers.astype(f"<u{width}").view(np.uint8).reshape(-1, width)
    subsets = np.ascontiguousarray(as_bytes[:, :n_bytes])
    sizes = np.bitwise_count(numbers).astype(np.int32)
    return evaluations_of(problem, subsets, sizes, totals, counts)
