"""Asking a worker to review a deployment, when something that a policy watches has changed."""

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from demur.services.work import Job
from demur.store.database import Database
from demur.store.queue import Task, enqueue
from demur.store.tables.deployments import DeploymentRow
from demur.store.tables.retraining import EventRow, PolicyRow

_OPEN = (EventRow.deployment_id == DeploymentRow.id) & EventRow.ended_at.is_(None)


def queue_review(session: Session, deployment_id: int) -> None:
    _queue_reviews(session, DeploymentRow.id == deployment_id)


def follow_run(db: Database, run_id: int) -> None:
    """Move on the event, if any, that waits for this run to end."""
    with db.transaction() as session:
        _queue_reviews(session, exists().where(_OPEN, EventRow.run_id == run_id))


def review_all(job: Job, timestamp: int) -> None:
    """The periodic review, which notices schedules, revised profiles and switches by hand."""
    with job.db.transaction() as session:
        _queue_reviews(session)


def _queue_reviews(session: Session, *which: ColumnElement[bool]) -> None:
    has_policy = exists().where(PolicyRow.deployment_id == DeploymentRow.id)
    watched = (has_policy & DeploymentRow.archived_at.is_(None)) | exists().where(_OPEN)
    if ids := session.scalars(select(DeploymentRow.id).where(watched, *which)).all():
        enqueue(session, Task.REVIEW_DEPLOYMENT, *({"deployment_id": each} for each in ids))
