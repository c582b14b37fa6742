"""Costs in money as a form holds them, on a profile's page or on an experiment's."""

import json

from flask import request

from demur.profiles.requests import MoneySpec
from demur_web.forms import from_form

_WRONG = "wrong "
_COSTS = ("review", "mistake")


def wrong_field(*classes: str) -> str:
    """A field's name holds its answer and any actual class, so that it survives their list."""
    return _WRONG + json.dumps(classes)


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
    return any(
        text.strip()
        for name, text in request.form.items()
        if name in _COSTS or name.startswith(_WRONG)
    )


def typed_money() -> MoneySpec:
    """The costs of the classes that the form showed."""
    return from_form(MoneySpec, wrong=typed_wrong(request.form.getlist("shown")))
