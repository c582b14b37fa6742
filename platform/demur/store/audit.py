"""Recording a change in the audit chain, in the transaction that makes it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.store import chain
from demur.store.rows import Owned, Row, Sealed
from demur.store.tables import AuditEvent


class Action(StrEnum):
    """What an audit event can record. The event's subject says what it happened to."""

    CREATED = "created"
    SUBMITTED = "submitted"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    MIRRORED = "mirrored"
    VALUED = "valued"
    SUMMARISED = "summarised"
    DEPLOYED = "deployed"
    SEALED = "sealed"
    TRIGGERED = "triggered"
    COMPARED = "compared"
    PROMOTED = "promoted"
    KEPT = "kept"
    SUPERSEDED = "superseded"
    WITHDRAWN = "withdrawn"
    REQUESTED = "requested"
    ADOPTED = "adopted"
    VERIFIED = "verified"
    MISMATCHED = "mismatched"
    CHECKED = "checked"
    ANNOTATED = "annotated"
    CONFIGURED = "configured"
    OPENED = "opened"
    ACKNOWLEDGED = "acknowledged"
    CLOSED = "closed"
    ARCHIVED = "archived"
    UNARCHIVED = "unarchived"
    LINK_ISSUED = "link issued"
    SIGNED_IN = "signed in"
    CONNECTED = "connected"
    DISCONNECTED = "disconnected"
    KEY_ROTATED = "key rotated"
    ACCESS_CHANGED = "access changed"
    RENAMED = "renamed"
    PASSWORD_SET = "password set"
    REVOKED = "revoked"
    ERASED = "erased"
    JOB_RETRIED = "job retried"


class Actor(Protocol):
    @property
    def user_id(self) -> int: ...
    @property
    def name(self) -> str: ...


def create(session: Session, caller: Actor | None, row: Sealed, **detail: object) -> None:
    """Store a row that is final from the start, with the event that seals it."""
    session.add(row)
    record(session, caller, Action.CREATED, row, seals=[row], **detail)


def record(
    session: Session,
    caller: Actor | None,
    action: Action,
    subject: Row,
    *,
    seals: Sequence[Row] = (),
    **detail: object,
) -> None:
    """Record what a caller, or with None a worker, did to `subject`.

    `seals` are the rows that this change makes final: any later edit to them will be found.
    """
    session.flush()
    if action in (Action.CREATED, Action.ARCHIVED, Action.REVOKED) and not seals:
        # The row holds this time, and no seal does.
        detail["time"] = session.scalar(select(func.now()))
    entry = AuditEvent(
        actor_id=caller.user_id if caller else None,
        actor=caller.name if caller else "Demur",
        team_id=subject.team_id if isinstance(subject, Owned) else None,
        action=action.value,
        subject=subject.__tablename__,
        subject_id=subject.id,
        detail=detail,
    )
    chain.append(session, entry, seals)
