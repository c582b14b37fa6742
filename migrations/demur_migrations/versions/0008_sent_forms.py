"""The forms that browsers have sent, so that each is carried out once."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import TIME, row

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "sent_forms",
        *row(),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("shown_at", TIME, nullable=False),
        sa.Column("sent_at", TIME, nullable=False),
        sa.Column("response", sa.LargeBinary()),
    )
    op.create_index("sent_forms_fingerprint_idx", "sent_forms", ["fingerprint"])
    op.create_index("sent_forms_sent_at_idx", "sent_forms", ["sent_at"])
