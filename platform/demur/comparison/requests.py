from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from demur.catalogue.requests import PageNumber
from demur.specs.base import RowId, Spec


def _split(value: object) -> object:
    """A query may repeat a name, or put commas between its ids."""
    items = value if isinstance(value, list) else [value]
    return [part for item in items for part in str(item).split(",") if part.strip()]


Ids = Annotated[
    list[RowId],
    Field(max_length=50),
    BeforeValidator(_split),
    AfterValidator(lambda ids: list(dict.fromkeys(ids))),
]


class Selection(Spec):
    run: Ids = []
    """Runs whose gates are compared, each under its own profile."""
    profile: Ids = []
    """Profiles that also value every gate. With no runs, their latest gates are compared."""
    event: Ids = []
    """Retraining events, whose live model and challenger are compared."""
    sweep: Ids = []
    """Sweeps, each of whose settings is one line, averaged over its splits."""
    reference: RowId | None = None
    """The model that others on its rows are paired with; by default, the first."""


class FurtherProfiles(Spec):
    profile: Ids = Field(default=[], description="Profiles besides the run's own.")


class Reranking(PageNumber):
    profile_id: RowId = Field(description="A profile of four utilities, with none refined.")
