"""Checking what may change, and so has no seal, against the events that logged each change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from demur.services.audit import Action
from demur.services.auditing.findings import Finding, each_row, shown
from demur.store.tables.accounts import ApiToken, Installation, Membership, Team, User
from demur.store.tables.audit import AuditEvent
from demur.store.tables.base import Base, Catalogued
from demur.store.tables.retraining import CauseRow, EventRow

State = dict[str, Any]
"""Some of a row's values, by the names of their columns."""

CATALOGUED = sorted(
    mapper.class_.__tablename__
    for mapper in Base.registry.mappers
    if issubclass(mapper.class_, Catalogued)
)

_UNTOUCHED: State = {"tags": [], "notes": "", "archived_at": None}
_UNCOPIED = {"models": {"model_uri": None}, "deployments": {"mirrored_version": None}}
_NOT_STARTED: State = dict.fromkeys(
    (
        *("labelled", "policy_id", "version", "origin_run_id", "dataset_id", "run_id", "data"),
        *("challenger_id", "comparison", "decider_id", "promoted_version"),
    )
)


@dataclass(frozen=True)
class _ShortlyBefore:
    """The time of a change whose event gives only its own, which is that of the commit."""

    commit: datetime

    def matches(self, stored: object) -> bool:
        earliest = self.commit - timedelta(minutes=10)
        return isinstance(stored, datetime) and earliest <= stored <= self.commit


def changed_annotations(session: Session, name: str) -> Iterator[Finding]:
    """Tags, notes and archiving, and where MLflow has its copy."""
    table, first = Base.metadata.tables[name], _UNTOUCHED | _UNCOPIED.get(name, {})
    logged = _replay(
        session, name, Action.ANNOTATED, Action.ARCHIVED, Action.UNARCHIVED, Action.MIRRORED
    )
    for row in each_row(session, select(table.c.id, *table.c[*first]).order_by(table.c.id)):
        yield from _differences(name, row, first | logged.get(row.id, {}))


def changed_teams(session: Session) -> Iterator[Finding]:
    logged = _replay(session, "teams", Action.CREATED, Action.RENAMED)
    yield from _compare(session, "teams", select(Team.id, Team.name, Team.created_at), logged)


def changed_users(session: Session) -> Iterator[Finding]:
    changes = Action.CREATED, Action.RENAMED, Action.ACCESS_CHANGED, Action.PASSWORD_SET
    logged = _replay(session, "users", *changes)
    naming = select(AuditEvent.detail["name"].as_string(), AuditEvent.subject_id)
    team_ids: dict[str, int] = dict(session.execute(naming.filter_by(subject="teams")).all())
    for position, state in enumerate(logged.values()):
        # The first user is the host's administrator, who begins in the first team.
        first: State = {"active": True, "has_password": False, "runs_commands": position == 0}
        state.update(first | state)
        names = state.pop("teams", None)
        own = [min(team_ids.values(), default=0)] if names is None else map(team_ids.get, names)
        state["team_ids"] = sorted(filter(None, own))
    teams = select(Membership.team_id).where(Membership.user_id == User.id).order_by("team_id")
    stored = select(
        *(User.id, User.name, User.role, User.active, User.created_at),
        User.password_hash.is_not(None).label("has_password"),
        User.id.in_(select(Installation.administrator_id)).label("runs_commands"),
        func.array(teams.scalar_subquery()).label("team_ids"),
    )
    yield from _compare(session, "users", stored, logged)


def changed_tokens(session: Session) -> Iterator[Finding]:
    logged = _replay(session, "api_tokens", Action.CREATED, Action.REVOKED)
    stored = select(*ApiToken.__table__.c["id", "user_id", "name", "created_at", "revoked_at"])
    expected = {key: {"revoked_at": None} | state for key, state in logged.items()}
    yield from _compare(session, "api_tokens", stored, expected)


def changed_open_events(session: Session) -> Iterator[Finding]:
    """A retraining event is sealed when it ends, but people decide on it before that."""
    name, owner = EventRow.__tablename__, ("team_id", "author_id", "deployment_id", "created_at")
    logged = _replay(session, name, Action.SUBMITTED, Action.COMPARED)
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
        yield from _differences(name, row, expected)


def _replay(session: Session, name: str, *actions: Action) -> dict[int, State]:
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


def _compare(
    session: Session, name: str, stored: Select[*tuple[Any, ...]], logged: dict[int, State]
) -> Iterator[Finding]:
    for row in each_row(session, stored.order_by("id")):
        if (state := logged.pop(row.id, None)) is None:
            yield Finding.about("added", name, row.id, "was added without an event")
        else:
            yield from _differences(name, row, state)
    for row_id, state in logged.items():
        yield Finding.about("removed", name, row_id, f"({shown(state.get('name'))}) was removed")


def _differences(name: str, row: Any, expected: State) -> Iterator[Finding]:
    for column, stored in row._mapping.items():
        logged = expected.get(column, stored)
        if isinstance(logged, _ShortlyBefore):
            logged = stored if logged.matches(stored) else logged.commit
        if logged != stored:
            predicate = f"has {shown(stored)} as its {column}, but the log gives {shown(logged)}"
            yield Finding.about("changed", name, row.id, predicate)
