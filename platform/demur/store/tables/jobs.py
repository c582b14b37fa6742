"""What Demur keeps beside Procrastinate's own tables."""

from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import Base


class JobErrorRow(Base):
    """Why a job's last attempt failed, kept until the job succeeds."""

    __tablename__ = "job_errors"

    job_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    error: Mapped[str]
