"""Decorators that mark a route for the shared code: access, body limits and navigation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from flask import current_app

from demur.store.rows import Row

View = TypeVar("View", bound=Callable[..., Any])


def _mark(**marks: object) -> Callable[[View], View]:
    def add(view: View) -> View:
        vars(view).update(marks)
        return view

    return add


public = _mark(public=True)
"""Anyone may call this route."""

auditors_too = _mark(auditors_too=True)
"""An auditor may post to this route, which changes nothing that teams have stored."""

reviewers_too = _mark(reviewers_too=True)
"""A reviewer may call this route. Every route that is neither this nor public is closed to them."""

repeatable = _mark(repeatable=True)
"""This route's forms are carried out each time, since a second time adds nothing to the record."""

confirms_caller = _mark(confirms_caller=True)
"""This route's service may be given a presumed caller, since it checks the token itself."""

takes_file = _mark(takes_file=True)
"""The body may be as large as a file. Its reader counts the rows before it parses them."""


def limited_tokens_too(kind: Literal["predictions", "labels"]) -> Callable[[View], View]:
    """A token that is limited to this may call the route, for the `deployment` in its path.

    Every other route is closed to limited tokens.
    """
    return _mark(limited_tokens_too=kind)


def takes_batch(of: str) -> Callable[[View], View]:
    """The body may be a long JSON list of such things. The setting `max_<of>` limits it."""
    return _mark(batch_of=of)


def in_navigation(title: str, position: int) -> Callable[[View], View]:
    """Every page links to this one. The links are in the order of their positions."""
    return _mark(navigation=(position, title))


def shows(
    table: type[Row] | None = None, within: Sequence[type[Row]] = ()
) -> Callable[[View], View]:
    """The audit log links to this page for a row of the table, whose id is the page's argument.

    It also does so for rows that are shown `within` the page, if their events name that argument.
    """
    pages = {each.__tablename__: each is table for each in (table, *within) if each}
    return _mark(shows=pages)


def marks_of(endpoint: str | None) -> Mapping[str, Any]:
    return vars(current_app.view_functions[endpoint]) if endpoint else {}
