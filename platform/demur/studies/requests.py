from pydantic import Field

from demur.datasets.requests import FileOptions
from demur.experiment.study.spec import StudySpec
from demur.specs.base import Name, RowId, Spec


class StudySubmission(Spec):
    dataset_id: RowId
    name: Name | None = Field(default=None, description="The dataset's name, if none is given.")
    spec: StudySpec = StudySpec()


class FileStudy(FileOptions):
    spec: StudySpec = StudySpec()
