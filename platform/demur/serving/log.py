"""Writing predictions, and finding what waits in the backlog.

One statement writes a single case or a batch, without the ORM's costs.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from demur.serving.tables import BacklogRow, Log, PredictionRow
from demur.store.database import Database, among, driver_connection
from demur.values import spellings_of

Record = Mapping[str, object]
"""A prediction's columns by name, but for those that the database fills in."""

IDS_AT_ONCE = 20_000

_LOG = """
WITH logged AS (
    INSERT INTO predictions (
        deployment_id, version, author_id, case_id, case_time, stream, upstream_version, inputs,
        predicted, rejected, answer, score, drivers, ballot
    )
    SELECT
        deployment_id, version, author_id, case_id, case_time, stream, upstream_version, inputs,
        predicted, rejected, answer, score, drivers, ballot
    FROM json_populate_recordset(NULL::predictions, %(records)s::json) AS sent
    WHERE %(regardless)s OR sent.version = (
        SELECT version FROM deployments WHERE id = sent.deployment_id AND archived_at IS NULL
    )
    ON CONFLICT (deployment_id, case_id) DO NOTHING
    RETURNING deployment_id, case_id, id, created_at
), noted AS (
    INSERT INTO backlog (deployment_id, log, row_id)
    SELECT deployment_id, 'predictions', id FROM logged
)
SELECT case_id, id, created_at FROM logged
"""


def log_if_live(db: Database, record: Record) -> tuple[int, datetime] | None:
    """Commit one prediction in one round trip, and return its id and time.

    Nothing is logged if the case's id is taken, or if its version is no longer the live one.
    """
    row = db.first_row(_LOG, {"records": to_json([record]).decode(), "regardless": False})
    return None if row is None else (row[1], row[2])


def log_all(session: Session, records: Sequence[Record]) -> dict[str, tuple[int, datetime]]:
    """Log, in order, the predictions whose cases' ids are free. Returns their ids and times."""
    values = {"records": to_json(records).decode(), "regardless": True}
    rows = driver_connection(session).execute(_LOG, values)
    return {case_id: (row_id, at) for case_id, row_id, at in rows}


def logged_ids(session: Session, deployment_id: int, sent: Iterable[str]) -> dict[str, str]:
    """For each of these ids that has a prediction, its spelling in the log."""
    query = select(PredictionRow.case_id).filter_by(deployment_id=deployment_id)
    spellings = {each: iter(spellings_of(each)) for each in sent}
    found: dict[str, str] = {}
    # Nearly every id is found as it was sent, so only the others are looked for again.
    while tried := {each: text for each, rest in spellings.items() if (text := next(rest, None))}:
        texts, logged = iter(tried.values()), set[str]()
        while some := list(islice(texts, IDS_AT_ONCE)):
            logged.update(session.scalars(query.where(among(PredictionRow.case_id, some))))
        found |= {each: text for each, text in tried.items() if text in logged}
        spellings = {each: spellings[each] for each in tried if each not in found}
    return found


def in_backlog(deployment_id: int, log: Log) -> ColumnElement[bool]:
    return (BacklogRow.deployment_id == deployment_id) & (BacklogRow.log == log)


def oldest_waiting(deployment_id: int, log: Log, most: int) -> Select[int]:
    ids = select(BacklogRow.row_id).where(in_backlog(deployment_id, log))
    return ids.order_by(BacklogRow.row_id).limit(most)
