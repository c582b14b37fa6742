"""Asking for a run's replay, carrying it out, and finding its result."""

from functools import partial

from pydantic import Field, field_validator
from sqlalchemy import exists, select

from demur.accounts.caller import Caller
from demur.audit.comparing import ReplayCheck
from demur.audit.jobs import VERIFY_RUN
from demur.audit.replay import replay
from demur.audit.requests import VerificationListing
from demur.audit.tables import VerificationRow
from demur.catalogue.lists import get_row, list_rows
from demur.errors import ConflictError
from demur.experiment.run import library_versions
from demur.method.monitor import monitored
from demur.runs.tables import RunRow
from demur.store.audit import Action, record
from demur.store.database import lock, through_outages
from demur.store.rows import UNFINISHED
from demur.store.tables import AuditEvent
from demur.store.views import Page, WorkView
from demur.work import attempts
from demur.work.attempts import Attempt, Job
from demur.work.shards import SharingMonitor


class VerificationSummary(WorkView):
    run_id: int
    matches: bool | None = Field(description="Null until the replay has compared everything.")
    run_mismatched: bool = Field(description="Whether the run's latest replay did not match.")


class VerificationView(VerificationSummary):
    comparisons: list[ReplayCheck]
    versions: dict[str, str] | None = Field(description="The libraries that replayed the run.")

    @field_validator("comparisons", mode="before")
    @classmethod
    def _none_yet(cls, stored: object) -> object:
        return stored or []

    @property
    def apart(self) -> bool:
        return any(comparison.outcome == "apart" for comparison in self.comparisons)

    @property
    def lacks_rows(self) -> bool:
        return any(comparison.outcome == "unchecked" for comparison in self.comparisons)

    @property
    def evaluations(self) -> int:
        return sum(each.compared for each in self.comparisons if each.part == "search")


def verify_run(caller: Caller, run_id: int) -> VerificationView:
    """Queue a replay, unless one of this run is under way. Auditors may do this too."""
    with caller.db.transaction() as session:
        run = caller.get(session, RunRow, run_id)
        # The log is asked too, so that tampering with a run's status cannot prevent its replay.
        told = AuditEvent.subject == "runs", AuditEvent.subject_id == run_id
        succeeded = exists().where(*told, AuditEvent.action == Action.SUCCEEDED.value)
        if run.status != "succeeded" and not session.scalar(select(succeeded)):
            raise ConflictError(f"Run {run_id} has no result to verify: it is {run.status}.")
        lock(session, "verifications", run_id)
        replays = select(VerificationRow).filter_by(run_id=run_id)
        row = session.scalar(replays.where(VerificationRow.status.in_(UNFINISHED)))
        if row is None:
            row = VerificationRow(
                team_id=run.team_id, author_id=caller.user_id, name=run.name, run_id=run_id
            )
            attempts.submit(session, caller, row, run_id=run_id)
        return VerificationView.model_validate(row)


def get_verification(caller: Caller, verification_id: int) -> VerificationView:
    return get_row(caller, VerificationRow, VerificationView, verification_id)


def latest_verification(caller: Caller, run_id: int) -> VerificationView | None:
    """The latest replay that was not cancelled. Archiving one does not hide its mismatch."""
    query = select(VerificationRow).filter_by(run_id=run_id).order_by(VerificationRow.id.desc())
    query = query.where(caller.sees(VerificationRow), VerificationRow.status != "cancelled")
    with caller.reading() as session:
        row = session.scalar(query.limit(1))
        return VerificationView.model_validate(row) if row else None


def list_verifications(caller: Caller, listing: VerificationListing) -> Page[VerificationSummary]:
    return list_rows(caller, VerificationRow, VerificationSummary, listing)


def cancel_verification(caller: Caller, verification_id: int) -> None:
    attempts.cancel(caller, VerificationRow, verification_id)


@VERIFY_RUN.done_by
def execute_verification(job: Job, verification_id: int) -> None:
    attempts.perform(job, VerificationRow, verification_id, _execute)


def _execute(attempt: Attempt[VerificationRow]) -> None:
    with monitored(SharingMonitor(attempt)):
        comparisons = replay(attempt.job.db, attempt.row.run_id)
    through_outages()(partial(_save, attempt, comparisons))


def _save(attempt: Attempt[VerificationRow], comparisons: list[ReplayCheck]) -> None:
    with attempt.owning() as (session, row):
        row.matches = all(comparison.outcome != "mismatch" for comparison in comparisons)
        row.comparisons = [comparison.model_dump(mode="json") for comparison in comparisons]
        row.versions = library_versions()
        attempts.finish(session, None, row, "succeeded")
        found = Action.VERIFIED if row.matches else Action.MISMATCHED
        record(session, None, found, row, run_id=row.run_id)
