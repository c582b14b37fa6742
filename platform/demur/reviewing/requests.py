from typing import Annotated

from pydantic import BeforeValidator, Field

from demur.specs.base import Key, Spec, value_as_text


class ReviewSpec(Spec):
    label: Annotated[Key, BeforeValidator(value_as_text)] = Field(title="True class")
    """The case's true class."""
    new_class: bool = False
    """Confirms a class that neither the model nor an earlier label has, since that raises an
    alert."""
