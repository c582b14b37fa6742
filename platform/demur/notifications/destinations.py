"""Where messages go. Administrators set that, and nothing gives an address or a secret back."""

from datetime import datetime
from itertools import chain
from typing import Literal

from pydantic import Field
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError, InputError, NotFoundError
from demur.notifications.addresses import service_of
from demur.notifications.credentials import digest_of, salted
from demur.notifications.hooks import standing_messages
from demur.notifications.messages import Message, queue_message
from demur.notifications.requests import DestinationSpec
from demur.notifications.tables import DUE, WAITING, DeliveryRow, DestinationRow
from demur.store.audit import Action, create, record
from demur.store.database import lock
from demur.store.views import View

_LIVE = select(DestinationRow).filter_by(revoked_at=None).order_by(DestinationRow.id)


class DestinationView(View):
    id: int
    name: str
    service: str
    team_id: int | None = Field(description="Null if it gets every team's messages.")
    team: str | None
    created_at: datetime
    state: Literal["idle", "sending", "failing"]
    waiting: int = Field(description="How many messages have not been delivered yet.")
    last_success_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None


def add_destination(caller: Caller, spec: DestinationSpec) -> DestinationView:
    caller.require_administrator()
    if spec.team_id is not None and spec.team_id not in caller.teams:
        raise InputError(f"There is no team {spec.team_id}.")
    service, credentials = service_of(spec.address, spec.secret), salted(spec.address, spec.secret)
    with caller.writing() as session:
        lock(session, "destination", spec.name)
        if session.scalar(_LIVE.filter_by(name=spec.name)):
            raise ConflictError("Another destination has that name. Choose a new one.")
        row = DestinationRow(
            name=spec.name,
            service=service,
            team_id=spec.team_id,
            author_id=caller.user_id,
            credentials=credentials,
            credentials_digest=digest_of(credentials),
        )
        team = caller.teams[spec.team_id] if spec.team_id else "all teams"
        create(session, caller, row, name=row.name, service=service, team=team)
        for message in chain.from_iterable(standing_messages(session)):
            if spec.team_id in (None, message.team_id):
                queue_message(session, message, [row.id])
        return _view(session, row)


def list_destinations(caller: Caller) -> list[DestinationView]:
    caller.require_overseer()
    with caller.reading() as session:
        return [_view(session, row) for row in session.scalars(_LIVE).all()]


def get_destination(caller: Caller, destination: int | str) -> DestinationView:
    """A destination by its id or its name."""
    caller.require_overseer()
    with caller.reading() as session:
        return _view(session, _find(session, destination))


def send_test(caller: Caller, destination: int | str) -> DestinationView:
    """Queue a test message. Any messages that wait before it are tried again at once."""
    caller.require_administrator()
    with caller.writing() as session:
        row = _find(session, destination)
        message = Message(
            kind="test",
            team_id=row.team_id or caller.require_team(),
            title="A test from Demur",
            body=f"{caller.name} sent this to test the destination {row.name}.",
            path="/notifications",
            data={"destination_id": row.id},
        )
        queue_message(session, message, [row.id])
        return _view(session, row)


def remove_destination(caller: Caller, destination: int | str) -> DestinationView:
    """Wipe its address and secret, and drop its messages. It returns the state before that."""
    caller.require_administrator()
    with caller.writing() as session:
        row = _find(session, destination, locked=True)
        before = _view(session, row)
        row.credentials, row.revoked_at = None, func.now()
        session.execute(delete(DeliveryRow).filter_by(destination_id=row.id))
        record(session, caller, Action.REVOKED, row, name=row.name, undelivered=before.waiting)
        return before


def _find(session: Session, key: int | str, *, locked: bool = False) -> DestinationRow:
    query = _LIVE.filter_by(id=key) if isinstance(key, int) else _LIVE.filter_by(name=key)
    if locked:
        query = query.with_for_update(of=DestinationRow, key_share=True)
    if (row := session.scalar(query)) is None:
        raise NotFoundError(f"There is no destination {key!r}.")
    return row


def _view(session: Session, row: DestinationRow) -> DestinationView:
    own = DeliveryRow.destination_id == row.id
    counts = func.count().filter(WAITING), func.count().filter(DUE)
    totals = select(*counts, func.max(DeliveryRow.delivered_at)).where(own)
    waiting, due, last_success_at = session.execute(totals).one()
    failures = select(DeliveryRow.error, DeliveryRow.failed_at).where(own)
    latest = failures.order_by(DeliveryRow.failed_at.desc().nulls_last()).limit(1)
    last_error, last_error_at = session.execute(latest).first() or (None, None)
    return DestinationView(
        id=row.id,
        name=row.name,
        service=row.service,
        team_id=row.team_id,
        team=row.team,
        created_at=row.created_at,
        state="sending" if due else "failing" if waiting else "idle",
        waiting=waiting,
        last_success_at=last_success_at,
        last_error=last_error,
        last_error_at=last_error_at,
    )
