from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import Json, Owned, name_in

CauseKind = Literal[
    "new class",
    "changed features",
    "changed upstream",
    "alert",
    "low gain",
    "new labels",
    "revised profile",
    "schedule",
    "person",
]
EventStatus = Literal[
    "waiting",
    "training",
    "pending",
    "promoted",
    "kept",
    "failed",
    "cancelled",
    "superseded",
    "withdrawn",
]
"""An event waits for labels, trains, and may be pending approval. The other statuses end it."""


class PolicyRow(Owned):
    """A deployment's policy is its latest version."""

    __tablename__ = "retraining_policies"
    noun = "retraining policy"
    __table_args__ = (UniqueConstraint("deployment_id", "version"),)

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"))
    version: Mapped[int]
    spec: Mapped[Json]


class EventRow(Owned):
    """A retraining event. Its author asked for it, or wrote the policy that did."""

    __tablename__ = "retraining_events"
    __table_args__ = (
        Index(None, "deployment_id", unique=True, postgresql_where=text("ended_at IS NULL")),
        Index(None, "deployment_id", "id"),
    )

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"))
    status: Mapped[EventStatus]
    # What it waits for, or why it ended as it did.
    note: Mapped[str]
    # The labels, causes and policy that proved too little to start on; None until a worker looks.
    tried: Mapped[str | None]
    # How many cases had labels at the snapshot or, if there was none, at the end.
    labelled: Mapped[int | None]

    # Set with the snapshot. `version` is the number of the version that is challenged.
    policy_id: Mapped[int | None] = mapped_column(ForeignKey("retraining_policies.id"))
    version: Mapped[int | None]
    origin_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id"))
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"), unique=True)
    data: Mapped[Json | None]

    challenger_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    comparison: Mapped[Json | None]

    # None when no person decided.
    decider_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    promoted_version: Mapped[int | None]
    ended_at: Mapped[datetime | None]

    deployment: Mapped[str] = name_in("deployments", deployment_id)
    decider: Mapped[str | None] = name_in("users", decider_id)

    @classmethod
    def has_ended(cls) -> ColumnElement[bool]:
        return cls.ended_at.is_not(None)


class CauseRow(Owned):
    """A key is taken once, so a cause gives one event however often it is seen."""

    __tablename__ = "retraining_causes"
    has_events = False
    __table_args__ = (UniqueConstraint("deployment_id", "key"),)

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"))
    event_id: Mapped[int] = mapped_column(ForeignKey("retraining_events.id"), index=True)
    key: Mapped[str]
    kind: Mapped[CauseKind]
    reason: Mapped[str]
    # The new class or the new columns, of which the challenger needs examples.
    subjects: Mapped[list[str]]
