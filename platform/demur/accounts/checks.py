"""Checking people, teams and tokens, which may change, against the events that logged them."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.tables import ApiToken, Installation, Membership, Team, User
from demur.store.audit import Action
from demur.store.findings import Finding, check
from demur.store.history import State, changed_rows, logged_states
from demur.store.tables import AuditEvent


@check("teams")
def changed_teams(session: Session) -> Iterator[Finding]:
    logged = logged_states(session, "teams", Action.CREATED, Action.RENAMED)
    yield from changed_rows(session, "teams", select(Team.id, Team.name, Team.created_at), logged)


@check("users")
def changed_users(session: Session) -> Iterator[Finding]:
    changes = Action.CREATED, Action.RENAMED, Action.ACCESS_CHANGED, Action.PASSWORD_SET
    logged = logged_states(session, "users", *changes, Action.CONNECTED, Action.DISCONNECTED)
    naming = select(AuditEvent.detail["name"].as_string(), AuditEvent.subject_id)
    team_ids: dict[str, int] = dict(session.execute(naming.filter_by(subject="teams")).all())
    for position, state in enumerate(logged.values()):
        # The first user is the host's administrator, who begins in the first team.
        first: State = {"active": True, "has_password": False, "runs_commands": position == 0}
        first |= {"oidc_issuer": None, "oidc_subject": None}
        state.update(first | state)
        names = state.pop("teams", None)
        own = [min(team_ids.values(), default=0)] if names is None else map(team_ids.get, names)
        state["team_ids"] = sorted(filter(None, own))
    teams = select(Membership.team_id).where(Membership.user_id == User.id).order_by("team_id")
    stored = select(
        *(User.id, User.name, User.role, User.active, User.created_at),
        *(User.oidc_issuer, User.oidc_subject),
        User.password_hash.is_not(None).label("has_password"),
        User.id.in_(select(Installation.administrator_id)).label("runs_commands"),
        func.array(teams.scalar_subquery()).label("team_ids"),
    )
    yield from changed_rows(session, "users", stored, logged)


@check("api_tokens")
def changed_tokens(session: Session) -> Iterator[Finding]:
    logged = logged_states(session, "api_tokens", Action.CREATED, Action.REVOKED)
    unless_logged = dict.fromkeys(("revoked_at", "expires_at", "deployment_id", "scope"))
    stored = select(*ApiToken.__table__.c["id", "user_id", "name", "created_at", *unless_logged])
    expected = {key: unless_logged | state for key, state in logged.items()}
    for state in expected.values():
        state["expires_at"] = state["expires_at"] and datetime.fromisoformat(state["expires_at"])
    yield from changed_rows(session, "api_tokens", stored, expected)
