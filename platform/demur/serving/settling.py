"""Settling the backlog: a worker counts new predictions and labels, and seals them.

Rows leave the backlog in the transaction that counts and seals them, so a worker that is killed at
any instant neither loses nor doubles one.
"""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pandas as pd
from sqlalchemy import delete, exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.serving.deployments import Reference, find_deployment
from demur.serving.group_tallies import add_sums, recounting, settled_sums, sums_of
from demur.serving.hooks import deployment_changed
from demur.serving.jobs import SETTLE_DEPLOYMENT, SWEEP_BACKLOG
from demur.serving.log import in_backlog, oldest_waiting
from demur.serving.sealing import seal
from demur.serving.tables import (
    PRIORITY,
    BacklogRow,
    DeploymentRow,
    GroupTallyRow,
    LabelRow,
    Log,
    OutcomeRow,
    PredictionRow,
    TallyRow,
    UnlabelledRow,
)
from demur.serving.tallies import KEYS, SUMS, WORTH, Counting, judged
from demur.store.database import among, driver_connection, lock
from demur.store.queue import enqueue
from demur.work.attempts import Interrupted, Job

BATCH_ROWS = 10_000

_COPY_OUTCOMES = (
    "COPY outcomes (prediction_id, deployment_id, label_id, label, outcome, gain, delivered) "
    "FROM STDIN"
)

Changes = defaultdict[tuple[Any, ...], dict[str, Decimal]]
"""What to add to each tally, by its `KEYS`."""


@SETTLE_DEPLOYMENT.done_by
def settle(job: Job, deployment_id: int) -> None:
    while _settle_some(job, deployment_id):
        if job.stopping():
            raise Interrupted


@SWEEP_BACKLOG.done_by
def sweep(job: Job, timestamp: int) -> None:
    """Queue each deployment that has a backlog, since a single prediction queues nothing."""
    behind = select(DeploymentRow.id).where(
        exists().where(BacklogRow.deployment_id == DeploymentRow.id)
    )
    with job.db.transaction() as session:
        for deployment_id in session.scalars(behind).all():
            enqueue(session, SETTLE_DEPLOYMENT, {"deployment_id": deployment_id})


def backlog_span(caller: Caller, reference: Reference, log: Log) -> range:
    """From the oldest to the newest id that waits for a worker; empty if none does."""
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        ends = select(func.min(BacklogRow.row_id), func.max(BacklogRow.row_id))
        oldest, newest = session.execute(ends.where(in_backlog(deployment.id, log))).one()
    return range(0) if oldest is None else range(oldest, newest + 1)


def count_again(session: Session, deployment: DeploymentRow) -> None:
    """Derive the outcomes and the tallies afresh from the rows that have been settled."""
    lock(session, "settling", deployment.id)
    for derived in (OutcomeRow, UnlabelledRow, TallyRow, GroupTallyRow):
        session.execute(delete(derived).filter_by(deployment_id=deployment.id))
    counting, changes = Counting.of(session, deployment), _no_changes()
    for table, count in ((PredictionRow, _count_predictions), (LabelRow, _judge_labels)):
        waiting = select(BacklogRow.row_id).filter_by(log=table.__tablename__)
        settled = select(table.id).filter_by(deployment_id=deployment.id).except_(waiting)
        row_ids = sorted(session.scalars(settled))
        for start in range(0, len(row_ids), BATCH_ROWS):
            count(session, counting, row_ids[start : start + BATCH_ROWS], changes)
    if changes:
        _add_to_tallies(session, deployment, changes)
    add_sums(session, deployment.id, settled_sums(session, counting))


def _no_changes() -> Changes:
    return defaultdict(lambda: dict.fromkeys(SUMS, Decimal()))


def _settle_some(job: Job, deployment_id: int) -> bool:
    """Settle one batch of each log, and say whether there may be more."""
    with job.db.transaction() as session:
        lock(session, "settling", deployment_id)
        deployment = session.get_one(DeploymentRow, deployment_id)
        changes = _no_changes()
        # Labels are read first, and wait for the last batch of predictions, so that no tally
        # holds a label without its case.
        labels = list(session.scalars(oldest_waiting(deployment_id, "labels", BATCH_ROWS)))
        predictions = list(
            session.scalars(oldest_waiting(deployment_id, "predictions", BATCH_ROWS))
        )
        # Read after the rows, so that it knows every version that answered them.
        counting = Counting.of(session, deployment)
        if predictions:
            _take(session, deployment, "predictions", predictions)
            _count_predictions(session, counting, predictions, changes)
            ids = select(PredictionRow.id).where(among(PredictionRow.id, predictions))
            add_sums(session, deployment_id, sums_of(session, counting, ids))
        if labels and len(predictions) < BATCH_ROWS:
            _take(session, deployment, "labels", labels)
            ids = select(LabelRow.prediction_id).where(among(LabelRow.id, labels)).distinct()
            with recounting(session, counting, ids):
                _judge_labels(session, counting, labels, changes)
        if changes:
            _add_to_tallies(session, deployment, changes)
            deployment_changed(session, deployment_id)
        return BATCH_ROWS in (len(predictions), len(labels))


