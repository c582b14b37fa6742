"""Files that the pages and the API both serve, at the same paths."""

from collections.abc import Callable

from flask import Blueprint

from demur_web.marks import View
from demur_web.openapi import Api

pages = Blueprint("downloads", __name__)
api = Api("downloads")


def served_at(rule: str) -> Callable[[View], View]:
    def add(view: View) -> View:
        pages.get(rule)(view)
        api.get(rule)(view)
        return view

    return add
