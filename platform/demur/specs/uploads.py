"""A request to store an uploaded file as a dataset."""

from pydantic import Field

from demur.files.spec import ReadingSpec
from demur.specs.base import Name, Spec, Text


class Confirmation(Spec):
    upload_id: Text
    name: Name | None = Field(
        default=None, description="The file's name, if none is given. A used name gets a version."
    )
    reading: ReadingSpec | None = Field(
        default=None, description="How to read the file, if not as it was first previewed."
    )
