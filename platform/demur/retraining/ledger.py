"""Opening and ending events. Whoever changes one must `hold` its deployment first."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError
from demur.retraining.tables import CauseKind, CauseRow, EventRow, EventStatus
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import count_labelled, lock_version, switch_model
from demur.serving.tables import DeploymentRow
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.work.attempts import finish, unfinished


@dataclass(frozen=True)
class Cause:
    """A reason to retrain. Its `identity` stays the same for as long as it persists."""

    kind: CauseKind
    identity: tuple[object, ...]
    reason: str
    subjects: Sequence[str] = ()

    @property
    def key(self) -> str:
        return sha256(repr((self.kind, *self.identity)).encode()).hexdigest()


def hold(session: Session, deployment_id: int) -> DeploymentRow:
    """Lock the deployment, so that nobody else changes its events until the transaction ends."""
    lock(session, "retraining", deployment_id)
    return session.get_one(DeploymentRow, deployment_id, populate_existing=True)


def open_event(session: Session, deployment_id: int) -> EventRow | None:
    query = select(EventRow).filter_by(deployment_id=deployment_id, ended_at=None)
    return session.scalar(query.execution_options(populate_existing=True))


def previous_event(session: Session, deployment_id: int) -> EventRow | None:
    """The latest event that no further cause can join, and that was not withdrawn."""
    query = select(EventRow).filter_by(deployment_id=deployment_id)
    closed = query.where(EventRow.status.not_in(["waiting", "withdrawn"]))
    return session.scalar(closed.order_by(EventRow.id.desc()).limit(1))


def causes_of(session: Session, event_id: int) -> list[CauseRow]:
    return list(session.scalars(select(CauseRow).filter_by(event_id=event_id).order_by("id")))


def add_causes(
    session: Session,
    caller: Caller | None,
    author_id: int,
    deployment: DeploymentRow,
    causes: Sequence[Cause],
) -> EventRow:
    """Add causes to the event that waits to start, or to a new one: one run answers them all."""
    owner = {"team_id": deployment.team_id, "author_id": author_id, "deployment_id": deployment.id}
    event = open_event(session, deployment.id)
    if event is None:
        event = EventRow(**owner, status="waiting", note="")
        session.add(event)
        session.flush()
    for cause in causes:
        told = {"kind": cause.kind, "reason": cause.reason}
        row = CauseRow(
            **owner, **told, event_id=event.id, key=cause.key, subjects=[*cause.subjects]
        )
        session.add(row)
        record(session, caller, Action.TRIGGERED, event, seals=[row], **told)
    return event


def end_event(
    session: Session, caller: Caller | None, event: EventRow, status: EventStatus, note: str
) -> None:
    """Make the event final, and stop its run if that is still going."""
    if event.run_id and (run := session.scalar(unfinished(RunRow, event.run_id))):
        finish(session, caller, run, "cancelled")
    if event.labelled is None:
        event.labelled = count_labelled(session, event.deployment_id)
    now = session.execute(select(func.clock_timestamp())).scalar_one()
    event.status, event.note, event.ended_at = status, note, now
    event.decider_id = caller.user_id if caller else None
    record(session, caller, Action(status), event, seals=[event], note=note)


def end_if_outdated(session: Session, deployment: DeploymentRow, event: EventRow) -> bool:
    """End an event whose deployment has moved on without it, and say whether it has."""
    if ending := outdated(deployment, event):
        end_event(session, None, event, *ending)
    return event.ended_at is not None


def outdated(deployment: DeploymentRow, event: EventRow) -> tuple[EventStatus, str] | None:
    """How an open event must end, and why, if its deployment has moved on without it."""
    if deployment.archived_at is not None:
        return "cancelled", "The deployment was archived."
    if event.version not in (None, deployment.version):
        return "superseded", (
            f"Version {deployment.version} went live meanwhile, so a comparison with version "
            f"{event.version} can decide nothing."
        )
    return None


def promote(
    session: Session, caller: Caller | None, deployment: DeploymentRow, event: EventRow, note: str
) -> None:
    """Make the challenger live, unless another model has gone live since the snapshot."""
    lock_version(session, deployment)
    if not end_if_outdated(session, deployment, event):
        model = session.get_one(ModelRow, event.challenger_id)
        reason = f"Retraining event {event.id}. {note}"
        switched = switch_model(session, caller, deployment, model, "promoted", reason)
        event.promoted_version = switched.number
        end_event(session, caller, event, "promoted", note)


def require_active(deployment: DeploymentRow) -> None:
    if deployment.archived_at is not None:
        raise ConflictError(f"{deployment.name!r} is archived. Restore it first.")
