from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, ForeignKey, UniqueConstraint, exists
from sqlalchemy.orm import Mapped, mapped_column

from demur.monitoring.requests import AlertKind
from demur.store.rows import ERASABLE, CreatedAt, Erasable, Json, Owned, Sealed, name_in


class ReferenceDataRow(Erasable):
    """What a model's cases looked like in its run. A worker adds it once the model is live."""

    __tablename__ = "reference_data"

    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), unique=True)
    content: Mapped[Json] = mapped_column(info=ERASABLE)


class AlertRow(Owned):
    """An alert as it opened. Its author is the deployment's, and its steps say what followed."""

    __tablename__ = "alerts"

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"), index=True)
    # The version that was live.
    version: Mapped[int]
    kind: Mapped[AlertKind]
    # What tells it from other open alerts of its kind, such as the name of a new class.
    topic: Mapped[str]
    summary: Mapped[str]
    since: Mapped[datetime]
    advice: Mapped[str]
    # The latest prediction that showed the trouble, if only later ones can show it has passed.
    last_case: Mapped[int | None]

    deployment: Mapped[str] = name_in("deployments", deployment_id)


class StepRow(Sealed):
    __tablename__ = "alert_steps"
    __table_args__ = (UniqueConstraint("alert_id", "step"),)

    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id"))
    step: Mapped[Literal["acknowledged", "closed"]]
    created_at: Mapped[CreatedAt]
    # None when the alert closed, which it does by itself.
    author_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    note: Mapped[str]

    author: Mapped[str | None] = name_in("users", author_id)


IS_OPEN: ColumnElement[bool] = ~exists().where(
    StepRow.alert_id == AlertRow.id, StepRow.step == "closed"
)


class ShadowRow(Owned):
    """A deployment's latest row names its shadow, for as long as that version is live."""

    __tablename__ = "shadows"

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"), index=True)
    version: Mapped[int]
    # None stops the shadow.
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
