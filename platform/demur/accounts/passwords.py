"""Signing in with a password, and setting one."""

from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.names import is_named
from demur.accounts.requests import NewPassword, normalised
from demur.accounts.sign_in import as_caller, hashed, new_session_key, signs_on
from demur.accounts.tables import FailedSignIn, SignInLink, User
from demur.errors import ConflictError, InputError, TooManyAttemptsError
from demur.specs.base import checked_name
from demur.store.audit import Action, record
from demur.store.database import Database, lock

_WINDOW_MINUTES = 15
_hasher = PasswordHasher()


def sign_in_by_password(db: Database, name: str, password: str) -> str:
    """Check the name and password, and return the user's session key."""
    user_id = _check(db, checked_name(name), password, "The name or the password is wrong.")
    with db.transaction() as session:
        user = session.get_one(User, user_id)
        record(session, as_caller(db, session, user), Action.SIGNED_IN, user, by="password")
        return user.session_key


def has_password(caller: Caller) -> bool:
    with caller.reading() as session:
        return session.get_one(User, caller.user_id).password_hash is not None


def confirm_password(caller: Caller, current: str) -> None:
    _check(caller.db, caller.name, current, "The current password is wrong.")


def set_password(caller: Caller, new: NewPassword, current: str | None) -> str:
    """Set the password, end the user's sessions, links and lockout, and return a new session key.

    `current` is None for a user who has just come by a one-time link, which is how one is reset.
    """
    _require_passwords(caller.db)
    if current is not None:
        confirm_password(caller, current)
    password_hash = _hasher.hash(new.password)
    with caller.db.transaction() as session:
        user = session.get_one(User, caller.user_id)
        if signs_on(caller.db.settings, user):
            raise ConflictError("You sign in through the provider, so you have no password here.")
        user.password_hash, user.session_key = password_hash, new_session_key()
        session.execute(delete(FailedSignIn).filter_by(name=_failure_key(session, user.name)))
        session.execute(update(SignInLink).filter_by(user_id=user.id).values(expires_at=func.now()))
        record(session, caller, Action.PASSWORD_SET, user)
        return user.session_key


def _require_passwords(db: Database) -> None:
    if not db.settings.passwords:
        raise ConflictError("Passwords are turned off here.")


def _check(db: Database, name: str, password: str, refusal: str) -> int:
    """Return the user's id. The attempt counts as a failed sign-in until it has succeeded."""
    _require_passwords(db)
    with db.transaction() as session:
        key = _failure_key(session, name)
        lock(session, "sign-in", key)
        window = timedelta(minutes=_WINDOW_MINUTES)
        session.execute(delete(FailedSignIn).where(FailedSignIn.at < func.now() - window))
        failures = session.scalars(select(func.count()).where(FailedSignIn.name == key)).one()
        if failures >= db.settings.max_failed_sign_ins:
            raise TooManyAttemptsError(
                f"This name has had {failures} failed sign-ins in {_WINDOW_MINUTES} minutes, which "
                "is the limit (DEMUR_MAX_FAILED_SIGN_INS). Wait, or ask for a one-time link."
            )
        session.add(FailedSignIn(name=key))
        named = select(User).where(is_named(name), User.active)
        user = session.scalar(named.order_by(func.lower(User.name) != func.lower(name)))

    # An unknown name takes as long as a wrong password, so that timing gives no names away.
    matches = _matches(user.password_hash if user and user.password_hash else _decoy(), password)
    if user is None or not matches or signs_on(db.settings, user):
        raise InputError(refusal)
    with db.transaction() as session:
        session.execute(delete(FailedSignIn).filter_by(name=key))
    return user.id


def _failure_key(session: Session, name: str) -> str:
    """A hash of the name, since people sometimes type their password in its place."""
    return hashed(session.scalars(select(func.lower(normalised(name)))).one())


def _matches(password_hash: str, password: str) -> bool:
    try:
        return _hasher.verify(password_hash, password)
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _hasher.hash(new_session_key())
