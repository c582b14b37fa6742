"""A spec's fields, described plainly enough to generate a form or a command's flags from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo
from pydantic_core import core_schema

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
    parses_number: bool
    """Whether it is a number that is typed as text, as a share may be."""
    required: bool
    default: Any

    def value_of(self, typed: Sequence[object]) -> object:
        """What to give the spec for the one or more values that were typed for this field."""
        if self.multiple and not (self.splits_text and len(typed) == 1):
            return list(typed)
        return typed[-1]


STORED = {"stored": True}
"""The context in which a stored spec is validated."""


@dataclass(frozen=True)
class OneOf:
    """Limits a field to choices that other packages may add to, and so are looked up each time."""

    choices: Callable[[], tuple[str, ...]]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.with_info_after_validator_function(self._chosen, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"enum": list(self.choices())}

    def _chosen(self, given: str, info: ValidationInfo) -> str:
        if given not in self.choices() and info.context != STORED:
            raise ValueError(f"there is no {given!r}. Choose from {', '.join(self.choices())}")
        return given


def option(section: str, title: str, description: str | None = None) -> Any:
    """A field that a form shows under the heading `section`. Its docstring is its help."""
    described: dict[str, Any] = {"description": description} if description else {}
    return Field(title=title, json_schema_extra={"section": section}, **described)


def spec_fields(spec: type[BaseModel]) -> list[SpecField]:
    """The fields, section by section. A field of any other type is text for the spec to parse."""
    fields = []
    for name, info in spec.model_fields.items():
        annotation = _sole_type(info.annotation)
        multiple = get_origin(annotation) in (list, tuple)
        if multiple:
            annotation = _sole_type(get_args(annotation)[0])
        choices = get_args(annotation) if get_origin(annotation) is Literal else ()
        choices += tuple(c for m in info.metadata if isinstance(m, OneOf) for c in m.choices())
        extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
        parses_text = any(isinstance(m, BeforeValidator) for m in info.metadata)
        parses_number = parses_text and annotation is float
        shape = "text" if parses_number else _SHAPES.get(annotation, "text")
        fields.append(
            SpecField(
                name=name,
                title=info.title or name.replace("_", " ").capitalize(),
                description=" ".join((info.description or "").split()),
                section=str(extra.get("section", "")),
                shape="choice" if choices else shape,
                choices=choices,
                multiple=multiple,
                splits_text=multiple and parses_text,
                parses_number=parses_number,
                required=info.is_required(),
                default=None if info.is_required() else info.get_default(call_default_factory=True),
            )
        )
    sections = [field.section for field in fields]
    return sorted(fields, key=lambda field: sections.index(field.section))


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
