"""Retraining policies and events."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, owned
from demur_migrations.guards import append_only

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "retraining_policies",
        *owned(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["deployment_id"], ["deployments.id"]),
        sa.UniqueConstraint("deployment_id", "version"),
    )
    op.create_index("retraining_policies_team_id_idx", "retraining_policies", ["team_id"])
    op.create_table(
        "retraining_events",
        *owned(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("tried", sa.Text()),
        sa.Column("labelled", sa.BigInteger()),
        sa.Column("policy_id", sa.BigInteger()),
        sa.Column("version", sa.BigInteger()),
        sa.Column("origin_run_id", sa.BigInteger()),
        sa.Column("dataset_id", sa.BigInteger()),
        sa.Column("run_id", sa.BigInteger()),
        sa.Column("data", sa.JSON()),
        sa.Column("challenger_id", sa.BigInteger()),
        sa.Column("comparison", sa.JSON()),
        sa.Column("decider_id", sa.BigInteger()),
        sa.Column("promoted_version", sa.BigInteger()),
        sa.Column("ended_at", TIME),
        sa.ForeignKeyConstraint(["challenger_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"]),
        sa.ForeignKeyConstraint(["decider_id"], ["users.id"]),
        sa.ForeignKeyConstraint(["deployment_id"], ["deployments.id"]),
        sa.ForeignKeyConstraint(["origin_run_id"], ["runs.id"]),
        sa.ForeignKeyConstraint(["policy_id"], ["retraining_policies.id"]),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.UniqueConstraint("run_id"),
    )
    op.create_index(
        "retraining_events_deployment_id_id_idx", "retraining_events", ["deployment_id", "id"]
    )
    op.create_index(
        "retraining_events_deployment_id_idx",
        "retraining_events",
        ["deployment_id"],
        unique=True,
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_index("retraining_events_team_id_idx", "retraining_events", ["team_id"])
    op.create_table(
        "retraining_causes",
        *owned(),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("subjects", sa.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["deployment_id"], ["deployments.id"]),
        sa.ForeignKeyConstraint(["event_id"], ["retraining_events.id"]),
        sa.UniqueConstraint("deployment_id", "key"),
    )
    op.create_index("retraining_causes_event_id_idx", "retraining_causes", ["event_id"])
    op.create_index("retraining_causes_team_id_idx", "retraining_causes", ["team_id"])

    append_only("retraining_policies")
    append_only("retraining_causes")
    op.execute(
        "CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON retraining_events "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
    )
    op.execute(
        "CREATE TRIGGER never_changed BEFORE UPDATE ON retraining_events FOR EACH ROW WHEN ("
        "OLD.ended_at IS NOT NULL OR OLD.comparison::text IS DISTINCT FROM NEW.comparison::text "
        "AND OLD.comparison IS NOT NULL) EXECUTE FUNCTION refuse_change()"
    )
