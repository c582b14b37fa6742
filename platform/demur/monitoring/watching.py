"""Looking at a deployment: opening an alert for each new trouble, and closing those that passed.

It works from what is stored, under one lock, so it may be run at any time and any number of times.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.errors import ConflictError
from demur.monitoring import changes, rises, silences  # noqa: F401  Each adds its kinds.
from demur.monitoring.alerts import announce
from demur.monitoring.hooks import alerts_changed
from demur.monitoring.jobs import WATCH_DEPLOYMENT
from demur.monitoring.reference_data import ensure_reference_data
from demur.monitoring.requests import AlertKind
from demur.monitoring.settings import monitoring_of
from demur.monitoring.tables import IS_OPEN, AlertRow, StepRow
from demur.monitoring.troubles import KINDS, Trouble, Watched
from demur.runs.tables import ModelRow
from demur.serving.deployments import live_version
from demur.serving.tables import DeploymentRow
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.work.attempts import Job

log = structlog.get_logger()


@WATCH_DEPLOYMENT.done_by
def watch(job: Job, deployment_id: int) -> None:
    with job.db.transaction() as session:
        lock(session, "watching", deployment_id)
        deployment = session.get_one(DeploymentRow, deployment_id)
        model = session.get_one(ModelRow, live_version(session, deployment).model_id)
        with _unless_damaged(deployment):
            ensure_reference_data(session, model)
        now = Watched(session, deployment, model, monitoring_of(deployment), {})
        own = select(AlertRow).filter_by(deployment_id=deployment_id).where(IS_OPEN)
        before = session.scalars(own.order_by(AlertRow.id)).all()
        standing = []
        for alert in before:
            if reason := _outdated(now, alert):
                _close(session, alert, reason)
            else:
                standing.append(alert)
        now.open = {(alert.kind, alert.topic): alert for alert in standing}
        for kind in KINDS:
            if now.settings.raises(kind) and deployment.archived_at is None:
                with _unless_damaged(deployment):
                    _follow(now, kind, [alert for alert in standing if alert.kind == kind])
        if session.scalars(own.order_by(AlertRow.id)).all() != before:
            alerts_changed(session, deployment_id)


def _outdated(now: Watched, alert: AlertRow) -> str | None:
    if now.deployment.archived_at:
        return "The deployment was archived."
    if not now.settings.raises(alert.kind):
        return "This kind of alert was turned off."
    if KINDS[alert.kind].of_version and alert.version != now.deployment.version:
        return f"Version {now.deployment.version} has replaced the one that it was about."
    return None


def _follow(now: Watched, kind: AlertKind, standing: list[AlertRow]) -> None:
    troubles = {trouble.topic: trouble for trouble in KINDS[kind].detect(now)}
    for alert in standing:
        if troubles.pop(alert.topic, None) is None:
            _close(now.session, alert, KINDS[kind].passed)
    for trouble in troubles.values():
        _open(now, kind, trouble)


def _open(now: Watched, kind: AlertKind, trouble: Trouble) -> None:
    deployment = now.deployment
    told = {"deployment_id": deployment.id, "version": deployment.version, "kind": kind}
    alert = AlertRow(
        team_id=deployment.team_id, author_id=deployment.author_id, **told, **trouble._asdict()
    )
    now.session.add(alert)
    record(now.session, None, Action.OPENED, alert, seals=[alert], summary=alert.summary, **told)
    announce(now.session, alert)


def _close(session: Session, alert: AlertRow, note: str) -> None:
    session.add(step := StepRow(alert_id=alert.id, step="closed", note=note))
    record(session, None, Action.CLOSED, alert, seals=[step], note=note)
    announce(session, alert)


@contextmanager
def _unless_damaged(deployment: DeploymentRow) -> Iterator[None]:
    """A damaged model or dataset must not silence the alerts that do not need it."""
    try:
        yield
    except ConflictError as error:
        log.warning("too damaged to watch in full", deployment=deployment.id, error=str(error))
