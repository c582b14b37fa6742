"""The cases that a limit holds for: all of them and, if the run asked for it, each group."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from demur.method.arrays import Flags
from demur.method.gaps import group_name
from demur.monitoring.requests import AlertKind
from demur.monitoring.troubles import Trouble, Watched
from demur.serving.group_tallies import Grouping, groupings

_MOST_GROUP_ALERTS = 5
_STRICTNESS_IN_GROUPS = 1.25
"""With this much more evidence, all of a column's groups add a tenth to the false alerts."""


class _Places:
    """Each case's place in one column's groups, which is read once for all of them."""

    def __init__(self, now: Watched, grouping: Grouping) -> None:
        self._now, self._grouping, self._known = now, grouping, dict[int, int]()

    def __call__(self, ids: "pd.Series[int]") -> "pd.Series[int]":
        if unread := ids[~ids.isin(self._known)].tolist():
            self._known |= self._grouping.places_among(self._now.session, unread)
        return ids.map(self._known)


@dataclass(frozen=True)
class Scope:
    """`where` names a group, as in " where region is 'north'", and is its alerts' topic."""

    where: str = ""
    places: _Places | None = None
    place: int = 0

    @property
    def strictness(self) -> float:
        return _STRICTNESS_IN_GROUPS if self.places else 1.0

    def holds(self, cases: pd.DataFrame) -> Flags:
        if self.places is None:
            return np.ones(len(cases), dtype=bool)
        return np.asarray(self.places(cases["id"]) == self.place)


def in_each_scope(
    now: Watched, kind: AlertKind, find: Callable[[Scope], Trouble | None]
) -> Iterator[Trouble]:
    """The trouble of all the cases or, while they have none, that of some groups."""
    if whole := find(Scope()):
        yield whole
    standing = {topic for own, topic in now.open if own == kind and topic}
    room = 0 if whole else _MOST_GROUP_ALERTS - len(standing)
    for scope in _groups(now):
        if (scope.where in standing or room > 0) and (trouble := find(scope)):
            room -= scope.where not in standing
            yield trouble._replace(topic=scope.where)


def _groups(now: Watched) -> Iterator[Scope]:
    for grouping in groupings(now.session, now.deployment.id) if now.limits.by_group else ():
        if grouping.version == now.deployment.version:
            places = _Places(now, grouping)
            for place, (value, new) in enumerate(grouping.places):
                where = f" where {grouping.column} is {group_name(value, new=new)}"
                yield Scope(where, places, place)
