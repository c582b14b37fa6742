"""What every spec shares: strictness, and refusals in plain words."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic

from demur.errors import InputError
from demur.values import as_text

_FAULTS_NAMED = 10


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold the NUL character")
    text.encode()  # A lone surrogate raises UnicodeEncodeError, which is a ValueError.
    return text


Text = Annotated[str, pydantic.AfterValidator(_storable)]
"""Text as typed, provided that PostgreSQL can store it."""


def number_as_text(value: object) -> object:
    """JSON may carry a number where a person means its digits."""
    return as_text(value) if type(value) in (int, float) else value


def value_as_text(value: object) -> object:
    """JSON may carry a class as a number, or as true or false."""
    return as_text(value) if isinstance(value, int | float) else value


LONGEST_ID = 200
"""The most characters in a case's id, a stream's name or an upstream version."""

Key = Annotated[
    Text,
    pydantic.StringConstraints(min_length=1, max_length=LONGEST_ID),
    pydantic.BeforeValidator(number_as_text),
]
"""Text kept as typed. A number is taken as its digits."""

Name = Annotated[
    str,
    pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    pydantic.AfterValidator(_storable),
]


class Spec(pydantic.BaseModel):
    # The docstring below a field is its help in forms, flags and the OpenAPI description.
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], titles: Mapping[str, str] | None = None) -> Self:
        """Validate what a person sent, or raise an `InputError` that names each faulty field.

        A field that has one of the `titles` goes by that, as it does on a form.
        """
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise InputError(_describe(error, titles or {})) from None


class _Named(Spec):
    name: Name


def checked_name(name: str) -> str:
    """A name that did not come through a spec, held to the same rules."""
    return _Named.parse({"name": name}).name


def _describe(error: pydantic.ValidationError, titles: Mapping[str, str]) -> str:
    """One sentence for each fault, led by the name of its field."""
    sentences = []
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ").rstrip(".")
        field = ".".join(str(part) for part in fault["loc"])
        field = titles.get(field.partition(".")[0], field)
        sentences.append(f"{field}: {message}." if field else f"{message}.")
    return first_faults(sentences)


def first_faults(sentences: list[str]) -> str:
    more = len(sentences) - _FAULTS_NAMED
    return " ".join(sentences[:_FAULTS_NAMED]) + (f" And {more:,} more." if more > 0 else "")


def as_list(value: object) -> list[object]:
    """Let one item stand for a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


Texts = Annotated[tuple[Text, ...], pydantic.BeforeValidator(as_list)]


def as_words(value: object) -> list[str]:
    """Let items be typed on one line, with commas or spaces between them."""
    return " ".join(map(str, as_list(value))).replace(",", " ").split()


Words = Annotated[tuple[Text, ...], pydantic.BeforeValidator(as_words)]


def as_share(value: object) -> object:
    """Let a share be typed as a percentage, or with a decimal comma."""
    if not isinstance(value, str):
        return value
    text = value.strip().replace(",", ".")
    try:
        return round(float(text[:-1]) / 100, 15) if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{value!r:.60} is no share. Write one as 0.08 or 8%") from None


RowId = Annotated[int, pydantic.Field(ge=1, le=2**63 - 1)]
