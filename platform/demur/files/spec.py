"""How to read a table. Every option is optional: the reader works out what is not given."""

import io
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from demur.outputs.classes import pairs_of
from demur.outputs.shape import Scale
from demur.specs.base import Spec, Text, as_list, number_as_text, value_as_text
from demur.values import as_text

ColumnName = Annotated[Text, BeforeValidator(number_as_text)]
"""A column's header, or its position counted from 1."""

ClassName = Annotated[Text, BeforeValidator(value_as_text)]

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}


class ReadingSpec(Spec):
    label: ColumnName | None = Field(default=None, title="Label")
    """The column of true classes, by header or position. Guessed when not given."""
    ignore: list[ColumnName] = Field(default=[], title="Ignore")
    """Columns to keep out of the model. They can still group or order the rows."""
    score: list[ColumnName] = Field(default=[], title="Score")
    """The column of your model's score, or one for each class. Found when not given."""
    predicted: list[ColumnName] = Field(default=[], title="Predicted")
    """The column of your model's own answers. Found when not given."""
    probabilities: Text | None = Field(default=None, title="Probabilities")
    """The prefix of the columns that hold your model's score for each class, if several could."""
    positive: ClassName | None = Field(default=None, title="Positive class")
    """The class that a single score is for."""
    classes: list[Text] = Field(default=[], title="Classes")
    """Your model's name for a class and its label, as in 0=ash, where the two differ."""
    scale: Scale | None = Field(default=None, title="Scale")
    """What your model's scores are, such as logits. Found when not given."""
    numeric: list[ColumnName] = Field(default=[], title="Numeric")
    """Columns to read as numeric features."""
    categorical: list[ColumnName] = Field(default=[], title="Categorical")
    """Columns to read as categorical features."""
    identifier: list[ColumnName] = Field(default=[], title="Identifier")
    """Columns that only name or number the rows."""
    encoding: Text | None = Field(default=None, title="Encoding")
    """The encoding of a text file, such as utf-8, cp1251 or shift_jis."""
    separator: Text | None = Field(default=None, title="Separator")
    """The cell separator: comma, semicolon, tab, bar, space or one character."""
    decimal: Literal["point", "comma"] | None = Field(default=None, title="Decimal")
    """The decimal mark: point (1.5) or comma (1,5)."""
    header: int | None = Field(default=None, ge=0, title="Header")
    """The number of the line that holds the column names, or 0 when none does."""
    date_order: Literal["day-first", "month-first"] | None = Field(default=None, title="Date order")
    """How to read a date such as 01/02/2024."""
    sheet: Text | None = Field(default=None, title="Sheet")
    """The Excel sheet to read, by name or position."""
    missing: list[Text] = Field(default=[], title="Missing")
    """Further texts that mark a missing cell."""

    @field_validator(
        "ignore",
        "score",
        "predicted",
        "classes",
        "numeric",
        "categorical",
        "identifier",
        "missing",
        mode="before",
    )
    @classmethod
    def _one_or_several(cls, given: object) -> list[object]:
        if isinstance(given, dict):
            return [f"{as_text(own)}={as_text(label)}" for own, label in given.items()]
        return as_list(given)

    @field_validator("classes")
    @classmethod
    def _pairs(cls, typed: list[str]) -> list[str]:
        pairs_of(typed)
        return typed

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not a known text encoding") from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        character = (SEPARATORS | {"\\t": "\t"}).get(separator.lower(), separator)
        if len(character) != 1 or character in '"\r\n':
            raise ValueError(f"give one character, or one of {', '.join(SEPARATORS)}")
        # By name where it has one, since a form would trim a tab or a space away.
        return next((name for name, c in SEPARATORS.items() if c == character), character)
