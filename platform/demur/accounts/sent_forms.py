"""Remembering the forms that were sent, across web processes, so that none is carried out twice."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, or_, select, update

from demur.accounts.tables import SentForm
from demur.errors import ConflictError
from demur.store.database import Database, lock

LIFETIME = timedelta(days=7)
_RECENT = timedelta(hours=1)


class Earlier(NamedTuple):
    sent_at: datetime
    response: bytes


@contextmanager
def one_at_a_time(db: Database, key: str) -> Iterator[None]:
    """Hold a lock on this key, so that requests which share it run one after another."""
    with db.transaction() as session:
        lock(session, "form", key)
        yield


def once(
    db: Database,
    fingerprint: str,
    shown_at: datetime,
    carry_out: Callable[[], bytes | None],
    *,
    maybe_by_back: bool,
) -> Earlier | None:
    """Call `carry_out`, unless the same form was sent since this copy of it was shown.

    It returns the response that a repeat will get, or None if the form may be sent again.
    If this copy may have been fetched by the Back button, the same form sent shortly before it was
    shown counts too, but only once, so that whoever means to repeat it still can.
    """
    with one_at_a_time(db, fingerprint):
        sent = _find(db, fingerprint, shown_at)
        if sent is None and maybe_by_back:
            sent = _claim_recent(db, fingerprint, shown_at)
        if sent is None:
            sent_id = _add(db, fingerprint, shown_at)
            _save_response(db, sent_id, carry_out())
            return None
        if sent.response is None:
            _save_response(db, sent.id, None)
            raise ConflictError(
                "This form was sent before, and the server failed before it answered. Look in "
                "another tab whether it took effect. If it did not, reload this page to send it "
                "again."
            )
        return Earlier(sent.sent_at, sent.response)


def _find(db: Database, fingerprint: str, shown_at: datetime) -> SentForm | None:
    # The first condition holds for a repeat of this very copy, however the hosts' clocks differ.
    since = or_(SentForm.shown_at == shown_at, SentForm.sent_at > shown_at)
    query = select(SentForm).filter_by(fingerprint=fingerprint).where(since)
    with db.transaction() as session:
        return session.scalar(query.order_by(SentForm.id.desc()).limit(1))


def _claim_recent(db: Database, fingerprint: str, shown_at: datetime) -> SentForm | None:
    """Mark the latest submission as claimed, by giving it the time of this copy of the form."""
    latest = select(SentForm).filter_by(fingerprint=fingerprint).order_by(SentForm.id.desc())
    with db.transaction() as session:
        sent = session.scalar(latest.limit(1))
        if sent is None or sent.shown_at > sent.sent_at or shown_at - sent.sent_at > _RECENT:
            return None
        sent.shown_at = shown_at
        return sent


def _add(db: Database, fingerprint: str, shown_at: datetime) -> int:
    """Record the form before it is carried out, so that a crash in between leaves a trace."""
    sent = SentForm(fingerprint=fingerprint, shown_at=shown_at, sent_at=datetime.now(UTC))
    with db.transaction() as session:
        session.execute(delete(SentForm).where(SentForm.sent_at < sent.sent_at - LIFETIME))
        session.add(sent)
    return sent.id


def _save_response(db: Database, sent_id: int, response: bytes | None) -> None:
    change = delete(SentForm) if response is None else update(SentForm).values(response=response)
    with db.transaction() as session:
        session.execute(change.filter_by(id=sent_id))
