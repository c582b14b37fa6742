"""A sample of a table's columns, as numbers and as classes, to judge what each column holds."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.outputs.scales import TOLERANCE
from demur.outputs.shape import Floats
from demur.values import as_text

Texts = NDArray[np.object_]

Verdict = Literal["yes", "maybe", "no"]
"""Whether some columns are a model's outputs. The user is told of those that may be."""

_ROWS = 10_000
_ROUNDING = 0.005
_FEW_VALUES = 12
CLEAR = 3.5
"""By how many standard errors a column must beat chance to count as telling something."""


class Survey:
    """`column` gives the whole of a named column, as numbers if it holds nothing else."""

    def __init__(self, names: Iterable[str], column: Callable[[str], pd.Series], rows: int) -> None:
        self.names, self.column = list(names), cache(column)
        self.rows = np.sort(np.random.default_rng(0).choice(rows, min(rows, _ROWS), replace=False))
        self.numbers, self.classes = cache(self._numbers), cache(self._classes)
        self.values = cache(self._values)

    def numeric(self) -> list[str]:
        return [name for name in self.names if self.numbers(name) is not None]

    def matrix(self, names: Iterable[str]) -> Floats:
        return np.column_stack(list(map(self.values, names)))

    def cells(self, name: str) -> pd.Series:
        cells = self.column(name).iloc[self.rows]
        return cells.map(as_text, na_action="ignore") if cells.dtype == object else cells

    def is_share(self, name: str) -> bool:
        """Whether the column holds numbers from 0 to 1, and not only those two."""
        if (numbers := self.numbers(name)) is None:
            return False
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        return bool(low >= 0 and high <= 1 + TOLERANCE and (numbers > np.floor(numbers)).any())

    def as_probabilities(self, name: str) -> Floats | None:
        """The column's values, if they could be probabilities or percentages."""
        if self.is_share(name):
            return self.values(name)
        numbers = self.numbers(name)
        if numbers is None or not 0 <= np.nanmin(numbers) <= np.nanmax(numbers) <= 100:
            return None
        return numbers / 100 if len(np.unique(numbers)) > _FEW_VALUES else None

    def could_be_confidence(self, name: str, classes: int) -> bool:
        """Whether the column could be the probability of the likeliest of so many classes."""
        values = self.as_probabilities(name)
        return values is not None and bool(np.nanmin(values) >= 1 / classes - _ROUNDING)

    def is_confidence(self, name: str, classes: int, right: NDArray[np.bool_]) -> bool:
        """Whether it also forecasts which answers are right, as a model's confidence does."""
        values = self.as_probabilities(name)
        if values is None or not self.could_be_confidence(name, classes):
            return False
        return ranking(values, right)[1] > CLEAR and skill(values, right) > 0

    def distinct(self, name: str) -> list[str]:
        """Every value of the whole column, as text."""
        return sorted(set(map(as_text, self.column(name).dropna().unique())))

    def _values(self, name: str) -> Floats:
        return np.asarray(self.cells(name).to_numpy(float, na_value=np.nan))

    def _numbers(self, name: str) -> Floats | None:
        if self.column(name).dtype.kind not in "fiu":
            return None
        return None if np.isnan(numbers := self.values(name)).all() else numbers

    def _classes(self, name: str) -> Texts | None:
        """The cells as text, unless they are fractions, or too varied to be classes."""
        numbers = self.numbers(name)
        if numbers is not None and (numbers > np.floor(numbers)).any():
            return None
        codes, seen = pd.factorize(self.cells(name))
        if not 0 < len(seen) <= max(len(codes) // 2, _FEW_VALUES):
            return None
        return np.array([*map(as_text, seen), ""], dtype=object)[codes]


def lead_over_chance(answers: Texts, labels: Texts) -> float:
    """By how many standard errors the answers agree with the labels more than shuffled ones do."""
    shares = [pd.Series(each).value_counts(normalize=True) for each in (answers, labels)]
    chance = float((shares[0] * shares[1]).sum())
    error = np.sqrt(chance * (1 - chance) / len(labels))
    return float(((answers == labels).mean() - chance) / error) if error else 0.0


def ranking(scores: Floats, positive: NDArray[np.bool_]) -> tuple[float, float]:
    """The area under the ROC curve, and by how many standard errors it is above a half."""
    known = ~np.isnan(scores)
    scores, positive = scores[known], positive[known]
    if not (pairs := int(positive.sum()) * int((~positive).sum())):
        return 0.5, 0.0
    ranks = pd.Series(scores).rank().to_numpy()[positive]
    area = float(ranks.sum() - len(ranks) * (len(ranks) + 1) / 2) / pairs
    return area, (area - 0.5) / float(np.sqrt((len(scores) + 1) / (12 * pairs)))


def is_cut_of(scores: Floats, above: NDArray[np.bool_]) -> bool:
    """Whether a cut on the scores gives these flags, or their opposite, on nearly every row."""
    area, lead = ranking(scores, above)
    if abs(lead) <= CLEAR:
        return False
    low, high = (scores[~above], scores[above]) if area > 0.5 else (scores[above], scores[~above])
    # Rounded scores tie at the cut, which lowers the area.
    return max(area, 1 - area) >= 0.995 or bool(np.nanmax(low) <= np.nanmin(high))


def follows_from(groups: Texts, cells: Texts) -> bool:
    """Whether all rows of a group have the same cell."""
    return bool(pd.Series(cells).groupby(groups).nunique().max() == 1)


def skill(probabilities: Floats, happened: NDArray[np.bool_]) -> float:
    """The Brier skill score: 1 for a perfect forecast, and 0 for always giving the base rate."""
    return 1 - float(np.nanmean((probabilities - happened) ** 2)) / float(happened.var() or 1e-9)
