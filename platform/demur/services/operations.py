"""The state of the workers and the queue."""

from datetime import datetime, timedelta

from sqlalchemy import case, func, select, text

from demur.errors import NotFoundError
from demur.services.audit import Action, record
from demur.services.caller import Caller
from demur.services.views import View
from demur.store.queue import RESTING, WHY_RESTING, WORKER_PREFIX, jobs, run_now
from demur.store.tables.accounts import User

_JOBS_SHOWN = 50
_STATES = {"doing": "running", "todo": "waiting", "failed": "failed"}
_WHY_FAILED = "The queue gave it up. The workers' logs say why."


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
    """When a job that is waiting out an error will be tried again."""
    reason: str | None
    """Why a job has failed, or rests."""


class QueueView(View):
    workers: list[WorkerView]
    counts: dict[str, dict[str, int]]
    """How many jobs are running, waiting and failed, by task."""
    jobs: list[JobView]
    """The first few: running and failed ones, then those that have been tried most."""


def queue_state(caller: Caller) -> QueueView:
    caller.require_overseer()
    status = jobs.c.status
    unfinished = status.in_(_STATES)
    connected = text("""
        SELECT substr(application_name, length(:prefix) + 1) AS name,
            max(state_change) AS last_heard
        FROM pg_stat_activity
        WHERE datname = current_database() AND starts_with(application_name, :prefix)
        GROUP BY 1 HAVING max(state_change) > now() - :lease ORDER BY 1
    """)
    lease = timedelta(seconds=caller.db.settings.lease_seconds)
    totals = select(jobs.c.task_name, status, func.count()).where(unfinished)
    reason = case((RESTING, WHY_RESTING), (status == "failed", _WHY_FAILED)).label("reason")
    first = select(jobs, reason).where(unfinished)
    first = first.order_by(status == "todo", jobs.c.attempts.desc(), jobs.c.id)
    with caller.reading() as session:
        workers = session.execute(connected, {"prefix": WORKER_PREFIX, "lease": lease})
        counts: dict[str, dict[str, int]] = {}
        for task, state, count in session.execute(totals.group_by(jobs.c.task_name, status)):
            counts.setdefault(task, dict.fromkeys(_STATES.values(), 0))[_STATES[state]] = count
        return QueueView(
            workers=[WorkerView.model_validate(worker) for worker in workers],
            counts=dict(sorted(counts.items())),
            jobs=[
                JobView(
                    id=job.id,
                    task=job.task_name,
                    arguments=job.args,
                    state=_STATES[job.status],
                    attempts=job.attempts,
                    due_at=job.scheduled_at if job.status == "todo" else None,
                    reason=job.reason,
                )
                for job in session.execute(first.limit(_JOBS_SHOWN))
            ],
        )


def retry_job(caller: Caller, job_id: int) -> None:
    """Make a failed job, or one that is waiting out an error, due now."""
    caller.require_administrator()
    with caller.writing() as session:
        task = run_now(session, job_id)
        if task is None:
            raise NotFoundError(f"There is no failed or waiting job {job_id}.")
        user = session.get_one(User, caller.user_id)
        record(session, caller, Action.JOB_RETRIED, user, job=job_id, task=task)
