"""Alembic revisions. They import no application code, so they run the same for good."""
