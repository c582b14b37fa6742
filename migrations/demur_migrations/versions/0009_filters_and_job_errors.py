"""Indexes for the filters of the list of predictions, and the reasons why jobs failed."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table, columns in (
        ("predictions", ["deployment_id", "created_at", "id"]),
        ("predictions", ["deployment_id", "predicted", "id"]),
        ("predictions", ["deployment_id", "version", "id"]),
        ("labels", ["deployment_id", "prediction_id"]),
        ("outcomes", ["deployment_id", "outcome", "prediction_id"]),
    ):
        op.create_index("_".join([table, *columns, "idx"]), table, columns)
    op.create_index(
        "predictions_rejected_idx",
        "predictions",
        ["deployment_id", "id"],
        postgresql_where=sa.text("rejected"),
    )
    op.create_table(
        "job_errors",
        sa.Column("job_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id"),
    )
