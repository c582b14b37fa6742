"""Queuing a message for the destinations of its team."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic_core import to_jsonable_python
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from demur.notifications.jobs import DELIVER_MESSAGES
from demur.notifications.tables import DUE, WAITING, DeliveryRow, DestinationRow
from demur.store.database import Database
from demur.store.queue import enqueue


@dataclass(frozen=True)
class Message:
    kind: str
    """Such as "alert.opened". It is the webhook's `type`."""
    team_id: int
    title: str
    body: str
    """Plain text. Like the title, it may hold whatever users have typed."""
    path: str
    """The page that says more, such as "/alerts/3"."""
    data: Mapping[str, object]
    """The webhook's `data`."""


def notify(session: Session, message: Message) -> None:
    """Queue a message, which is sent only if the caller's transaction commits."""
    if destination_ids := _destinations_of(session, message.team_id):
        queue_message(session, message, destination_ids)


def reach(db: Database, team_id: int) -> Literal["nobody", "failing", "working"]:
    """Whether this team's messages have a destination, and whether any waits after a failure."""
    with db.transaction() as session:
        if not (ids := _destinations_of(session, team_id)):
            return "nobody"
        failed = exists().where(
            DeliveryRow.destination_id.in_(ids), WAITING, DeliveryRow.attempts > 0
        )
        return "failing" if session.scalar(select(failed)) else "working"


def _destinations_of(session: Session, team_id: int) -> Sequence[int]:
    team = DestinationRow.team_id
    wanted = select(DestinationRow.id).where(team.is_(None) | (team == team_id))
    live = wanted.where(DestinationRow.revoked_at.is_(None))
    return session.scalars(live.order_by(DestinationRow.id)).all()


def queue_message(session: Session, message: Message, destination_ids: Sequence[int]) -> None:
    content = {
        "type": message.kind,
        "timestamp": datetime.now(UTC),
        "title": message.title,
        "text": message.body,
        "link": message.path,
        "data": dict(message.data),
    }
    stored = to_jsonable_python(content, inf_nan_mode="null")
    session.add_all(
        DeliveryRow(destination_id=each, message=stored | {"id": f"msg_{secrets.token_hex(16)}"})
        for each in destination_ids
    )
    enqueue(session, DELIVER_MESSAGES, *({"destination_id": each} for each in destination_ids))


def has_untried(db: Database) -> bool:
    """Whether a delivery awaits its first attempt, unless it is behind one that has failed."""
    with db.transaction() as session:
        return bool(session.scalar(select(exists().where(DUE, DeliveryRow.attempts == 0))))
