"""The columns that many tables share. Released revisions use them: change none."""

import sqlalchemy as sa
from sqlalchemy.schema import SchemaItem

TIME = sa.DateTime(timezone=True)


def row() -> list[SchemaItem]:
    return [sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True)]


def owned() -> list[SchemaItem]:
    return [
        *row(),
        sa.Column("team_id", sa.BigInteger(), sa.ForeignKey("teams.id"), nullable=False),
        sa.Column("author_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
    ]


def catalogued() -> list[SchemaItem]:
    return [
        *owned(),
        sa.Column("tags", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("notes", sa.Text(), server_default="", nullable=False),
        sa.Column("archived_at", TIME),
    ]


def work() -> list[SchemaItem]:
    return [
        *catalogued(),
        sa.Column("status", sa.Text(), server_default="queued", nullable=False),
        sa.Column("attempt", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("stage", sa.Text()),
        sa.Column("stage_started_at", TIME),
        sa.Column("progress", sa.Double()),
        sa.Column("heartbeat_at", TIME),
        sa.Column("started_at", TIME),
        sa.Column("finished_at", TIME),
        sa.Column("error", sa.Text()),
    ]
