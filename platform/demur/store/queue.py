"""Queuing work for the workers, in the same transaction as the change that calls for it."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeVar

import sqlalchemy as sa
from procrastinate import App, SyncPsycopgConnector
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from sqlalchemy.dialects.postgresql import ENUM, JSONB, insert
from sqlalchemy.orm import Session

from demur.settings import Settings
from demur.store.database import Database, driver_connection
from demur.store.rows import Work
from demur.store.subjects import import_from_subjects
from demur.store.tables import JobErrorRow

Lane = Literal["compute", "upkeep", "mirror", "notify"]
"""A worker runs each lane's jobs by themselves, so that none waits behind another lane's."""


WORKER_PREFIX = "demur worker "
"""How a worker's connections are named in PostgreSQL; its process id and host follow."""

BACKOFF = timedelta(hours=1)
MOST_BACKOFFS = 3
BACKOFF_PRIORITY = -(2**31)
"""A job that keeps failing or killing workers backs off between attempts, and at last is given up.

This priority marks its first backoff, and each further one adds 1 to it.
"""

WHY_BACKING_OFF = "It keeps failing, so it backs off and is tried once an hour. Nothing is lost."
WHY_GIVEN_UP = (
    "It kept failing, so it was given up until an administrator retries it on the queue page. "
    "Nothing is lost."
)


Service = TypeVar("Service", bound=Callable[..., None])
_tasks: dict[str, "Task"] = {}


@dataclass(eq=False)
class Task:
    """A kind of job, declared in a subject's `jobs` module. It must be safe to run twice."""

    name: str
    lane: Lane
    priority: int = 0
    cron: str | Callable[[Settings], str | None] | None = None
    """When workers queue it by themselves, with a `timestamp`: cron's five fields, then seconds.

    A function reads that from the settings.
    """
    work: type[Work] | None = None
    """The table of the work that it does. The job's one argument is then `<noun>_id`."""
    exclusive: bool = False
    """Whether its jobs with the same arguments run one at a time, in the order of their queuing."""
    service: Callable[..., None] = field(init=False)

    def __post_init__(self) -> None:
        _tasks[self.name] = self

    def done_by(self, service: Service) -> Service:
        """Mark the function that workers call, with a `Job` and the job's arguments."""
        self.service = service
        return service


def all_tasks() -> list[Task]:
    import_from_subjects("jobs")
    return list(_tasks.values())


# Procrastinate's documented tables. Demur only reads them, and changes them through its manager.
jobs = sa.table(
    "procrastinate_jobs",
    sa.column("id", sa.BigInteger),
    sa.column("queue_name", sa.Text),
    sa.column("task_name", sa.Text),
    sa.column("args", JSONB),
    sa.column("status", ENUM("todo", "doing", "failed", name="procrastinate_job_status")),
    sa.column("attempts", sa.Integer),
    sa.column("priority", sa.Integer),
    sa.column("scheduled_at", sa.DateTime(timezone=True)),
)
workers = sa.table(
    "procrastinate_workers",
    sa.column("id", sa.BigInteger),
    sa.column("last_heartbeat", sa.DateTime(timezone=True)),
)

BACKING_OFF = (jobs.c.status == "todo") & (jobs.c.priority < BACKOFF_PRIORITY + MOST_BACKOFFS)
GIVEN_UP = jobs.c.status == "failed"
WHY_SET_ASIDE = sa.case((BACKING_OFF, WHY_BACKING_OFF), (GIVEN_UP, WHY_GIVEN_UP))

_manager = JobManager(SyncPsycopgConnector())  # Never opened: it uses the session's connection.


