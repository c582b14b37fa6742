"""Who each user is at the provider of single sign-on."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("users", sa.Column("oidc_issuer", sa.Text()))
    op.add_column("users", sa.Column("oidc_subject", sa.Text()))
    op.create_index("users_identity_key", "users", ["oidc_issuer", "oidc_subject"], unique=True)
