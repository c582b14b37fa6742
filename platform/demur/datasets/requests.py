"""Requests to store an uploaded file as a dataset, and to list datasets."""

from pydantic import Field

from demur.catalogue.requests import Listing
from demur.files.spec import ReadingSpec
from demur.specs.base import Name, Spec, Text


class Confirmation(Spec):
    upload_id: Text
    name: Name | None = None
    """The file's name, if none is given. A used name gets a version."""
    reading: ReadingSpec | None = None
    """How to read the file, if not as it was first previewed."""


class DatasetListing(Listing):
    name: Text | None = Field(default=None, description="Only the versions of this name.")
    has_probabilities: bool | None = None
