"""Indexes for the filters of predictions, the reasons why jobs failed, and a complete log."""

import json
from datetime import UTC
from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_UNLOGGED = "NOT EXISTS (SELECT FROM audit_events e WHERE {} AND e.subject_id = t.id AND {})"

# The check of the record now compares these values with the log, which has not held them so far.
_TO_ADOPT = {
    "users": (
        "name, role, active, password_hash IS NOT NULL AS has_password, created_at AS time, "
        "ARRAY(SELECT name FROM teams JOIN memberships ON id = team_id WHERE user_id = t.id) teams",
        _UNLOGGED.format("subject = 'users'", "action = 'created'"),
    ),
    "datasets": (
        "notes",
        "notes <> '' AND " + _UNLOGGED.format("subject = 'datasets'", "action = 'annotated'"),
    ),
    "runs": (
        "tags",
        "tags = '{biased window}' AND "
        + _UNLOGGED.format("subject = 'runs'", "action = 'annotated'"),
    ),
    # A restore has moved its folder.
    "models": (
        "model_uri",
        "model_uri LIKE 'file:%' AND "
        + _UNLOGGED.format("subject = 'models'", "detail ->> 'model_uri' = model_uri"),
    ),
    "deployments": ("mirrored_version", "mirrored_version IS NOT NULL"),
    "retraining_events": (
        "origin_run_id, policy_id, version, labelled, challenger_id, note",
        "ended_at IS NULL AND run_id IS NOT NULL",
    ),
}


def upgrade() -> None:
    for table, columns in (
        ("predictions", ["deployment_id", "created_at", "id"]),
        ("predictions", ["deployment_id", "predicted", "id"]),
        ("predictions", ["deployment_id", "version", "id"]),
        ("labels", ["deployment_id", "prediction_id"]),
        ("outcomes", ["deployment_id", "outcome", "prediction_id"]),
    ):
        op.create_index("_".join([table, *columns, "idx"]), table, columns)
    op.create_index(
        "predictions_rejected_idx",
        "predictions",
        ["deployment_id", "id"],
        postgresql_where=sa.text("rejected"),
    )
    op.create_table(
        "job_errors",
        sa.Column("job_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id"),
    )
    _adopt()


def _adopt() -> None:
    """Append an event to the chain for each row that holds values which no event gave."""
    database = op.get_bind()
    head = sa.text("SELECT id, hash, clock_timestamp() FROM audit_events ORDER BY id DESC LIMIT 1")
    if (latest := database.execute(head).first()) is None:
        return
    number, previous, now = latest
    insert = sa.text(
        "INSERT INTO audit_events (id, at, actor, team_id, action, subject, subject_id, detail, "
        "seals, previous_hash, hash) SELECT id, at, actor, team_id, action, subject, subject_id, "
        "detail, seals, previous_hash, :hash "
        "FROM json_populate_record(NULL::audit_events, CAST(:event AS json))"
    )
    for table, (values, which) in _TO_ADOPT.items():
        team = "NULL" if table == "users" else "team_id"
        rows = f"SELECT id, {team}, (SELECT to_json(v) FROM (SELECT {values}) v) FROM {table} t"
        for row_id, team_id, detail in database.execute(
            sa.text(f"{rows} WHERE {which} ORDER BY id")
        ).all():
            number += 1
            event = {
                "id": number,
                "at": now.astimezone(UTC).isoformat(timespec="microseconds"),
                "actor": "Demur",
                "action": "adopted",
                "subject": table,
                "subject_id": row_id,
                "detail": detail,
                "seals": {},
                "previous_hash": previous,
            } | ({"team_id": team_id} if team_id else {})
            text = json.dumps(event, sort_keys=True, separators=(",", ":"))
            previous = sha256(text.encode()).hexdigest()
            database.execute(insert, {"event": text, "hash": previous})
