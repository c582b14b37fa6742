"""A mean over several splits of one table, with an interval that allows for their overlap."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from demur.method.intervals import NESTED_WIDENING, TAILS, Interval
from demur.method.splits import Rows

BySplit = Mapping[int, NDArray[np.floating]]
"""A figure for each held-out row, by the seed of its split."""


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """`units` number the independent things, alike in every split: rows, groups or times."""

    units: Rows
    weights: NDArray[np.floating] | None
    training_rows: int


@dataclass(frozen=True, eq=False)
class RepeatedSplits:
    splits: Mapping[int, HeldOutRows]
    nested: bool = False

    def mean(self, figures: BySplit, comparisons: int = 1) -> Interval:
        """The mean of the splits' means. The interval holds for so many `comparisons` at once.

        Its variance is the larger of two. One counts each unit once, however many splits held it
        out. The other is Nadeau and Bengio's (2003), from the spread between the splits.
        """
        held = [self.splits[seed] for seed in figures]
        shares = [_shares(each) / len(held) for each in held]
        means = np.array([w @ v * len(held) for w, v in zip(shares, figures.values(), strict=True)])
        mean, units = float(means.mean()), np.concatenate([each.units for each in held])
        if (count := np.count_nonzero(np.bincount(units))) < 2:
            return Interval(mean, None, None)
        pulls = np.concatenate(shares) * (np.concatenate(list(figures.values())) - mean)
        # Half a case each way, as in a run's intervals, so that rows that agree prove nothing.
        unseen = 1 / max(int(count), len(held[0].units)) ** 2
        variance = np.square(np.bincount(units, pulls)).sum() * count / (count - 1) + unseen
        if self.nested or not all(np.array_equal(held[0].units, each.units) for each in held):
            # Each split's rows have trained the others' models.
            variance *= NESTED_WIDENING**2
        if len(held) > 1:
            overlap = len(held[0].units) / held[0].training_rows
            variance = max(variance, means.var(ddof=1) * (1 / len(held) + overlap))
        reach = float(stdtrit(count - 1, 1 - TAILS[0] / comparisons) * np.sqrt(variance))
        return Interval(mean, mean - reach, mean + reach).within(-1, 1)

    def difference(self, first: BySplit, second: BySplit, comparisons: int = 1) -> Interval | None:
        """Paired by row, on the splits that both have, if any."""
        both = {seed: first[seed] - second[seed] for seed in first if seed in second}
        return self.mean(both, comparisons) if both else None


def _shares(held: HeldOutRows) -> NDArray[np.floating]:
    weights = np.ones(len(held.units)) if held.weights is None else held.weights
    return np.asarray(weights / weights.sum())


def pairs(count: int) -> int:
    """How many comparisons can be made among so many things."""
    return max(count * (count - 1) // 2, 1)
