"""Finding out who is calling: the host's administrator, a browser, a token or a one-time link."""

import secrets
from datetime import timedelta
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session, aliased

from demur.accounts.caller import Caller
from demur.accounts.requests import OVERSEERS
from demur.accounts.tables import Installation, Membership, SignInLink, Team, User
from demur.errors import ForbiddenError
from demur.settings import Settings
from demur.store.audit import Action, record
from demur.store.database import Database

LINK_LIFETIME = timedelta(days=7)


class Arrival(NamedTuple):
    session_key: str
    link_id: int
    needs_password: bool
    """False for the host's administrator, who gets a link at every start."""


def host_administrator(db: Database) -> Caller:
    """The user that commands act as. They need no sign-in, since they have the database's URL."""
    with db.transaction() as session:
        user = session.scalars(select(User).join(Installation)).one()
        return as_caller(db, session, user)


def cookie_secret(db: Database) -> str:
    with db.transaction() as session:
        return session.scalars(select(Installation.cookie_secret)).one()


def caller_of_session(db: Database, session_key: str) -> Caller | None:
    with db.transaction() as session:
        user = session.scalar(select(User).where(User.session_key == session_key, User.active))
        return as_caller(db, session, user) if user else None


def signs_on(settings: Settings, user: User) -> bool:
    """Whether the user is connected to the present provider, and so has no other way in."""
    return user.oidc_issuer is not None and user.oidc_issuer == settings.oidc_issuer


def add_link(session: Session, caller: Caller, user: User) -> str:
    """The secret of a link that signs this user in once. Only a user's latest link works."""
    secret, expires_at = secrets.token_urlsafe(32), func.now() + LINK_LIFETIME
    session.add(SignInLink(user_id=user.id, secret_hash=hashed(secret), expires_at=expires_at))
    record(session, caller, Action.LINK_ISSUED, user, name=user.name)
    return secret


def sign_out(caller: Caller) -> None:
    """End the user's sessions in every browser, so that a copied cookie is worth nothing."""
    with caller.db.transaction() as session:
        session.get_one(User, caller.user_id).session_key = new_session_key()


def new_session_key() -> str:
    return secrets.token_hex(32)


def invitee(db: Database, secret: str) -> str:
    with db.transaction() as session:
        return _usable_link(db, session, secret)[1].name


def redeem(db: Database, secret: str) -> Arrival:
    """Sign in with a one-time link, which then stops working."""
    with db.transaction() as session:
        link, user = _usable_link(db, session, secret)
        link.used_at = func.now()
        record(session, as_caller(db, session, user), Action.SIGNED_IN, user, by="link")
        host = session.scalar(select(Installation.administrator_id))
        return Arrival(user.session_key, link.id, needs_password=user.id != host)


def is_own_link(caller: Caller, secret: str) -> bool:
    own = exists().where(
        SignInLink.user_id == caller.user_id, SignInLink.secret_hash == hashed(secret)
    )
    with caller.reading() as session:
        return session.scalars(select(own)).one()


def is_latest_link(caller: Caller, link_id: int) -> bool:
    latest = select(func.max(SignInLink.id)).filter_by(user_id=caller.user_id)
    with caller.reading() as session:
        return session.scalar(latest) == link_id


def _usable_link(db: Database, session: Session, secret: str) -> tuple[SignInLink, User]:
    later = aliased(SignInLink)
    replaced = exists().where(later.user_id == SignInLink.user_id, later.id > SignInLink.id)
    found = session.execute(
        select(SignInLink, User)
        .join(User)
        .where(SignInLink.secret_hash == hashed(secret), SignInLink.used_at.is_(None))
        .where(SignInLink.expires_at > func.now(), ~replaced, User.active)
        .with_for_update(of=SignInLink)
    ).first()
    if found is None or signs_on(db.settings, found.User):
        raise ForbiddenError(
            "This link has been used, has expired, or was replaced by a newer one. Ask an "
            "administrator for a new link."
        )
    link, user = found
    return link, user


def as_caller(db: Database, session: Session, user: User) -> Caller:
    """The user with their teams, working in the first that they belong to."""
    belongs = exists().where(Membership.team_id == Team.id, Membership.user_id == user.id)
    query = select(Team.id, Team.name).order_by(belongs.desc(), Team.id)
    rows = session.execute(query if user.role in OVERSEERS else query.where(belongs))
    teams = {team.id: team.name for team in rows}
    return Caller(db, user.id, user.name, user.role, teams, next(iter(teams), None))


def hashed(secret: str) -> str:
    """Secrets are long and random, so one fast hash keeps them safe in storage."""
    return sha256(secret.encode(errors="replace")).hexdigest()
