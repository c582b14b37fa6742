"""Counts of a deployment's cases by the groups that each version's run reported by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.files.cells import is_missing
from demur.method.utilities import OUTCOMES
from demur.runs.tables import ModelRow, RunRow
from demur.serving.log import in_backlog
from demur.serving.tables import (
    BacklogRow,
    ErasedPartRow,
    GroupTallyRow,
    OutcomeRow,
    PredictionRow,
    VersionRow,
    once_erased,
)
from demur.serving.tallies import SAMPLING, Counting, judged
from demur.store.database import among
from demur.values import Spellings, tidy

KEYS = ("version", "by_column", "place", "band", *(column.name for column in SAMPLING))
SUMS = ("predictions", *OUTCOMES, "delivered", "delivered_squared")

Ids = sa.Select[int] | sa.CompoundSelect[int]
Sums = defaultdict[tuple[Any, ...], list[Decimal]]
"""The `SUMS` of each tally, by its `KEYS`."""


@dataclass(frozen=True)
class Grouping:
    """A column that one version reports by, and the values that its run saw there."""

    version: int
    column: str
    values: list[str]

    @cached_property
    def places(self) -> list[tuple[str | None, bool]]:
        """Each group's value, and whether it is the one of all values that are new."""
        return [*((value, False) for value in self.values), (None, False), (None, True)]

    def place_of(self, sent: str | None) -> int:
        known = self._spellings.match(sent) if sent else None
        with suppress(ValueError):  # Programs write a very small number in several ways.
            known = known or self._spellings.match(float(sent or ""))
        new = known is None and sent is not None and not is_missing(tidy(sent))
        return self.places.index((known, new))

    def places_among(self, session: Session, ids: Sequence[int]) -> dict[int, int]:
        """The place of each of these predictions that its version made, by their ids."""
        query = sa.select(PredictionRow.id, _sent(self.column), _erased_place(self.column))
        own = query.where(PredictionRow.version == self.version, among(PredictionRow.id, ids))
        place_of = cache(self.place_of)
        return {
            row_id: place_of(sent) if place is None else place
            for row_id, sent, place in session.execute(own)
        }

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.values)


def groupings(session: Session, deployment_id: int) -> list[Grouping]:
    query = (
        sa.select(VersionRow.number, ModelRow.report["groups"])
        .join_from(VersionRow, ModelRow)
        .join(RunRow)
        .where(VersionRow.deployment_id == deployment_id, RunRow.spec["by"][0].as_string() != "")
    )
    found: dict[tuple[int, str], list[str]] = {}
    for version, groups in session.execute(query):
        for group in groups or ():
            values = found.setdefault((version, group["column"]), [])
            values += [] if group["value"] is None else [group["value"]]
    return [Grouping(*key, values) for key, values in found.items()]


def settled_sums(session: Session, counting: Counting) -> Sums:
    """What the tallies should hold, from all the predictions that are settled."""
    deployment_id = counting.deployment.id
    waiting = sa.select(BacklogRow.row_id).where(in_backlog(deployment_id, "predictions"))
    settled = sa.select(PredictionRow.id).filter_by(deployment_id=deployment_id).except_(waiting)
    return sums_of(session, counting, settled)


def sums_of(session: Session, counting: Counting, ids: Ids) -> Sums:
    """What these predictions add to the tallies, with the outcomes that they have now."""
    sums: Sums = defaultdict(lambda: [Decimal()] * len(SUMS))
    every = groupings(session, counting.deployment.id)
    for column in dict.fromkeys(grouping.column for grouping in every):
        own = {grouping.version: grouping for grouping in every if grouping.column == column}
        for version, sent, place, *rest in session.execute(_by_value(counting, column, ids)):
            if version in own:
                place = own[version].place_of(sent) if place is None else place
                key = version, column, place, *rest[: -len(SUMS)]
                amounts = rest[-len(SUMS) :]
                sums[key] = [old + (new or 0) for old, new in zip(sums[key], amounts, strict=True)]
    return sums


def stored_sums(session: Session, deployment_id: int, *which: sa.ColumnElement[bool]) -> Sums:
    table = GroupTallyRow.__table__
    query = sa.select(*(table.c[name] for name in (*KEYS, *SUMS))).where(*which)
    rows = session.execute(query.filter_by(deployment_id=deployment_id))
    found = {row[: len(KEYS)]: list(row[len(KEYS) :]) for row in rows}
    return defaultdict(lambda: [Decimal()] * len(SUMS), found)


@contextmanager
def recounting(session: Session, counting: Counting, ids: Ids) -> Iterator[None]:
    """Add to the tallies whatever the block changes about the outcomes of these predictions."""
    before = sums_of(session, counting, ids)
    yield
    after = sums_of(session, counting, ids)
    for key, amounts in before.items():
        after[key] = [new - old for new, old in zip(after[key], amounts, strict=True)]
    add_sums(session, counting.deployment.id, after)


def add_sums(session: Session, deployment_id: int, sums: Sums) -> None:
    adding = insert(GroupTallyRow)
    totals = {name: GroupTallyRow.__table__.c[name] + adding.excluded[name] for name in SUMS}
    rows = [
        dict(zip((*KEYS, *SUMS), (*key, *amounts), strict=True), deployment_id=deployment_id)
        for key, amounts in sums.items()
    ]
    if rows:
        session.execute(
            adding.on_conflict_do_update(constraint="group_tallies_pkey", set_=totals), rows
        )


def places_of(
    session: Session, counting: Counting, ids: Sequence[int]
) -> dict[int, dict[str, int]]:
    """Each prediction's place in every column that its version reports by."""
    found: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for each in groupings(session, counting.deployment.id):
        for row_id, place in each.places_among(session, ids).items():
            found[row_id][each.column] = place
    return found


def _sent(column: str) -> sa.ColumnElement[str]:
    """A column that the model does not read is logged under the name that it was sent with."""
    cells = sa.func.json_each_text(PredictionRow.inputs).table_valued("key", "value")
    alike = sa.func.lower(sa.func.btrim(cells.c.key)) == sa.func.lower(column)
    respelt = sa.select(cells.c.value).where(alike).limit(1).scalar_subquery()
    return sa.func.coalesce(PredictionRow.inputs[column].as_string(), respelt)


def _erased_place(column: str) -> sa.ColumnElement[int | None]:
    return once_erased(ErasedPartRow.places[column].as_integer())


def _by_value(counting: Counting, column: str, ids: Ids) -> sa.Select[*tuple[Any, ...]]:
    case, wanted, sent = PredictionRow, ids.subquery(), _sent(column)
    place = _erased_place(column).label("place")
    # The limit makes PostgreSQL look each up by key, however stale its statistics are.
    one = (
        sa.select(case.version, sent.label("sent"), place, counting.band.label("band"), *SAMPLING)
        .add_columns(*(judged(c).label(c.key) for c in (OutcomeRow.outcome, OutcomeRow.delivered)))
        .where(case.id == wanted.c[0])
        .limit(1)
        .lateral()
    )
    cases = one.c
    return (
        sa.select(
            *(keys := cases["version", "sent", *KEYS[2:]]),
            sa.func.count(),
            *(sa.func.count().filter(cases.outcome == name) for name in OUTCOMES),
            sa.func.sum(cases.delivered),
            sa.func.sum(cases.delivered * cases.delivered),
        )
        .join_from(wanted, one, sa.true())
        .group_by(*keys)
    )
