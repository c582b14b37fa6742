"""Who is calling a service, and what they may see and change."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self, TypeVar

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from demur.accounts.requests import OVERSEERS, Role, Scope
from demur.errors import ForbiddenError, NotFoundError
from demur.store.database import Database
from demur.store.rows import Owned, tables_of

OwnedRow = TypeVar("OwnedRow", bound=Owned)


@dataclass(frozen=True)
class TokenLimit:
    """All that a limited token may do: send cases, labels or both to one deployment."""

    deployment_id: int
    name: str | None
    """The deployment's name, unless it is archived, since another may then take that name."""
    scope: Scope | None

    def allows(self, kind: str | None, deployment: str | None) -> bool:
        """Whether the token may send this kind of thing to a deployment, given by name or id."""
        if kind is None or deployment is None:
            return False
        return self.scope in (kind, "both") and deployment in (self.name, str(self.deployment_id))

    def refusal(self) -> ForbiddenError:
        what = "predictions and labels" if self.scope == "both" else self.scope
        named = repr(self.name) if self.name else "archived"
        return ForbiddenError(
            f"This token is limited to the {what} of deployment {self.deployment_id} ({named})."
        )


@dataclass(frozen=True)
class Caller:
    """A member works in their own teams, an administrator in all; an auditor only reads.

    A reviewer only answers the review queues of their own teams.
    """

    db: Database
    user_id: int
    name: str
    role: Role
    teams: Mapping[int, str]
    """The teams that the caller can see, by id."""
    team_id: int | None
    """The team that gets new datasets and profiles. What is made from them stays in their team."""
    presumed: Mapping[str, str] | None = field(default=None, repr=False)
    """Set while the caller is only remembered from a token's last use. See `token_holders`."""
    expires_at: datetime | None = None
    """When the caller's token expires, if it does."""
    limit: TokenLimit | None = None

    @property
    def can_write(self) -> bool:
        return self.role in ("member", "administrator")

    @property
    def can_review(self) -> bool:
        return self.can_write or self.role == "reviewer"

    @property
    def oversees(self) -> bool:
        """Whether the caller sees every team, and the people and the queue that they share."""
        return self.role in OVERSEERS

    def reading(self) -> AbstractContextManager[Session]:
        return self.db.transaction()

    def writing(self) -> AbstractContextManager[Session]:
        self.require_writer()
        return self.db.transaction()

    @contextmanager
    def changing(self, table: type[OwnedRow], row_id: int) -> Iterator[tuple[Session, OwnedRow]]:
        """A transaction with a row locked, to cancel, annotate or archive it."""
        if not table.only_author_changes:
            self.require_writer()
        with self.db.transaction() as session:
            row = self.get(session, table, row_id, lock=True)
            if not self.may_change(table.__tablename__, row.author):
                raise ForbiddenError(
                    f"Only its author, {row.author}, or an administrator can change this "
                    f"{table.noun}."
                )
            yield session, row

    def may_change(self, things: str, author: str) -> bool:
        """Whether the caller may cancel, annotate or archive a row of the table with this name."""
        if tables_of(Owned).get(things, Owned).only_author_changes:
            return self.role == "administrator" or author == self.name
        return self.can_write

    def require_writer(self) -> None:
        self.refuse_auditor()
        self.refuse_reviewer()

    def refuse_auditor(self) -> None:
        if not self.can_review:
            raise ForbiddenError("An auditor reads everything and changes nothing.")

    def refuse_reviewer(self) -> None:
        if self.role == "reviewer":
            raise ForbiddenError("A reviewer can only review cases, and manage their own account.")

    def refuse_limited_token(self) -> None:
        if self.limit:
            raise self.limit.refusal()

    def refuse_expiring_token(self) -> None:
        """A sign-in link leads to a password and to new tokens, which would outlive this one."""
        if self.expires_at:
            raise ForbiddenError(
                "A token that expires cannot make sign-in links. Use the People page instead."
            )

    def require_administrator(self) -> None:
        if self.role != "administrator":
            raise ForbiddenError("Only an administrator can do this.")

    def require_overseer(self) -> None:
        if not self.oversees:
            raise ForbiddenError("Only administrators and auditors can see this.")

    def require_team(self) -> int:
        if self.team_id is None:
            raise ForbiddenError("You are in no team yet. Ask an administrator to add you to one.")
        return self.team_id

    def in_team(self, team: int | str) -> Self:
        for team_id, name in self.teams.items():
            if team in (team_id, name):
                return replace(self, team_id=team_id)
        raise NotFoundError(f"You are in no team {team!r}.")

    def in_typed_team(self, team: str) -> Self:
        """In the team that a header or a flag names. Digits are an id."""
        return self.in_team(int(team) if team.isdecimal() and len(team) < 19 else team)

    def sees(self, table: type[Owned]) -> ColumnElement[bool]:
        """The SQL condition that limits a query of an owned table to the caller's teams."""
        return true() if self.oversees else table.team_id.in_(list(self.teams))

    def get(
        self, session: Session, table: type[OwnedRow], row_id: int, *, lock: bool = False
    ) -> OwnedRow:
        """A row by its id. Another team's row is refused in the same words as a missing one."""
        query = select(table).where(table.id == row_id, self.sees(table))
        if lock:
            query = query.with_for_update(of=table, key_share=True)
        row = session.scalar(query) if 0 < row_id < 2**63 else None
        if row is None:
            raise NotFoundError(f"There is no {table.noun} {row_id}.")
        return row
