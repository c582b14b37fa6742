"""Sweeps, the runs that belong to them, and the classifiers that those runs share."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import work
from demur_migrations.guards import final

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "sweeps",
        *work(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.BigInteger(), sa.ForeignKey("datasets.id"), nullable=False),
        sa.Column("profile_ids", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("result", sa.JSON()),
        sa.Column("winner_ids", sa.ARRAY(sa.BigInteger())),
    )
    op.create_index("sweeps_dataset_id_idx", "sweeps", ["dataset_id"])
    op.create_index("sweeps_team_id_idx", "sweeps", ["team_id"])
    final("sweeps", once_finished=True)

    op.add_column("runs", sa.Column("sweep_id", sa.BigInteger(), sa.ForeignKey("sweeps.id")))
    op.add_column("runs", sa.Column("sweep_setting", sa.BigInteger()))
    op.add_column("runs", sa.Column("shared_fit", sa.Text()))
    op.create_index("runs_sweep_id_idx", "runs", ["sweep_id"])
    op.create_index("runs_shared_fit_idx", "runs", ["shared_fit"])

    op.create_table(
        "shared_fits",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("part", sa.Text(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
