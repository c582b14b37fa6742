"""Files that the pages and the API both serve, at the same paths."""

from collections.abc import Callable

from flask import Blueprint

from demur_web.marks import View
from demur_web.openapi import api_blueprint, file_response

pages = Blueprint("downloads", __name__)
api = api_blueprint("downloads", __name__)


def served_at(rule: str) -> Callable[[View], View]:
    def add(view: View) -> View:
        pages.get(rule)(view)
        api.get(rule)(api.doc(responses=file_response(rule))(view))
        return view

    return add
