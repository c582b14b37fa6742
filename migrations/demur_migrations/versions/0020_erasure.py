"""Erasure, retention and legal holds."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import owned
from demur_migrations.guards import append_only, final

revision = "0020"
down_revision = "0019"

_REFUSE_CHANGE = """
CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('demur.erasing', true) = 'on' AND TG_OP || ' ' || TG_TABLE_NAME IN (
        'UPDATE predictions', 'UPDATE datasets', 'UPDATE splits', 'UPDATE models',
        'UPDATE reference_data', 'DELETE blob_chunks'
    ) THEN
        RETURN NEW;
    END IF;
    RAISE EXCEPTION '% on % is refused: the record never changes', TG_OP, TG_TABLE_NAME;
END $$
"""

_WITHOUT_COLUMNS = """
CREATE FUNCTION without_columns(cells json, names text[]) RETURNS json
LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT coalesce(json_object_agg(key, value ORDER BY ordinality), '{}')
    FROM json_each(cells) WITH ORDINALITY
    WHERE NOT ARRAY[lower(btrim(key)), lower(btrim(split_part(key, '[', 1)))]
        && ARRAY(SELECT lower(name) FROM unnest(names) AS name)
$$
"""


def upgrade() -> None:
    op.execute(_REFUSE_CHANGE)
    op.execute(_WITHOUT_COLUMNS)
    op.add_column("audit_events", sa.Column("lasting_seals", sa.JSON()))
    op.add_column("sealed_batches", sa.Column("salted", sa.Boolean()))
    for table in ("datasets", "splits", "models", "reference_data"):
        _add_salt(table, "salt")
    for part, column in {"id": "case_id", "inputs": "inputs"}.items():
        _add_salt("predictions", f"{part}_salt")
        op.alter_column("predictions", column, nullable=True)
    op.create_index(
        "predictions_kept_idx",
        "predictions",
        ["deployment_id", "created_at"],
        postgresql_where=sa.text("inputs IS NOT NULL"),
    )

    for column in ("erased_rows", "family"):
        op.add_column("datasets", sa.Column(column, sa.BigInteger()))
    op.add_column("datasets", sa.Column("copy_of", sa.BigInteger(), sa.ForeignKey("datasets.id")))
    op.add_column("deployments", sa.Column("keep_days", sa.BigInteger()))
    op.add_column("deployments", sa.Column("unkept", sa.ARRAY(sa.Text())))
    settings = "version", "mirrored_version", "mirror_error", "spot_share", "alerting"
    for table, mutable in {
        "datasets": (),
        "deployments": (*settings, "keep_days", "unkept"),
    }.items():
        op.add_column(table, sa.Column("hold", sa.Text()))
        for trigger in ("never_removed", "never_changed"):
            op.execute(f"DROP TRIGGER {trigger} ON {table}")
        final(table, "hold", *mutable)

    op.create_table(
        "erasures",
        *owned(),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("deployment_id", sa.BigInteger(), sa.ForeignKey("deployments.id")),
        sa.Column("dataset_id", sa.BigInteger(), sa.ForeignKey("datasets.id")),
        sa.Column("cases", sa.BigInteger(), nullable=False),
        sa.Column("parts_digest", sa.Text(), nullable=False),
        sa.Column("rows", sa.JSON(), nullable=False),
        sa.Column("learned_by", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("rewritten_models", sa.ARRAY(sa.BigInteger()), nullable=False),
    )
    op.create_table(
        "erased_parts",
        sa.Column("prediction_id", sa.BigInteger(), primary_key=True),
        sa.Column("part", sa.Text(), primary_key=True),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("erasure_id", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("band", sa.BigInteger()),
        sa.Column("places", sa.JSON()),
        sa.Column("unsalted_seal", sa.Text()),
        sa.Column("salted_seal", sa.Text()),
    )
    for table, column in {"erasures": "team_id", "erased_parts": "erasure_id"}.items():
        for indexed in (column, "deployment_id"):
            op.create_index(f"{table}_{indexed}_idx", table, [indexed])
        append_only(table)


def _add_salt(table: str, column: str) -> None:
    """Only new rows get one, since the seals of the others must stay true."""
    op.add_column(table, sa.Column(column, sa.Uuid()))
    op.alter_column(table, column, server_default=sa.func.gen_random_uuid())
