"""Tagging, annotating and archiving any stored thing."""

from demur.services import catalogue
from demur.specs.catalogue import Annotation
from demur.store.tables.base import Catalogued
from demur_web.api.base import api_blueprint
from demur_web.catalogue import TABLES
from demur_web.guard import auditors_too, caller

blueprint = api_blueprint("catalogue", __name__)


def _add_route(things: str, table: type[Catalogued]) -> None:
    @blueprint.patch(f"/{things}/<int:row_id>/annotation", endpoint=f"annotate_{things}")
    @auditors_too
    @blueprint.input(Annotation, arg_name="change")
    @blueprint.output({}, 204)
    def annotate(row_id: int, change: Annotation) -> str:
        """Change its tags or notes, archive it, or restore it. What is not given stays."""
        catalogue.annotate(caller(), table, row_id, change)
        return ""


for _things, _table in TABLES.items():
    _add_route(_things, _table)
