from datetime import datetime, timedelta

from sqlalchemy import case, func, select, text
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.tables import User
from demur.errors import NotFoundError
from demur.store.audit import Action, record
from demur.store.queue import GIVEN_UP, WHY_SET_ASIDE, WORKER_PREFIX, jobs, run_now
from demur.store.rows import Work, tables_of
from demur.store.tables import JobErrorRow
from demur.store.views import View

_JOBS_SHOWN = 50
JOB_STATES = ("running", "waiting", "failed")
_STATE = case(
    (jobs.c.status == "doing", "running"),
    (GIVEN_UP | (jobs.c.scheduled_at.is_not(None) & (jobs.c.attempts > 0)), "failed"),
    else_="waiting",
)


class WorkerView(View):
    name: str
    last_heard: datetime


class JobView(View):
    id: int
    task: str
    arguments: dict[str, int | str]
    state: str
    attempts: int
    due_at: datetime | None
    """When a job that is backing off will be tried again."""
    reason: str | None
    """Why its last attempt failed, and what that means for the next."""


class QueueView(View):
    workers: list[WorkerView]
    counts: dict[str, dict[str, int]]
    """How many jobs are running, waiting and failed, by task. A failed one may be tried again."""
    failed_work: dict[str, int]
    """How many runs, studies and verifications have failed, and are not archived."""
    jobs: list[JobView]
    """The first few: running and failed ones, then those that have been tried most."""


def queue_state(caller: Caller) -> QueueView:
    caller.require_overseer()
    status = jobs.c.status
    unfinished = status.in_(["doing", "todo", "failed"])
    connected = text("""
        SELECT substr(application_name, length(:prefix) + 1) AS name,
            max(state_change) AS last_heard
        FROM pg_stat_activity
        WHERE datname = current_database() AND starts_with(application_name, :prefix)
        GROUP BY 1 HAVING max(state_change) > now() - :lease ORDER BY 1
    """)
    lease = timedelta(seconds=caller.db.settings.lease_seconds)
    states = select(jobs.c.task_name, _STATE).where(unfinished).subquery()
    totals = select(states, func.count()).group_by(*states.c)
    reason = func.nullif(func.concat_ws(" ", WHY_SET_ASIDE, JobErrorRow.error), "")
    first = select(jobs, _STATE.label("state"), reason.label("reason")).where(unfinished)
    first = first.outerjoin_from(jobs, JobErrorRow, JobErrorRow.job_id == jobs.c.id)
    first = first.order_by(status == "todo", jobs.c.attempts.desc(), jobs.c.id)
    with caller.reading() as session:
        workers = session.execute(connected, {"prefix": WORKER_PREFIX, "lease": lease})
        counts: dict[str, dict[str, int]] = {}
        for task, state, count in session.execute(totals):
            counts.setdefault(task, dict.fromkeys(JOB_STATES, 0))[state] = count
        return QueueView(
            workers=[WorkerView.model_validate(worker) for worker in workers],
            counts=dict(sorted(counts.items())),
            failed_work={name: _count_failed(session, t) for name, t in tables_of(Work).items()},
            jobs=[
                JobView(
                    id=job.id,
                    task=job.task_name,
                    arguments=job.args,
                    state=job.state,
                    attempts=job.attempts,
                    due_at=job.scheduled_at if job.status == "todo" else None,
                    reason=job.reason,
                )
                for job in session.execute(first.limit(_JOBS_SHOWN))
            ],
        )


def _count_failed(session: Session, table: type[Work]) -> int:
    query = select(func.count(table.id)).filter_by(status="failed", archived_at=None)
    return session.scalars(query).one()


def retry_job(caller: Caller, job_id: int) -> None:
    """Make a job that was given up, or is backing off, due now."""
    caller.require_administrator()
    with caller.writing() as session:
        task = run_now(caller.db, session, job_id)
        if task is None:
            raise NotFoundError(f"There is no failed or waiting job {job_id}.")
        user = session.get_one(User, caller.user_id)
        record(session, caller, Action.JOB_RETRIED, user, job=job_id, task=task)
