"""Checking what a destination's seal leaves out: its credentials, and whether it was removed."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.notifications.credentials import digest_of
from demur.notifications.tables import DestinationRow
from demur.store.audit import Action
from demur.store.findings import Finding, check, each_row
from demur.store.history import changed_values, logged_states

_columns = DestinationRow.__table__.c


@check("destinations")
def changed_removals(session: Session) -> Iterator[Finding]:
    logged = logged_states(session, "destinations", Action.REVOKED)
    for row in each_row(session, select(*_columns["id", "revoked_at"]).order_by("id")):
        expected = {"revoked_at": None} | logged.get(row.id, {})
        yield from changed_values("destinations", row, expected)


@check("destinations")
def changed_credentials(session: Session) -> Iterator[Finding]:
    stored = select(*_columns["id", "credentials", "credentials_digest", "revoked_at"])
    for row in each_row(session, stored.order_by("id")):
        found = None if row.credentials is None else digest_of(row.credentials)
        if found != (None if row.revoked_at else row.credentials_digest):
            predicate = "has had its address or signing secret changed"
            yield Finding.about("changed", "destinations", row.id, predicate)
