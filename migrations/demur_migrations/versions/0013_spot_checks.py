"""Spot checks, cases of another upstream version, and the order in which cases are reviewed.

No earlier case had a chance of a spot check, so the defaults leave every tally true.
"""

import sqlalchemy as sa
from alembic import op

from demur_migrations.guards import final

revision = "0013"
down_revision = "0012"

_SAMPLING = {"spot_chance": sa.Double, "spot_check": sa.Boolean, "other_upstream": sa.Boolean}
_PARTS = {"spot_check": "spot_check IS true", "upstream": "upstream_version IS NOT NULL"}
_KEYS = {"tallies": ["period", "quarter", "band"], "group_tallies": ["by_column", "place", "band"]}


def upgrade() -> None:
    op.add_column(
        "deployments", sa.Column("spot_share", sa.Double(), server_default="0.02", nullable=False)
    )
    op.add_column("deployments", sa.Column("alerting", sa.JSON()))
    for trigger in ("never_removed", "never_changed"):
        op.execute(f"DROP TRIGGER {trigger} ON deployments")
    final("deployments", "version", "mirrored_version", "mirror_error", "spot_share", "alerting")

    for name, kind in _SAMPLING.items():
        op.add_column("predictions", sa.Column(name, kind()))
    for name, which in _PARTS.items():
        op.create_index(
            f"predictions_{name}_idx",
            "predictions",
            ["deployment_id", "version", "id"],
            postgresql_where=sa.text(which),
        )

    for table, keys in _KEYS.items():
        for name, kind in _SAMPLING.items():
            op.add_column(table, sa.Column(name, kind(), server_default="0", nullable=False))
            op.alter_column(table, name, server_default=None)
        op.drop_constraint(f"{table}_pkey", table)
        op.create_primary_key(
            f"{table}_pkey", table, ["deployment_id", "version", *keys, *_SAMPLING]
        )

    op.add_column("unlabelled", sa.Column("priority", sa.Double()))
    op.execute("""
        UPDATE unlabelled SET priority = coalesce(score, 'Infinity') FROM predictions
        WHERE predictions.id = prediction_id AND unlabelled.rejected
    """)
    op.create_index(
        "unlabelled_to_review_idx",
        "unlabelled",
        ["deployment_id", "rejected", sa.text("priority DESC"), "prediction_id"],
        postgresql_where=sa.text("priority IS NOT NULL"),
    )
    op.create_index("outcomes_deployment_id_label_idx", "outcomes", ["deployment_id", "label"])
