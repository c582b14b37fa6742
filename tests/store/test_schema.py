from hashlib import sha256

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from procrastinate.schema import SchemaManager
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from demur.errors import UnavailableError
from demur.services import installation
from demur.store.tables.base import Base


def test_the_tables_and_the_migrations_agree(db):
    def ours(name, kind, parents):
        return not (kind == "table" and name.startswith("procrastinate_"))

    with db.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, Base.metadata) == []


def test_the_first_revision_still_creates_the_same_queue():
    assert sha256(SchemaManager.get_schema().encode()).hexdigest().startswith("c70ec4b400a60ad9")


@pytest.mark.parametrize(("version", "mend"), [("0001", "demur db upgrade"), ("9999", "git pull")])
def test_another_schema_is_refused_with_the_command_that_mends_it(db, version, mend):
    with db.transaction() as session:
        session.execute(text("UPDATE alembic_version SET version_num = :v"), {"v": version})

    with pytest.raises(UnavailableError, match=mend), installation.opened(db.settings):
        pass


def test_the_database_refuses_changes_to_the_record(db, run):
    changes = {
        "audit_events": "actor = 'x'",
        "datasets": "rows = 1",
        "splits": "held_out_rows = 1",
        "profiles": "utilities = '{}'",
        "experiments": "spec = '{}'",
        "runs": "status = 'queued'",
        "models": "net_gain = 1",
        "searches": "stored = 1",
        "evaluations": "score = 1",
        "blob_chunks": "content = ''",
    }
    for table, change in changes.items():
        statements = f"UPDATE {table} SET {change}", f"DELETE FROM {table}"
        for statement in (*statements, f"TRUNCATE {table} CASCADE"):
            with pytest.raises(DBAPIError, match="never changes"), db.transaction() as session:
                session.execute(text(statement))
