"""Lists of stored things: as a page, as JSON and as CSV."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeVar

from flask import Response, render_template, request
from flask.typing import ResponseReturnValue
from pydantic_core import to_json

from demur.accounts.caller import Caller
from demur.catalogue.requests import Paging
from demur.store.views import OwnedView, Page
from demur_web.guard import caller
from demur_web.openapi import Api
from demur_web.responses import csv_download

Item = TypeVar("Item", bound=OwnedView)
Query = TypeVar("Query", bound=Paging)


def list_page(
    things: str,
    view: type[Item],
    fetch: Callable[[Caller, Query], Page[Item]],
    listing: Query,
    **context: object,
) -> ResponseReturnValue:
    """`<things>/index.html` with one page of a list or, for `?format=csv`, all of the list."""
    if request.args.get("format") == "csv":
        return export(things, view, fetch, listing)
    return render_template(f"{things}/index.html", page=fetch(caller(), listing), **context)


def export(
    things: str, view: type[Item], fetch: Callable[[Caller, Query], Page[Item]], listing: Query
) -> Response:
    """The whole filtered result, in its order, whichever page was asked for."""
    reader = caller()

    def page(number: int) -> Page[Item]:
        return fetch(reader, listing.model_copy(update={"page": number, "per_page": 1000}))

    def rows(first: Page[Item]) -> Iterator[list[object]]:
        seen: set[int] = set()  # A row added meanwhile pushes another onto the next page.
        for number in count(1):
            found = first if number == 1 else page(number)
            for item in found.items:
                if item.id not in seen:
                    seen.add(item.id)
                    values = item.model_dump(mode="json")
                    yield [_cell(values[name]) for name in view.model_fields]
            if number >= found.pages:
                return

    # The first page is fetched now, so that a refusal comes before the download starts.
    return csv_download(things, list(view.model_fields), rows(page(1)))


def _cell(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str | int) for item in value):
        return ", ".join(map(str, value))
    return to_json(value).decode() if isinstance(value, list | dict) else value


def add_list(
    blueprint: Api,
    things: str,
    filters: type[Query],
    view: type[Item],
    fetch: Callable[[Caller, Query], Page[Item]],
) -> None:
    @blueprint.get(f"/{things}", endpoint=f"list_{things}")
    def list_things(listing: filters) -> Page[view]:  # type: ignore[valid-type]
        """One page of the list, newest first unless another order is asked for."""
        return fetch(caller(), listing)

    @blueprint.get(f"/{things}.csv", endpoint=f"export_{things}")
    def export_things(listing: filters) -> Response:  # type: ignore[valid-type]
        """The whole filtered list, whichever page is asked for."""
        return export(things, view, fetch, listing)
