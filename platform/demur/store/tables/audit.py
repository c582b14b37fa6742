"""The hash-chained record of who did what, and when."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import Base, Json


class AuditEvent(Base):
    """Ids count up from 1 with no gaps, and each hash covers the event and the hash before it."""

    __tablename__ = "audit_events"
    __table_args__ = (Index(None, "subject", "subject_id"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime] = mapped_column(index=True)
    actor_id: Mapped[int | None]
    actor: Mapped[str]
    team_id: Mapped[int | None]
    action: Mapped[str]
    subject: Mapped[str]
    subject_id: Mapped[int]
    detail: Mapped[Json]
    # The fingerprints of the rows that this event made final, by table and id.
    seals: Mapped[Json]
    previous_hash: Mapped[str]
    hash: Mapped[str]
