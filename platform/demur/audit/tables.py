from datetime import datetime

from sqlalchemy import JSON, ColumnElement, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from demur.runs.tables import replay_mismatched
from demur.store.rows import CreatedAt, Json, Sealed, Work, name_in


class VerificationRow(Work):
    """A replay succeeds once it has compared everything; `matches` says what it found."""

    __tablename__ = "verifications"
    only_author_changes = True  # It checks a team's work, so the team must not stop or hide it.

    name: Mapped[str]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    matches: Mapped[bool | None]
    comparisons: Mapped[list[Json] | None] = mapped_column(JSON(none_as_null=True))
    versions: Mapped[Json | None]

    run_mismatched: Mapped[bool] = replay_mismatched(run_id)


class CheckRow(Sealed):
    """A check of the whole record, which belongs to no team."""

    __tablename__ = "audit_checks"
    noun = "check"
    has_events = True

    author_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[CreatedAt]
    kept_head: Mapped[str | None]
    finished_at: Mapped[datetime | None]
    result: Mapped[Json | None]
    error: Mapped[str | None]

    author: Mapped[str] = name_in("users", author_id)

    @classmethod
    def has_ended(cls) -> ColumnElement[bool]:
        return cls.finished_at.is_not(None)
