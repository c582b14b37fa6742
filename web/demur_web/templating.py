"""The filters and functions that templates use."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from urllib.parse import urlencode

from flask import Flask, request
from jinja2 import StrictUndefined
from jinja2.runtime import Macro
from markupsafe import Markup

from demur.method.gaps import SMALL_GROUP
from demur.method.utilities import OUTCOMES
from demur.runs.experiments import OFFERED_PROFILES
from demur.specs.fields import spec_fields
from demur.values import as_text
from demur.wording import amount
from demur_web.guard import may_open

_SHARED_MACROS = ("catalogue", "forms", "lists", "parts")
"""Every template can call the macros of these files without importing them."""

_UNDEFINED = Markup('<span class="muted">undefined</span>')


def install(app: Flask) -> None:
    marked = ((vars(view).get("navigation"), name) for name, view in app.view_functions.items())
    links = sorted((*mark, endpoint) for mark, endpoint in marked if mark)
    environment = app.jinja_env
    environment.undefined = StrictUndefined
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(
        figure=figure,
        gain=gain,
        percent=percent,
        count=count,
        when=when,
        duration=duration,
        readable=readable,
        cell=as_text,
        amount=amount,
    )
    environment.globals.update(
        navigation={title: endpoint for _, title, endpoint in links},
        may_open=may_open,
        most_profiles=OFFERED_PROFILES,
        outcomes=OUTCOMES,
        small_group=SMALL_GROUP,
        spec_fields=spec_fields,
        url_with=url_with,
    )
    for name in _SHARED_MACROS:
        exported = vars(environment.get_template(f"macros/{name}.html").module)
        environment.globals.update({k: v for k, v in exported.items() if isinstance(v, Macro)})


def figure(value: float | None, sign: str = "") -> Markup:
    """Three decimals, or more where those would hide a small value; in full on hovering."""
    if value is None:
        return _UNDEFINED
    decimals = min(max(3, 1 - math.floor(math.log10(abs(value)))), 6) if value else 3
    text = f"{value:{sign if value else ''}z,.{decimals}f}".replace("-", "−")
    return Markup('<data value="{0}" title="{0}">{1}</data>').format(value, text)


def gain(value: float | None) -> Markup:
    return figure(value, "+")


def percent(share: float | None) -> Markup:
    return _UNDEFINED if share is None else Markup.escape(f"{share:z.1%}".replace("-", "−"))


def readable(values: Mapping[str, object] | Sequence[object]) -> list[str]:
    """A rule's details as texts, with real numbers cut to six significant digits."""

    def text(value: object) -> str:
        if isinstance(value, list):
            return " to ".join(map(text, value))
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    if isinstance(values, Mapping):
        return [f"{name}: {text(value)}" for name, value in values.items()]
    return list(map(text, values))


def count(number: int) -> str:
    return f"{number:,}"


def when(moment: datetime, seconds: bool = False) -> Markup:
    moment = moment.astimezone(UTC)
    text = moment.strftime("%Y-%m-%d %H:%M:%S UTC" if seconds else "%Y-%m-%d %H:%M UTC")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(moment.isoformat(), text)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def url_with(**changes: object) -> str:
    """This page's address with some query values changed; None removes one."""
    query = request.args.to_dict(flat=False) | changes
    kept = {name: value for name, value in query.items() if value is not None}
    return f"{request.script_root}{request.path}?{urlencode(kept, doseq=True)}".removesuffix("?")
