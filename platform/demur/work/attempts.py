"""The life cycle of a run, study or replay: claimed by a worker, reported on, and ended once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

import structlog
from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError, DemurError
from demur.method.monitor import Monitor, monitored
from demur.store.audit import Action, record
from demur.store.database import Database, DatabaseDownError
from demur.store.queue import all_tasks, enqueue
from demur.store.rows import UNFINISHED, Row, Status, Work
from demur.work.tables import SharedPart

WorkRow = TypeVar("WorkRow", bound=Work)

_REPORT_EVERY_SECONDS = 0.4
log = structlog.get_logger()


class Superseded(BaseException):
    """The work was cancelled or taken over, or goes on in another job: this attempt just ends."""


class Interrupted(BaseException):
    """The worker is shutting down, so the job must go back to the queue."""


@dataclass(frozen=True)
class Job:
    """What a service learns of the queue job that called it."""

    db: Database
    interruptions: int = 0
    stopping: Callable[[], bool] = bool
    held: Callable[[Session], bool] = bool
    """False once the queue has given the job to another worker."""

    @property
    def out_of_attempts(self) -> bool:
        return self.interruptions >= self.db.settings.max_attempts

    @property
    def why_out_of_attempts(self) -> str:
        return (
            "Its worker died or lost the database on each attempt, of which DEMUR_MAX_ATTEMPTS "
            f"allows {self.db.settings.max_attempts}. The worker's log may say why. The likeliest "
            "cause is too little memory: try fewer rows or features."
        )


@dataclass
class Attempt(Generic[WorkRow]):
    """One worker's claim on a piece of work. It can write only while it is the latest claim."""

    job: Job
    row: WorkRow
    _reported_at: float = field(default=0, init=False)
    _stages: set[str] = field(default_factory=set, init=False)

    def progress(self, stage: str, done: float = 0, total: float = 1, *, now: bool = False) -> None:
        """Store the progress. This is also where a cancelled attempt stops."""
        if self.job.stopping():
            raise Interrupted
        soon = time.monotonic() - self._reported_at < _REPORT_EVERY_SECONDS
        if soon and not now and stage in self._stages:
            return
        self._stages.add(stage)
        self._reported_at = time.monotonic()
        # An outage must not cost the work done so far.
        with suppress(DatabaseDownError), self.owning() as (_, row):
            show_progress(row, stage, done / total if total else 0)

    @contextmanager
    def owning(self) -> Iterator[tuple[Session, WorkRow]]:
        """A transaction with the row locked, provided that this attempt still owns it."""
        with self.job.db.transaction() as session:
            yield session, self.own(session)

    @contextmanager
    def storing(self) -> Iterator[Session]:
        """A transaction for large results, during which progress shows and people can cancel.

        It leaves the row unlocked, so its last step must be to `own` the row.
        """
        with self.job.db.transaction() as session, monitored(AttemptMonitor(self)):
            yield session

    def own(self, session: Session) -> WorkRow:
        """The row, locked. If this attempt has lost it, the transaction stores nothing."""
        query = unfinished(type(self.row), self.row.id).filter_by(attempt=self.row.attempt)
        row = session.scalar(query.execution_options(populate_existing=True))
        if row is None:
            raise Superseded
        return row


class AttemptMonitor(Monitor):
    """Reports the progress of the method's computations as that of an attempt."""

    def __init__(self, attempt: Attempt[Any]) -> None:
        super().__init__(attempt.job.db.settings.threads)
        self.attempt = attempt
        self.stage = ""

    def progress(self, stage: str, done: int, total: int) -> None:
        self.stage = stage
        self.attempt.progress(stage, done, total)


def submit(
    session: Session, caller: Caller, row: Work, *, demoted_by: int = 0, **detail: object
) -> None:
    """Store new work with its audit event, and queue the job that does it."""
    session.add(row)
    record(session, caller, Action.SUBMITTED, row, seals=(), **detail)
    queue_work(session, row, demoted_by)


def queue_work(
    session: Session, row: Work, demoted_by: int = 0, at: datetime | None = None
) -> None:
    (task,) = (task for task in all_tasks() if task.work is type(row))
    enqueue(
        session, task, {f"{row.noun.replace(' ', '_')}_id": row.id}, demoted_by=demoted_by, at=at
    )


def perform(
    job: Job, table: type[WorkRow], row_id: int, work: Callable[[Attempt[WorkRow]], None]
) -> None:
    """Claim the row and call `work`, which must `finish` it. If that raises, the row fails."""
    with job.db.transaction() as session:
        row = session.scalar(unfinished(table, row_id))
        # A worker that wakes from a pause must not claim work for which it no longer has a job:
        # the other's attempt would end, and nothing would resume this one.
        if row is None or not job.held(session):
            return
        if job.out_of_attempts:
            finish(session, None, row, "failed", error=job.why_out_of_attempts)
            return
        row.status, row.attempt = "running", row.attempt + 1
        row.started_at = row.started_at or func.now()
        show_progress(row, "Starting", 0)
    attempt = Attempt(job, row)
    with suppress(Superseded):
        try:
            work(attempt)
        except DatabaseDownError:
            raise
        except Interrupted:
            with attempt.owning() as (_, row):
                row.status, row.stage, row.progress = "queued", None, None
            raise
        except Exception as error:
            with attempt.owning() as (session, row):
                finish(session, None, row, "failed", error=reason_for(error))


def cancel(caller: Caller, table: type[Work], row_id: int) -> None:
    """End the work at once. Its worker notices when it next reports progress."""
    with caller.changing(table, row_id) as (session, row):
        if row.status not in UNFINISHED:
            raise ConflictError(f"The {table.noun} has already ended ({row.status}).")
        finish(session, caller, row, "cancelled")


def finish(
    session: Session,
    caller: Caller | None,
    row: Work,
    status: Status,
    *produced: Row,
    error: str | None = None,
) -> None:
    """Make the row final, with what it produced. Set its results before this, never after."""
    row.status, row.error, row.finished_at = status, error, func.clock_timestamp()
    row.stage = row.stage_started_at = row.progress = None
    session.execute(delete(SharedPart).filter_by(work=row.__tablename__, work_id=row.id))
    detail = {"error": error} if error else {}
    record(session, caller, Action(status), row, seals=[row, *produced], **detail)


def unfinished(table: type[WorkRow], row_id: int) -> Select[WorkRow]:
    query = select(table).where(table.id == row_id, table.status.in_(UNFINISHED))
    return query.with_for_update(of=table, key_share=True)


def show_progress(row: Work, stage: str, share: float) -> None:
    if stage != row.stage or share < (row.progress or 0):
        row.stage, row.stage_started_at = stage, func.now()
    row.progress, row.heartbeat_at = share, func.now()


def reason_for(error: Exception) -> str:
    """Why work failed, in words for its author. An unforeseen error is logged in full as well."""
    if isinstance(error, DemurError):
        return str(error)
    log.error("work failed", exc_info=error)
    return f"An unexpected error, which the worker's log gives in full: {error!r:.500}"
