"""Procrastinate's queue.

Its version is pinned, and a test holds its schema's hash. To move to a version with another schema,
keep this one's SQL here, and apply Procrastinate's migration in a new revision.
"""

from alembic import op
from procrastinate.schema import SchemaManager

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute(SchemaManager.get_schema())
    # A plan kept from when the queue was empty would take time in the square of its length.
    op.execute("ALTER FUNCTION procrastinate_fetch_job_v2 SET plan_cache_mode = force_custom_plan")
