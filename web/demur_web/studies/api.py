from pydantic import Json

from demur.catalogue.requests import Listing
from demur.estimation.table import CalibrationTable
from demur.studies import studies
from demur.studies.requests import FileStudy, StudySubmission
from demur.studies.studies import StudySummary, StudyView
from demur_web.datasets.api import NewUpload
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import takes_file
from demur_web.openapi import Api

blueprint = Api("studies")
add_list(blueprint, "studies", Listing, StudySummary, studies.list_studies)


@blueprint.post("/studies", status=202)
def submit_study(submission: StudySubmission) -> StudyView:
    """Queue a study of a stored dataset. Poll the study until its status is final."""
    return studies.get_study(caller(), studies.submit_study(caller(), submission))


class StudyUpload(NewUpload):
    options: Json[FileStudy]


@blueprint.post("/studies/file", status=202)
@takes_file
def submit_file_study(sent: StudyUpload) -> StudyView:
    """Store a file and queue a study of it, or else store nothing. `options` is JSON."""
    study_id = studies.submit_file_study(caller(), sent.read(sent.options), sent.options.spec)
    return studies.get_study(caller(), study_id)


@blueprint.get("/studies/<int:study_id>")
def get_study(study_id: int) -> StudyView:
    """A study's status and, once it has succeeded, its report."""
    return studies.get_study(caller(), study_id)


@blueprint.post("/studies/<int:study_id>/cancel")
def cancel_study(study_id: int) -> StudyView:
    """Cancel a study that is queued or running. Its finished calibration tables are kept."""
    studies.cancel_study(caller(), study_id)
    return studies.get_study(caller(), study_id)


@blueprint.get("/studies/<int:study_id>/tables/<estimator>")
def get_table(study_id: int, estimator: str) -> CalibrationTable:
    """The table that calibrated one estimator. For a gate it holds losses: negated net gains."""
    return studies.get_table(caller(), study_id, estimator)
