"""A form that edits something never undoes a change that its sender has not seen.

The form carries the values that it was filled in from, through the `editing` macro. Its route
saves inside `unless_changed`, which compares them with what is stored by then.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from flask import Flask, g, request
from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from werkzeug.exceptions import BadRequest

from demur.accounts.sent_forms import one_at_a_time
from demur.errors import ConflictError
from demur.specs.base import Spec
from demur.specs.fields import spec_fields
from demur_web.forms import forget, was_typed
from demur_web.guard import database

Values = Mapping[str, object]
"""What a form edits, by the names of its fields."""

SEEN = "seen"
_VALUES = TypeAdapter(dict[str, JsonValue])


class Difference(NamedTuple):
    title: str
    seen: str
    stored: str


def install(app: Flask) -> None:
    app.jinja_env.globals["seen_values"] = _seen_values


@contextmanager
def unless_changed(
    stored: Callable[[], Values],
    spec: type[Spec] | None = None,
    *,
    names: Mapping[int, str] | None = None,
    subject: str | None = None,
) -> Iterator[None]:
    """Run the block, unless the `stored` values have changed since the form was shown.

    Use it inside `showing_refusal`. The page then lists the differences under the titles of the
    `spec`, with `names` in place of the ids in a list. The fields that the sender changed keep what
    was typed, and the others show what is stored. Forms take turns by their address, or by their
    `subject` if several addresses edit one thing.
    """
    with one_at_a_time(database(), subject or request.path):
        if (seen := _sent()) is not None:
            now = to_jsonable_python(stored())
            changed = [name for name, value in now.items() if value != seen.get(name)]
            if not all(was_typed(name, now[name]) for name in changed):
                titles = {field.name: field.title for field in spec_fields(spec)} if spec else {}
                g.stored_values = now
                g.differences = [
                    Difference(
                        titles.get(name, name.capitalize()),
                        _shown(seen.get(name), names or {}),
                        _shown(now[name], names or {}),
                    )
                    for name in changed
                ]
                forget([name for name in changed if was_typed(name, seen.get(name))])
                raise ConflictError(
                    "This has changed since the version that you were editing, so nothing was "
                    "saved. What you typed is still in the form. Check it, and save again."
                )
        yield


def _seen_values(values: Values) -> str:
    """What the sender knows to be stored. A form that comes back for another reason keeps it."""
    for known in (g.get("stored_values"), _sent()):
        if known is not None and known.keys() == values.keys():
            return json.dumps(known)
    return json.dumps(to_jsonable_python(values))


def _sent() -> dict[str, JsonValue] | None:
    try:
        return _VALUES.validate_json(request.form[SEEN]) if SEEN in request.form else None
    except ValidationError:
        raise BadRequest("This form is damaged. Open it afresh, and send it again.") from None


def _shown(value: JsonValue, names: Mapping[int, str]) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(names.get(v, str(v)) if isinstance(v, int) else str(v) for v in value)
    return "" if value is None else str(value)
