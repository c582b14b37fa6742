from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from demur.files.spec import ColumnName
from demur.outputs.shape import Scale
from demur.specs.base import Key, Name, RowId, Spec, Text, as_share, value_as_text
from demur.specs.moments import LastMoment, Moment

Period = Literal["hour", "day", "week", "month"]

SPOT_SHARE = 0.02
"""The share of accepted answers that is flagged for review, unless a deployment sets another."""


def _at_most_all(share: object) -> object:
    if isinstance(share, int | float) and not 0 <= share <= 1:
        raise ValueError("give a share from 0% to 100%, as in 5%")
    return share


SpotShare = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(_at_most_all), BeforeValidator(as_share)
]

UnmetLimits = Annotated[
    bool,
    Field(
        title="Serve it although its limits are not met",
        description="Consents to a model that does not keep to all the limits of its run.",
    ),
]


class DeploymentSpec(Spec):
    model_id: RowId = Field(title="Model")
    """The model to serve."""
    name: Name = Field(title="Name")
    """What callers ask for. If the name is in use, its model is switched."""
    period: Period | None = Field(default=None, title="Period")
    """The unit of time for realised figures and their charts. A day unless given; it cannot be
    changed later."""
    spot_checks: SpotShare | None = Field(default=None, title="Spot checks")
    """The share of accepted answers to flag for review, such as 5%. A new deployment flags 2%."""
    reason: Text = Field(default="", max_length=2000, title="Reason")
    """Why the model is deployed, for the deployment's history."""
    allow_incompatible: bool = Field(default=False, title="Switch although callers may break")
    """Consents to a model with other classes than the live one, or one that needs columns which
    callers do not send."""
    allow_unmet_limits: UnmetLimits = False

    @field_validator("name")
    @classmethod
    def _addressable(cls, name: str) -> str:
        if "/" in name or name in (".", "..") or name.isdecimal():
            raise ValueError("it is part of a URL, so cannot hold a slash or be a bare number")
        return name


class CaseSpec(Spec):
    id: Key = Field(description="Your id for the case. Send its label later under the same id.")
    inputs: dict[Text, Text | int | float | bool | list[Any] | dict[str, Any] | None] = Field(
        description="The features and your model's outputs by column name, as the run's file had "
        "them, with null for a missing value. Further columns are logged too, for retraining."
    )
    scale: Scale | None = Field(
        default=None, description="What your model's scores are, if not what they were in the run."
    )
    time: Moment | None = Field(default=None, description="When the case arose, if not now.")
    stream: Key | None = Field(
        default=None, description="The case's stream. Cases of one stream vote together."
    )
    upstream_version: Key | None = Field(
        default=None, description="The version of your own model, which gave the probabilities."
    )


class CasesSpec(Spec):
    cases: list[CaseSpec] = Field(min_length=1, fail_fast=True)
    """Oldest first, if the model votes."""


class CaseFileSpec(Spec):
    id: ColumnName = Field(default="id", title="Id column")
    """The column of your ids for the cases."""
    time: Text | None = Field(default=None, title="Time column")
    """The column that says when each case arose, if not now."""
    stream: Text | None = Field(default=None, title="Stream column")
    """The column of streams, whose cases vote together. By default, the one that the run used."""
    upstream_version: Key | None = Field(default=None, title="Upstream version")
    """The version of your own model, which gave the probabilities."""


class PostedCasesSpec(CaseFileSpec):
    scale: Scale | None = None
    """What your model's scores are, if not what they were in the run."""


class LabelSpec(Spec):
    id: Key = Field(description="The id that the case was sent with.")
    label: Annotated[Text, BeforeValidator(value_as_text)] = Field(description="Its true class.")


class LabelsSpec(Spec):
    labels: list[LabelSpec] = Field(fail_fast=True)
    """A later label for an id corrects an earlier one."""

    def pairs(self) -> list[tuple[str, str]]:
        return [(each.id, each.label) for each in self.labels]


class CaseListing(Spec):
    """Cases that pass every filter come newest first, and each page says where the next starts."""

    id: Key | None = Field(default=None, description="Only the case with this id of yours.")
    verdict: Literal["accepted", "rejected"] | None = Field(
        default=None, description="Only cases with this decision."
    )
    outcome: Literal["tp", "fn", "fp", "tn"] | None = Field(
        default=None, description="Only labelled cases with this outcome."
    )
    labelled: bool | None = Field(
        default=None, description="Only cases that have a label, or only those that have none."
    )
    unlabelled: bool = Field(default=False, description="The same as `labelled=false`.")
    spot_check: bool | None = Field(
        default=None, description="Only spot checks, or only the cases that are none."
    )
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
