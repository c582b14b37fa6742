"""Managing users and teams. People join by a one-time link, so no mail server is needed."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, true
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.hooks import team_renamed
from demur.accounts.names import is_named, require_free
from demur.accounts.requests import OVERSEERS, Access, Invitation, NewName, Role, TeamSpec
from demur.accounts.sign_in import add_link, as_caller, new_session_key, signs_on
from demur.accounts.tables import Installation, Membership, SignInLink, Team, User
from demur.accounts.tokens import revoke_all
from demur.errors import ConflictError, InputError, NotFoundError
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.store.views import View


class TeamView(View):
    id: int
    name: str


class Person(View):
    id: int
    name: str
    role: Role
    active: bool
    has_password: bool
    oidc_issuer: str | None
    oidc_subject: str | None
    team_ids: list[int]
    created_at: datetime


class Invited(View):
    person: Person
    secret: str


def list_teams(caller: Caller) -> list[TeamView]:
    return [TeamView(id=team_id, name=name) for team_id, name in caller.teams.items()]


def create_team(caller: Caller, spec: TeamSpec) -> TeamView:
    caller.require_administrator()
    with caller.writing() as session:
        lock(session, "people")
        require_free(session, Team, spec.name)
        team = Team(name=spec.name)
        session.add(team)
        record(session, caller, Action.CREATED, team, name=team.name)
        return TeamView.model_validate(team)


def get_team(caller: Caller, team_id: int) -> TeamView:
    with caller.reading() as session:
        return TeamView.model_validate(session.get_one(Team, caller.in_team(team_id).team_id))


def rename_team(caller: Caller, team_id: int, new: NewName) -> TeamView:
    caller.require_administrator()
    with caller.writing() as session:
        lock(session, "people")
        team = session.get_one(Team, caller.in_team(team_id).team_id)
        _rename(session, caller, team, new.name)
        team_renamed(session, team.id)
        return TeamView.model_validate(team)


def list_people(caller: Caller) -> list[Person]:
    caller.require_overseer()
    with caller.reading() as session:
        return _people(session, true())


def get_person(caller: Caller, user_id: int) -> Person:
    if user_id != caller.user_id:
        caller.require_overseer()
    with caller.reading() as session:
        return _people(session, User.id == _user(session, user_id).id)[0]


def find_person(caller: Caller, name: str) -> Person | None:
    caller.require_overseer()
    with caller.reading() as session:
        return next(iter(_people(session, is_named(name))), None)


def invite(caller: Caller, invitation: Invitation) -> Invited:
    caller.require_administrator()
    with caller.writing() as session:
        lock(session, "people")
        require_free(session, User, invitation.name)
        user = User(name=invitation.name, role=invitation.role, session_key=new_session_key())
        session.add(user)
        session.flush()
        teams = _set_teams(session, user, invitation.team_ids)
        record(session, caller, Action.CREATED, user, name=user.name, role=user.role, teams=teams)
        person = _people(session, User.id == user.id)[0]
        return Invited(person=person, secret=add_link(session, caller, user))


def issue_link(caller: Caller, user_id: int) -> str:
    """The secret of a new one-time link, which ends the person's earlier ones."""
    caller.require_administrator()
    with caller.writing() as session:
        user = _user(session, user_id)
        if not user.active:
            raise ConflictError(f"{user.name!r} is inactive, and so cannot sign in.")
        if signs_on(caller.db.settings, user):
            raise ConflictError(
                f"{user.name!r} signs in through the provider alone. Disconnect the account "
                "first, or use `demur invite admin`."
            )
        return add_link(session, caller, user)


def set_access(caller: Caller, user_id: int, access: Access) -> Person:
    caller.require_administrator()
    with caller.writing() as session:
        lock(session, "people")
        user = _user(session, user_id)
        active = user.active if access.active is None else access.active
        if _is_host(session, user) and not (active and access.role == "administrator"):
            raise ConflictError(f"Commands act as {user.name!r}, who must stay an administrator.")
        if not (user.active and active):  # Old credentials must not work after reactivation.
            user.session_key = new_session_key()
            session.execute(delete(SignInLink).filter_by(user_id=user.id))
            revoke_all(session, caller, user.id)
        user.role, user.active = access.role, active
        teams = _set_teams(session, user, access.team_ids)
        record(
            session,
            caller,
            Action.ACCESS_CHANGED,
            user,
            active=user.active,
            role=user.role,
            teams=teams,
        )
        return _people(session, User.id == user.id)[0]


def rename_person(caller: Caller, user_id: int, new: NewName) -> Person:
    """Change a person's name. Their password, sessions and tokens go on working."""
    caller.require_administrator()
    with caller.writing() as session:
        lock(session, "people")
        user = _user(session, user_id)
        if _is_host(session, user) and new.name != user.name:
            raise ConflictError(
                f"{user.name!r} keeps that name, so that `demur invite {user.name}` always works. "
                "Invite an administrator under the name that you want."
            )
        _rename(session, caller, user, new.name)
        return _people(session, User.id == user.id)[0]


def acting_as(caller: Caller, name: str) -> Caller:
    """Another user as a caller, for the host's commands."""
    caller.require_administrator()
    with caller.reading() as session:
        user = session.scalar(select(User).where(is_named(name), User.active))
        if user is None:
            raise NotFoundError(f"There is no active user named {name!r}.")
        return as_caller(caller.db, session, user)


def _is_host(session: Session, user: User) -> bool:
    return user.id == session.scalars(select(Installation.administrator_id)).one()


def _rename(session: Session, caller: Caller, row: User | Team, name: str) -> None:
    if name != row.name:
        require_free(session, type(row), name, row.id)
        was, row.name = row.name, name
        record(session, caller, Action.RENAMED, row, name=name, was=was)


def _user(session: Session, user_id: int) -> User:
    user = session.get(User, user_id)
    if user is None:
        raise NotFoundError(f"There is no user {user_id}.")
    return user


def _people(session: Session, which: ColumnElement[bool]) -> list[Person]:
    teams = select(Membership.team_id).where(Membership.user_id == User.id).order_by("team_id")
    query = select(
        *(User.id, User.name, User.role, User.active, User.created_at),
        *(User.oidc_issuer, User.oidc_subject),
        User.password_hash.is_not(None).label("has_password"),
        func.array(teams.scalar_subquery()).label("team_ids"),
    )
    rows = session.execute(query.where(which).order_by(func.lower(User.name)))
    return [Person.model_validate(row) for row in rows]


def _set_teams(session: Session, user: User, team_ids: list[int]) -> list[str]:
    """Make these the user's teams, and return their names."""
    teams = session.scalars(select(Team).where(Team.id.in_(team_ids)).order_by(Team.id)).all()
    if missing := set(team_ids) - {team.id for team in teams}:
        raise InputError(f"There is no team {min(missing)}.")
    if user.role not in OVERSEERS and user.active and not teams:
        raise InputError(f"A {user.role} needs at least one team.")
    session.execute(delete(Membership).filter_by(user_id=user.id))
    session.add_all(Membership(user_id=user.id, team_id=team.id) for team in teams)
    return [team.name for team in teams]
