"""API tokens. A token acts as its user, and only its hash is kept."""

import secrets
from datetime import UTC, datetime

from pydantic import Field
from sqlalchemy import ColumnElement, column, func, select, table, true
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.requests import Scope, TokenSpec
from demur.accounts.sign_in import hashed
from demur.accounts.tables import ApiToken
from demur.errors import ConflictError, ForbiddenError, NotFoundError
from demur.store.audit import Action, record
from demur.store.rows import Catalogued, tables_of
from demur.store.views import View

_DEPLOYMENTS = table("deployments", column("id"), column("name"))
_TOKENS = select(ApiToken.__table__, _DEPLOYMENTS.c.name.label("deployment")).outerjoin(
    _DEPLOYMENTS, _DEPLOYMENTS.c.id == ApiToken.deployment_id
)


class TokenView(View):
    id: int
    user_id: int
    name: str
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None
    deployment_id: int | None = Field(description="The one deployment that it is limited to.")
    deployment: str | None = Field(description="That deployment's name.")
    scope: Scope | None = Field(description="What it may send there. Null if it has no limit.")

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)


class NewToken(TokenView):
    secret: str
    """Shown this once."""


def issue_token(caller: Caller, spec: TokenSpec) -> NewToken:
    caller.refuse_limited_token()
    if not caller.teams:
        raise ForbiddenError("You are in no team, so you cannot make a token.")
    if caller.expires_at and not (spec.expires_at and spec.expires_at <= caller.expires_at):
        raise ForbiddenError(
            f"Your token expires at {caller.expires_at:%Y-%m-%d %H:%M:%S} UTC, so one that it "
            "makes must expire by then too."
        )
    secret, terms = f"demur_{secrets.token_urlsafe(32)}", spec.model_dump(exclude_none=True)
    with caller.db.transaction() as session:
        if spec.deployment_id:
            _check_deployment(session, caller, spec.deployment_id)
            terms.setdefault("scope", "both")
        token = ApiToken(user_id=caller.user_id, secret_hash=hashed(secret), **terms)
        session.add(token)
        record(session, caller, Action.CREATED, token, **terms)
        return NewToken(**dict(_view(session, token)), secret=secret)


def list_tokens(caller: Caller, user_id: int) -> list[TokenView]:
    if user_id != caller.user_id:
        caller.require_overseer()
    query = _TOKENS.where(ApiToken.user_id == user_id).order_by(ApiToken.id.desc())
    with caller.reading() as session:
        return [TokenView.model_validate(t) for t in session.execute(query)]


def revoke_token(caller: Caller, token_id: int) -> TokenView:
    caller.refuse_limited_token()
    query = select(ApiToken).filter_by(id=token_id).where(_may_manage(caller)).with_for_update()
    with caller.db.transaction() as session:
        token = session.scalar(query)
        if token is None:
            raise NotFoundError(f"There is no token {token_id}.")
        if token.revoked_at is None:
            _revoke(session, caller, token)
        return _view(session, token)


def revoke_all(session: Session, caller: Caller, user_id: int) -> None:
    live = select(ApiToken).filter_by(user_id=user_id, revoked_at=None).order_by(ApiToken.id)
    for token in session.scalars(live.with_for_update()).all():
        _revoke(session, caller, token)


def _check_deployment(session: Session, caller: Caller, deployment_id: int) -> None:
    caller.require_writer()
    deployment = caller.get(session, tables_of(Catalogued)["deployments"], deployment_id)
    if deployment.archived_at:
        raise ConflictError(f"Deployment {deployment_id} is archived. Restore it first.")


def _view(session: Session, token: ApiToken) -> TokenView:
    return TokenView.model_validate(session.execute(_TOKENS.where(ApiToken.id == token.id)).one())


def _revoke(session: Session, caller: Caller, token: ApiToken) -> None:
    token.revoked_at = func.now()
    record(session, caller, Action.REVOKED, token, name=token.name)


def _may_manage(caller: Caller) -> ColumnElement[bool]:
    return true() if caller.role == "administrator" else ApiToken.user_id == caller.user_id
