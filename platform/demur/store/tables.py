"""The tables that every subject relies on: the audit chain, stored files, and jobs' errors."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import Base, Json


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
    # The same for those that an erasure may rewrite, without the columns that it may change.
    lasting_seals: Mapped[Json | None]
    previous_hash: Mapped[str]
    hash: Mapped[str] = mapped_column(index=True)


class BlobChunk(Base):
    __tablename__ = "blob_chunks"

    digest: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class JobErrorRow(Base):
    """Why a job's last attempt failed, kept until the job succeeds."""

    __tablename__ = "job_errors"

    job_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    error: Mapped[str]
