"""Searching and exporting the audit log."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import Field, JsonValue
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.audit.requests import EventListing
from demur.audit.tables import VerificationRow
from demur.audit.word_search import SUBJECT_NAME, holding
from demur.catalogue.lists import paginate, sort
from demur.runs.tables import ModelRow
from demur.store.chain import canonical, hashed_values
from demur.store.findings import each_row, row_name
from demur.store.tables import AuditEvent
from demur.store.views import Page, View

_COUNTED_AHEAD = 100
_SORTS = {name: AuditEvent.__table__.c[name] for name in ("id", "at", "actor", "action", "subject")}


class LoggedEvent(View):
    id: int
    at: datetime
    actor_id: int | None = Field(description="Null when a worker did it.")
    actor: str
    team_id: int | None
    action: str
    subject: str
    subject_id: int
    subject_name: str | None
    detail: JsonValue
    seals: JsonValue = Field(description="The fingerprint of each row that the event made final.")
    previous_hash: str
    hash: str
    lasting_seals: JsonValue = Field(
        description="The same fingerprints without the columns that an erasure may rewrite."
    )

    @property
    def subject_title(self) -> str:
        return row_name(self.subject, self.subject_id)


class OpenPage(Page[LoggedEvent]):
    """A page of a list that has more items than its `total`."""

    has_more: bool = True


def list_events(
    caller: Caller, listing: EventListing, *, count_all: bool = True
) -> Page[LoggedEvent]:
    """One page. Unless told to `count_all`, a search stops counting a little past that page."""
    with caller.reading() as session:
        wanted = _conditions(session, caller, listing)
        query = sort(events_where(*wanted), listing, _SORTS, AuditEvent.id.desc())
        views = partial(map, LoggedEvent.model_validate)
        if count_all or not listing.q.split():
            return paginate(session, query, listing, views)
        most = listing.page * listing.per_page + _COUNTED_AHEAD
        latest = sa.select(AuditEvent.id).where(*wanted).order_by(AuditEvent.id.desc())
        counted = len(session.scalars(latest.limit(most + 1)).all())
        page = paginate(session, query, listing, views, min(counted, most))
        return OpenPage(**dict(page)) if counted > most else page


def all_events(caller: Caller, listing: EventListing) -> Iterator[LoggedEvent]:
    """Every event that passes the filters, streamed, the earliest first unless sorted otherwise."""
    with caller.reading() as session:
        wanted = _conditions(session, caller, listing)
    query = sort(events_where(*wanted), listing, _SORTS, AuditEvent.id.asc())

    def stream() -> Iterator[LoggedEvent]:
        with caller.reading() as session:
            yield from map(LoggedEvent.model_validate, each_row(session, query))

    return stream()


def hashed_line(event: LoggedEvent) -> str:
    """The exact text whose SHA-256 is the event's hash, followed by a line break."""
    return canonical(hashed_values(event)) + "\n"


def events_where(*conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    return sa.select(*AuditEvent.__table__.c, SUBJECT_NAME.label("subject_name")).where(*conditions)


def history_of(subject: str, row_id: int) -> sa.ColumnElement[bool]:
    """A thing's events. A run's include its replays, and a model's the event that sealed it."""
    own = sa.and_(AuditEvent.subject == subject, AuditEvent.subject_id == row_id)
    if subject == "runs":
        replays = sa.select(VerificationRow.id).filter_by(run_id=row_id)
        return own | sa.and_(
            AuditEvent.subject == "verifications", AuditEvent.subject_id.in_(replays)
        )
    if subject == "models":
        run = AuditEvent.subject_id.in_(sa.select(ModelRow.run_id).filter_by(id=row_id))
        return own | sa.and_(AuditEvent.subject == "runs", run, AuditEvent.action == "succeeded")
    return own


def _conditions(
    session: Session, caller: Caller, listing: EventListing
) -> list[sa.ColumnElement[bool]]:
    wanted: list[sa.ColumnElement[bool]] = []
    if not caller.oversees:
        wanted.append(AuditEvent.team_id.in_(list(caller.teams)))
    exact = {"team_id": listing.team, "action": listing.action}
    if listing.subject and listing.subject_id:
        wanted.append(history_of(listing.subject, listing.subject_id))
    else:
        exact |= {"subject": listing.subject, "subject_id": listing.subject_id}
    wanted += [getattr(AuditEvent, name) == value for name, value in exact.items() if value]
    if listing.actor:
        wanted.append(AuditEvent.actor.icontains(listing.actor.strip(), autoescape=True))
    if listing.since:
        wanted.append(AuditEvent.at >= sa.literal(listing.since, sa.Date))
    if listing.until:
        wanted.append(AuditEvent.at < sa.literal(listing.until, sa.Date) + sa.cast(1, sa.Integer))
    return wanted + holding(session, listing.q.split())
