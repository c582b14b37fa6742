"""An exhaustive search in pieces that any host can score, store and resume from.

Subset number s holds feature f when bit f of s is set.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from demur.method.search.problems import Arrays, Problem

SHARD_WORK = 2**34
"""Comparisons in a shard: a second or two of one core."""

MIN_SHARD_SUBSETS = 2**14
"""Each shard tabulates every row anew, which would dominate a shorter one."""


@dataclass(frozen=True)
class Shard:
    """The subsets numbered from `start` up to, but not including, `stop`."""

    start: int
    stop: int
    keep_best: bool

    def __len__(self) -> int:
        return self.stop - self.start

    def later(self, places: int) -> "Shard":
        step = places * len(self)
        return Shard(self.start + step, self.stop + step, self.keep_best)


@dataclass(frozen=True, eq=False)
class ShardResult:
    """The totals and the two counts (`counts[2, n]`) of the subsets that a shard keeps.

    Normally that is all of them, in order, and the last three arrays are empty. With `keep_best`,
    `numbers` names those kept, `ties[size]` counts the subsets that reach the best total of that
    size, and `histogram` counts all subsets by total.
    """

    shard: Shard
    totals: NDArray[np.int64]
    counts: NDArray[np.int32]
    numbers: NDArray[np.int64]
    ties: NDArray[np.int64]
    histogram: NDArray[np.int64]

    def to_arrays(self) -> Arrays:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        shard = [self.shard.start, self.shard.stop, self.shard.keep_best]
        return arrays | {"shard": np.array(shard, dtype=np.int64)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        start, stop, keep_best = arrays["shard"].tolist()
        rest = {name: arrays[name] for name in arrays if name != "shard"}
        return cls(Shard(start, stop, bool(keep_best)), **rest)


def plan_shards(problem: Problem, keep_best: bool) -> list[Shard]:
    """Equal shards that cover every subset. They depend on the problem's shape alone."""
    n_subsets = 1 << problem.n_features
    affordable = max(SHARD_WORK // problem.subset_work, MIN_SHARD_SUBSETS)
    length = min(1 << (affordable.bit_length() - 1), n_subsets)
    return [Shard(start, start + length, keep_best) for start in range(0, n_subsets, length)]
