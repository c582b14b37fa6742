"""Groups of cases: those that share a value of a column, such as one sex or one region."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.decision import Evidence, Rule
from demur.method.features import Features, Table
from demur.method.limits.cuts import NONE_ACCEPTED
from demur.method.rejection import Rejection
from demur.values import as_text, merged
from demur.wording import listed, quoted

MOST_GROUPS = 100
_MOST_COMBINATIONS = 10_000
_DRIVER = "cut_of_its_group"


def group_columns(frame: pd.DataFrame) -> Features:
    """These columns with their groups as categories, also where the values are numbers."""
    if frame.columns.has_duplicates or not len(frame.columns):
        raise InputError("Give one or more columns to group by, each with a name of its own.")
    categories = []
    for name, column in frame.items():
        seen = column.map(as_text).unique() if column.dtype == object else column.dropna().unique()
        if len(seen) > min(MOST_GROUPS, max(len(frame) // 2, 2)):
            raise InputError(
                f"The column {quoted(str(name))} has {len(seen):,} different values in "
                f"{len(frame):,} rows, so it does not divide them into groups. Use a column with "
                f"at most {MOST_GROUPS} values that rows share, such as bands of a number."
            )
        groups = set(merged(filter(None, map(as_text, seen))).values())
        categories.append(tuple(sorted(groups, key=lambda text: (_as_number(text), text))))
    return Features(tuple(map(str, frame.columns)), tuple(categories), named=True)


def as_group_frame(by: Table, names: Sequence[str] = ()) -> pd.DataFrame:
    """What a caller gave as `by`. Columns that have no names take those of the fit."""
    if isinstance(by, pd.DataFrame):
        return by
    if np.ndim(by) not in (1, 2):
        raise InputError(f"by is {by!r:.60}; it must hold each row's group, as in X['sex'].")
    if isinstance(by, pd.Series) and by.name is not None and list(names) not in ([], ["group"]):
        return by.to_frame()
    frame = pd.DataFrame(np.asarray(by, dtype=object))
    if len(names) == frame.shape[1]:
        return frame.set_axis(list(names), axis=1)
    name = getattr(by, "name", None) or "group"
    return frame.set_axis([name], axis=1) if frame.shape[1] == 1 else frame.add_prefix("group ")


@dataclass(frozen=True, eq=False)
class Combinations:
    """Numbers each combination of the columns' groups. A missing or new value is a last group."""

    columns: Features

    @classmethod
    def of(cls, columns: Features) -> Self:
        if (found := cls(columns)).count > _MOST_COMBINATIONS:
            raise InputError(
                f"The columns {listed(columns.names)} combine into {found.count:,} groups, and "
                f"limits can hold within {_MOST_COMBINATIONS:,} at most. Use fewer columns."
            )
        return found

    @property
    def sizes(self) -> list[int]:
        return [len(groups or ()) + 1 for groups in self.columns.categories]

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    def numbers(self, encoded: Floats) -> Integers:
        places = np.fmin(encoded, np.subtract(self.sizes, 1)).astype(np.int64)
        return np.asarray(np.ravel_multi_index(tuple(places.T), self.sizes))

    def name(self, number: int) -> str:
        places = np.unravel_index(number, self.sizes)
        return " and ".join(
            f"{name} is {[*map(quoted, groups or ()), 'missing or new'][place]}"
            for name, groups, place in zip(
                self.columns.names, self.columns.categories, places, strict=True
            )
        )


@dataclass(frozen=True, eq=False)
class CutByGroup(Rule):
    """Another rule, with a cut of its own for each combination of groups."""

    tag = "cut-by-group"

    rule: Rule
    columns: Features
    cuts: Floats

    def scores(self, evidence: Evidence) -> Floats:
        return self.rule.scores(evidence) - self._cuts_of(evidence)

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return self.rule.drivers(evidence) | {_DRIVER: -self._cuts_of(evidence)}

    def reasons(self, case: Rejection) -> list[str]:
        assert case.groups is not None
        combinations = Combinations(self.columns)
        number = int(combinations.numbers(case.groups[None])[0])
        if (cut := float(self.cuts[number])) == NONE_ACCEPTED:
            return [f"No answer is safe to accept where {combinations.name(number)}."]
        drivers = {name: push for name, push in case.drivers.items() if name != _DRIVER}
        return self.rule.shifted(cut).reasons(case._replace(drivers=drivers))

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        own = self.rule.describe(classes)
        moved = f"The limits move its cut for each group of {listed(self.columns.names)}."
        return own | {"summary": f"{own['summary']} {moved}"}

    def _cuts_of(self, evidence: Evidence) -> Floats:
        assert evidence.groups is not None
        return self.cuts[Combinations(self.columns).numbers(evidence.groups)]


def _as_number(text: str) -> float:
    """Numbers are listed in their own order, and before any words."""
    try:
        return number if math.isfinite(number := float(text)) else math.inf
    except ValueError:
        return math.inf
