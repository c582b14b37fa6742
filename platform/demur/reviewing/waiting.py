"""Which cases wait for review, and which comes next, at a cost that does not grow with them.

Workers keep the list of unlabelled cases and the tallies. What they have yet to settle is read from
the backlog, in the same statement, so that a row which a worker is moving is seen exactly once.
"""

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Session

from demur.reviewing.tables import ClaimRow, SkipRow
from demur.serving.labels import latest_label
from demur.serving.tables import (
    PRIORITY,
    BacklogRow,
    DeploymentRow,
    ErasedPartRow,
    LabelRow,
    Log,
    PredictionRow,
    TallyRow,
    UnlabelledRow,
)
from demur.store.views import View

MOST_UNSETTLED = 1000
"""So many rows of each backlog are looked at one by one. The others wait for a worker."""

_Id = int | sa.SQLColumnExpression[int]


class Waiting(View):
    """The cases with no label, including those that someone holds or has skipped."""

    spot_checks: int = Field(description="Spot checks that wait for a label.")
    rejected: int = Field(description="Rejected cases that wait for a label.")

    @property
    def total(self) -> int:
        return self.spot_checks + self.rejected


def count_waiting(session: Session, deployment_id: int) -> Waiting:
    tally, has_erased = TallyRow, sa.exists().where(ErasedPartRow.deployment_id == deployment_id)
    settled = sa.select(
        sa.func.sum(tally.predictions - tally.tp - tally.fp).filter(tally.spot_check),
        sa.func.sum(tally.rejected - tally.fn - tally.tn),
    ).where(tally.deployment_id == deployment_id, ~has_erased)
    # The tallies go on counting cases that have lost their inputs, which nobody can review.
    count, rejected = sa.func.count(), UnlabelledRow.rejected
    queued = sa.select(count.filter(~rejected), count.filter(rejected)).where(
        UnlabelledRow.deployment_id == deployment_id,
        UnlabelledRow.priority.is_not(None),
        has_erased,
    )

    labels = _unsettled(deployment_id, "labels").subquery()
    labelled = sa.select(LabelRow.prediction_id).where(LabelRow.id == labels.c.row_id)
    touched = sa.union(
        _unsettled(deployment_id, "predictions"),
        sa.select(labelled.scalar_subquery()).select_from(labels),
    )
    cases = _reviewable(touched.subquery()).subquery().c
    listed = sa.select(sa.func.count()).where(
        UnlabelledRow.deployment_id == deployment_id,
        UnlabelledRow.rejected == cases.rejected,
        UnlabelledRow.prediction_id == cases.prediction_id,
    )
    waits = sa.cast(latest_label(cases.prediction_id).is_(None), sa.Integer)
    change = sa.func.sum(waits - listed.scalar_subquery())
    unsettled = sa.select(change.filter(~cases.rejected), change.filter(cases.rejected))

    parts = zip(*session.execute(sa.union_all(settled, queued, unsettled)), strict=True)
    spot_checks, rejections = (int(sum(filter(None, counts))) for counts in parts)
    return Waiting(spot_checks=spot_checks, rejected=rejections)


def has_waiting() -> sa.ColumnElement[bool]:
    """For a query of deployments. A case that has just got its label may still count."""
    listed = (
        sa.select(UnlabelledRow.prediction_id)
        .where(UnlabelledRow.deployment_id == DeploymentRow.id, UnlabelledRow.priority.is_not(None))
        .order_by(UnlabelledRow.rejected, UnlabelledRow.priority.desc())
    )
    new = _reviewable(_unsettled(DeploymentRow.id, "predictions").subquery())
    in_use = sa.union(_deployments_in(UnlabelledRow), _deployments_in(BacklogRow)).scalar_subquery()
    has_cases = DeploymentRow.id == sa.any_(sa.func.array(in_use))
    return has_cases & (listed.limit(1).scalar_subquery().is_not(None) | new.exists())


def _deployments_in(table: type[UnlabelledRow | BacklogRow]) -> sa.Select[int]:
    """It takes one step through the index for each, however many rows they have."""
    lowest = sa.select(sa.func.min(table.deployment_id).label("id")).correlate(None)
    ids = lowest.cte(recursive=True)
    following = lowest.where(table.deployment_id > ids.c.id).correlate(ids).scalar_subquery()
    return sa.select(ids.union_all(sa.select(following).where(ids.c.id.is_not(None))).c.id)


def next_free(session: Session, deployment_id: int, user_id: int) -> int | None:
    """The most valuable case that has no label, that nobody holds and this person has not skipped.

    Spot checks come first, since each stands for many cases, and then rejections by falling score.
    """
    listed = sa.select(UnlabelledRow.rejected, UnlabelledRow.priority, UnlabelledRow.prediction_id)
    listed = listed.filter_by(deployment_id=deployment_id).where(
        UnlabelledRow.priority.is_not(None)
    )
    new = _reviewable(_unsettled(deployment_id, "predictions").subquery())

    def first(cases: sa.Select[bool, float | None, int]) -> sa.Select[bool, float | None, int]:
        rejected, priority, key = cases.selected_columns
        return cases.order_by(rejected, priority.desc(), key).limit(1)

    def free(cases: sa.Select[bool, float | None, int]) -> sa.Select[bool, float | None, int]:
        # Unlike joins, these are always looked up by key, so the index is read only to the first.
        key = cases.selected_columns.prediction_id
        lease = sa.select(ClaimRow.expires_at).where(ClaimRow.prediction_id == key)
        skip = sa.select(SkipRow.user_id).where(
            SkipRow.of(deployment_id, user_id), SkipRow.prediction_id == key
        )
        taken = sa.or_(
            lease.scalar_subquery() > sa.func.statement_timestamp(),
            skip.scalar_subquery().is_not(None),
            latest_label(key).is_not(None),
        )
        # PostgreSQL expects half of all rows to pass a CASE. It would expect next to none to pass
        # the three conditions, and might then sort the whole queue.
        return cases.where(sa.case((taken, False), else_=True))

    both = sa.union_all(first(free(listed)), first(free(new))).subquery()
    found = session.execute(first(sa.select(both))).first()
    return found.prediction_id if found else None


def _unsettled(deployment_id: _Id, log: Log) -> sa.Select[int]:
    ids = sa.select(BacklogRow.row_id).filter_by(deployment_id=deployment_id, log=log)
    return ids.order_by(BacklogRow.row_id).limit(MOST_UNSETTLED).correlate(DeploymentRow)


def _reviewable(ids: sa.Subquery) -> sa.Select[bool, float | None, int]:
    """The spot checks and the rejections among these predictions."""
    # The limit makes PostgreSQL look each up by key, whatever it expects the backlog to hold.
    one = (
        sa.select(PredictionRow.rejected, PRIORITY.label("priority"))
        .add_columns(PredictionRow.id.label("prediction_id"))
        .where(PredictionRow.id == ids.c[0])
        .limit(1)
        .lateral()
    )
    return sa.select(one).join_from(ids, one, sa.true()).where(one.c.priority.is_not(None))
