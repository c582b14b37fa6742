"""What the audit log says that a row should hold now, for the values that may change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from demur.store.audit import Action
from demur.store.findings import Finding, each_row, shown
from demur.store.tables import AuditEvent

State = dict[str, Any]
"""Some of a row's values, by the names of their columns."""


@dataclass(frozen=True)
class _ShortlyBefore:
    """The time of a change whose event gives only its own, which is that of the commit."""

    commit: datetime

    def matches(self, stored: object) -> bool:
        earliest = self.commit - timedelta(minutes=10)
        return isinstance(stored, datetime) and earliest <= stored <= self.commit


def logged_states(session: Session, name: str, *actions: Action) -> dict[int, State]:
    """What these actions have made of each row of a table, in the order of their first events."""
    states: defaultdict[int, State] = defaultdict(dict)
    wanted = AuditEvent.action.in_([action.value for action in (*actions, Action.ADOPTED)])
    events = select(AuditEvent.__table__).filter_by(subject=name).where(wanted)
    for event in each_row(session, events.order_by(AuditEvent.id)):
        if isinstance(event.detail, dict):  # Otherwise the event itself is a finding.
            states[event.subject_id] |= event.detail | _implied(event)
    return dict(states)


def _implied(event: Any) -> State:
    """What an event changed besides the values in its detail."""
    given = event.detail.get("time")
    time = datetime.fromisoformat(given) if given else _ShortlyBefore(event.at)
    implied: Mapping[str, State] = {
        Action.CREATED: {"created_at": time, "user_id": event.actor_id},
        Action.ADOPTED: {"created_at": time} if given else {},
        Action.ARCHIVED: {"archived_at": time},
        Action.UNARCHIVED: {"archived_at": None},
        Action.PASSWORD_SET: {"has_password": True},
        Action.REVOKED: {"revoked_at": time},
        Action.SUBMITTED: {"status": "training", "note": ""},
        Action.COMPARED: {"status": "pending"},
    }
    return implied.get(event.action, {})


def changed_rows(
    session: Session, name: str, stored: Select[*tuple[Any, ...]], logged: dict[int, State]
) -> Iterator[Finding]:
    for row in each_row(session, stored.order_by("id")):
        if (state := logged.pop(row.id, None)) is None:
            yield Finding.about("added", name, row.id, "was added without an event")
        else:
            yield from changed_values(name, row, state)
    for row_id, state in logged.items():
        yield Finding.about("removed", name, row_id, f"({shown(state.get('name'))}) was removed")


def changed_values(name: str, row: Any, expected: State) -> Iterator[Finding]:
    for column, stored in row._mapping.items():
        logged = expected.get(column, stored)
        if isinstance(logged, _ShortlyBefore):
            logged = stored if logged.matches(stored) else logged.commit
        if logged != stored:
            predicate = f"has {shown(stored)} as its {column}, but the log gives {shown(logged)}"
            yield Finding.about("changed", name, row.id, predicate)
