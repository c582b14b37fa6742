"""The checks that follow from each table's declaration: of stored bytes, and of logged columns."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import chain, groupby

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from demur.store.audit import Action
from demur.store.findings import Finding, FindingKind, each_row, streamed
from demur.store.history import changed_values, logged_states
from demur.store.rows import Base
from demur.store.tables import BlobChunk

_CHANGES = Action.ANNOTATED, Action.ARCHIVED, Action.UNARCHIVED, Action.MIRRORED, Action.CONFIGURED


def changed_blobs(
    session: Session, name: str, which: ColumnElement[bool] | None = None
) -> Iterator[Finding]:
    """The rows of a table whose stored bytes are missing or do not match their SHA-256."""
    table = Base.metadata.tables[name]
    for digest in (column for column in table.c if "blob" in column.info):
        query = select(digest, table.c.id).where(digest.is_not(None)).order_by(digest, table.c.id)
        rows = each_row(session, query if which is None else query.where(which))
        for expected, owners in groupby(rows, lambda row: row[0]):
            if (found := _blob_digest(session, expected)) != expected:
                kind: FindingKind = "changed" if found else "removed"
                for _, row_id in owners:
                    predicate = f"has had its {digest.info['blob']} {kind}"
                    yield Finding.about(kind, name, row_id, predicate)


def changed_logged_columns(session: Session, name: str) -> Iterator[Finding]:
    """Check changeable columns, such as tags and notes, against the events that logged them."""
    table = Base.metadata.tables[name]
    if first := {column.name: column.info["first"] for column in table.c if "first" in column.info}:
        logged = logged_states(session, name, *_CHANGES)
        for row in each_row(session, select(table.c.id, *table.c[*first]).order_by(table.c.id)):
            yield from changed_values(name, row, first | logged.get(row.id, {}))


def _blob_digest(session: Session, expected: str) -> str | None:
    query = select(BlobChunk.position, BlobChunk.content).filter_by(digest=expected)
    chunks = chain.from_iterable(streamed(session, query.order_by(BlobChunk.position), rows=1))
    digest, found = sha256(), None
    for place, (position, content) in enumerate(chunks):
        digest.update(content if position == place else b"out of place")
        found = digest.hexdigest()
    return found
