"""The two routes of a list: a page of it as JSON, and all of it as CSV."""

from collections.abc import Callable
from mimetypes import guess_type
from typing import Any

from apiflask import APIBlueprint
from flask import Response

from demur.services.caller import Caller
from demur.services.views import Page
from demur_web.catalogue import Item, Query, export
from demur_web.guard import caller


def add_list(
    blueprint: APIBlueprint,
    things: str,
    filters: type[Query],
    view: type[Item],
    fetch: Callable[[Caller, Query], Page[Item]],
) -> None:
    @blueprint.get(f"/{things}", endpoint=f"list_{things}")
    @blueprint.input(filters, location="query", arg_name="listing")
    @blueprint.output(Page[view])  # type: ignore[valid-type]
    def list_things(listing: Query) -> Page[Item]:
        """One page of the list, newest first unless another order is asked for."""
        return fetch(caller(), listing)

    @blueprint.get(f"/{things}.csv", endpoint=f"export_{things}")
    @blueprint.input(filters, location="query", arg_name="listing")
    @blueprint.doc(responses=file_response(f"{things}.csv"))
    def export_things(listing: Query) -> Response:
        """The whole filtered list, whichever page is asked for."""
        return export(things, view, fetch, listing)


def file_response(name: str) -> Any:
    """The OpenAPI description of a file with this name."""
    kind = guess_type(name)[0] if name.endswith((".csv", ".json")) else "application/octet-stream"
    return {200: {"description": "The file.", "content": {kind: {}}}}
