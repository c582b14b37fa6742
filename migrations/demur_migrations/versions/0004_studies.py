"""Small-sample studies and calibration tables."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import owned, work
from demur_migrations.guards import append_only, final

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "calibrations",
        *owned(),
        sa.Column("prior", sa.JSON(), nullable=False),
        sa.Column("n", sa.BigInteger(), nullable=False),
        sa.Column("sampling", sa.JSON(), nullable=False),
        sa.Column("rule", sa.JSON(), nullable=False),
        sa.Column("estimator", sa.JSON(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("trials", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.UniqueConstraint("team_id", "digest", "trials"),
    )
    op.create_index("calibrations_team_id_idx", "calibrations", ["team_id"])
    op.create_table(
        "studies",
        *work(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.BigInteger(), sa.ForeignKey("datasets.id"), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("versions", sa.JSON()),
        sa.Column("report", sa.JSON()),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("prior", sa.Text(), nullable=False),
        sa.Column("quantity", sa.Text(), nullable=False),
        sa.Column("estimate", sa.Double()),
        sa.Column("rms", sa.Double()),
    )
    op.create_index("studies_dataset_id_idx", "studies", ["dataset_id"])
    op.create_index("studies_team_id_idx", "studies", ["team_id"])

    append_only("calibrations")
    final("studies", once_finished=True)
