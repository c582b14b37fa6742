"""API tokens. A token acts as its user, and only its hash is kept."""

import secrets
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.requests import TokenSpec
from demur.accounts.sign_in import hashed
from demur.accounts.tables import ApiToken
from demur.errors import NotFoundError
from demur.store.audit import Action, record
from demur.store.views import View


class TokenView(View):
    id: int
    user_id: int
    name: str
    created_at: datetime
    revoked_at: datetime | None


class NewToken(TokenView):
    secret: str
    """Shown this once."""


def issue_token(caller: Caller, spec: TokenSpec) -> NewToken:
    secret = f"demur_{secrets.token_urlsafe(32)}"
    with caller.db.transaction() as session:
        token = ApiToken(user_id=caller.user_id, name=spec.name, secret_hash=hashed(secret))
        session.add(token)
        record(session, caller, Action.CREATED, token, name=spec.name)
        return NewToken(**dict(TokenView.model_validate(token)), secret=secret)


def list_tokens(caller: Caller, user_id: int) -> list[TokenView]:
    if user_id != caller.user_id:
        caller.require_overseer()
    query = select(ApiToken).filter_by(user_id=user_id)
    with caller.reading() as session:
        return [TokenView.model_validate(t) for t in session.scalars(query.order_by(-ApiToken.id))]


def revoke_token(caller: Caller, token_id: int) -> TokenView:
    query = select(ApiToken).filter_by(id=token_id).where(_may_manage(caller)).with_for_update()
    with caller.db.transaction() as session:
        token = session.scalar(query)
        if token is None:
            raise NotFoundError(f"There is no token {token_id}.")
        if token.revoked_at is None:
            _revoke(session, caller, token)
        return TokenView.model_validate(token)


def revoke_all(session: Session, caller: Caller, user_id: int) -> None:
    live = select(ApiToken).filter_by(user_id=user_id, revoked_at=None).order_by(ApiToken.id)
    for token in session.scalars(live.with_for_update()).all():
        _revoke(session, caller, token)


def _revoke(session: Session, caller: Caller, token: ApiToken) -> None:
    token.revoked_at = func.now()
    record(session, caller, Action.REVOKED, token, name=token.name)


def _may_manage(caller: Caller) -> ColumnElement[bool]:
    return true() if caller.role == "administrator" else ApiToken.user_id == caller.user_id
