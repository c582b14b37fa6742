"""People, their teams, their credentials, and the forms that they have sent lately."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, func
from sqlalchemy.orm import Mapped, mapped_column

from demur.accounts.requests import Role, Scope
from demur.store.rows import Base, CreatedAt, Row


class Team(Row):
    __tablename__ = "teams"
    has_events = True

    name: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]


class User(Row):
    __tablename__ = "users"
    has_events = True

    name: Mapped[str]
    role: Mapped[Role]
    active: Mapped[bool] = mapped_column(server_default="true")
    password_hash: Mapped[str | None]
    # Part of the session cookie: a new value signs the user out everywhere.
    session_key: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
    # Who they are at the provider of single sign-on, if they are connected to one.
    oidc_issuer: Mapped[str | None]
    oidc_subject: Mapped[str | None]


Index("users_name_key", func.lower(User.name), unique=True)
Index("users_identity_key", User.oidc_issuer, User.oidc_subject, unique=True)


class Membership(Base):
    __tablename__ = "memberships"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), primary_key=True)


class SignInLink(Row):
    __tablename__ = "sign_in_links"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    secret_hash: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]
    used_at: Mapped[datetime | None]


class FailedSignIn(Row):
    __tablename__ = "failed_sign_ins"

    name: Mapped[str] = mapped_column(index=True)
    at: Mapped[CreatedAt]


class ApiToken(Row):
    __tablename__ = "api_tokens"
    noun = "API token"
    has_events = True

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    name: Mapped[str]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
    revoked_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]
    # A limited token has both of these, and any other has neither.
    deployment_id: Mapped[int | None] = mapped_column(ForeignKey("deployments.id"))
    scope: Mapped[Scope | None]


class Installation(Base):
    """The one row that every process of an installation shares."""

    __tablename__ = "installation"

    cookie_secret: Mapped[str] = mapped_column(primary_key=True)
    administrator_id: Mapped[int] = mapped_column(ForeignKey("users.id"))


class SentForm(Row):
    __tablename__ = "sent_forms"

    # A keyed hash of the form's address and content. Only the browser's cookie holds the key.
    fingerprint: Mapped[str] = mapped_column(index=True)
    shown_at: Mapped[datetime]
    sent_at: Mapped[datetime] = mapped_column(index=True)
    # Encrypted under a key from the same cookie, since it may show a token. NULL until answered.
    response: Mapped[bytes | None]
