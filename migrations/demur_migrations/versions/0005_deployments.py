"""Deployments, predictions and labels."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, catalogued, row
from demur_migrations.guards import append_only, final

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "deployments",
        *catalogued(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("period", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("mirrored_version", sa.BigInteger()),
        sa.Column("mirror_error", sa.Text()),
    )
    op.create_index(
        "deployments_name_team_id_idx",
        "deployments",
        ["name", "team_id"],
        unique=True,
        postgresql_where=sa.text("archived_at IS NULL"),
    )
    op.create_index("deployments_team_id_idx", "deployments", ["team_id"])
    op.create_table(
        "deployment_versions",
        *row(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("model_id", sa.BigInteger(), nullable=False),
        sa.Column("live_from", TIME, nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("author_id", sa.BigInteger()),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"]),
        sa.ForeignKeyConstraint(["deployment_id"], ["deployments.id"]),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.UniqueConstraint("deployment_id", "number"),
    )
    op.create_index("deployment_versions_model_id_idx", "deployment_versions", ["model_id"])
    op.create_table(
        "predictions",
        *row(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("author_id", sa.BigInteger(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("case_time", TIME),
        sa.Column("stream", sa.Text()),
        sa.Column("upstream_version", sa.Text()),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.Column("predicted", sa.Text(), nullable=False),
        sa.Column("rejected", sa.Boolean(), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.Column("drivers", sa.JSON()),
        sa.Column("ballot", sa.ARRAY(sa.Text())),
        sa.UniqueConstraint("deployment_id", "case_id"),
    )
    op.create_index("predictions_deployment_id_id_idx", "predictions", ["deployment_id", "id"])
    op.create_index(
        "predictions_deployment_id_version_stream_id_idx",
        "predictions",
        ["deployment_id", "version", "stream", "id"],
        postgresql_where=sa.text("stream IS NOT NULL"),
    )
    op.create_table(
        "labels",
        *row(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("prediction_id", sa.BigInteger(), nullable=False),
        sa.Column("author_id", sa.BigInteger(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
    )
    op.create_index("labels_prediction_id_id_idx", "labels", ["prediction_id", "id"])
    op.create_table(
        "backlog",
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("deployment_id", "log", "row_id"),
    )
    op.create_table(
        "sealed_batches",
        *row(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
        sa.Column("row_ids", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["deployment_id"], ["deployments.id"]),
    )
    op.create_index(
        "sealed_batches_deployment_id_log_last_id_idx",
        "sealed_batches",
        ["deployment_id", "log", "last_id"],
    )
    op.create_table(
        "outcomes",
        sa.Column("prediction_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("label_id", sa.BigInteger(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("gain", sa.Numeric(), nullable=False),
        sa.PrimaryKeyConstraint("prediction_id"),
    )
    op.create_index(
        "outcomes_deployment_id_label_id_idx", "outcomes", ["deployment_id", "label_id"]
    )
    op.create_table(
        "unlabelled",
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.Boolean(), nullable=False),
        sa.Column("prediction_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("deployment_id", "rejected", "prediction_id"),
    )
    op.create_table(
        "tallies",
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("period", TIME, nullable=False),
        sa.Column("predictions", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("rejected", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("tp", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("fn", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("fp", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("tn", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("gain", sa.Numeric(), server_default="0", nullable=False),
        sa.Column("gain_squared", sa.Numeric(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("deployment_id", "version", "period"),
    )

    for table in ("deployment_versions", "predictions", "labels", "sealed_batches"):
        append_only(table)
    final("deployments", "version", "mirrored_version", "mirror_error")
