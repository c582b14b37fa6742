"""Acknowledging a job only while this worker still holds it."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import LiteralString

import structlog
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

log = structlog.get_logger()


class FencedJobManager(JobManager):
    """Mends three gaps in how Procrastinate meets pauses and outages.

    A worker that wakes from a long pause would mark as done a job that another has taken over,
    and nothing would resume it if that other died. An acknowledgement lost in an outage would
    leave the job running for good, under a worker that is alive. And one failed heartbeat or
    periodic job would stop the worker, and throw away the work in hand.
    """

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        call = "procrastinate_finish_job_v1(id, %(status)s, %(delete)s)"
        await self._if_still_held(job, call, status=status.value, delete=delete_job)

    async def retry_job(
        self,
        job: Job,
        retry_at: datetime | None = None,
        priority: int | None = None,
        queue: str | None = None,
        lock: str | None = None,
    ) -> None:
        call = "procrastinate_retry_job_v2(id, %(at)s, %(priority)s, %(queue)s, %(lock)s)"
        await self._if_still_held(job, call, at=retry_at, priority=priority, queue=queue, lock=lock)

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

    async def list_jobs_to_abort_async(self, queue: str | None = None) -> Iterable[int]:
        return ()  # Work is cancelled in its own row, which its job reads as it reports progress.

    @retry(
        retry=retry_if_exception_type(ConnectorException),
        stop=stop_after_delay(120),
        wait=wait_fixed(1),
        reraise=True,
    )
    async def _if_still_held(self, job: Job, call: LiteralString, **arguments: object) -> None:
        await self.connector.execute_query_async(
            "WITH held AS MATERIALIZED (SELECT id FROM procrastinate_jobs"
            " WHERE id = %(id)s AND attempts = %(attempts)s AND status = 'doing' FOR UPDATE)"
            f" SELECT {call} FROM held",
            id=job.id,
            attempts=job.attempts,
            **arguments,
        )
