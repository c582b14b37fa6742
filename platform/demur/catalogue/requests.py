"""Requests that serve every kind of stored thing: listing it, and annotating it."""

from pydantic import Field

from demur.specs.base import Name, RowId, Spec, Text


class PageNumber(Spec):
    page: int = Field(default=1, ge=1, le=10**9)
    per_page: int = Field(default=25, ge=1, le=1000)


class Paging(PageNumber):
    sort: Text | None = None
    """The field to sort by; a leading minus puts the largest first."""


class Listing(Paging):
    q: Text = Field(default="", description="Words to find in names, notes and tags.")
    tag: Text | None = Field(default=None, description="Only what has this tag.")
    team: RowId | None = Field(default=None, description="Only what this team owns.")
    archived: bool = Field(default=False, description="List the archived items only.")


class Annotation(Spec):
    """New tags, notes or archived state. A field that is left out keeps its value."""

    tags: list[Name] | None = Field(default=None, max_length=50, title="Tags")
    notes: Text | None = Field(default=None, max_length=20_000, title="Notes")
    archived: bool | None = Field(default=None, title="Archived")
