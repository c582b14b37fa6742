"""Checks of the whole record that pages and the API ask for, which a worker carries out."""

from datetime import datetime

from sqlalchemy import func, select

from demur.accounts.caller import Caller
from demur.audit.integrity import Integrity, examine
from demur.audit.jobs import CHECK_RECORD
from demur.audit.requests import CheckSpec
from demur.audit.tables import CheckRow
from demur.errors import NotFoundError
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.store.queue import enqueue
from demur.store.views import View
from demur.work.attempts import Interrupted, Job


class CheckView(View):
    id: int
    author: str
    created_at: datetime
    kept_head: str | None
    finished_at: datetime | None
    result: Integrity | None
    error: str | None


def request_check(caller: Caller, spec: CheckSpec) -> CheckView:
    """Queue a check, unless the same one is waiting. Auditors may do this too."""
    caller.require_overseer()
    with caller.db.transaction() as session:
        lock(session, "audit checks")
        row = session.scalar(select(CheckRow).filter_by(kept_head=spec.head, finished_at=None))
        if row is None:
            session.add(row := CheckRow(author_id=caller.user_id, kept_head=spec.head))
            record(session, caller, Action.SUBMITTED, row, kept_head=spec.head)
            enqueue(session, CHECK_RECORD, {"check_id": row.id})
        return CheckView.model_validate(row)


def get_check(caller: Caller, check_id: int) -> CheckView:
    caller.require_overseer()
    with caller.reading() as session:
        if (row := session.get(CheckRow, check_id)) is None:
            raise NotFoundError(f"There is no check {check_id}.")
        return CheckView.model_validate(row)


def latest_check(caller: Caller) -> CheckView | None:
    caller.require_overseer()
    with caller.reading() as session:
        row = session.scalar(select(CheckRow).order_by(CheckRow.id.desc()).limit(1))
        return CheckView.model_validate(row) if row else None


@CHECK_RECORD.done_by
def perform_check(job: Job, check_id: int) -> None:
    def pulse() -> None:
        if job.stopping():
            raise Interrupted

    waiting = select(CheckRow).filter_by(id=check_id, finished_at=None)
    with job.db.transaction() as session:
        if (asked := session.scalar(waiting)) is None:
            return
    result = None if job.out_of_attempts else examine(job.db, asked.kept_head, pulse)
    with job.db.transaction() as session:
        if (row := session.scalar(waiting.with_for_update(of=CheckRow))) is None:
            return
        row.finished_at = func.now()
        if result is None:
            row.error = "Every attempt crashed. Run `demur audit verify` instead."
            record(session, None, Action.FAILED, row, seals=[row])
        else:
            row.result = result.model_dump(mode="json")
            record(session, None, Action.CHECKED, row, seals=[row], intact=result.intact)
