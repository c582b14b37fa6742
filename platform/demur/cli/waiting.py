"""Waiting for queued work, with workers of the command's own if its host has no other."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from tenacity import retry_if_exception_type

from demur.cli.host import revive_database
from demur.cli.output import console, print_notes
from demur.cli.routing import AnyCaller, routed
from demur.errors import ConflictError, UnavailableError
from demur.overview.delays import get_delays
from demur.processes import Supervisor
from demur.remote import Remote, ServerDownError
from demur.store.database import DatabaseDownError, through_outages
from demur.store.queue import has_live_worker
from demur.store.views import WorkView

Found = TypeVar("Found")
Watched = TypeVar("Watched", bound=WorkView)

_POLL_SECONDS = 0.15
_REMOTE_POLL_SECONDS = 0.5
_REPORT_SECONDS = 1
_OUTAGES = (DatabaseDownError, ServerDownError)


_get_delays = routed(get_delays, "GET /overview/delays")


class Waiter:
    def __init__(self, caller: AnyCaller, supervisor: Supervisor, workers: int) -> None:
        self._caller = caller
        self._db = None if isinstance(caller, Remote) else caller.db
        self._workers = workers
        self._supervisor = supervisor
        self._told: set[str] = set()
        self._reported_at = -math.inf
        self._server_is_idle = False

    @property
    def is_alone(self) -> bool:
        """Whether queued work will stop when this command does."""
        if self._db is None:
            return False
        return bool(self._supervisor.children) or not has_live_worker(self._db)

    def until(self, look: Callable[[], Found], done: Callable[[Found], bool]) -> Found:
        """Poll until the result is done, even through a short outage of the database or server."""
        patiently = through_outages().copy(
            retry=retry_if_exception_type(_OUTAGES),
            before_sleep=lambda _: revive_database(self._db) if self._db else None,
        )
        while not done(found := patiently(look)):
            with suppress(*_OUTAGES):
                self._ensure_worker()
                self._report_delays()
            time.sleep(_POLL_SECONDS if self._db else _REMOTE_POLL_SECONDS)
        return found

    def catch_up(self, look: Callable[[], Found], done: Callable[[Found], bool]) -> Found:
        """Wait for what follows a command's own work, unless the server has no worker to do it."""
        return self.until(look, lambda found: done(found) or self._server_is_idle)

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
        if self._db is None:
            return
        if not self._supervisor.children and not has_live_worker(self._db):
            for _ in range(self._workers):
                self._supervisor.start("demur_workers")
        self._supervisor.revive()
        if any(c.starts > 2 * self._db.settings.max_attempts for c in self._supervisor.children):
            raise UnavailableError("The worker keeps stopping; its messages above say why.")

    def _report_delays(self) -> None:
        if time.monotonic() - self._reported_at < _REPORT_SECONDS:
            return
        self._reported_at, delays = time.monotonic(), _get_delays(self._caller)
        self._server_is_idle = self._db is None and not delays.has_worker
        notes = [f"A {task} job is delayed. {why}" for task, why in delays.tasks.items()]
        if self._server_is_idle:
            notes.append("The server has no worker running, so its queued work and figures wait.")
        print_notes(*(note for note in notes if note not in self._told))
        self._told.update(notes)


@contextmanager
def waiter(caller: AnyCaller, workers: int = 1) -> Iterator[Waiter]:
    database = {} if isinstance(caller, Remote) else {"DEMUR_DATABASE_URL": caller.db.url}
    with Supervisor(database | {"DEMUR_LOG_LEVEL": "error"}) as supervisor:
        yield Waiter(caller, supervisor, workers)
