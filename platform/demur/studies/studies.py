from typing import Literal

from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import get_row, list_rows
from demur.catalogue.requests import Listing
from demur.dataset import Dataset
from demur.datasets import datasets
from demur.datasets.tables import DatasetRow
from demur.errors import NotFoundError
from demur.estimation.table import CalibrationTable
from demur.experiment.run import library_versions
from demur.experiment.study.cases import prepare
from demur.experiment.study.report import EstimatorResult, StudyReport
from demur.experiment.study.run import run_study
from demur.experiment.study.selection import check_size
from demur.experiment.study.spec import MAX_ROWS, StudySpec
from demur.method.monitor import monitored
from demur.specs.commands import file_command
from demur.store.database import through_outages
from demur.store.views import Page, WorkView
from demur.studies.calibrations import StoredTables, find_table
from demur.studies.jobs import EXECUTE_STUDY
from demur.studies.requests import StudySubmission
from demur.studies.tables import StudyRow
from demur.work import attempts


class StudySummary(WorkView):
    """`estimate` and `rms` are the Bayesian ones, under `prior`."""

    dataset_id: int
    dataset: str
    rule: str
    prior: str
    quantity: Literal["error", "net gain"]
    estimate: float | None
    rms: float | None


class StudyView(StudySummary):
    spec: StudySpec
    versions: dict[str, str] | None
    report: StudyReport | None

    def result(self, estimator: str | None = None) -> EstimatorResult:
        """What one estimator gave; by default the main one."""
        wanted = estimator or self.spec.estimator
        for result in self.report.estimators if self.report else ():
            if result.estimator == wanted:
                return result
        raise NotFoundError(f"Study {self.id} has no result for the estimator {wanted!r}.")


def submit_study(caller: Caller, submission: StudySubmission) -> int:
    with caller.writing() as session:
        stored = caller.get(session, DatasetRow, submission.dataset_id)
        check_size(stored.rows - (stored.erased_rows or 0))
        stored, dataset = datasets.open_for_work(session, caller, stored.id)
        return _add_study(session, caller, submission.name, stored, dataset, submission.spec)


def submit_file_study(caller: Caller, new: datasets.NewDataset, spec: StudySpec) -> int:
    with caller.writing() as session:
        stored = datasets.add_dataset(session, caller, new, reuse=True)
        return _add_study(session, caller, None, stored, new.dataset, spec)


def _add_study(
    session: Session,
    caller: Caller,
    name: str | None,
    stored: DatasetRow,
    dataset: Dataset,
    spec: StudySpec,
) -> int:
    cases = prepare(dataset, spec)
    study = StudyRow(
        team_id=stored.team_id,
        author_id=caller.user_id,
        name=name or stored.name,
        dataset_id=stored.id,
        spec=spec.model_dump(mode="json"),
        rule=cases.spec.rule,
        prior=spec.prior,
        quantity=cases.quantity,
    )
    attempts.submit(session, caller, study, name=study.name)
    return study.id


@EXECUTE_STUDY.done_by
def execute_study(job: attempts.Job, study_id: int) -> None:
    attempts.perform(job, StudyRow, study_id, _execute)


def _execute(attempt: attempts.Attempt[StudyRow]) -> None:
    with attempt.job.db.transaction() as session:
        dataset = datasets.load_dataset(
            session, session.get_one(DatasetRow, attempt.row.dataset_id)
        )
        spec = StudySpec.model_validate(attempt.row.spec)
    with monitored(attempts.AttemptMonitor(attempt)):
        report = run_study(dataset, spec, StoredTables(attempt))
    through_outages()(_save, attempt, report)


def _save(attempt: attempts.Attempt[StudyRow], report: StudyReport) -> None:
    with attempt.owning() as (session, study):
        study.spec, study.versions = report.spec.model_dump(mode="json"), library_versions()
        study.report = report.model_dump(mode="json")
        study.estimate, study.rms = report.bayesian.estimate, report.bayesian.rms
        attempts.finish(session, None, study, "succeeded")


def cancel_study(caller: Caller, study_id: int) -> None:
    attempts.cancel(caller, StudyRow, study_id)


def get_study(caller: Caller, study_id: int) -> StudyView:
    return get_row(caller, StudyRow, StudyView, study_id)


def get_table(caller: Caller, study_id: int, estimator: str) -> CalibrationTable:
    """The table that calibrated one of a study's estimators, under its chosen prior."""
    study = get_study(caller, study_id)
    digest = study.result(estimator).table
    with caller.reading() as session:
        table = find_table(session, study.team_id, digest, study.spec.trials or 0)
    if table is None:
        raise NotFoundError(f"The calibration table of study {study_id} is no longer stored.")
    return table


def repeat_command(caller: Caller, study: StudyView) -> str:
    dataset = datasets.get_dataset(caller, study.dataset_id)
    specs = [part for part in (dataset.reading, study.spec) if part]
    return file_command("estimate", dataset.file_name or "FILE", specs)


def list_studies(caller: Caller, listing: Listing) -> Page[StudySummary]:
    return list_rows(caller, StudyRow, StudySummary, listing)


def list_small_datasets(caller: Caller, listing: Listing) -> Page[datasets.DatasetSummary]:
    return list_rows(
        caller, DatasetRow, datasets.DatasetSummary, listing, DatasetRow.rows <= MAX_ROWS
    )
