"""How long computations report progress, get cancelled and find their threads.

The monitor travels in a context variable, so that no public signature has to carry it.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from demur.method.search.problems import Problem
from demur.method.search.shards import Shard, ShardResult


class Monitor:
    """Reports nothing and works in this process. Subclass it to do otherwise."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or usable_cpus()

    def progress(self, stage: str, done: int, total: int) -> None:
        """Called often, on the thread that started the work. Raise to cancel."""

    def run_shards(self, problem: Problem, shards: Sequence[Shard]) -> Iterable[ShardResult]:
        """One result for each shard of an exhaustive search, in any order."""
        from demur.method.search.exhaustive import score_shard  # Loads Numba.

        return (score_shard(problem, shard, self.threads) for shard in shards)


_current: ContextVar[Monitor | None] = ContextVar("monitor", default=None)


def current_monitor() -> Monitor:
    return _current.get() or Monitor()


@contextmanager
def monitored(monitor: Monitor) -> Iterator[None]:
    """Put the work done in this block, on this thread, under `monitor`."""
    token = _current.set(monitor)
    try:
        yield
    finally:
        _current.reset(token)


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
