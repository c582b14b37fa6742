"""The review queue, and labels that are withdrawn."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem

from demur_migrations.columns import TIME

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.alter_column("labels", "label", nullable=True)
    op.create_index(
        "labels_withdrawn_idx",
        "labels",
        ["deployment_id", "prediction_id"],
        postgresql_where=sa.text("label IS NULL"),
    )

    own: dict[str, list[SchemaItem]] = {
        "review_claims": [sa.Column("expires_at", TIME, nullable=False)],
        "review_skips": [],
        "review_answers": [sa.Column("label_id", sa.BigInteger(), nullable=False)],
    }
    for table, columns in own.items():
        keys = ("deployment_id", "user_id", "prediction_id")
        op.create_table(
            table, *(sa.Column(key, sa.BigInteger(), primary_key=True) for key in keys), *columns
        )
    op.create_unique_constraint(
        "review_claims_prediction_id_key", "review_claims", ["prediction_id"]
    )
