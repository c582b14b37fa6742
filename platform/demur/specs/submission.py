"""A request to run an experiment."""

from pydantic import Field

from demur.specs.base import Name, Spec
from demur.specs.catalogue import RowId
from demur.specs.experiment import ExperimentSpec


class Submission(Spec):
    dataset_id: RowId
    profile_ids: list[RowId] = Field(min_length=1, max_length=20)
    name: Name | None = Field(default=None, description="The dataset's name, if none is given.")
    spec: ExperimentSpec = ExperimentSpec()
