"""Admitting a person whom the provider of single sign-on has vouched for.

An account is found by the provider's issuer and subject alone, and never by a name or an address.
"""

from dataclasses import dataclass

import structlog
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.groups import Granted, granted
from demur.accounts.names import require_free
from demur.accounts.people import Person, get_person
from demur.accounts.requests import NewName
from demur.accounts.sign_in import as_caller, new_session_key, signs_on
from demur.accounts.tables import Installation, Membership, SignInLink, User
from demur.accounts.tokens import revoke_all
from demur.errors import ConflictError, ForbiddenError
from demur.settings import Settings
from demur.store.audit import Action, record
from demur.store.database import Database, lock

_NO_GROUP = "None of your groups gives access to Demur. Ask an administrator which group to join."
_NO_CLAIM = (
    "The provider sent no groups for you. If you are in one, ask an administrator to check "
    "DEMUR_OIDC_GROUPS_CLAIM and DEMUR_OIDC_SCOPES."
)
_NOTHING = Granted("reviewer", [], [])  # A reviewer in no team sees nothing.

log = structlog.get_logger()


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    mail: str
    """An address that the provider has verified."""
    groups: frozenset[str] | None
    """None if the provider sent no such claim."""


def sign_on(db: Database, identity: Identity) -> str:
    """Give the person what their groups give now, and return their session key.

    A newcomer gets an account. Someone whom no group admits any longer loses all that they had.
    Where a setting may be to blame, their tokens stay, but can do nothing until they are admitted.
    """
    with db.transaction() as session:
        lock(session, "people")
        user = _holder(session, identity)
        if user and not user.active:
            raise ForbiddenError("Your account in Demur is deactivated. Ask an administrator.")
        try:
            access = _access(session, db.settings, identity)
        except (ConflictError, ForbiddenError) as error:
            refusal = error
        else:
            return _admit(db, session, user or _add(session, identity, access), access)
        if user:
            _end_sessions(session, user)
            if isinstance(refusal, ForbiddenError):
                revoke_all(session, as_caller(db, session, user), user.id)
            _apply(session, user, _NOTHING)
    raise refusal  # Only now, so that the loss of access is committed.


def may_connect(caller: Caller) -> bool:
    with caller.reading() as session:
        return _may_connect(session, caller)


def connect(caller: Caller, identity: Identity) -> str:
    """Make the provider the only way into the caller's account, and return a new session key."""
    with caller.db.transaction() as session:
        lock(session, "people")
        if not _may_connect(session, caller):
            raise ConflictError("This account cannot be connected, or is connected already.")
        if other := _holder(session, identity):
            raise ConflictError(
                f"That identity belongs to the account {other.name!r}. An administrator can "
                "disconnect it there."
            )
        access = _access(session, caller.db.settings, identity)
        user = session.get_one(User, caller.user_id)
        user.oidc_issuer, user.oidc_subject = identity.issuer, identity.subject
        user.password_hash = None
        _end_sessions(session, user)
        detail = {**_identity_of(user), "mail": identity.mail, "has_password": False}
        record(session, caller, Action.CONNECTED, user, seals=(), **detail)
        return _admit(caller.db, session, user, access)


def disconnect(caller: Caller, user_id: int) -> Person:
    """Part an account from its identity. The person then needs a one-time link to get in."""
    caller.require_administrator()
    get_person(caller, user_id)
    with caller.writing() as session:
        lock(session, "people")
        user = session.get_one(User, user_id)
        if user.oidc_subject is None:
            raise ConflictError(f"{user.name!r} is not connected to single sign-on.")
        if not user.active:
            raise ConflictError(f"{user.name!r} is inactive, and would come back as a newcomer.")
        user.oidc_issuer = user.oidc_subject = None
        _end_sessions(session, user)
        record(session, caller, Action.DISCONNECTED, user, seals=(), **_identity_of(user))
    return get_person(caller, user_id)


def _access(session: Session, settings: Settings, identity: Identity) -> Granted:
    """It refuses with a `ConflictError` where a setting may be to blame."""
    if identity.groups is None:
        raise ConflictError(_NO_CLAIM)
    if (access := granted(session, settings, identity.groups)) is None:
        log.warning("no group gives access", sub=identity.subject, groups=sorted(identity.groups))
        raise ForbiddenError(_NO_GROUP)
    return access


def _may_connect(session: Session, caller: Caller) -> bool:
    """The host's administrator may not, since they are the way in while the provider is down."""
    settings, user = caller.db.settings, session.get_one(User, caller.user_id)
    is_host = user.id == session.scalar(select(Installation.administrator_id))
    return bool(settings.oidc_issuer) and user.active and not (is_host or signs_on(settings, user))


def _holder(session: Session, identity: Identity) -> User | None:
    query = select(User).filter_by(oidc_issuer=identity.issuer, oidc_subject=identity.subject)
    return session.scalar(query)


def _identity_of(user: User) -> dict[str, str | None]:
    return {"oidc_issuer": user.oidc_issuer, "oidc_subject": user.oidc_subject}


def _add(session: Session, identity: Identity, access: Granted) -> User:
    name = NewName.parse({"name": identity.mail}, {"name": "Your mail address"}).name
    try:
        require_free(session, User, name)
    except ConflictError:
        raise ConflictError(
            f"Another account has the name {name!r}, or one like it. If it is yours, sign in to it "
            "with its password or a one-time link, and connect it on your account's page."
        ) from None
    user = User(
        name=name,
        role=access.role,
        session_key=new_session_key(),
        oidc_issuer=identity.issuer,
        oidc_subject=identity.subject,
    )
    session.add(user)
    session.flush()
    detail = _store(session, user, access) | _identity_of(user)
    record(session, None, Action.CREATED, user, seals=(), name=name, **detail)
    return user


def _admit(db: Database, session: Session, user: User, access: Granted) -> str:
    _apply(session, user, access)
    arrived = as_caller(db, session, user)
    record(session, arrived, Action.SIGNED_IN, user, by="single sign-on", groups=access.groups)
    return user.session_key


def _apply(session: Session, user: User, access: Granted) -> None:
    team_ids = set(session.scalars(select(Membership.team_id).filter_by(user_id=user.id)))
    if (user.role, team_ids) != (access.role, {team.id for team in access.teams}):
        detail = _store(session, user, access)
        record(session, None, Action.ACCESS_CHANGED, user, seals=(), **detail)


def _store(session: Session, user: User, access: Granted) -> dict[str, object]:
    """Set the role and the teams, and return what the audit log must say of them."""
    user.role = access.role
    session.execute(delete(Membership).filter_by(user_id=user.id))
    session.add_all(Membership(user_id=user.id, team_id=team.id) for team in access.teams)
    teams = [team.name for team in access.teams]
    return {"role": access.role, "teams": teams, "groups": access.groups}


def _end_sessions(session: Session, user: User) -> None:
    user.session_key = new_session_key()
    session.execute(delete(SignInLink).filter_by(user_id=user.id))
