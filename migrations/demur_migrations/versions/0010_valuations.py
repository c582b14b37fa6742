"""Each model's delivered utility, and a deployment's tallies by band of the gate's score.

The upgrade then works out both from what is stored, in the same transaction.
"""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import row
from demur_migrations.guards import append_only

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "valuations",
        *row(),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("delivered", sa.Double(), nullable=False),
        sa.Column("delivered_low", sa.Double()),
        sa.Column("delivered_high", sa.Double()),
        sa.Column("beats_constant", sa.Boolean(), nullable=False),
        sa.Column("net_gain", sa.Double(), nullable=False),
        sa.Column("low", sa.Double()),
        sa.Column("high", sa.Double()),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("amendments", sa.JSON(), nullable=False),
        sa.Column("bands", sa.JSON(), nullable=False),
        sa.Column("training_rows_held", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["run_id", "position"], ["models.run_id", "models.position"]),
        sa.UniqueConstraint("run_id", "position"),
    )
    append_only("valuations")
    op.drop_index("runs_net_gain_idx")

    op.execute("TRUNCATE outcomes, unlabelled, tallies")
    op.add_column("outcomes", sa.Column("delivered", sa.Numeric(), nullable=False))
    for name in ("quarter", "band"):
        op.add_column("tallies", sa.Column(name, sa.BigInteger(), nullable=False))
    for name in ("delivered", "delivered_squared"):
        op.add_column("tallies", sa.Column(name, sa.Numeric(), server_default="0", nullable=False))
    op.drop_constraint("tallies_pkey", "tallies")
    key = ["deployment_id", "version", "period", "quarter", "band"]
    op.create_primary_key("tallies_pkey", "tallies", key)

    # An event that awaits approval is compared again, by delivered utility.
    op.execute("DROP TRIGGER never_changed ON retraining_events")
    op.execute(
        "CREATE TRIGGER never_changed BEFORE UPDATE ON retraining_events FOR EACH ROW WHEN ("
        "OLD.ended_at IS NOT NULL OR OLD.comparison::text IS DISTINCT FROM NEW.comparison::text "
        "AND OLD.comparison -> 'measure' IS NOT NULL) EXECUTE FUNCTION refuse_change()"
    )
