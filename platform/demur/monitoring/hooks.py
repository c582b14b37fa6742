"""When a deployment is looked at, and what monitoring announces."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.hooks import archiving
from demur.monitoring.alerts import open_messages
from demur.monitoring.jobs import WATCH_ALL, WATCH_DEPLOYMENT
from demur.notifications.hooks import standing_messages
from demur.serving.hooks import deployment_changed
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.store.queue import enqueue
from demur.store.rows import Catalogued
from demur.store.subjects import Hook
from demur.work.attempts import Job


@Hook
def alerts_changed(session: Session, deployment_id: int) -> None:
    """Called when one of a deployment's alerts opens or closes."""


standing_messages.listen(open_messages)


@deployment_changed.listen
def queue_watch(session: Session, deployment_id: int) -> None:
    enqueue(session, WATCH_DEPLOYMENT, {"deployment_id": deployment_id})


@archiving.listen
def _follow_archiving(session: Session, caller: Caller, row: Catalogued, archived: bool) -> None:
    if isinstance(row, DeploymentRow):
        queue_watch(session, row.id)


@WATCH_ALL.done_by
def watch_all(job: Job, timestamp: int) -> None:
    """The periodic look, which notices what has stopped coming."""
    in_use = exists().where(PredictionRow.deployment_id == DeploymentRow.id)
    with job.db.transaction() as session:
        live = select(DeploymentRow.id).filter_by(archived_at=None).where(in_use)
        if ids := session.scalars(live).all():
            enqueue(session, WATCH_DEPLOYMENT, *({"deployment_id": each} for each in ids))
