from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    ForeignKey,
    Index,
    Numeric,
    SQLColumnExpression,
    UniqueConstraint,
    case,
    func,
    select,
    text,
)
from sqlalchemy.orm import Mapped, mapped_column

from demur.serving.requests import SPOT_SHARE
from demur.store import rows

SwitchKind = Literal["deployed", "promoted", "rolled back"]
Log = Literal["predictions", "labels"]
Outcome = Literal["tp", "fn", "fp", "tn"]
Part = Literal["id", "inputs"]

PARTS: dict[Part, tuple[str, ...]] = {
    "id": ("case_id", "stream", "id_salt"),
    "inputs": ("inputs", "score", "drivers", "inputs_salt"),
}
"""The columns of a prediction that are erased together. A score would confirm a guess at inputs."""


class DeploymentRow(rows.Catalogued):
    __tablename__ = "deployments"
    __table_args__ = (
        Index(None, "name", "team_id", unique=True, postgresql_where=text("archived_at IS NULL")),
    )

    name: Mapped[str]
    # The unit of time of its tallies.
    period: Mapped[str]
    # The number of the live version.
    version: Mapped[int] = mapped_column(info=rows.MUTABLE)
    # Where MLflow's champion alias points, and why it could not be moved.
    mirrored_version: Mapped[int | None] = mapped_column(info=rows.logged())
    mirror_error: Mapped[str | None] = mapped_column(info=rows.MUTABLE)
    # The share of accepted answers that is flagged for review.
    spot_share: Mapped[float] = mapped_column(
        server_default=str(SPOT_SHARE), info=rows.logged(SPOT_SHARE)
    )
    # The settings of its alerts, if a person has changed them.
    alerting: Mapped[rows.Json | None] = mapped_column(info=rows.logged())
    # How long it keeps inputs, the columns that it never logs, and the reason for a legal hold.
    keep_days: Mapped[int | None] = mapped_column(info=rows.logged())
    # NULL only while every column has always been kept.
    unkept: Mapped[list[str] | None] = mapped_column(info=rows.logged())
    hold: Mapped[str | None] = mapped_column(info=rows.logged())


class VersionRow(rows.Sealed):
    """A model's time as the live one, which lasts until the next version's `live_from`."""

    __tablename__ = "deployment_versions"
    __table_args__ = (UniqueConstraint("deployment_id", "number"),)

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"))
    number: Mapped[int]
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), index=True)
    live_from: Mapped[datetime]
    cause: Mapped[SwitchKind]
    reason: Mapped[str]
    # None when a policy made the switch.
    author_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))

    author: Mapped[str | None] = rows.name_in("users", author_id)


# The tables that grow with each case have no foreign keys, whose checks would slow serving.


class PredictionRow(rows.Row):
    __tablename__ = "predictions"
    __table_args__ = (
        UniqueConstraint("deployment_id", "case_id"),
        Index(None, "deployment_id", "id"),
        Index(
            None,
            "deployment_id",
            "version",
            "stream",
            "id",
            postgresql_where=text("stream IS NOT NULL"),
        ),
    )

    deployment_id: Mapped[int]
    version: Mapped[int]
    author_id: Mapped[int]
    created_at: Mapped[rows.CreatedAt]
    # NULL once the case is erased.
    case_id: Mapped[str | None]
    # When the case arose, if the caller said so.
    case_time: Mapped[datetime | None]
    stream: Mapped[str | None]
    upstream_version: Mapped[str | None]
    # The model's columns as it read them, and any others as they were sent.
    # NULL once they have expired, or the case is erased.
    inputs: Mapped[rows.Json | None]
    predicted: Mapped[str]
    rejected: Mapped[bool]
    answer: Mapped[str | None]
    score: Mapped[float | None]
    drivers: Mapped[rows.Json | None]
    ballot: Mapped[list[str] | None]
    # An accepted case's chance of a spot check, and whether it got one. These and the next are
    # NULL in cases that were logged under schema 0012 or earlier.
    spot_chance: Mapped[float | None]
    spot_check: Mapped[bool | None]
    # Whether it names another upstream version than the one that its gate was fitted to.
    other_upstream: Mapped[bool | None]
    id_salt: Mapped[rows.Salt]
    inputs_salt: Mapped[rows.Salt]


