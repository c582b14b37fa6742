from pydantic import Field

from demur.catalogue.requests import Listing
from demur.files.spec import ReadingSpec
from demur.specs.base import Name, Spec, Text


class Confirmation(Spec):
    upload_id: Text
    name: Name | None = None
    """Defaults to the file's name. A name that is in use gets a new version."""
    reading: ReadingSpec | None = None
    """How to read the file, if not as it was first previewed."""


class DatasetListing(Listing):
    name: Text | None = Field(default=None, description="Only the versions of this name.")
    has_probabilities: bool | None = None


class FileOptions(Spec):
    """How to store a file that is sent together with the work to do on it."""

    name: Name | None = None
    """The dataset's name. Defaults to the file's."""
    reading: ReadingSpec = ReadingSpec()
