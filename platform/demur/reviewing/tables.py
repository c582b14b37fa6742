"""Where each person stands in a queue. None of it is part of the record: the labels are."""

from datetime import datetime

from sqlalchemy import ColumnElement, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from demur.store import rows


class _PersonsCase(rows.Base):
    __abstract__ = True

    deployment_id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    user_id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    prediction_id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)

    @classmethod
    def of(cls, deployment_id: int, user_id: int) -> ColumnElement[bool]:
        return (cls.deployment_id == deployment_id) & (cls.user_id == user_id)


class ClaimRow(_PersonsCase):
    """A case that one person holds. Once the lease has run out, it lasts until another takes it.

    After an undo a person holds several, and is shown the one whose lease is the newest.
    """

    __tablename__ = "review_claims"
    __table_args__ = (UniqueConstraint("prediction_id"),)

    expires_at: Mapped[datetime]


class SkipRow(_PersonsCase):
    """A case that one person has set aside."""

    __tablename__ = "review_skips"


class AnswerRow(_PersonsCase):
    """One of a person's latest answers, which they may still undo."""

    __tablename__ = "review_answers"

    label_id: Mapped[int]
