"""Waiting for queued work, with workers of the command's own if there is no other."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from demur.cli.host import revive_database
from demur.cli.output import console, print_notes
from demur.errors import ConflictError, UnavailableError
from demur.processes import Supervisor
from demur.store.database import Database, DatabaseDownError, through_outages
from demur.store.queue import delayed_tasks, has_live_worker
from demur.store.views import WorkView

Found = TypeVar("Found")
Watched = TypeVar("Watched", bound=WorkView)

_POLL_SECONDS = 0.15
_REPORT_SECONDS = 1


class Waiter:
    def __init__(self, db: Database, supervisor: Supervisor, workers: int) -> None:
        self._workers = workers
        self._db = db
        self._supervisor = supervisor
        self._told: set[str] = set()
        self._reported_at = -math.inf

    @property
    def is_alone(self) -> bool:
        """Whether queued work will stop when this command does."""
        return bool(self._supervisor.children) or not has_live_worker(self._db)

    def until(self, look: Callable[[], Found], done: Callable[[Found], bool]) -> Found:
        """Poll until the result is done, even through a short outage of the database."""
        patiently = through_outages().copy(before_sleep=lambda _: revive_database(self._db))
        while not done(found := patiently(look)):
            with suppress(DatabaseDownError):
                self._ensure_worker()
                self._report_delayed_jobs()
            time.sleep(_POLL_SECONDS)
        return found

    def watch(self, look: Callable[[], Watched], cancel: Callable[[], None]) -> Watched:
        """Wait for work to end, with a progress bar on standard error. Ctrl-C cancels it."""
        columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        stage = TextColumn("{task.description}", markup=False)
        with Progress(*columns, stage, console=console(stderr=True)) as bar:
            task = bar.add_task("", total=1)

            def show(work: WorkView) -> bool:
                share = 1 if work.status == "succeeded" else min(work.progress or 0, 0.999)
                bar.update(task, description=work.stage or work.status, completed=share)
                return work.finished

            try:
                return self.until(look, show)
            except KeyboardInterrupt:
                with suppress(ConflictError):  # It has ended just now.
                    cancel()
                return look()

    def _ensure_worker(self) -> None:
        if not self._supervisor.children and not has_live_worker(self._db):
            for _ in range(self._workers):
                self._supervisor.start("demur_workers")
        self._supervisor.revive()
        if any(c.starts > 2 * self._db.settings.max_attempts for c in self._supervisor.children):
            raise UnavailableError("The worker keeps stopping; its messages above say why.")

    def _report_delayed_jobs(self) -> None:
        if time.monotonic() - self._reported_at < _REPORT_SECONDS:
            return
        self._reported_at = time.monotonic()
        for task, why in delayed_tasks(self._db).items():
            if (note := f"A {task} job is delayed. {why}") not in self._told:
                self._told.add(note)
                print_notes(note)


@contextmanager
def waiter(db: Database, workers: int = 1) -> Iterator[Waiter]:
    with Supervisor({"DEMUR_DATABASE_URL": db.url, "DEMUR_LOG_LEVEL": "error"}) as supervisor:
        yield Waiter(db, supervisor, workers)
