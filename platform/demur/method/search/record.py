"""One search as a fitted classifier or gate remembers it, and as a run stores it."""

from collections.abc import Mapping
from dataclasses import dataclass

from demur.method.search.problems import Level
from demur.method.search.result import SearchResult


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
        """The names of the winner's features."""
        return tuple(self.features[position] for position in self.result.features)
