"""Calling each job's service, and what happens when a job does not end well."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog
from procrastinate import App, BaseRetryStrategy, JobContext, RetryDecision, jobs
from sqlalchemy import select

from demur.errors import UnavailableError
from demur.store import queue
from demur.store.database import Database, DatabaseDownError
from demur.store.subjects import import_from_subjects
from demur.work.attempts import Interrupted, Job, reason_for

log = structlog.get_logger()


def register_tasks(app: App, db: Database) -> None:
    retry = _Backoff(db.settings.max_attempts)
    import_from_subjects("jobs", with_siblings=True)
    for task in queue.all_tasks():
        register = app.task(name=task.name, queue=task.lane, pass_context=True, retry=retry)
        register(_job_function(task, db))


def schedule_periodic_tasks(app: App, db: Database) -> None:
    for task in queue.all_tasks():
        if cron := task.cron(db.settings) if callable(task.cron) else task.cron:
            app.periodic(cron=cron)(app.tasks[task.name])


def _job_function(task: queue.Task, db: Database) -> Callable[..., None]:
    def run(context: JobContext, **arguments: int | str) -> None:
        started, job_id, attempts = time.monotonic(), context.job.id or 0, context.job.attempts
        held = partial(queue.is_held, job_id=job_id, attempts=attempts)
        with structlog.contextvars.bound_contextvars(task=task.name, **arguments):
            try:
                if not _twin_is_delayed(db, task, arguments):
                    task.service(Job(db, attempts, context.should_abort, held), **arguments)
            except Interrupted:
                # A new job, since an orderly shutdown must not count against this one's attempts.
                with db.transaction() as session:
                    queue.enqueue(session, task, arguments)
            except Exception as error:
                with suppress(DatabaseDownError):
                    queue.note_error(db, job_id, reason_for(error))
                raise
            if attempts:
                queue.note_error(db, job_id, None)
            log.debug("job ended", seconds=round(time.monotonic() - started, 3))

    return run


def _twin_is_delayed(db: Database, task: queue.Task, arguments: dict[str, int | str]) -> bool:
    """Whether an identical job, which will do this one's work, is backing off or was given up."""
    twin = queue.has_job(task, "todo", "failed", **arguments).where(
        queue.BACKING_OFF | queue.GIVEN_UP
    )
    with db.transaction() as session:
        return bool(session.scalar(select(twin)))


class _Backoff(BaseRetryStrategy):
    """Waits longer each time. An outage is waited out; any other error gets a few attempts.

    One more call follows those, in which the service marks its work as failed. A job that fails
    even then is one that must be done some day, so it backs off a few times before it is given up.
    """

    def __init__(self, max_attempts: int) -> None:
        self._max_attempts = max_attempts

    def get_retry_decision(
        self, *, exception: BaseException, job: jobs.Job
    ) -> RetryDecision | None:
        if job.attempts < self._max_attempts or isinstance(exception, UnavailableError):
            seconds = min(2 ** min(job.attempts, 10), 60)
            log.warning(
                "job will be retried", task=job.task_name, error=str(exception), wait=seconds
            )
            return RetryDecision(retry_in={"seconds": seconds})
        if (priority := queue.next_backoff(job.priority)) is None:
            log.error("job keeps failing, and is given up", task=job.task_name)
            return None
        log.error("job keeps failing, and will back off", task=job.task_name)
        return RetryDecision(retry_at=datetime.now(UTC) + queue.BACKOFF, priority=priority)
