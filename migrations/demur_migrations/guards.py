"""Triggers that keep the record as it was written. Released revisions use them: change none."""

from alembic import op


def append_only(table: str) -> None:
    op.execute(
        f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
    )


def final(table: str, *mutable: str, once_finished: bool = False) -> None:
    """Refuse removal, and any change but to tags, notes, archiving and the `mutable` columns."""
    ignored = "{" + ",".join(("tags", "notes", "archived_at", *mutable)) + "}"
    changed = f"to_jsonb(OLD) - '{ignored}'::text[] <> to_jsonb(NEW) - '{ignored}'::text[]"
    if once_finished:
        changed = f"OLD.status NOT IN ('queued', 'running') AND {changed}"
    op.execute(
        f"CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
    )
    op.execute(
        f"CREATE TRIGGER never_changed BEFORE UPDATE ON {table} "
        f"FOR EACH ROW WHEN ({changed}) EXECUTE FUNCTION refuse_change()"
    )
