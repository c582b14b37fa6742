"""Retraining's listeners. Most of them queue a review of the deployment concerned."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.hooks import archiving
from demur.experiment.snapshot import SnapshotData
from demur.monitoring.hooks import alerts_changed
from demur.notifications.hooks import standing_messages
from demur.notifications.messages import Message
from demur.retraining.announcing import about_challenger
from demur.retraining.jobs import REVIEW_ALL, REVIEW_DEPLOYMENT
from demur.retraining.second_person import guard_archiving, refuse_unapproved
from demur.retraining.tables import EventRow, PolicyRow
from demur.runs.hooks import SnapshotOrigin, find_snapshots, run_job_ended
from demur.runs.tables import RunRow
from demur.serving.hooks import deploying, deployment_changed
from demur.serving.tables import DeploymentRow
from demur.store.queue import enqueue
from demur.store.rows import Catalogued
from demur.work.attempts import Job

_OPEN = (EventRow.deployment_id == DeploymentRow.id) & EventRow.ended_at.is_(None)


deploying.listen(refuse_unapproved)


@alerts_changed.listen
@deployment_changed.listen
def queue_review(session: Session, deployment_id: int) -> None:
    _queue_reviews(session, DeploymentRow.id == deployment_id)


@archiving.listen
def _guard_deployments(session: Session, caller: Caller, row: Catalogued, archived: bool) -> None:
    if isinstance(row, DeploymentRow):
        guard_archiving(session, caller, row, archived=archived)
        queue_review(session, row.id)


@run_job_ended.listen
def _follow_run(session: Session, run_id: int) -> None:
    _queue_reviews(session, exists().where(_OPEN, EventRow.run_id == run_id))


@find_snapshots.listen
def _origins(session: Session, dataset_ids: Collection[int]) -> dict[int, SnapshotOrigin]:
    query = select(EventRow, RunRow.split_id).join(RunRow, RunRow.id == EventRow.run_id)
    origins = {}
    for event, split_id in session.execute(query.where(RunRow.dataset_id.in_(dataset_ids))):
        unlabelled = SnapshotData.model_validate(event.data).unlabelled
        origin = SnapshotOrigin(event.id, event.run_id, split_id, event.origin_run_id, unlabelled)
        origins[event.dataset_id or 0] = origin
    return origins


@standing_messages.listen
def _pending_challengers(session: Session) -> list[Message]:
    pending = select(DeploymentRow, EventRow).join(EventRow, _OPEN).filter_by(status="pending")
    return [about_challenger(*pair) for pair in session.execute(pending.order_by(EventRow.id))]


@REVIEW_ALL.done_by
def review_all(job: Job, timestamp: int) -> None:
    """The periodic review, which notices schedules, revised profiles and switches by hand."""
    with job.db.transaction() as session:
        _queue_reviews(session)


def _queue_reviews(session: Session, *which: ColumnElement[bool]) -> None:
    has_policy = exists().where(PolicyRow.deployment_id == DeploymentRow.id)
    watched = (has_policy & DeploymentRow.archived_at.is_(None)) | exists().where(_OPEN)
    if ids := session.scalars(select(DeploymentRow.id).where(watched, *which)).all():
        enqueue(session, REVIEW_DEPLOYMENT, *({"deployment_id": each} for each in ids))
