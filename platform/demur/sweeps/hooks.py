"""A sweep is ranked once its last run has ended."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from demur.runs.hooks import run_job_ended
from demur.runs.shared_fits import drop_spent_fits
from demur.runs.tables import RunRow
from demur.store.rows import UNFINISHED
from demur.sweeps.jobs import FIND_ENDED_SWEEPS
from demur.sweeps.tables import SweepRow
from demur.work.attempts import Job, queue_work


@run_job_ended.listen
def _rank_its_sweep(session: Session, run_id: int) -> None:
    its_sweep = select(RunRow.sweep_id).filter_by(id=run_id).scalar_subquery()
    _queue_ranking(session, SweepRow.id == its_sweep)


@FIND_ENDED_SWEEPS.done_by
def find_ended_sweeps(job: Job, timestamp: int) -> None:
    """A run whose search is shared among workers can end while it has no job to say so."""
    with job.db.transaction() as session:
        drop_spent_fits(session)
        _queue_ranking(session, SweepRow.status == "queued")


def _queue_ranking(session: Session, which: ColumnElement[bool]) -> None:
    ready = SweepRow.status.in_(UNFINISHED), SweepRow.runs_queued + SweepRow.runs_running == 0
    for sweep in session.scalars(select(SweepRow).where(which, *ready)).all():
        queue_work(session, sweep)
