from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from demur.method.search.plan import Strategy
from demur.method.search.problems import GateProblem, Level, Problem
from demur.method.state import State


@dataclass(frozen=True, eq=False)
class Evaluations:
    """Scored subsets, one array for each column, in rising order of subset number.

    `subsets[n, ceil(F / 8)]` holds feature f in bit f % 8 of byte f // 8. The counts are of rows,
    unweighted. For a classifier, `tp` is the right rows, `fp` the wrong ones, and the others are 0.
    """

    subsets: NDArray[np.uint8]
    size: NDArray[np.int32]
    tp: NDArray[np.int32]
    fn: NDArray[np.int32]
    fp: NDArray[np.int32]
    tn: NDArray[np.int32]
    score: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.score)

    def features(self, index: int) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.unpackbits(self.subsets[index], bitorder="little")).tolist())


@dataclass(frozen=True)
class BestOfSize:
    """The best score among subsets of one size: the first to reach it, and how many do."""

    size: int
    score: float
    index: int
    ties: int


@dataclass(frozen=True, eq=False)
class Distribution:
    """`count[i]` subsets scored from `low[i]` to `high[i]`, both included. No range is empty."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    count: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class SearchResult:
    """`evaluated` distinct subsets were scored, and `evaluations` holds those that were kept.

    That is all of them, unless the search kept only the best. It then has a `distribution`, and
    `ties[size]` counts the best subsets of that size, kept or not.
    """

    strategy: Strategy
    evaluations: Evaluations
    evaluated: int
    distribution: Distribution | None = None
    ties: NDArray[np.int64] | None = None

    @property
    def keep_best(self) -> bool:
        return self.distribution is not None

    @cached_property
    def winner(self) -> int:
        """The index of the best subset: of those tied, the smallest, and then the first."""
        score = self.evaluations.score
        tied = np.flatnonzero(score == score.max())
        return int(tied[self.evaluations.size[tied].argmin()])

    @property
    def features(self) -> tuple[int, ...]:
        return self.evaluations.features(self.winner)

    @property
    def score(self) -> float:
        """The winner's score. It was used to choose, so it is no measure of performance."""
        return float(self.evaluations.score[self.winner])

    @cached_property
    def best_by_size(self) -> tuple[BestOfSize, ...]:
        size, score = self.evaluations.size, self.evaluations.score
        best = np.full(size.max() + 1, -np.inf)
        np.maximum.at(best, size, score)
        tied = np.flatnonzero(score == best[size])
        sizes, first, ties = np.unique(size[tied], return_index=True, return_counts=True)
        if self.ties is not None:
            ties = self.ties[sizes]
        columns = sizes.tolist(), best[sizes].tolist(), tied[first].tolist(), ties.tolist()
        return tuple(BestOfSize(*entry) for entry in zip(*columns, strict=True))


def evaluations_of(
    problem: Problem,
    subsets: NDArray[np.uint8],
    sizes: NDArray[np.int32],
    totals: NDArray[np.int64],
    counts: NDArray[np.int32],
) -> Evaluations:
    """Turn the kernels' totals and counts into scores and outcomes."""
    if isinstance(problem, GateProblem):
        n_wrong = int(np.count_nonzero(problem.wrong))
        fn, tn = counts
        tp, fp = problem.n_rows - n_wrong - fn, n_wrong - tn
    else:
        tp, fp = counts[0], problem.n_rows - counts[0]
        fn = tn = counts[1]
    return Evaluations(subsets, sizes, tp, fn, fp, tn, problem.table.scale.scores(totals))


@dataclass(frozen=True, eq=False)
class SearchRecord:
    """The search at one bin count.

    `features` names the subsets' bits, in order. `skipped` says why each other feature was left
    out. `chosen` marks the search whose winner was fitted.
    """

    level: Level
    features: tuple[str, ...]
    bins: int
    skipped: Mapping[str, str]
    result: SearchResult
    chosen: bool

    @property
    def selected(self) -> tuple[str, ...]:
        return tuple(self.features[position] for position in self.result.features)

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        result = state["result"]
        parts = {
            "evaluations": Evaluations(**result["evaluations"]),
            "distribution": result["distribution"] and Distribution(**result["distribution"]),
        }
        own: State = {
            "features": tuple(state["features"]),
            "result": SearchResult(**result | parts),
        }
        return cls(**state | own)
