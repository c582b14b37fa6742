"""A worker: one Procrastinate loop for each lane, and the rescue of dead workers' jobs."""

import asyncio
import math
import os
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args

import structlog
from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from threadpoolctl import threadpool_limits

from demur.serving.jobs import REBUILD_MIRROR
from demur.store.database import Database, DatabaseDownError
from demur.store.queue import (
    BACKOFF,
    Lane,
    disconnect_silent_workers,
    enqueue,
    next_backoff,
    note_error,
)
from demur_workers.fencing import FencedJobManager
from demur_workers.tasks import register_tasks, schedule_periodic_tasks

LANES: tuple[Lane, ...] = get_args(Lane)
_JOBS_AT_ONCE = dict.fromkeys(LANES, 1) | {"notify": 8}  # Those only wait for receivers.
_POLL_SECONDS = 0.2
_WORKER_GONE = "Its worker died or was cut off. The likeliest cause is too little memory."

log = structlog.get_logger()


def work(db: Database) -> None:
    """Take jobs until SIGTERM or Ctrl-C, outlasting any outage of the database."""

    async def until_stopped() -> None:
        # A thread for each job and one for the rescue. The default is too few on a small host.
        threads = ThreadPoolExecutor(sum(_JOBS_AT_ONCE.values()) + 1)
        asyncio.get_running_loop().set_default_executor(threads)
        async with _app(db).open_async() as app:
            schedule_periodic_tasks(app, db)
            loops = [asyncio.create_task(_keep_lane_going(app, db, lane)) for lane in LANES]
            loops.append(asyncio.create_task(_rescue_stalled_jobs(app, db)))
            loops.append(asyncio.create_task(_await_signal()))
            log.info("worker started")
            ended, running = await asyncio.wait(loops, return_when=asyncio.FIRST_COMPLETED)
            for loop in running:
                loop.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            for loop in ended:
                loop.result()

    # Not for the default MLflow, or a command in a shell that lacks these would move it all back.
    if os.environ.get("MLFLOW_TRACKING_URI") or os.environ.get("MLFLOW_REGISTRY_URI"):
        with db.transaction() as session:
            enqueue(session, REBUILD_MIRROR, {})
    with threadpool_limits(db.settings.threads):
        asyncio.run(until_stopped())


def drain(db: Database, lanes: Sequence[Lane] = LANES) -> None:
    """Take the jobs that are due in these lanes, and those that they queue, until none is left."""

    async def until_empty() -> None:
        async with _app(db).open_async() as app:
            await _run_lanes(app, db, lanes, wait=False)

    asyncio.run(until_empty())


def _app(db: Database) -> App:
    app = App(connector=PsycopgConnector(conninfo=db.url, min_size=1, max_size=3, timeout=5))
    app.job_manager = FencedJobManager(app.connector)
    register_tasks(app, db)
    return app


async def _run_lanes(
    app: App, db: Database, lanes: Sequence[Lane], *, wait: bool, at_once: int = 1
) -> None:
    await app.run_worker_async(
        queues=lanes,
        wait=wait,
        concurrency=at_once,
        # Polling, since a worker that LISTENs quits when the database restarts.
        listen_notify=False,
        fetch_job_polling_interval=_POLL_SECONDS,
        # Work is cancelled in its own row, which its job reads as it reports progress.
        abort_job_polling_interval=math.inf,
        update_heartbeat_interval=db.settings.lease_seconds / 6,
        stalled_worker_timeout=db.settings.lease_seconds,
        shutdown_graceful_timeout=0 if wait else math.inf,
        delete_jobs="successful",
        install_signal_handlers=False,
    )


async def _keep_lane_going(app: App, db: Database, lane: Lane) -> None:
    this = asyncio.current_task()
    while this is not None and not this.cancelling():
        try:
            await _run_lanes(app, db, [lane], wait=True, at_once=_JOBS_AT_ONCE[lane])
        except ConnectorException as error:
            log.warning("lane lost the database", lane=lane, error=str(error.__cause__))
        await asyncio.sleep(0.5)


async def _rescue_stalled_jobs(app: App, db: Database) -> None:
    lease = db.settings.lease_seconds
    while True:
        with suppress(ConnectorException, DatabaseDownError):
            await asyncio.to_thread(disconnect_silent_workers, db)
            for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=lease):
                await asyncio.to_thread(note_error, db, job.id or 0, _WORKER_GONE)
                await _take_back(app, job, db.settings.max_attempts)
        await asyncio.sleep(lease / 6)


async def _take_back(app: App, job: Job, max_attempts: int) -> None:
    log.warning("taking back a job whose worker is gone", job=job.call_string)
    # Work that can fail has had its call to do so by then. Other jobs must be done some day.
    if job.attempts < max_attempts:
        await app.job_manager.retry_job(job)
    elif (priority := next_backoff(job.priority)) is not None:
        log.error("job keeps killing workers, and will back off", job=job.call_string)
        await app.job_manager.retry_job(job, datetime.now(UTC) + BACKOFF, priority)
    else:
        log.error("job keeps killing workers, and is given up", job=job.call_string)
        await app.job_manager.finish_job(job, Status.FAILED, delete_job=False)


async def _await_signal() -> None:
    received = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, received.set)
    await received.wait()
