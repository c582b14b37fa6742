from collections.abc import Iterator

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.retraining.tables import CauseRow, EventRow
from demur.store.audit import Action
from demur.store.findings import Finding, check
from demur.store.history import State, changed_values, logged_states
from demur.store.tables import AuditEvent

_NOT_STARTED: State = dict.fromkeys(
    (
        *("labelled", "policy_id", "version", "origin_run_id", "dataset_id", "run_id", "data"),
        *("challenger_id", "comparison", "decider_id", "promoted_version"),
    )
)


@check("retraining_events")
def changed_open_events(session: Session) -> Iterator[Finding]:
    """A retraining event is sealed when it ends, but people decide on it before that."""
    name, owner = EventRow.__tablename__, ("team_id", "author_id", "deployment_id", "created_at")
    logged = logged_states(session, name, Action.SUBMITTED, Action.COMPARED)
    ended = select(AuditEvent.subject_id).filter_by(subject=name)
    ended = ended.where(
        AuditEvent.seals[func.concat(f"{name}/", AuditEvent.subject_id)].is_not(None)
    )
    still_open = (
        select(EventRow.__table__).filter_by(ended_at=None).where(EventRow.id.not_in(ended))
    )
    for row in session.execute(still_open).all():
        causes = select(*CauseRow.__table__.c[owner]).filter_by(event_id=row.id).order_by("id")
        first = dict(session.execute(causes.limit(1)).mappings().first() or {})
        expected = _NOT_STARTED | {"status": "waiting", **first} | logged.get(row.id, {})
        yield from changed_values(name, row, expected)