def _take(session: Session, deployment: DeploymentRow, log: Log, row_ids: list[int]) -> None:
    """Take rows of a log out of the backlog, and seal them."""
    own = in_backlog(deployment.id, log)
    session.execute(delete(BacklogRow).where(own, among(BacklogRow.row_id, row_ids)))
    seal(session, deployment, log, row_ids)


def _count_predictions(
    session: Session, counting: Counting, row_ids: list[int], changes: Changes
) -> None:
    these = among(PredictionRow.id, row_ids)
    placed = select(*counting.keys, PredictionRow.rejected).where(these).subquery()
    for *key, rejected, cases in session.execute(select(placed, func.count()).group_by(*placed.c)):
        changes[*key]["predictions"] += cases
        changes[*key]["rejected"] += cases * rejected
    _list_as_unlabelled(session, row_ids)


def _list_as_unlabelled(session: Session, prediction_ids: list[int]) -> None:
    keys = select(PredictionRow.deployment_id, PredictionRow.rejected, PredictionRow.id, PRIORITY)
    columns = ["deployment_id", "rejected", "prediction_id", "priority"]
    these = keys.where(among(PredictionRow.id, prediction_ids))
    session.execute(insert(UnlabelledRow).from_select(columns, these))


def _judge_labels(
    session: Session, counting: Counting, row_ids: list[int], changes: Changes
) -> None:
    """Give each labelled prediction its outcome, taking back what an earlier label counted.

    A prediction whose label was withdrawn loses its outcome, and is listed as unlabelled again.
    """
    deployment, earlier = counting.deployment, (OutcomeRow.gain, OutcomeRow.delivered)
    latest = (
        select(*counting.keys, LabelRow.id, LabelRow.prediction_id, LabelRow.label)
        .add_columns(PredictionRow.predicted, PredictionRow.rejected, PredictionRow.answer)
        .add_columns(judged(OutcomeRow.outcome).label("was"), *map(judged, earlier))
        .join_from(LabelRow, PredictionRow, PredictionRow.id == LabelRow.prediction_id)
        .where(among(LabelRow.id, row_ids))
        .order_by(LabelRow.id)
    )
    found = session.execute(latest)
    rows = {row.prediction_id: row for row in found}
    for row in rows.values():
        if row.was:
            _count(changes[row[: len(KEYS)]], row.was, row[-len(earlier) :], -1)
    labelled = [row for row in rows.values() if row.label is not None]
    worths = counting.worth(pd.DataFrame(labelled, columns=list(found.keys())))
    outcomes = []
    for row, (outcome, *amounts) in zip(labelled, worths.itertuples(index=False), strict=True):
        sums, worth = changes[row[: len(KEYS)]], [Decimal(f"{each:.12f}") for each in amounts]
        _count(sums, outcome, worth, 1)
        outcomes.append((row.prediction_id, deployment.id, row.id, row.label, outcome, *worth))
    session.execute(delete(OutcomeRow).where(among(OutcomeRow.prediction_id, rows)))
    with driver_connection(session).cursor().copy(_COPY_OUTCOMES) as copy:
        for values in outcomes:
            copy.write_row(values)
    session.execute(
        delete(UnlabelledRow)
        .filter_by(deployment_id=deployment.id)
        .where(UnlabelledRow.rejected.in_([False, True]), among(UnlabelledRow.prediction_id, rows))
    )
    if withdrawn := [key for key, row in rows.items() if row.label is None]:
        _list_as_unlabelled(session, withdrawn)


def _count(sums: dict[str, Decimal], outcome: str, worth: Sequence[Decimal], times: int) -> None:
    sums[outcome] += times
    for name, amount in zip(WORTH, worth, strict=True):
        sums[name] += times * amount
        sums[f"{name}_squared"] += times * round(amount * amount, 16)


def _add_to_tallies(session: Session, deployment: DeploymentRow, changes: Changes) -> None:
    adding = insert(TallyRow)
    totals = {name: TallyRow.__table__.c[name] + adding.excluded[name] for name in SUMS}
    session.execute(
        adding.on_conflict_do_update(constraint="tallies_pkey", set_=totals),
        [
            {"deployment_id": deployment.id} | dict(zip(KEYS, key, strict=True)) | sums
            for key, sums in changes.items()
        ],
    )
