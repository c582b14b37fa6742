"""Indexes for finding a word in the audit log. They need no extension of PostgreSQL."""

from alembic import op

revision = "0017"
down_revision = "0016"

_NAMED = (
    *("api_tokens", "datasets", "deployments", "destinations", "experiments", "models"),
    *("profiles", "runs", "splits", "studies", "sweeps", "teams", "users", "verifications"),
)


def upgrade() -> None:
    # The high cost keeps the planner from working this out for every row instead of the index.
    op.execute("""
        CREATE FUNCTION trigrams(words text) RETURNS text[]
        LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 100000 AS $$ BEGIN RETURN ARRAY(
            SELECT DISTINCT matched[1] FROM generate_series(1, 3) AS start,
                regexp_matches(substr(lower(words), start), '...', 'g') AS matched
        ); END $$
    """)
    texts = dict.fromkeys(_NAMED, "name")
    texts["audit_events"] = "actor || ' ' || action || ' ' || subject || ' ' || detail::text"
    for table, text in texts.items():
        op.execute(
            f"CREATE INDEX {table}_trigrams_idx ON {table} USING gin (trigrams({text})) "
            "WITH (fastupdate = off)"
        )
    op.create_index("audit_events_hash_idx", "audit_events", ["hash"])
