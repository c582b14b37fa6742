"""Sealing predictions and labels into the audit chain, a batch at a time."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.serving.tables import BatchRow, DeploymentRow, LabelRow, Log, PredictionRow
from demur.store.audit import Action, record
from demur.store.chain import digest, fingerprints
from demur.store.database import among
from demur.store.rows import Base


def seal(session: Session, deployment: DeploymentRow, log: Log, row_ids: list[int]) -> None:
    batch = BatchRow(
        deployment_id=deployment.id,
        log=log,
        last_id=max(row_ids),
        row_ids=row_ids,
        digest=batch_digest(session, log, row_ids),
    )
    session.add(batch)
    record(session, None, Action.SEALED, deployment, seals=[batch], log=log, rows=len(row_ids))


def batch_digest(session: Session, log: Log, row_ids: Sequence[int]) -> str:
    """The digest of these rows as they are now. It changes if one is edited or removed."""
    table = Base.metadata.tables[log]
    return digest(fingerprints(session, table, among(table.c.id, row_ids)))


def batch_of(session: Session, row: PredictionRow | LabelRow) -> BatchRow | None:
    """The batch that sealed a row, or None while it waits for a worker."""
    query = select(BatchRow).filter_by(deployment_id=row.deployment_id, log=row.__tablename__)
    holds = BatchRow.last_id >= row.id, func.array_position(BatchRow.row_ids, row.id).is_not(None)
    return session.scalar(query.where(*holds).order_by(BatchRow.last_id).limit(1))