class ErasedPartRow(rows.Base):
    """What stands in for an erased part of a prediction. Its erasure seals it."""

    __tablename__ = "erased_parts"

    prediction_id: Mapped[int] = mapped_column(primary_key=True)
    part: Mapped[Part] = mapped_column(primary_key=True)
    deployment_id: Mapped[int] = mapped_column(index=True)
    erasure_id: Mapped[int] = mapped_column(index=True)
    hash: Mapped[str]
    # For the inputs: the band of the score, and the place of the case's group in each column.
    band: Mapped[int | None]
    places: Mapped[rows.Json | None]
    # For a case that was logged with no salt: its seal until then, and from then on.
    unsalted_seal: Mapped[str | None]
    salted_seal: Mapped[str | None]


HAS_INPUTS = PredictionRow.inputs.is_not(None)


def once_erased(kept: SQLColumnExpression[Any]) -> ColumnElement[Any]:
    """A column of what stands in for a prediction's inputs, which is NULL while it has them."""
    own = ErasedPartRow.prediction_id == PredictionRow.id, ErasedPartRow.part == "inputs"
    found = select(kept).where(*own).correlate_except(ErasedPartRow).scalar_subquery()
    return case((~HAS_INPUTS, found))


CASE_TIME = func.coalesce(PredictionRow.case_time, PredictionRow.created_at)
"""A case's own time if it came with one, or else when it was answered."""

IS_SPOT_CHECK = PredictionRow.spot_check.is_(True)

PRIORITY = case(
    (~HAS_INPUTS, None),
    (PredictionRow.rejected, func.coalesce(PredictionRow.score, float("inf"))),
    (IS_SPOT_CHECK, 1 / PredictionRow.spot_chance),
)
"""A rejection's score, or the number of cases that a spot check stands for. Otherwise NULL."""


class LabelRow(rows.Row):
    """A prediction's label is its latest row here; earlier ones are its history."""

    __tablename__ = "labels"
    __table_args__ = (Index(None, "prediction_id", "id"),)

    deployment_id: Mapped[int]
    prediction_id: Mapped[int]
    author_id: Mapped[int]
    created_at: Mapped[rows.CreatedAt]
    # NULL withdraws the label before it, so that the case has none again.
    label: Mapped[str | None]


class BacklogRow(rows.Base):
    """A prediction or label that no worker has settled yet, written in the same transaction.

    A mark such as "the highest id seen" would miss a row whose transaction commits late.
    """

    __tablename__ = "backlog"

    deployment_id: Mapped[int] = mapped_column(primary_key=True)
    log: Mapped[Log] = mapped_column(primary_key=True)
    row_id: Mapped[int] = mapped_column(primary_key=True)


class BatchRow(rows.Sealed):
    """Predictions or labels that one audit event sealed."""

    __tablename__ = "sealed_batches"
    noun = "batch"
    __table_args__ = (Index(None, "deployment_id", "log", "last_id"),)

    deployment_id: Mapped[int] = mapped_column(ForeignKey("deployments.id"))
    created_at: Mapped[rows.CreatedAt]
    log: Mapped[Log]
    last_id: Mapped[int]
    row_ids: Mapped[list[int]]
    digest: Mapped[str]
    # Whether all of its predictions were logged with salts.
    salted: Mapped[bool | None]


# Workers derive the four tables below from the predictions and labels.


class OutcomeRow(rows.Base):
    """A prediction's outcome under its latest label."""

    __tablename__ = "outcomes"
    __table_args__ = (Index(None, "deployment_id", "label_id"),)

    prediction_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    deployment_id: Mapped[int]
    label_id: Mapped[int]
    label: Mapped[str]
    outcome: Mapped[Outcome]
    # What the answer was worth, under the profile of the model that gave it.
    gain: Mapped[Decimal] = mapped_column(Numeric)
    delivered: Mapped[Decimal] = mapped_column(Numeric)


class UnlabelledRow(rows.Base):
    """A case with no label. Those with a `PRIORITY` make up the queue for reviewers."""

    __tablename__ = "unlabelled"

    deployment_id: Mapped[int] = mapped_column(primary_key=True)
    rejected: Mapped[bool] = mapped_column(primary_key=True)
    prediction_id: Mapped[int] = mapped_column(primary_key=True)
    priority: Mapped[float | None]


