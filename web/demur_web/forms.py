"""Reading a spec's values from a form or a query string."""

from typing import TypeVar

from flask import request
from werkzeug.datastructures import MultiDict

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
