"""Models' reference data, alerts with their steps, and challengers in shadow."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, owned, row
from demur_migrations.guards import append_only

revision = "0014"
down_revision = "0013"


def _key(name: str, table: str, *, nullable: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), sa.ForeignKey(f"{table}.id"), nullable=nullable)


def upgrade() -> None:
    op.create_table(
        "reference_data",
        *row(),
        _key("model_id", "models"),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.UniqueConstraint("model_id"),
    )
    op.create_table(
        "alerts",
        *owned(),
        _key("deployment_id", "deployments"),
        sa.Column("version", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("kind", "topic", "summary")),
        sa.Column("since", TIME, nullable=False),
        sa.Column("advice", sa.Text(), nullable=False),
        sa.Column("last_case", sa.BigInteger()),
    )
    op.create_table(
        "alert_steps",
        *row(),
        _key("alert_id", "alerts"),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        _key("author_id", "users", nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.UniqueConstraint("alert_id", "step"),
    )
    op.create_table(
        "shadows",
        *owned(),
        _key("deployment_id", "deployments"),
        sa.Column("version", sa.BigInteger(), nullable=False),
        _key("model_id", "models", nullable=True),
    )
    for table in ("alerts", "shadows"):
        for column in ("team_id", "deployment_id"):
            op.create_index(f"{table}_{column}_idx", table, [column])
    for table in ("reference_data", "alerts", "alert_steps", "shadows"):
        append_only(table)