def enqueue(
    session: Session,
    task: Task,
    *each: Mapping[str, int | str],
    demoted_by: int = 0,
    at: datetime | None = None,
) -> None:
    """Queue one job for each set of arguments. A job may run twice, so must be idempotent."""
    batch = [
        Job(
            queue=task.lane,
            task_name=task.name,
            task_kwargs=dict(arguments),
            priority=task.priority - demoted_by,
            lock=f"{task.name} {sorted(arguments.items())}" if task.exclusive else None,
            queueing_lock=None,
            scheduled_at=at,
        )
        for arguments in each
    ]
    _manager.batch_defer_jobs(batch, connection=driver_connection(session))


def has_job(task: Task, *statuses: str, **arguments: int | str) -> sa.Exists:
    same = jobs.c.task_name == task.name, jobs.c.args.contains(arguments)
    return sa.exists().where(*same, jobs.c.status.in_(statuses))


def run_now(db: Database, session: Session, job_id: int) -> str | None:
    """Make a failed or postponed job due, and return its task; None if there is no such job."""
    job = session.execute(sa.select(jobs).filter_by(id=job_id)).first()
    if job and job.status == "failed":
        with App(connector=SyncPsycopgConnector(conninfo=db.url, min_size=1)).open() as app:
            app.job_manager.retry_job_by_id(job_id, datetime.now(UTC))
    connection = driver_connection(session)
    if not (job and _manager.cancel_job_by_id(job_id, delete_job=True, connection=connection)):
        return None
    session.execute(sa.delete(JobErrorRow).filter_by(job_id=job_id))
    enqueue(session, next(task for task in all_tasks() if task.name == job.task_name), job.args)
    return str(job.task_name)


def next_backoff(priority: int) -> int | None:
    """The priority with which a job of this priority backs off; None if it must be given up."""
    times = priority - BACKOFF_PRIORITY + 1
    if times > MOST_BACKOFFS:
        return BACKOFF_PRIORITY
    return priority + 1 if times < MOST_BACKOFFS else None


def delayed_tasks(db: Database) -> dict[str, str]:
    """The tasks that have a job which backs off or was given up, each with an explanation."""
    query = sa.select(jobs.c.task_name, WHY_SET_ASIDE).where(BACKING_OFF | GIVEN_UP)
    with db.transaction() as session:
        return dict(session.execute(query).all())


def note_error(db: Database, job_id: int, error: str | None) -> None:
    """Keep why a job's attempt failed or, with None, forget it."""
    with db.transaction() as session:
        session.execute(sa.delete(JobErrorRow).filter_by(job_id=job_id))
        if error is not None:
            session.execute(
                insert(JobErrorRow).values(job_id=job_id, error=error).on_conflict_do_nothing()
            )


def is_held(session: Session, job_id: int, attempts: int) -> bool:
    """Whether a job is still with the worker that took it after this many attempts."""
    same = jobs.c.id == job_id, jobs.c.attempts == attempts
    return bool(session.scalar(sa.select(sa.exists().where(*same))))


def worker_name(pid: int) -> str:
    """A worker's name on this host, cut short as PostgreSQL cuts the name of a connection."""
    return f"{pid} on {socket.gethostname()}"[: 63 - len(WORKER_PREFIX)]


def disconnect_silent_workers(db: Database) -> None:
    """End the connections of workers that are paused or cut off, which may be holding locks."""
    statement = sa.text("""
        SELECT pg_terminate_backend(pid) FROM (
            SELECT pid, max(state_change) OVER (PARTITION BY application_name) AS last_heard
            FROM pg_stat_activity
            WHERE datname = current_database() AND starts_with(application_name, :prefix)
        ) AS connections WHERE last_heard < now() - :lease
    """)
    lease = timedelta(seconds=db.settings.lease_seconds)
    with db.transaction() as session:
        session.execute(statement, {"prefix": WORKER_PREFIX, "lease": lease})


def has_live_worker(db: Database) -> bool:
    recently = sa.func.now() - timedelta(seconds=db.settings.lease_seconds / 2)
    with db.transaction() as session:
        return bool(
            session.scalar(sa.select(sa.exists().where(workers.c.last_heartbeat > recently)))
        )
