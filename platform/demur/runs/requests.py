from typing import Literal

from pydantic import Field

from demur.catalogue.requests import Listing, Paging
from demur.datasets.requests import FileOptions
from demur.experiment.spec import ExperimentSpec, ProtocolName
from demur.method.utilities import Utilities
from demur.profiles.requests import MoneySpec, ProfileSpec
from demur.specs.base import Name, RowId, Spec, Text

_Verdict = Literal["helps", "hurts", "unclear"]


class SplitListing(Listing):
    dataset_id: RowId | None = None


class ExperimentListing(SplitListing):
    split_id: RowId | None = None
    profile_id: RowId | None = None
    protocol: ProtocolName | None = None


class RunListing(ExperimentListing):
    experiment_id: RowId | None = None
    sweep_id: RowId | None = None
    sweep_setting: int | None = Field(default=None, ge=0, lt=2**31)
    """Only the runs of this setting of a sweep."""
    same_rows_as_split: RowId | None = None
    """Only runs that hold out the same rows as this split."""
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"] | None = None
    verdict: _Verdict | None = None


class ModelListing(Listing):
    run_id: RowId | None = None
    profile_id: RowId | None = None
    gate: Text | None = Field(default=None, description="Only this kind of gate.")
    verdict: _Verdict | None = None


class EvaluationListing(Paging):
    size: int | None = Field(default=None, ge=1, lt=2**15, description="Only subsets of this size.")
    feature: Text | None = Field(default=None, description="Only subsets with this feature.")


class Submission(Spec):
    """The dataset and the profiles of an experiment or a sweep."""

    dataset_id: RowId
    profile_ids: list[RowId] = Field(default=[], max_length=20)
    utilities: list[Text] = Field(default=[], max_length=20)
    """Utilities that have no profile yet, each as in tp=1,fn=0.35,fp=0,tn=0.85."""
    money: list[MoneySpec] = Field(default=[], max_length=20)
    """Costs that have no profile yet. They come last, after those utilities."""
    name: Name | None = None
    """The dataset's name, if none is given."""

    def typed_utilities(self) -> list[Utilities]:
        return [*map(Utilities.parse, self.utilities), *(money.build() for money in self.money)]


class NewExperiment(Submission):
    spec: ExperimentSpec = ExperimentSpec()


class FileSubmission(FileOptions):
    profiles: list[ProfileSpec | Text] = Field(min_length=1, max_length=60)
    """Each is a new profile, or the name of a stored one. The first gives the headline."""


class FileExperiment(FileSubmission):
    spec: ExperimentSpec = ExperimentSpec()


class ModelChoice(Spec):
    profile: Text | None = Field(default=None, description="Its name or id. By default, the first.")
