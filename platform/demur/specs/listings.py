"""The filters of each list."""

from typing import Literal

from pydantic import Field

from demur.experiment.spec import ProtocolName
from demur.specs.base import Text
from demur.specs.catalogue import Listing, Paging, RowId

_Verdict = Literal["helps", "hurts", "unclear"]


class DatasetListing(Listing):
    name: Text | None = Field(default=None, description="Only the versions of this name.")
    has_probabilities: bool | None = None


class SplitListing(Listing):
    dataset_id: RowId | None = None


class ExperimentListing(SplitListing):
    split_id: RowId | None = None
    profile_id: RowId | None = None
    protocol: ProtocolName | None = None


class RunListing(ExperimentListing):
    experiment_id: RowId | None = None
    same_rows_as_split: RowId | None = Field(
        default=None, description="Only runs that hold out the same rows as this split."
    )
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
