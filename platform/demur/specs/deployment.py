"""Requests to deploy a model, to answer cases, and to label them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator

from demur.specs.base import Name, Spec, Text, whole_as_text
from demur.specs.catalogue import RowId
from demur.specs.reading import ColumnName

Period = Literal["hour", "day", "week", "month"]

LONGEST_ID = 200
"""The most characters in a case's id, a stream's name or an upstream version."""


def _in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the year must be from 2 to 9998")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Key = Annotated[
    Text, StringConstraints(min_length=1, max_length=LONGEST_ID), BeforeValidator(whole_as_text)
]
"""Text kept as typed. A whole number is taken as its digits."""

Moment = Annotated[datetime, AfterValidator(_in_utc)]
"""A time; one without a zone is in UTC."""


class DeploymentSpec(Spec):
    model_id: RowId = Field(title="Model", description="The model to serve.")
    name: Name = Field(
        title="Name",
        description="What callers ask for. If the name is in use, its model is switched.",
    )
    period: Period | None = Field(
        default=None,
        title="Period",
        description="Realised gain is estimated within each period, so choose one that will hold "
        "some labelled rejections. A day unless given; it cannot be changed later.",
    )
    reason: Text = Field(
        default="", max_length=2000, title="Reason", description="Why, for the history."
    )

    @field_validator("name")
    @classmethod
    def _addressable(cls, name: str) -> str:
        if "/" in name or name in (".", "..") or name.isdecimal():
            raise ValueError("it goes in an address, so cannot hold a slash or be a bare number")
        return name


class CaseSpec(Spec):
    id: Key = Field(description="Your id for the case, by which its label will find it.")
    inputs: dict[Text, Text | int | float | bool | None] = Field(
        description="The model's features or probabilities by column name, with null for a "
        "missing value. Further columns are logged too, for retraining."
    )
    time: Moment | None = Field(default=None, description="When the case arose, if not now.")
    stream: Key | None = Field(default=None, description="The cases that this one votes with.")
    upstream_version: Key | None = Field(
        default=None, description="The version of the model of yours that gave the probabilities."
    )


class CasesSpec(Spec):
    cases: list[CaseSpec] = Field(min_length=1, description="Oldest first, if the model votes.")


class CaseFileSpec(Spec):
    id: ColumnName = Field(
        default="id", title="Id column", description="The column of your ids for the cases."
    )
    time: Text | None = Field(
        default=None, title="Time column", description="When each case arose, if not now."
    )
    stream: Text | None = Field(
        default=None,
        title="Stream column",
        description="Which cases vote together, if not by the column that the run used.",
    )
    upstream_version: Key | None = Field(
        default=None,
        title="Upstream version",
        description="The version of the model of yours that gave the probabilities.",
    )


class LabelSpec(Spec):
    id: Key = Field(description="The id that the case was sent with.")
    label: Annotated[Text, BeforeValidator(whole_as_text)] = Field(description="Its true class.")


class LabelsSpec(Spec):
    labels: list[LabelSpec] = Field(description="A later label for an id corrects an earlier one.")

    def pairs(self) -> list[tuple[str, str]]:
        return [(each.id, each.label) for each in self.labels]


class CaseListing(Spec):
    """Cases come newest first, and each page says where the next one starts."""

    id: Key | None = Field(default=None, description="Only the case with this id of yours.")
    unlabelled: bool = Field(default=False, description="Only cases that have no label yet.")
    verdict: Literal["accepted", "rejected"] | None = Field(
        default=None, description="Only unlabelled cases with this verdict."
    )
    before: RowId | None = Field(default=None, description="The `next` of the page before.")
    per_page: int = Field(default=25, ge=1, le=1000)
