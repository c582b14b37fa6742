"""Finding logged predictions."""

from typing import Literal

from pydantic import Field

from demur.specs.base import Spec, Text
from demur.specs.catalogue import RowId
from demur.specs.deployment import Key
from demur.specs.moments import LastMoment, Moment


class CaseListing(Spec):
    """Cases that pass every filter come newest first, and each page says where the next starts."""

    id: Key | None = Field(default=None, description="Only the case with this id of yours.")
    verdict: Literal["accepted", "rejected"] | None = Field(
        default=None, description="Only cases with this verdict."
    )
    outcome: Literal["tp", "fn", "fp", "tn"] | None = Field(
        default=None, description="Only labelled cases with this outcome."
    )
    labelled: bool | None = Field(
        default=None, description="Only cases that have a label, or only those that have none."
    )
    unlabelled: bool = Field(default=False, description="The same as `labelled=false`.")
    predicted: Text | None = Field(
        default=None, description="Only cases for which the classifier gave this class."
    )
    version: RowId | None = Field(
        default=None, description="Only cases that this version answered."
    )
    since: Moment | None = Field(default=None, description="Only cases answered from this time on.")
    until: LastMoment | None = Field(default=None, description="Only cases answered by this time.")
    before: RowId | None = Field(default=None, description="The `next` of the page before.")
    per_page: int = Field(default=25, ge=1, le=1000)
