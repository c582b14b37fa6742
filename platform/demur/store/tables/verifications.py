"""Replays of runs, and checks of the whole record."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import CreatedAt, Json, Row, Work, name_in
from demur.store.tables.runs import replay_mismatched


class VerificationRow(Work):
    """A replay succeeds once it has compared everything; `matches` says what it found."""

    __tablename__ = "verifications"

    name: Mapped[str]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    matches: Mapped[bool | None]
    comparisons: Mapped[list[Json] | None] = mapped_column(JSON(none_as_null=True))
    versions: Mapped[Json | None]

    run_mismatched: Mapped[bool] = replay_mismatched(run_id)


class CheckRow(Row):
    """A check of the whole record, which belongs to no team."""

    __tablename__ = "audit_checks"

    author_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[CreatedAt]
    kept_head: Mapped[str | None]
    finished_at: Mapped[datetime | None]
    result: Mapped[Json | None]
    error: Mapped[str | None]

    author: Mapped[str] = name_in("users", author_id)
