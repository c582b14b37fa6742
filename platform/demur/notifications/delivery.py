"""Delivering a destination's messages, oldest first, and trying again after a failure.

A round starts at the oldest waiting message and stops at the first that fails, which keeps their
order. It passes over a message that the receiver keeps refusing, though each round still offers
that one. A new message starts a round at once, and so does a retry when its time comes.
"""

import time
from datetime import timedelta

import structlog
from sqlalchemy import ColumnElement, delete, exists, func, select, update
from sqlalchemy.orm import Session

from demur.notifications.credentials import digest_of
from demur.notifications.jobs import DELIVER_MESSAGES, RETRY_DELIVERY
from demur.notifications.sender import send
from demur.notifications.sending.failures import Failure
from demur.notifications.tables import DUE, WAITING, DeliveryRow, DestinationRow
from demur.store.database import among
from demur.store.queue import enqueue
from demur.work.attempts import Job

REFUSALS_BEFORE_PASSING = 5
_LONGEST_BACKOFF_SECONDS = 600
_ROUND_SECONDS = 10
_KEPT_FOR = timedelta(weeks=4)
_TAMPERED = Failure("Its address was changed outside Demur. Remove it, and add it again.")

log = structlog.get_logger()


@DELIVER_MESSAGES.done_by
def deliver_messages(job: Job, destination_id: int) -> None:
    """One round. No transaction is open while it waits for the receiver."""
    own = DeliveryRow.destination_id == destination_id
    with job.db.transaction() as session:
        if not session.scalar(select(exists().where(own, DUE))):
            return  # An earlier round has dealt with the message that queued this one.
        _postpone(session, own, False)
    started = time.monotonic()
    failed: list[DeliveryRow] = []
    while found := _next(job, destination_id, failed):
        destination, delivery = found
        if failure := _attempt(job, destination, delivery):
            _note_failure(job, delivery, failure)
            failed.append(delivery)
            if not failure.refused or delivery.refusals < REFUSALS_BEFORE_PASSING:
                _retry_later(job, failed[0], own)
                return
            continue
        with job.db.transaction() as session:
            _note_success(session, delivery)
            if time.monotonic() - started > _ROUND_SECONDS:  # Let other destinations go first.
                enqueue(session, DELIVER_MESSAGES, {"destination_id": destination_id})
                return
    if failed:
        _retry_later(job, failed[0], among(DeliveryRow.id, (each.id for each in failed)))


@RETRY_DELIVERY.done_by
def retry_delivery(job: Job, delivery_id: int, attempt: int) -> None:
    """Start a round, unless another has tried this delivery since that attempt.

    This is a task of its own, since an exclusive job that waited would hold up new messages.
    """
    unchanged = update(DeliveryRow).filter_by(id=delivery_id, attempts=attempt).where(WAITING)
    made_due = unchanged.values(postponed=False).returning(DeliveryRow.destination_id)
    with job.db.transaction() as session:
        if destination_id := session.scalar(made_due):
            enqueue(session, DELIVER_MESSAGES, {"destination_id": destination_id})


def _next(
    job: Job, destination_id: int, passed: list[DeliveryRow]
) -> tuple[DestinationRow, DeliveryRow] | None:
    waiting = select(DeliveryRow).filter_by(destination_id=destination_id).where(WAITING)
    others = waiting.where(~among(DeliveryRow.id, (each.id for each in passed)))
    with job.db.transaction() as session:
        destination = session.get_one(DestinationRow, destination_id)
        if destination.revoked_at:  # A message may have been queued just as it was removed.
            session.execute(delete(DeliveryRow).filter_by(destination_id=destination_id))
        delivery = session.scalar(others.order_by(DeliveryRow.id).limit(1))
        return (destination, delivery) if delivery and job.held(session) else None


def _attempt(job: Job, destination: DestinationRow, delivery: DeliveryRow) -> Failure | None:
    credentials = destination.credentials
    if credentials is None or digest_of(credentials) != destination.credentials_digest:
        return _TAMPERED
    link = (job.db.settings.public_url or "").rstrip("/") + delivery.message["link"]
    return send(destination.service, credentials, delivery.message | {"link": link}, job.stopping)


def _note_success(session: Session, delivery: DeliveryRow) -> None:
    same = update(DeliveryRow).filter_by(id=delivery.id)
    session.execute(same.values(attempts=delivery.attempts + 1, delivered_at=func.now()))
    old = DeliveryRow.delivered_at < func.now() - _KEPT_FOR
    session.execute(
        delete(DeliveryRow).filter_by(destination_id=delivery.destination_id).where(old)
    )


def _note_failure(job: Job, delivery: DeliveryRow, failure: Failure) -> None:
    log.warning("message not delivered", delivery_id=delivery.id, reason=failure.reason)
    delivery.attempts += 1
    delivery.refusals += failure.refused
    counts = {"attempts": delivery.attempts, "refusals": delivery.refusals}
    same = update(DeliveryRow).filter_by(id=delivery.id)
    with job.db.transaction() as session:
        session.execute(same.values(**counts, error=failure.reason, failed_at=func.now()))


def _retry_later(job: Job, failed: DeliveryRow, which: ColumnElement[bool]) -> None:
    """The oldest message that `failed` sets the wait, so passing it does not reset the backoff."""
    wait = timedelta(seconds=min(2 ** min(failed.attempts, 10), _LONGEST_BACKOFF_SECONDS))
    with job.db.transaction() as session:
        _postpone(session, which, True)
        due_at = session.scalars(select(func.now())).one() + wait
        arguments = {"delivery_id": failed.id, "attempt": failed.attempts}
        enqueue(session, RETRY_DELIVERY, arguments, at=due_at)


def _postpone(session: Session, which: ColumnElement[bool], postponed: bool) -> None:
    session.execute(update(DeliveryRow).where(which, WAITING).values(postponed=postponed))
