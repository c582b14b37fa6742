"""Reading a spec's values from a form or a query string."""

import json
from collections.abc import Collection
from typing import TypeVar

from flask import request
from werkzeug.datastructures import ImmutableMultiDict, MultiDict

from demur.specs.base import Spec
from demur.specs.fields import spec_fields

AnySpec = TypeVar("AnySpec", bound=Spec)


def typed_values(spec: type[Spec], source: MultiDict[str, str]) -> dict[str, object]:
    """The values given for a spec's fields. A blank one is left out, so that its default holds."""
    values = {}
    for field in spec_fields(spec):
        typed = source.getlist(field.name)
        if field.multiple:
            typed = [line.strip() for text in typed for line in text.splitlines()]
        if typed := [text for text in typed if text.strip()]:
            values[field.name] = field.value_of(typed)
    return values


def from_form(spec: type[AnySpec], **more: object) -> AnySpec:
    titles = {field.name: field.title for field in spec_fields(spec)}
    return spec.parse(typed_values(spec, request.form) | more, titles)


def from_query(spec: type[AnySpec], **more: object) -> AnySpec:
    return spec.parse(typed_values(spec, request.args) | more)


def was_typed(name: str, value: object) -> bool:
    """Whether the form's field of this name holds the value, as its control would send it."""
    if not (typed := request.form.getlist(name)):
        return False
    if isinstance(value, list | tuple):
        lines = [line for text in typed for line in text.splitlines() if line]
        return ", ".join(lines) == ", ".join(map(str, value))
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    return typed[-1].splitlines() == text.splitlines()


def forget(fields: Collection[str]) -> None:
    """Drop these fields from what was sent, so that their controls show their own values."""
    kept = [(name, text) for name, text in request.form.items(True) if name not in fields]
    request.form = ImmutableMultiDict(kept)
