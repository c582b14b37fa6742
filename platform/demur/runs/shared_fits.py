"""Runs that differ only after the classifier fit it once: the first does, and the others load it.

A run whose fit is still to come gives its worker up, and is queued again a little later. If the
first run fails or is cancelled, the next one takes its place.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from zipfile import ZIP_STORED

from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.experiment.run import library_versions
from demur.method.archive import dump_state, load_state
from demur.method.classifiers.base import Trained
from demur.method.splits import Split
from demur.runs.jobs import BEHIND_SINGLE_RUNS
from demur.runs.tables import RunRow, SharedFit, SplitRow
from demur.store.chain import digest
from demur.store.database import Database, DatabaseDownError
from demur.store.rows import UNFINISHED
from demur.work.attempts import queue_work

_LARGEST_BYTES = 2**29
_SHORTEST_WAIT = timedelta(seconds=1)


@dataclass(frozen=True)
class FitSharing:
    db: Database
    run: RunRow

    def __call__(self, split: Split, fit: Callable[[], Trained]) -> Trained:
        this = {"key": self.run.shared_fit, "part": _part(split.digest)}
        with self.db.transaction() as session:
            stored = session.scalar(select(SharedFit.content).filter_by(**this))
        if stored:
            return Trained.from_state(load_state(stored))
        trained = fit()
        # An outage must not cost the fit: the other runs can make their own.
        with suppress(DatabaseDownError), self.db.transaction() as session:
            if session.scalar(select(exists().where(*_others_waiting(self.run)))):
                content = dump_state(trained.to_state(), ZIP_STORED)
                if len(content) <= _LARGEST_BYTES:
                    added = insert(SharedFit).on_conflict_do_nothing()
                    session.execute(added, this | {"content": content})
        return trained


def postpone_for_shared_fit(session: Session, run: RunRow) -> bool:
    """Queue the run for later, if an earlier one has yet to fit its classifier."""
    if run.shared_fit is None or run.status != "queued":
        return False
    part = _part(session.get_one(SplitRow, run.split_id).assignment_blob)
    fitted = exists().where(SharedFit.key == run.shared_fit, SharedFit.part == part)
    first = select(func.now(), RunRow.started_at).where(*_others_waiting(run), RunRow.id < run.id)
    found = session.execute(first.where(~fitted).order_by(RunRow.id).limit(1)).first()
    if found is None:
        return False
    now, started = found
    wait = max((now - (started or now)) / 10, _SHORTEST_WAIT)
    queue_work(session, run, BEHIND_SINGLE_RUNS, at=now + wait)
    return True


def drop_spent_fits(session: Session) -> None:
    needed = exists().where(RunRow.shared_fit == SharedFit.key, RunRow.status.in_(UNFINISHED))
    session.execute(delete(SharedFit).where(~needed))


def _others_waiting(run: RunRow) -> tuple[ColumnElement[bool], ...]:
    return RunRow.shared_fit == run.shared_fit, RunRow.id != run.id, RunRow.status.in_(UNFINISHED)


def _part(split_digest: str) -> str:
    """A worker with other libraries makes its own fit, since its run will name them."""
    return digest({"split": split_digest, "versions": library_versions()})