class _BySampling(rows.Base):
    """Tallies keep apart the cases that differ in these. A rejected case has a chance of 0."""

    __abstract__ = True

    spot_chance: Mapped[float] = mapped_column(primary_key=True, sort_order=1)
    spot_check: Mapped[bool] = mapped_column(primary_key=True, sort_order=1)
    other_upstream: Mapped[bool] = mapped_column(primary_key=True, sort_order=1)


class TallyRow(_BySampling):
    """One version's settled cases in one quarter of a period and one band of the gate's score.

    The sums are decimal, so corrections are exact.
    """

    __tablename__ = "tallies"

    deployment_id: Mapped[int] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    period: Mapped[datetime] = mapped_column(primary_key=True)
    quarter: Mapped[int] = mapped_column(primary_key=True)
    band: Mapped[int] = mapped_column(primary_key=True)
    predictions: Mapped[int] = mapped_column(server_default="0")
    rejected: Mapped[int] = mapped_column(server_default="0")
    tp: Mapped[int] = mapped_column(server_default="0")
    fn: Mapped[int] = mapped_column(server_default="0")
    fp: Mapped[int] = mapped_column(server_default="0")
    tn: Mapped[int] = mapped_column(server_default="0")
    gain: Mapped[Decimal] = mapped_column(Numeric, server_default="0")
    gain_squared: Mapped[Decimal] = mapped_column(Numeric, server_default="0")
    delivered: Mapped[Decimal] = mapped_column(Numeric, server_default="0")
    delivered_squared: Mapped[Decimal] = mapped_column(Numeric, server_default="0")


class GroupTallyRow(_BySampling):
    """One version's settled cases in one group, and in one band of the gate's score.

    `place` numbers the values that the version's run saw in the column. The next number stands for
    a missing value, and the one after it for any other.
    """

    __tablename__ = "group_tallies"

    deployment_id: Mapped[int] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    by_column: Mapped[str] = mapped_column(primary_key=True)
    place: Mapped[int] = mapped_column(primary_key=True)
    band: Mapped[int] = mapped_column(primary_key=True)
    predictions: Mapped[int]
    tp: Mapped[int]
    fn: Mapped[int]
    fp: Mapped[int]
    tn: Mapped[int]
    delivered: Mapped[Decimal] = mapped_column(Numeric)
    delivered_squared: Mapped[Decimal] = mapped_column(Numeric)


# With these, a filtered list of predictions costs no more as the log grows.
Index(None, PredictionRow.deployment_id, PredictionRow.created_at, PredictionRow.id)
Index(None, PredictionRow.deployment_id, PredictionRow.predicted, PredictionRow.id)
Index(None, PredictionRow.deployment_id, PredictionRow.version, PredictionRow.id)
Index(None, LabelRow.deployment_id, LabelRow.prediction_id)
Index(
    "labels_withdrawn_idx",
    LabelRow.deployment_id,
    LabelRow.prediction_id,
    postgresql_where=LabelRow.label.is_(None),
)
Index(None, OutcomeRow.deployment_id, OutcomeRow.outcome, OutcomeRow.prediction_id)
Index(
    "predictions_rejected_idx",
    PredictionRow.deployment_id,
    PredictionRow.id,
    postgresql_where=PredictionRow.rejected,
)
Index(None, OutcomeRow.deployment_id, OutcomeRow.label)
Index(
    "predictions_kept_idx",
    PredictionRow.deployment_id,
    PredictionRow.created_at,
    postgresql_where=HAS_INPUTS,
)
for _name, _which in {
    "spot_check": IS_SPOT_CHECK,
    "upstream": PredictionRow.upstream_version.is_not(None),
}.items():
    Index(
        f"predictions_{_name}_idx",
        PredictionRow.deployment_id,
        PredictionRow.version,
        PredictionRow.id,
        postgresql_where=_which,
    )
Index(
    "unlabelled_to_review_idx",
    UnlabelledRow.deployment_id,
    UnlabelledRow.rejected,
    UnlabelledRow.priority.desc(),
    UnlabelledRow.prediction_id,
    postgresql_where=UnlabelledRow.priority.is_not(None),
)
