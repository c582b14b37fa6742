"""Writing predictions, and finding what waits in the backlog.

One statement writes a single case or a batch, without the ORM's costs.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.token_holders import NOBODY_PRESUMED, STILL_HOLDS
from demur.serving.tables import BacklogRow, Log, PredictionRow
from demur.store.database import among, driver_connection
from demur.values import spellings_of

Record = Mapping[str, object]
"""A prediction's columns by name, but for those that the database fills in.

It also has a `draw` from 0 to 1. An accepted case is a spot check if that is below the share.
"""


class Logged(NamedTuple):
    """What the database fills in."""

    prediction_id: int
    created_at: datetime
    spot_check: bool


IDS_AT_ONCE = 20_000

_LOG = f"""
WITH logged AS (
    INSERT INTO predictions (
        deployment_id, version, author_id, case_id, case_time, stream, upstream_version, inputs,
        predicted, rejected, answer, score, drivers, ballot, other_upstream, spot_chance, spot_check
    )
    SELECT
        deployment_id, sent.version, sent.author_id, case_id, case_time, stream, upstream_version,
        coalesce(without_columns(inputs, unkept), inputs), predicted, rejected, answer, score,
        coalesce(without_columns(drivers, unkept), drivers), ballot, other_upstream,
        CASE WHEN NOT rejected THEN spot_share END, NOT rejected AND draw < spot_share
    FROM (
        SELECT version, archived_at, spot_share, nullif(unkept, '{{}}') AS unkept
        FROM deployments WHERE id = %(id)s
    ) AS live,
        json_to_recordset(%(records)s::json) AS sent (
            deployment_id bigint, version bigint, author_id bigint, case_id text,
            case_time timestamptz, stream text, upstream_version text, inputs json, predicted text,
            rejected boolean, answer text, score float8, drivers json, ballot text[],
            other_upstream boolean, draw float8
        )
    WHERE %(regardless)s OR (sent.version = live.version AND archived_at IS NULL AND {STILL_HOLDS})
    ON CONFLICT (deployment_id, case_id) DO NOTHING
    RETURNING deployment_id, case_id, id, created_at, spot_check
), noted AS (
    INSERT INTO backlog (deployment_id, log, row_id)
    SELECT deployment_id, 'predictions', id FROM logged
)
SELECT case_id, id, created_at, spot_check FROM logged
"""


def log_if_live(caller: Caller, record: Record) -> Logged | None:
    """Commit one prediction in one round trip.

    Nothing is logged if the case's id is taken, if its version is no longer the live one, or if
    the caller was presumed wrongly.
    """
    row = caller.db.first_row(
        _LOG, _values([record], regardless=False) | dict(caller.presumed or {})
    )
    return None if row is None else Logged(*row[1:])


def log_all(session: Session, records: Sequence[Record]) -> dict[str, Logged]:
    """Log, in order, those of one deployment's predictions whose cases' ids are free."""
    if not records:
        return {}
    rows = driver_connection(session).execute(_LOG, _values(records, regardless=True))
    return {case_id: Logged(*filled) for case_id, *filled in rows}


def _values(records: Sequence[Record], *, regardless: bool) -> dict[str, object]:
    sent = to_json(records).decode()
    own = {"id": records[0]["deployment_id"], "records": sent, "regardless": regardless}
    return own | NOBODY_PRESUMED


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
