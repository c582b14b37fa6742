"""Acknowledging a job only while this worker still holds it."""

from contextlib import suppress
from typing import Any

import structlog
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

log = structlog.get_logger()

_through_outages = retry(
    retry=retry_if_exception_type(ConnectorException),
    stop=stop_after_delay(120),
    wait=wait_fixed(1),
    reraise=True,
)


class FencedJobManager(JobManager):
    """Mends three gaps in how Procrastinate meets pauses and outages.

    A worker that wakes from a long pause would mark as done a job that another has taken over,
    and nothing would resume it if that other died. An acknowledgement lost in an outage would
    leave the job running for good, under a worker that is alive. And one failed heartbeat or
    periodic job would stop the worker, and throw away the work in hand.
    """

    @_through_outages
    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        if await self._is_held(job):
            await super().finish_job(job, status, delete_job)

    @_through_outages
    async def retry_job(self, job: Job, *args: Any, **options: Any) -> None:
        if await self._is_held(job):
            await super().retry_job(job, *args, **options)

    async def update_heartbeat(self, worker_id: int) -> None:
        with suppress(ConnectorException):
            await super().update_heartbeat(worker_id)

    async def defer_periodic_job(
        self, job: Job, periodic_id: str, defer_timestamp: int
    ) -> int | None:
        try:
            return await super().defer_periodic_job(job, periodic_id, defer_timestamp)
        except ConnectorException:  # The next one will do the same work.
            log.warning("periodic job skipped, since the database is down", task=job.task_name)
            return None

    async def _is_held(self, job: Job) -> bool:
        """Losing the job just after this does no harm, since its attempt has ended by then."""
        running = await self.list_jobs_async(id=job.id, status="doing")
        return any(each.attempts == job.attempts for each in running)
