"""A request to run an experiment for stored profiles, typed utilities or both."""

from pydantic import Field

from demur.experiment.spec import ExperimentSpec
from demur.specs.base import Name, Spec, Text
from demur.specs.catalogue import RowId


class NewExperiment(Spec):
    dataset_id: RowId
    profile_ids: list[RowId] = Field(default=[], max_length=20)
    utilities: list[Text] = Field(
        default=[],
        max_length=20,
        description="Utilities that have no profile yet, each as in tp=1,fn=0.35,fp=0,tn=0.85.",
    )
    name: Name | None = Field(default=None, description="The dataset's name, if none is given.")
    spec: ExperimentSpec = ExperimentSpec()
