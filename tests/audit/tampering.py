"""Changing the record as the database's owner could, with the triggers switched off."""

import psycopg
from sqlalchemy import select, text

from demur.store import chain
from demur.store.rows import Base
from demur.store.tables import AuditEvent

HOSTILE = "=1+1 <script>alert(1)</script> é"


def tamper(db, statements):
    with psycopg.connect(db.url) as connection:
        connection.execute("SET session_replication_role = replica")
        connection.execute(statements)


def copy_of(table, row_id=1, **changes):
    """A statement that stores a row again, as row 99 unless another id is given."""
    settings = ", ".join(f"{name} = {value}" for name, value in ({"id": 99} | changes).items())
    return (
        f"CREATE TEMP TABLE twin AS SELECT * FROM {table} WHERE id = {row_id};"
        f"UPDATE twin SET {settings}; INSERT INTO {table} SELECT * FROM twin"
    )


def rewrite_chain(db):
    """Cover the tracks: recompute every seal and every hash."""
    with db.transaction() as session:
        session.execute(text("SET LOCAL session_replication_role = replica"))
        previous = chain.GENESIS
        for event in session.scalars(select(AuditEvent).order_by(AuditEvent.id)).all():
            seals = {}
            for key in event.seals:
                name, row_id = key.split("/")
                table = Base.metadata.tables[name]
                seals |= chain.fingerprints(session, table, table.c.id == int(row_id))
            event.seals, event.previous_hash = seals, previous
            event.hash = previous = chain.event_hash(event)
