"""A worker's part in serving: it judges labels, keeps the tallies, and seals what was logged.

Rows leave the backlog in the transaction that counts and seals them, so a worker that is killed
at any instant neither loses nor doubles one.
"""

from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import TypeVar

from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import QueryableAttribute, Session

from demur.method.realised import gain_of_rejecting
from demur.method.utilities import OUTCOMES
from demur.services.caller import Caller
from demur.services.retraining.triggers import queue_review
from demur.services.serving.deployments import Reference, find_deployment
from demur.services.serving.figures import period_of, utilities_by_version
from demur.services.serving.sealing import seal
from demur.services.work import Interrupted, Job
from demur.store.database import among, driver_connection, lock
from demur.store.predictions import in_backlog, oldest_waiting
from demur.store.queue import Task, enqueue
from demur.store.tables.deployments import (
    BacklogRow,
    DeploymentRow,
    LabelRow,
    Log,
    Outcome,
    OutcomeRow,
    PredictionRow,
    TallyRow,
    UnlabelledRow,
)

BATCH_ROWS = 10_000

Value = TypeVar("Value")

_SUMS = ("predictions", "rejected", *OUTCOMES, "gain", "gain_squared")
_COPY_OUTCOMES = (
    "COPY outcomes (prediction_id, deployment_id, label_id, label, outcome, gain) FROM STDIN"
)
_OUTCOME: dict[tuple[bool, bool], Outcome] = {  # By whether it was rejected, and whether right.
    (False, True): "tp",
    (True, True): "fn",
    (False, False): "fp",
    (True, False): "tn",
}

Changes = defaultdict[tuple[int, datetime], dict[str, Decimal]]
"""What to add to the tally of each version and period."""


def settle(job: Job, deployment_id: int) -> None:
    while _settle_some(job, deployment_id):
        if job.stopping():
            raise Interrupted


def sweep(job: Job, timestamp: int) -> None:
    """Queue each deployment that has a backlog, since a single prediction queues nothing."""
    behind = select(DeploymentRow.id).where(
        exists().where(BacklogRow.deployment_id == DeploymentRow.id)
    )
    with job.db.transaction() as session:
        for deployment_id in session.scalars(behind).all():
            enqueue(session, Task.SETTLE_DEPLOYMENT, {"deployment_id": deployment_id})


def backlog_span(caller: Caller, reference: Reference, log: Log) -> range:
    """From the oldest to the newest id that waits for a worker; empty if none does."""
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        ends = select(func.min(BacklogRow.row_id), func.max(BacklogRow.row_id))
        oldest, newest = session.execute(ends.where(in_backlog(deployment.id, log))).one()
    return range(0) if oldest is None else range(oldest, newest + 1)


def _settle_some(job: Job, deployment_id: int) -> bool:
    """Settle one batch of each log, and say whether there may be more."""
    with job.db.transaction() as session:
        lock(session, "settling", deployment_id)
        deployment = session.get_one(DeploymentRow, deployment_id)
        changes: Changes = defaultdict(lambda: dict.fromkeys(_SUMS, Decimal()))
        # Labels are read first, and wait for the last batch of predictions, so that no tally
        # holds a label without its case.
        labels = list(session.scalars(oldest_waiting(deployment_id, "labels", BATCH_ROWS)))
        predictions = list(
            session.scalars(oldest_waiting(deployment_id, "predictions", BATCH_ROWS))
        )
        if predictions:
            _take(session, deployment, "predictions", predictions)
            _count_predictions(session, deployment, predictions, changes)
        if labels and len(predictions) < BATCH_ROWS:
            _take(session, deployment, "labels", labels)
            _judge_labels(session, deployment, labels, changes)
        if changes:
            _add_to_tallies(session, deployment, changes)
            queue_review(session, deployment_id)
        return BATCH_ROWS in (len(predictions), len(labels))


