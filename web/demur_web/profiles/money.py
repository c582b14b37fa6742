"""Costs in money as a form holds them, on a profile's page or on an experiment's."""

import json

from flask import request

from demur.profiles.requests import MoneySpec
from demur.specs.fields import spec_fields
from demur_web.forms import from_form, was_typed

_WRONG = "wrong "


def wrong_field(*classes: str) -> str:
    """A field's name holds its answer and any actual class, so that it survives their list."""
    return _WRONG + json.dumps(classes)


def empty_wrong_fields() -> list[str]:
    return [name for name, text in request.form.items() if name.startswith(_WRONG) and not text]


def typed_wrong(classes: list[str]) -> dict[str, object]:
    wrong: dict[str, object] = {}
    for answer in classes:
        cost = request.form.get(wrong_field(answer), "").strip()
        pairs = {a: request.form.get(wrong_field(answer, a), "").strip() for a in classes}
        if any(pairs.values()):
            wrong[answer] = {
                a: text or cost for a, text in pairs.items() if (text or cost) and a != answer
            }
        elif cost:
            wrong[answer] = cost
    return wrong


def money_was_typed() -> bool:
    """Whether any field was changed. A currency with no costs is then refused, and not dropped."""
    defaults = {f.name: f.default for f in spec_fields(MoneySpec)}
    typed = (name for name, text in request.form.items() if text.strip())
    return any(
        name.startswith(_WRONG) or (name in defaults and not was_typed(name, defaults[name]))
        for name in typed
    )


def typed_money() -> MoneySpec:
    """The costs of the classes that the form showed."""
    return from_form(MoneySpec, wrong=typed_wrong(request.form.getlist("shown")))
