from typing import Annotated

from pydantic import BeforeValidator, Field

from demur.specs.base import Spec, Text, value_as_text


class ReviewSpec(Spec):
    label: Annotated[Text, BeforeValidator(value_as_text)] = Field(title="True class")
    """The case's true class. It may be one that the model lacks."""
