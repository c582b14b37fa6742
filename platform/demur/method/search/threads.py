from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREAD_WORK = 2**22
"""Fewer comparisons than this take less time than starting a thread for them."""


def share(start: int, stop: int, step: int, threads: int, work: int) -> list[range]:
    """Cut a range, at multiples of `step`, into a part for each thread that `work` can occupy."""
    n_steps = -(-(stop - start) // step)
    n_parts = max(1, min(threads, n_steps, work // THREAD_WORK))
    edges = [min(start + n_steps * part // n_parts * step, stop) for part in range(n_parts + 1)]
    return list(map(range, edges, edges[1:]))


def in_threads(function: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """`function` of each part, all at once. The pool is private, so any thread may call this."""
    with ThreadPoolExecutor(len(parts), thread_name_prefix="demur-search") as pool:
        others = [pool.submit(function, part) for part in parts[1:]]
        return [function(parts[0]), *(future.result() for future in others)]
