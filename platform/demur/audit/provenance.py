"""The rows that one run used and produced, and whether they still match their seals."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from demur.audit import seals
from demur.audit.checks import changed_blobs
from demur.audit.log import history_of
from demur.runs.checks import changed_evaluations
from demur.runs.tables import ModelRow, RunRow, SearchRow, ValuationRow
from demur.store.findings import Finding, guarded
from demur.store.rows import Base
from demur.store.tables import AuditEvent

Rows = Mapping[str, Sequence[int]]
"""Ids, by the name of their table."""


def rows_of_run(session: Session, run: RunRow) -> Rows:
    return {
        "runs": [run.id],
        "experiments": [run.experiment_id],
        "datasets": [run.dataset_id],
        "splits": [run.split_id],
        "profiles": run.profile_ids,
        "models": session.scalars(select(ModelRow.id).filter_by(run_id=run.id)).all(),
        "valuations": session.scalars(select(ValuationRow.id).filter_by(run_id=run.id)).all(),
        "searches": session.scalars(select(SearchRow.id).filter_by(run_id=run.id)).all(),
    }


def about(rows: Rows) -> ColumnElement[bool]:
    return or_(*(history_of(name, row_id) for name, ids in rows.items() for row_id in ids))


def check_run(session: Session, run: RunRow) -> list[Finding]:
    """The run's own part of the check of the whole record, without the links between events."""
    rows = rows_of_run(session, run)
    steps = [("audit_events", check_seals(session, rows, about(rows)))]
    for name in rows:
        these = Base.metadata.tables[name].c.id.in_(rows[name])
        steps.append((name, changed_blobs(session, name, these)))
    steps.append(("evaluations", changed_evaluations(session, run.id)))
    return list(chain.from_iterable(guarded(session, name, step) for name, step in steps))


def check_seals(session: Session, rows: Rows, events: ColumnElement[bool]) -> Iterator[Finding]:
    """Check some events and the rows that they sealed, which must include all of `rows`."""
    ids = session.scalars(select(AuditEvent.id).where(events).order_by(AuditEvent.id)).all()
    found = seals.read_events(session, ids)
    intact = [event for event in found.values() if event]
    yield from (seals.changed_event(number) for number in ids if not found.get(number))
    yield from seals.broken_seals(session, intact)
    sealed = {key for event in intact for key in event.seals}
    for name, row_ids in rows.items():
        yield from (seals.unsealed(name, n) for n in row_ids if f"{name}/{n}" not in sealed)
