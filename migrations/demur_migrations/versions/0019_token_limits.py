"""Tokens that expire, or are limited to one deployment."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("api_tokens", sa.Column("expires_at", TIME))
    op.add_column(
        "api_tokens", sa.Column("deployment_id", sa.BigInteger(), sa.ForeignKey("deployments.id"))
    )
    op.add_column("api_tokens", sa.Column("scope", sa.Text()))
