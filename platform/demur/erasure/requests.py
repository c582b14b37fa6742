from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from demur.catalogue.requests import PageNumber
from demur.specs.base import Key, Name, RowId, Spec, Text, as_list

MOST_IDS = 10_000
_TELLING_ID = 5


def _worded(reason: str) -> str:
    if not reason.strip():
        raise ValueError("Give a reason in words")
    return reason.strip()


Reason = Annotated[Text, Field(min_length=1, max_length=2000), AfterValidator(_worded)]


class Target(Spec):
    """Cases of a deployment, some rows of a dataset, or a whole dataset."""

    deployment: Name | RowId | None = None
    """The deployment whose cases to erase, by name or id."""
    dataset_id: RowId | None = None
    """The dataset to erase: all of it, unless `ids` or `rows` are given."""
    ids: Annotated[list[Key], Field(min_length=1, max_length=MOST_IDS)] | None = None
    """The ids of the cases, or of rows in the dataset's identifier column."""
    rows: Annotated[Text, Field(min_length=1, max_length=1_000_000)] | None = None
    """Rows of the stored table, counted from 1, as in 3,10-12."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.deployment is None) == (self.dataset_id is None):
            raise ValueError("Name either a deployment or a dataset")
        if self.deployment is not None and self.rows:
            raise ValueError("A deployment's cases are named by their ids, not by rows")
        if self.deployment is not None and not self.ids:
            raise ValueError("Give the ids of the cases to erase")
        if self.ids and self.rows:
            raise ValueError("Give ids or rows, but not both")
        return self


class ErasureSpec(Target):
    reason: Reason = Field(title="Reason")
    """Why, such as the number of a request. It is kept for ever, so it should name no person."""

    @model_validator(mode="after")
    def _reason_holds_no_id(self) -> Self:
        if any(each.casefold() in self.reason.casefold() for each in self.telling_ids):
            raise ValueError("The reason is kept for ever, so it must not hold an erased id")
        return self

    @property
    def telling_ids(self) -> list[str]:
        """Those that are too long to be in a text by chance."""
        return [each.strip() for each in self.ids or () if len(each.strip()) >= _TELLING_ID]

    @property
    def target(self) -> Target:
        return Target.model_validate(self.model_dump(exclude={"reason"}))


class ErasureListing(PageNumber):
    deployment_id: RowId | None = Field(default=None, description="Only this deployment's.")
    expiry: bool = Field(default=False, description="List expiries, and not requested erasures.")


class RetentionSpec(Spec):
    keep_days: int = Field(default=0, ge=0, le=36_500, title="Days to keep inputs")
    """A case's inputs are removed once they are this old. With 0, they are kept for ever."""
    unkept: Annotated[list[Name], BeforeValidator(as_list)] = Field(
        default=[], max_length=2000, title="Columns never kept"
    )
    """These columns of later cases are used to answer, and then not logged."""


class RetentionChange(RetentionSpec):
    expire_now: bool = Field(default=False, title="Remove the inputs that are already too old")
    """Needed if the new number of days removes any inputs at once."""


class HoldSpec(Spec):
    reason: Reason = Field(title="Reason")
    """Why the data must be kept, such as the number of a legal matter."""
