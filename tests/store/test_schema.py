from hashlib import sha256

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from procrastinate.schema import SchemaManager
from sqlalchemy import make_url, text
from sqlalchemy.exc import DBAPIError

from demur.errors import DemurError, UnavailableError
from demur.operations import installation
from demur.store.database import Database
from demur.store.rows import Base


def test_the_tables_and_the_migrations_agree(db):
    def ours(name, kind, parents):
        is_queue = kind == "table" and name.startswith("procrastinate_")
        return not (is_queue or (kind == "index" and name.endswith("_trigrams_idx")))

    with db.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, Base.metadata) == []


def test_the_first_revision_still_creates_the_same_queue():
    assert sha256(SchemaManager.get_schema().encode()).hexdigest().startswith("c70ec4b400a60ad9")


@pytest.mark.parametrize(
    ("version", "mend"),
    [("0001", "demur db upgrade"), ("9999", "git pull"), ("f4a9b2", "another program")],
)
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


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"password": "a-guess"}, "password authentication"), ({"query": {"ssl": "on"}}, "options")],
)
def test_a_wrong_address_is_refused_by_its_setting_and_cause(db, change, cause):
    url = make_url(db.url).set(**change).render_as_string(hide_password=False)
    settings = db.settings.model_copy(update={"database_url": url})

    with pytest.raises(DemurError, match=cause) as refusal, installation.connected(settings):
        pass
    assert "DEMUR_DATABASE_URL" in str(refusal.value)
    assert make_url(url).password not in str(refusal.value)


def test_a_user_without_rights_is_told_so(db):
    as_stranger = text("SET LOCAL ROLE pg_monitor; SELECT FROM runs")
    with pytest.raises(UnavailableError, match="should own it"), db.transaction() as session:
        session.execute(as_stranger)


def test_health_needs_no_database_even_for_a_signed_in_browser(app, pages, db):
    wrong = make_url(db.url).set(password="a-guess").render_as_string(hide_password=False)
    app.extensions["demur"] = Database(wrong, db.settings)

    assert [pages.get(path).status_code for path in ("/healthz", "/readyz", "/")] == [200, 503, 503]
