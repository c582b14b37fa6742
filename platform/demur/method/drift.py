"""How far a column's recent values have moved from those of a run's rows.

The measure is the total variation distance over a few bins: the share of cases that would have to
change bins for the two to agree. A shift is clear if it is large, and if a G-test of the two
samples rules out chance, with room for every column and for thousands of looks.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from demur.method.arrays import Floats, Integers
from demur.values import Spellings
from demur.wording import quoted

LARGE_SHIFT = 0.1

_BINS = 10
_MOST_CATEGORIES = 20
_FEWEST_ROWS = 5
"""Rarer categories share one bin, so that none stands for a single row."""
_FALSE_ALARMS = 0.01
_LOOKS = 1000


class Shift(NamedTuple):
    distance: float
    chance: float
    """The G-test's p-value."""
    summary: str
    start: int
    """The position of the case with which the shift most likely began."""

    def is_clear(self, columns: int, strictness: float = 1.0) -> bool:
        level = (_FALSE_ALARMS / _LOOKS / columns) ** strictness
        return self.distance >= LARGE_SHIFT * (1 + strictness) / 2 and self.chance < level


@dataclass(frozen=True)
class Histogram:
    """A column's shares by bin. The last bin holds the missing values.

    Numbers are cut at `edges`. Otherwise each of the `categories` has a bin, and all others one.
    """

    edges: list[float] | None
    categories: list[str]
    shares: list[float]
    rows: float
    """How many independent rows of equal weight the shares are worth."""

    @classmethod
    def of(cls, cells: "pd.Series[float] | pd.Series[str]", weights: Floats, rows: float) -> Self:
        if pd.api.types.is_numeric_dtype(cells):
            empty = cls(_edges(np.asarray(cells, np.float64)), [], [], rows)
        else:
            counts = cells.value_counts()[:_MOST_CATEGORIES]
            empty = cls(None, sorted(map(str, counts.index[counts >= _FEWEST_ROWS])), [], rows)
        shares = np.bincount(empty._bins(cells), weights, empty._size) / weights.sum()
        return cls(empty.edges, empty.categories, shares.tolist(), rows)

    def shift(self, cells: "pd.Series[float] | pd.Series[str]") -> Shift:
        """Of these values, oldest first."""
        bins, before = self._bins(cells), np.array(self.shares)
        now = np.bincount(bins, minlength=self._size) / len(bins)
        counts = np.array([before * self.rows, now * len(bins)])
        counts = counts[:, counts.any(axis=0)]
        due = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        evidence = max(2 * xlogy(counts, counts / due).sum(), 0)
        ratios = np.log((now + 1e-3) / (before + 1e-3))[bins]
        return Shift(
            distance=float(np.abs(now - before).sum() / 2),
            chance=float(chdtrc(max(counts.shape[1] - 1, 1), evidence)),
            summary=self._largest_change(before, now),
            start=_change_point(ratios),
        )

    @property
    def _size(self) -> int:
        return len(self.categories if self.edges is None else self.edges) + 2

    def _bins(self, cells: "pd.Series[float] | pd.Series[str]") -> Integers:
        if self.edges is None:
            spelt = Spellings(self.categories).respell(cells.astype("str"))
            bins = pd.Index(self.categories).get_indexer(pd.Index(spelt)) % (self._size - 1)
        else:
            bins = np.searchsorted(self.edges, cells.to_numpy(np.float64), side="right")
        return np.where(cells.isna(), self._size - 1, bins)

    def _largest_change(self, before: Floats, now: Floats) -> str:
        sets = {"Missing values": slice(-1, None)}
        if self.edges is None:
            sets["Rare or new values"] = slice(-2, -1)
            for place, name in enumerate(self.categories):
                sets[f"Cases with {quoted(name)}"] = slice(place, place + 1)
        for place, edge in enumerate(edges := self.edges or []):
            # An edge just above a common value is shown as that value.
            below = float(np.nextafter(edge, -np.inf))
            words = f"above {below:z.4g}" if below in edges else f"of {edge:z.4g} or more"
            sets[f"Values {words}"] = slice(place + 1, -1)
        name, which = max(sets.items(), key=lambda pair: abs((now - before)[pair[1]].sum()))
        return f"{name} went from {before[which].sum():.0%} to {now[which].sum():.0%} of cases."


def _edges(values: Floats) -> list[float]:
    """Deciles. A value that many rows share gets a bin of its own."""
    if not len(values := values[np.isfinite(values)]):
        return []
    deciles = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS))
    common = [edge for edge in deciles if np.mean(values == edge) >= 0.5 / _BINS]
    return list(map(float, np.union1d(deciles, np.nextafter(common, np.inf))))


def _change_point(ratios: Floats) -> int:
    """Where the log-likelihood ratios begin to be high, or 0 if they are so throughout."""
    later = np.arange(len(ratios), 0, -1)
    return int((np.cumsum(ratios[::-1])[::-1] / np.sqrt(later)).argmax())
