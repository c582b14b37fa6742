"""A deployment's tallies by group. No earlier run reports by group, so they start empty."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "group_tallies",
        sa.Column("deployment_id", sa.BigInteger(), primary_key=True),
        sa.Column("version", sa.BigInteger(), primary_key=True),
        sa.Column("by_column", sa.Text(), primary_key=True),
        sa.Column("place", sa.BigInteger(), primary_key=True),
        sa.Column("band", sa.BigInteger(), primary_key=True),
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("predictions", "tp", "fn", "fp", "tn")
        ),
        sa.Column("delivered", sa.Numeric(), nullable=False),
        sa.Column("delivered_squared", sa.Numeric(), nullable=False),
    )
