"""Teams, users and the audit chain."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, row
from demur_migrations.guards import append_only

revision = "0002"
down_revision = "0001"

REFUSE_CHANGE = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: the record never changes', TG_OP, TG_TABLE_NAME;
END $$
"""


def upgrade() -> None:
    op.create_table(
        "teams",
        *row(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "users",
        *row(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.UniqueConstraint("session_key"),
    )
    op.create_index("users_name_key", "users", [sa.literal_column("lower(name)")], unique=True)
    op.create_table(
        "memberships",
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("team_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["team_id"], ["teams.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("user_id", "team_id"),
    )
    op.create_table(
        "sign_in_links",
        *row(),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("used_at", TIME),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.UniqueConstraint("secret_hash"),
    )
    op.create_table(
        "failed_sign_ins",
        *row(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("at", TIME, server_default=sa.func.now(), nullable=False),
    )
    op.create_index("failed_sign_ins_name_idx", "failed_sign_ins", ["name"])
    op.create_table(
        "api_tokens",
        *row(),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("revoked_at", TIME),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.UniqueConstraint("secret_hash"),
    )
    op.create_index("api_tokens_user_id_idx", "api_tokens", ["user_id"])
    op.create_table(
        "installation",
        sa.Column("cookie_secret", sa.Text(), nullable=False),
        sa.Column("administrator_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["administrator_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("cookie_secret"),
    )
    op.create_table(
        "audit_events",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("actor_id", sa.BigInteger()),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("team_id", sa.BigInteger()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.BigInteger(), nullable=False),
        sa.Column("detail", sa.JSON(), nullable=False),
        sa.Column("seals", sa.JSON(), nullable=False),
        sa.Column("previous_hash", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("audit_events_at_idx", "audit_events", ["at"])
    op.create_index(
        "audit_events_subject_subject_id_idx", "audit_events", ["subject", "subject_id"]
    )
    op.execute(REFUSE_CHANGE)
    append_only("audit_events")
