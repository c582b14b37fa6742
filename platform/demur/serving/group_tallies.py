"""Counts of a deployment's cases by the groups that each version's run reported by."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.files.cells import is_missing
from demur.method.utilities import OUTCOMES
from demur.runs.tables import ModelRow, RunRow
from demur.serving.log import in_backlog
from demur.serving.tables import BacklogRow, GroupTallyRow, OutcomeRow, PredictionRow, VersionRow
from demur.serving.tallies import Counting
from demur.values import Spellings, tidy

KEYS = ("version", "by_column", "place", "band")
SUMS = ("predictions", *OUTCOMES, "delivered", "delivered_squared")

Sums = defaultdict[tuple[int, str, int, int], list[Decimal]]
"""The `SUMS` of each tally, by its `KEYS`."""


@dataclass(frozen=True)
class Grouping:
    """A column that one version reports by, and the values that its run saw there."""

    version: int
    column: str
    values: list[str]

    def place_of(self, sent: str | None) -> int:
        if sent and (known := self._spellings.match(sent)) is not None:
            return self.values.index(known)
        return len(self.values) + (sent is not None and not is_missing(tidy(sent)))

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


def settled_sums(session: Session, counting: Counting, *which: sa.ColumnElement[bool]) -> Sums:
    """What those of these predictions that are settled add to the tallies, with their outcomes."""
    sums: Sums = defaultdict(lambda: [Decimal()] * len(SUMS))
    every = groupings(session, counting.deployment.id)
    for column in dict.fromkeys(grouping.column for grouping in every):
        own = {grouping.version: grouping for grouping in every if grouping.column == column}
        query = _by_value(counting, column, PredictionRow.version.in_(own), *which)
        for version, sent, band, *amounts in session.execute(query):
            key = version, column, own[version].place_of(sent), band
            sums[key] = [old + (new or 0) for old, new in zip(sums[key], amounts, strict=True)]
    return sums


def stored_sums(session: Session, deployment_id: int, *which: sa.ColumnElement[bool]) -> Sums:
    table = GroupTallyRow.__table__
    query = sa.select(*(table.c[name] for name in (*KEYS, *SUMS))).where(*which)
    rows = session.execute(query.filter_by(deployment_id=deployment_id))
    found = {row[: len(KEYS)]: list(row[len(KEYS) :]) for row in rows}
    return defaultdict(lambda: [Decimal()] * len(SUMS), found)


@contextmanager
def counting_groups(
    session: Session, counting: Counting, which: sa.ColumnElement[bool]
) -> Iterator[None]:
    """Add to the tallies whatever the block changes about these predictions."""
    before = settled_sums(session, counting, which)
    yield
    after = settled_sums(session, counting, which)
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


def _by_value(
    counting: Counting, column: str, *which: sa.ColumnElement[bool]
) -> sa.Select[*tuple[Any, ...]]:
    """A column that the model does not read is logged under the name that it was sent with."""
    case, deployment_id = PredictionRow, counting.deployment.id
    cells = sa.func.json_each_text(case.inputs).table_valued("key", "value")
    alike = sa.func.lower(sa.func.btrim(cells.c.key)) == sa.func.lower(column)
    respelt = sa.select(cells.c.value).where(alike).limit(1).scalar_subquery()
    sent = sa.func.coalesce(case.inputs[column].as_string(), respelt)
    waiting = sa.exists().where(
        in_backlog(deployment_id, "predictions"), BacklogRow.row_id == case.id
    )
    cases = (
        sa.select(case.version, sent.label("sent"), counting.band.label("band"))
        .add_columns(OutcomeRow.outcome, OutcomeRow.delivered)
        .outerjoin_from(case, OutcomeRow, OutcomeRow.prediction_id == case.id)
        .where(case.deployment_id == deployment_id, ~waiting, *which)
        .subquery()
        .c
    )
    return sa.select(
        *(keys := (cases.version, cases.sent, cases.band)),
        sa.func.count(),
        *(sa.func.count().filter(cases.outcome == name) for name in OUTCOMES),
        sa.func.sum(cases.delivered),
        sa.func.sum(cases.delivered * cases.delivered),
    ).group_by(*keys)
