"""The database's owner edits each column of each table in turn, and the check must notice."""

from contextlib import closing

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from demur.accounts import people, tokens
from demur.accounts.requests import Invitation, TokenSpec
from demur.audit import integrity
from demur.catalogue import annotations
from demur.catalogue.requests import Annotation
from demur.datasets.tables import DatasetRow
from demur.retraining import decisions
from demur.retraining.requests import ReasonSpec
from demur.serving.labels import label
from demur.serving.predictions import predict_many
from tests.support.data import work
from tests.support.serving import fresh_cases

SECRET = "A secret, or the hash of one, which nothing shows."
QUEUE = "The present state of work still to be done, which says nothing of the past."
EXEMPT = {
    "alembic_version": "Every process refuses a schema that is not its own.",
    "api_tokens.secret_hash": SECRET,
    "users.session_key": SECRET,
    "installation.cookie_secret": SECRET,
    "sign_in_links": SECRET,
    "failed_sign_ins": "It slows guessing for some minutes, and is no part of the record.",
    "sent_forms": "It stops a form from being carried out twice, and is no part of the record.",
    "models.mlflow_run_id": "Only the job that moves MLflow's alias reads it.",
    "models.mirror_error": QUEUE,
    "deployments.mirror_error": QUEUE,
    "deliveries": QUEUE,
    "job_errors": QUEUE,
    "review_answers": "It says which answers can still be undone. The labels are the record.",
    "review_claims": QUEUE,
    "review_skips": QUEUE,
    "shared_fits": QUEUE,
    "shared_parts": QUEUE,
    "procrastinate_events": QUEUE,
    "procrastinate_jobs": QUEUE,
    "procrastinate_periodic_defers": QUEUE,
    "procrastinate_workers": QUEUE,
}

# Another value of each type, whether or not the column is NULL.
OTHER = {
    "bool": "NOT coalesce({0}, false)",
    "text": "coalesce({0}, '') || 'x'",
    "bytea": "coalesce({0}, '') || 'x'::bytea",
    "timestamptz": "coalesce({0}, now()) - interval '1 second'",
    "uuid": "gen_random_uuid()",
    "json": """'{{"x": 1}}'""",
    "_text": "array_append({0}, 'x')",
    "_int8": "array_append({0}, 1)",
    **dict.fromkeys(("int2", "int4", "int8", "float8", "numeric"), "coalesce({0}, 0) + 1000"),
}

COLUMNS = text("""
    SELECT table_name, column_name, udt_name FROM information_schema.columns
    WHERE table_schema = 'public' ORDER BY table_name, ordinal_position
""")


@pytest.fixture
def db(server, world_template, tmp_path):
    with server.database(tmp_path / "home", world_template) as database:
        yield database


@pytest.fixture
def furnished(admin):
    """What the world lacks: an event that has ended beside one that is open, and a backlog."""
    decisions.decline(admin, 1, ReasonSpec())
    decisions.retrain(admin, 1, ReasonSpec())
    work(admin.db)
    predict_many(admin, 1, fresh_cases(1, start=9000)[0])
    label(admin, 1, [("c9000", "UNKNOWN")])
    people.invite(admin, Invitation(name="Ann", role="member", team_ids=[1]))
    tokens.revoke_token(admin, tokens.issue_token(admin, TokenSpec(name="old")).id)
    annotations.annotate(admin, DatasetRow, 1, Annotation(archived=True))


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_edit_or_removal_goes_unnoticed(db, admin, furnished):
    head = integrity.get_head(admin).head

    def noticed(statement, table):
        """Whether the check finds anything in a transaction that has done this."""
        with db.transaction() as session:
            session.execute(text("SET LOCAL session_replication_role = replica"))
            try:
                assert session.execute(text(statement)).rowcount == 1, f"{table} needs a row."
            except IntegrityError:  # The edit would have made it the same as another row.
                session.rollback()
                return True
            with closing(integrity.Examination(session, head).findings()) as findings:
                found = next(findings, None)
            session.rollback()
        return found is not None

    with db.transaction() as session:
        columns = session.execute(COLUMNS).all()
    tables = {table for table, _, _ in columns}
    rows = {table: f"ctid = (SELECT min(ctid) FROM {table})" for table in tables - EXEMPT.keys()}
    changes = [(table, f"DELETE FROM {table} WHERE {row}") for table, row in sorted(rows.items())]
    for table, column, kind in columns:
        if table in rows and f"{table}.{column}" not in EXEMPT:
            edit = f'UPDATE {table} SET "{column}" = ' + OTHER[kind].format(f'"{column}"')
            if table == "retraining_events":
                changes.append((table, f"{edit} WHERE id = 1"))
                changes += [(table, f"{edit} WHERE id = 2")] * (column != "tried")
            else:
                changes.append((table, f"{edit} WHERE {rows[table]}"))

    assert not noticed("UPDATE teams SET name = name WHERE id = 1", "teams")
    missed = [statement for table, statement in changes if not noticed(statement, table)]
    assert not missed, "\n".join(missed)
    assert EXEMPT.keys() <= tables | {f"{table}.{column}" for table, column, _ in columns}
