"""The service behind each kind of job, and what happens when a job does not end well."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import structlog
from procrastinate import App, BaseRetryStrategy, JobContext, RetryDecision, jobs
from sqlalchemy import select

from demur.errors import UnavailableError
from demur.services import demo_deployment, execution, mirror, shards, studies
from demur.services.auditing import checks, verifications
from demur.services.retraining import progress, triggers
from demur.services.serving import champion, settling
from demur.services.work import Interrupted, Job
from demur.store.database import Database
from demur.store.queue import REST, RESTING, RESTING_PRIORITY, Task, enqueue, has_job, is_held

SERVICES: dict[Task, Callable[..., None]] = {
    Task.EXECUTE_RUN: execution.execute_run,
    Task.EXECUTE_STUDY: studies.execute_study,
    Task.SCORE_SHARD: shards.score_shared_shard,
    Task.SETTLE_DEPLOYMENT: settling.settle,
    Task.SWEEP_BACKLOG: settling.sweep,
    Task.REVIEW_DEPLOYMENT: progress.review,
    Task.REVIEW_ALL: triggers.review_all,
    Task.ADVANCE_EVENT: progress.advance,
    Task.REPLAY_DEMO: demo_deployment.replay,
    Task.VERIFY_RUN: verifications.execute_verification,
    Task.CHECK_RECORD: checks.perform_check,
    Task.MIRROR_RUN: mirror.mirror_run,
    Task.MIRROR_DEPLOYMENT: champion.mirror_deployment,
}

# When workers queue these by themselves: cron's five fields, then seconds. Each gets a `timestamp`.
PERIODIC: dict[Task, str] = {
    Task.SWEEP_BACKLOG: "* * * * * */30",
    Task.REVIEW_ALL: "* * * * *",
}

log = structlog.get_logger()


def register_tasks(app: App, db: Database) -> None:
    retry = _Backoff(db.settings.max_attempts)
    for task in Task:
        register = app.task(name=task.job_name, queue=task.lane, pass_context=True, retry=retry)
        register(_job_function(task, db))


def schedule_periodic_tasks(app: App) -> None:
    for task, cron in PERIODIC.items():
        app.periodic(cron=cron)(app.tasks[task.job_name])


def _job_function(task: Task, db: Database) -> Callable[..., None]:
    def run(context: JobContext, **arguments: int | str) -> None:
        with db.transaction() as session:
            # Sweeps and new cases queue the same job again. The one that rests will do its work.
            if session.scalar(select(has_job(task, "todo", **arguments).where(RESTING))):
                return
        started, attempts = time.monotonic(), context.job.attempts
        held = partial(is_held, job_id=context.job.id or 0, attempts=attempts)
        with structlog.contextvars.bound_contextvars(task=task.job_name, **arguments):
            try:
                SERVICES[task](Job(db, attempts, context.should_abort, held), **arguments)
            except Interrupted:
                # A new job, since an orderly shutdown must not count against this one's attempts.
                with db.transaction() as session:
                    enqueue(session, task, arguments)
            log.debug("job ended", seconds=round(time.monotonic() - started, 3))

    return run


class _Backoff(BaseRetryStrategy):
    """Waits longer each time. An outage is waited out; any other error gets a few attempts.

    One more call follows those, in which the service finds its job hopeless and ends its work.
    A job that fails even then is one that must be done some day, so it rests.
    """

    def __init__(self, max_attempts: int) -> None:
        self._max_attempts = max_attempts

    def get_retry_decision(self, *, exception: BaseException, job: jobs.Job) -> RetryDecision:
        if job.attempts >= self._max_attempts and not isinstance(exception, UnavailableError):
            log.error("job keeps failing, and will rest", task=job.task_name, exc_info=exception)
            return RetryDecision(retry_at=datetime.now(UTC) + REST, priority=RESTING_PRIORITY)
        seconds = min(2 ** min(job.attempts, 10), 60)
        log.warning("job will be retried", task=job.task_name, error=str(exception), wait=seconds)
        return RetryDecision(retry_in={"seconds": seconds})
