"""Checking predictions and labels against their sealed batches, and what follows from them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, get_args

from sqlalchemy import except_, exists, func, select, true
from sqlalchemy.orm import Session

from demur.serving.sealing import batch_digest
from demur.serving.tables import BacklogRow, BatchRow, DeploymentRow, Log, VersionRow
from demur.serving.totals import changed_totals
from demur.store.findings import Finding, check, each_row, readable, row_name, streamed
from demur.store.rows import Base


@check("sealed_batches")
def changed_batches(session: Session, batch_id: int | None = None) -> Iterator[Finding]:
    """The batches of predictions or labels in which one was edited or removed."""
    columns = BatchRow.id, BatchRow.deployment_id, BatchRow.log, BatchRow.row_ids, BatchRow.digest
    query = select(*columns, BatchRow.salted).where(
        true() if batch_id is None else BatchRow.id == batch_id
    )
    for (batch,) in streamed(session, query.order_by(BatchRow.id), rows=1):
        if not readable(session, partial(_batch_matches, session, batch), [batch.id])[batch.id]:
            first, last = (batch.row_ids or [None])[0], (batch.row_ids or [None])[-1]
            deployment = row_name("deployments", batch.deployment_id).lower()
            predicate = (
                f"no longer matches: one or more of the {batch.log} of {deployment} with ids from "
                f"{first} to {last} were changed or removed"
            )
            yield Finding.about("changed", "sealed_batches", batch.id, predicate)


@check("predictions")
def strays(session: Session) -> Iterator[Finding]:
    """Rows that are neither sealed nor waiting to be, and so were not written by Demur."""
    for log in get_args(Log):
        unknown = except_(
            select(Base.metadata.tables[log].c.id),
            select(func.unnest(BatchRow.row_ids)).where(BatchRow.log == log),
            select(BacklogRow.row_id).filter_by(log=log),
        )
        for row_id in sorted(session.scalars(unknown)):
            yield Finding.about("added", log, row_id, "is in no sealed batch, and waits for none")


@check("deployments")
def switched_deployments(session: Session) -> Iterator[Finding]:
    """A deployment's live version is not sealed, but must be the last one that is."""
    own = VersionRow.deployment_id == DeploymentRow.id
    latest = select(func.max(VersionRow.number)).where(own).scalar_subquery()
    query = select(DeploymentRow.id, DeploymentRow.version, latest).where(exists().where(own))
    for row_id, live, last in each_row(session, query.where(DeploymentRow.version != latest)):
        predicate = f"serves version {live}, although the last switch on record was to {last}"
        yield Finding.about("changed", "deployments", row_id, predicate)


def _batch_matches(session: Session, batch: Any, ids: Sequence[int]) -> dict[int, bool]:
    return dict.fromkeys(ids, batch_digest(session, batch) == batch.digest)


check("tallies")(changed_totals)  # Last, since any of the findings above also changes the totals.