def _take(session: Session, deployment: DeploymentRow, log: Log, row_ids: list[int]) -> None:
    """Take rows of a log out of the backlog, and seal them."""
    own = in_backlog(deployment.id, log)
    session.execute(delete(BacklogRow).where(own, among(BacklogRow.row_id, row_ids)))
    seal(session, deployment, log, row_ids)


def _count_predictions(
    session: Session, deployment: DeploymentRow, row_ids: list[int], changes: Changes
) -> None:
    these, period = among(PredictionRow.id, row_ids), period_of(deployment).label("period")
    counts = select(
        PredictionRow.version, period, func.count(), func.count().filter(PredictionRow.rejected)
    )
    for version, start, cases, rejected in session.execute(
        counts.where(these).group_by(PredictionRow.version, "period")
    ):
        changes[version, start]["predictions"] += cases
        changes[version, start]["rejected"] += rejected
    keys = select(PredictionRow.deployment_id, PredictionRow.rejected, PredictionRow.id)
    columns = ["deployment_id", "rejected", "prediction_id"]
    session.execute(insert(UnlabelledRow).from_select(columns, keys.where(these)))


def _judge_labels(
    session: Session, deployment: DeploymentRow, row_ids: list[int], changes: Changes
) -> None:
    """Give each labelled prediction its outcome, taking back what an earlier label counted."""
    utilities = utilities_by_version(session, deployment.id)

    @cache
    def earned(version: int, predicted: str, actual: str) -> Decimal:
        return Decimal(str(gain_of_rejecting(utilities[version], predicted, actual)))

    latest = (
        select(LabelRow.id, LabelRow.prediction_id, LabelRow.label)
        .add_columns(PredictionRow.version, PredictionRow.predicted, PredictionRow.rejected)
        .add_columns(period_of(deployment).label("period"))
        .add_columns(
            _judged(OutcomeRow.outcome).label("was"), _judged(OutcomeRow.gain).label("had")
        )
        .join(PredictionRow, PredictionRow.id == LabelRow.prediction_id)
        .where(among(LabelRow.id, row_ids))
        .order_by(LabelRow.id)
    )
    rows = {row.prediction_id: row for row in session.execute(latest)}
    outcomes = []
    for row in rows.values():
        outcome = _OUTCOME[row.rejected, row.predicted == row.label]
        gain = earned(row.version, row.predicted, row.label) if row.rejected else Decimal()
        _count(changes[row.version, row.period], outcome, gain, 1)
        if row.was:
            _count(changes[row.version, row.period], row.was, row.had, -1)
        outcomes.append((row.prediction_id, deployment.id, row.id, row.label, outcome, gain))
    session.execute(delete(OutcomeRow).where(among(OutcomeRow.prediction_id, rows)))
    with driver_connection(session).cursor().copy(_COPY_OUTCOMES) as copy:
        for values in outcomes:
            copy.write_row(values)
    session.execute(
        delete(UnlabelledRow)
        .filter_by(deployment_id=deployment.id)
        .where(UnlabelledRow.rejected.in_([False, True]), among(UnlabelledRow.prediction_id, rows))
    )


def _judged(column: QueryableAttribute[Value]) -> ColumnElement[Value]:
    """A column of the prediction's outcome. Unlike a join, this is always looked up by key."""
    return select(column).where(OutcomeRow.prediction_id == PredictionRow.id).scalar_subquery()


def _count(sums: dict[str, Decimal], outcome: str, gain: Decimal, times: int) -> None:
    sums[outcome] += times
    sums["gain"] += times * gain
    sums["gain_squared"] += times * round(gain * gain, 16)


def _add_to_tallies(session: Session, deployment: DeploymentRow, changes: Changes) -> None:
    adding = insert(TallyRow)
    totals = {name: TallyRow.__table__.c[name] + adding.excluded[name] for name in _SUMS}
    session.execute(
        adding.on_conflict_do_update(constraint="tallies_pkey", set_=totals),
        [
            {"deployment_id": deployment.id, "version": version, "period": period} | sums
            for (version, period), sums in changes.items()
        ],
    )
