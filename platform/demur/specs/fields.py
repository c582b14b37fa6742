"""A spec's fields, described plainly enough to generate a form or a command's flags from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, Field

Shape = Literal["flag", "choice", "integer", "number", "text"]
_SHAPES: dict[object, Shape] = {bool: "flag", int: "integer", float: "number"}


@dataclass(frozen=True)
class SpecField:
    name: str
    title: str
    description: str
    section: str
    shape: Shape
    choices: tuple[str, ...]
    multiple: bool
    splits_text: bool
    """Whether the spec also takes the field's items as one line, with commas between them."""
    required: bool
    default: Any

    def value_of(self, typed: Sequence[object]) -> object:
        """What to give the spec for the one or more values that were typed for this field."""
        if self.multiple and not (self.splits_text and len(typed) == 1):
            return list(typed)
        return typed[-1]


def option(section: str, title: str, description: str) -> Any:
    """A field that a form shows under the heading `section`."""
    return Field(title=title, description=description, json_schema_extra={"section": section})


@cache
def spec_fields(spec: type[BaseModel]) -> list[SpecField]:
    """The fields in their order. A field of any other type is text for the spec to parse."""
    fields = []
    for name, info in spec.model_fields.items():
        annotation = _sole_type(info.annotation)
        multiple = get_origin(annotation) in (list, tuple)
        if multiple:
            annotation = _sole_type(get_args(annotation)[0])
        choices = get_args(annotation) if get_origin(annotation) is Literal else ()
        extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
        fields.append(
            SpecField(
                name=name,
                title=info.title or name.replace("_", " ").capitalize(),
                description=info.description or "",
                section=str(extra.get("section", "")),
                shape="choice" if choices else _SHAPES.get(annotation, "text"),
                choices=choices,
                multiple=multiple,
                splits_text=multiple and any(isinstance(m, BeforeValidator) for m in info.metadata),
                required=info.is_required(),
                default=None if info.is_required() else info.get_default(call_default_factory=True),
            )
        )
    return fields


def _sole_type(annotation: object) -> object:
    types = list(_alternatives(annotation))
    return types[0] if len(types) == 1 else str


def _alternatives(annotation: object) -> Iterator[object]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not NoneType:
        yield annotation
