"""Replays of runs, and checks of the whole record."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, row, work
from demur_migrations.guards import final

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "verifications",
        *work(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("run_id", sa.BigInteger(), sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("matches", sa.Boolean()),
        sa.Column("comparisons", sa.JSON()),
        sa.Column("versions", sa.JSON()),
    )
    op.create_index("verifications_run_id_idx", "verifications", ["run_id"])
    op.create_index("verifications_team_id_idx", "verifications", ["team_id"])
    op.create_table(
        "audit_checks",
        *row(),
        sa.Column("author_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("kept_head", sa.Text()),
        sa.Column("finished_at", TIME),
        sa.Column("result", sa.JSON()),
        sa.Column("error", sa.Text()),
    )

    final("verifications", once_finished=True)
    op.execute(
        "CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON audit_checks "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
    )
    op.execute(
        "CREATE TRIGGER never_changed BEFORE UPDATE ON audit_checks "
        "FOR EACH ROW WHEN (OLD.finished_at IS NOT NULL) EXECUTE FUNCTION refuse_change()"
    )
