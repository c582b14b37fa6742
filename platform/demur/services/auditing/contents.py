"""Checking what sealed rows hold only the hash of: files, evaluations, predictions and labels."""

from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from itertools import chain, groupby
from typing import Any

from sqlalchemy import ColumnElement, except_, exists, func, select, true
from sqlalchemy.orm import Session

from demur.services.auditing.findings import Finding, Kind, each_row, readable, row_name, streamed
from demur.services.serving.sealing import batch_digest, stray_rows
from demur.store.evaluations import evaluations_hash, read_evaluations
from demur.store.tables.base import Base
from demur.store.tables.blobs import BlobChunk
from demur.store.tables.deployments import BatchRow, DeploymentRow, Log, VersionRow
from demur.store.tables.searches import SearchRow, evaluations

BLOBS = {
    "datasets": {"file_blob": "uploaded file", "table_blob": "table"},
    "splits": {"assignment_blob": "assignment of rows"},
    "models": {"model_blob": "file", "cases_blob": "held-out verdicts"},
}
"""The columns that hold the SHA-256 of stored bytes, and what those bytes are."""


def changed_blobs(
    session: Session, name: str, which: ColumnElement[bool] | None = None
) -> Iterator[Finding]:
    """The rows of a table whose stored bytes are missing or do not match their SHA-256."""
    table = Base.metadata.tables[name]
    for column, what in BLOBS[name].items():
        digest = table.c[column]
        query = select(digest, table.c.id).where(digest.is_not(None)).order_by(digest, table.c.id)
        rows = each_row(session, query if which is None else query.where(which))
        for expected, owners in groupby(rows, lambda row: row[0]):
            if (found := _blob_digest(session, expected)) != expected:
                kind: Kind = "changed" if found else "removed"
                for _, row_id in owners:
                    yield Finding.about(kind, name, row_id, f"has had its {what} {kind}")


def changed_evaluations(session: Session, run_id: int | None = None) -> Iterator[Finding]:
    """The searches whose evaluations are not those that they sealed, read a search at a time."""
    present = select(func.count()).where(evaluations.c.search_id == SearchRow.id).scalar_subquery()
    which = true() if run_id is None else SearchRow.run_id == run_id
    query = select(SearchRow.id, SearchRow.stored, present).where(which).order_by(SearchRow.id)
    for search_id, stored, count in each_row(session, query):
        about = partial(Finding.about, table="searches", row_id=search_id)
        if count != stored:
            kind: Kind = "added" if count > stored else "removed"
            predicate = f"has had evaluations {kind}: it stored {stored:,}, and now has {count:,}"
            yield about(kind, predicate=predicate)
        elif not readable(session, partial(_evaluations_match, session), [search_id])[search_id]:
            yield about("changed", predicate="has had evaluations changed")


def orphaned_evaluations(session: Session) -> Iterator[Finding]:
    orphans = except_(select(evaluations.c.search_id).distinct(), select(SearchRow.id))
    for (search_id,) in each_row(session, orphans):
        yield Finding.about("added", "searches", search_id, "is not stored, yet has evaluations")


def changed_batches(session: Session, batch_id: int | None = None) -> Iterator[Finding]:
    """The batches of predictions or labels in which one was edited or removed."""
    columns = BatchRow.id, BatchRow.deployment_id, BatchRow.log, BatchRow.row_ids, BatchRow.digest
    query = select(*columns).where(true() if batch_id is None else BatchRow.id == batch_id)
    for (batch,) in streamed(session, query.order_by(BatchRow.id), rows=1):
        if not readable(session, partial(_batch_matches, session, batch), [batch.id])[batch.id]:
            first, last = (batch.row_ids or [None])[0], (batch.row_ids or [None])[-1]
            deployment = row_name("deployments", batch.deployment_id).lower()
            predicate = (
                f"no longer matches: one or more of the {batch.log} of {deployment} with ids from "
                f"{first} to {last} were changed or removed"
            )
            yield Finding.about("changed", "sealed_batches", batch.id, predicate)


def strays(session: Session, log: Log) -> Iterator[Finding]:
    for row_id in stray_rows(session, log):
        yield Finding.about("added", log, row_id, "is in no sealed batch, and waits for none")


def switched_deployments(session: Session) -> Iterator[Finding]:
    """A deployment's live version is not sealed, but must be the last one that is."""
    own = VersionRow.deployment_id == DeploymentRow.id
    latest = select(func.max(VersionRow.number)).where(own).scalar_subquery()
    query = select(DeploymentRow.id, DeploymentRow.version, latest).where(exists().where(own))
    for row_id, live, last in each_row(session, query.where(DeploymentRow.version != latest)):
        predicate = f"serves version {live}, although the last switch on record was to {last}"
        yield Finding.about("changed", "deployments", row_id, predicate)


def _blob_digest(session: Session, expected: str) -> str | None:
    query = select(BlobChunk.position, BlobChunk.content).filter_by(digest=expected)
    chunks = chain.from_iterable(streamed(session, query.order_by(BlobChunk.position), rows=1))
    digest, found = sha256(), None
    for place, (position, content) in enumerate(chunks):
        digest.update(content if position == place else b"out of place")
        found = digest.hexdigest()
    return found


def _evaluations_match(session: Session, ids: Sequence[int]) -> dict[int, bool]:
    query = select(SearchRow.id, SearchRow.summary, SearchRow.evaluations_hash)
    return {
        search_id: evaluations_hash(read_evaluations(session, search_id, len(summary["features"])))
        == expected
        for search_id, summary, expected in session.execute(query.where(SearchRow.id.in_(ids)))
    }


def _batch_matches(session: Session, batch: Any, ids: Sequence[int]) -> dict[int, bool]:
    return dict.fromkeys(ids, batch_digest(session, batch.log, batch.row_ids) == batch.digest)
