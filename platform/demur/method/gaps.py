"""Which differences between groups are more than chance, in plain words."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, permutations
from typing import NamedTuple

from scipy.special import ndtri

from demur.method.intervals import TAILS, Interval
from demur.method.money import CostScale
from demur.wording import amount, counted, quoted

SMALL_GROUP = 100
"""A group with fewer cases than this is marked as small."""

_FEWEST_COMPARED = 30


class Group(NamedTuple):
    """One group's figures, each None where it is unknown."""

    column: str
    name: str
    """Its value as a phrase, such as 'north' in quotes, or missing."""
    cases: int
    rejection_rate: Interval | None
    accepted_error: Interval | None
    delivered: Interval | None


def group_name(value: str | None, *, new: bool = False) -> str:
    if new:
        return "new to the model"
    return "missing" if value is None else quoted(value)


def widening_for(comparisons: int) -> float:
    """How much wider 95% intervals must be, for so many to hold together (Bonferroni's rule)."""
    return float(ndtri(TAILS[0] / max(comparisons, 1)) / ndtri(TAILS[0]))


def gaps(groups: Sequence[Group], scale: CostScale | None = None) -> list[str]:
    """For each column, a sentence on the clearest gap in each figure, or one that there is none.

    If the groups are alike, any sentence about a column's gaps appears in at most 5% of samples.
    """
    return [
        said for found, otherwise in gaps_by_column(groups, scale) for said in found or [otherwise]
    ]


def gaps_by_column(
    groups: Sequence[Group], scale: CostScale | None
) -> Iterator[tuple[list[str], str]]:
    """Each column's clear gaps, and what to say of it if there are none."""
    figures: dict[str, tuple[str, Callable[[float], str]]] = {
        "rejection_rate": ("The share rejected", "{:.1%}".format),
        "accepted_error": ("The error among accepted answers", "{:.1%}".format),
        "delivered": ("Delivered utility", "{:.3f}".format),
    }
    if scale:
        figures["delivered"] = "The cost per case", lambda u: amount(scale.cost(u), scale.currency)
    for column, own in groupby(groups, lambda group: group.column):
        compared = [group for group in own if group.cases >= _FEWEST_COMPARED]
        widening, found = widening_for(len(figures) * math.comb(len(compared), 2)), []
        for figure, (subject, shown) in figures.items():
            if clear := list(_clear_gaps(compared, figure, widening)):
                high, low = (
                    f"{shown(getattr(group, figure).value)} where {column} is {group.name}"
                    for group in max(clear, key=lambda gap: gap[0])[1:]
                )
                more = f", as with {counted(len(clear) - 1, 'other pair')}" if clear[1:] else ""
                found.append(f"{subject} is {high}, and {low}. That is more than chance{more}.")
        unclear = f"No gap between the groups of {column} is more than chance."
        yield found, unclear if compared[1:] else f"{column} has no two groups to compare."


def _clear_gaps(
    groups: Sequence[Group], figure: str, widening: float
) -> Iterator[tuple[float, Group, Group]]:
    """Each gap's lower bound, if above 0, from the two intervals as Newcombe combines them."""
    for first, second in permutations(groups, 2):
        high, low = getattr(first, figure), getattr(second, figure)
        if high and low and high.low is not None and low.high is not None:
            margin = widening * math.hypot(high.value - high.low, low.high - low.value)
            if (least := high.value - low.value - margin) > 1e-12:
                yield least, first, second
