"""What a member of the blend is fitted to, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import Predictor
from demur.method.folds import each_fold
from demur.method.monitor import current_monitor

STAGE = "Fitting the classifier"


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows as a member reads them. Classes and folds count from 0, and a weight counts rows."""

    columns: Floats
    actual: Integers
    weights: Floats
    folds: Integers
    n_classes: int
    seed: int
    name: str = "a model"
    """The member's name, for its reports of progress."""

    def __len__(self) -> int:
        return len(self.actual)

    def take(self, rows: np.ndarray) -> Self:
        names = ("columns", "actual", "weights", "folds")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def without_each_fold(self) -> Iterator[Self]:
        for done, held in enumerate(each_fold(self.folds)):
            self.progress(done, int(self.folds.max()) + 1)
            yield self.take(~held)

    def progress(self, done: int, total: int) -> None:
        current_monitor().progress(f"{STAGE}: {self.name}", done, total)


class CrossFitted(NamedTuple):
    by_fold: list[Callable[[Floats], Floats]]
    """For each fold, the probabilities of a fit to the other folds."""
    refit: Callable[[], Predictor]
    """Fits to all the rows. It is called only if the blend keeps the member."""


def fold_by_fold(fit: Callable[[Sample], Predictor]) -> Callable[[Sample], CrossFitted]:
    """Cross-fit a member whose folds have no work in common."""

    def cross_fit(sample: Sample) -> CrossFitted:
        by_fold = [fit(others).proba for others in sample.without_each_fold()]
        return CrossFitted(list(by_fold), lambda: fit(sample))

    return cross_fit


def thinning(actual: Integers, folds: Integers, most: int, seed: int) -> tuple[Integers, Floats]:
    """About `most` of the rows, and how many rows each stands for.

    Every class is drawn from in every fold, and a rare class keeps more than its share.
    """
    if len(actual) <= most:
        return np.arange(len(actual)), np.ones(len(actual))
    cells = np.unique(actual * (folds.max() + 1) + folds, return_inverse=True)[1]
    sizes = np.bincount(cells)
    wanted = most * np.maximum(sizes / len(actual), 0.25 / len(sizes))
    quotas = np.minimum(sizes, np.ceil(wanted).astype(np.int64))
    order = np.lexsort((np.random.default_rng(seed).random(len(cells)), cells))
    ranks = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rows = np.sort(order[ranks < np.repeat(quotas, sizes)])
    return rows, (sizes / quotas)[cells[rows]]
