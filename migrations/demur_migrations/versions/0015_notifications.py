"""Destinations and deliveries."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, row
from demur_migrations.guards import final

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "destinations",
        *row(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("team_id", sa.BigInteger(), sa.ForeignKey("teams.id")),
        sa.Column("author_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("credentials", sa.Text()),
        sa.Column("credentials_digest", sa.Text(), nullable=False),
        sa.Column("revoked_at", TIME),
    )
    final("destinations", "credentials", "revoked_at")
    op.create_table(
        "deliveries",
        *row(),
        sa.Column(
            "destination_id", sa.BigInteger(), sa.ForeignKey("destinations.id"), nullable=False
        ),
        sa.Column("message", sa.JSON(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("refusals", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("postponed", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("failed_at", TIME),
        sa.Column("delivered_at", TIME),
    )
    op.create_index("deliveries_destination_id_idx", "deliveries", ["destination_id"])
