from demur.catalogue import annotations
from demur.catalogue.requests import Annotation
from demur.store.rows import Catalogued, tables_of
from demur_web.guard import caller
from demur_web.marks import auditors_too
from demur_web.openapi import Api

blueprint = Api("catalogue")


def _add_route(things: str, table: type[Catalogued]) -> None:
    @blueprint.patch(f"/{things}/<int:row_id>/annotation", endpoint=f"annotate_{things}")
    @auditors_too
    def annotate(row_id: int, change: Annotation) -> str:
        """Change an item's tags or notes, archive it, or restore it. Fields left out are kept."""
        annotations.annotate(caller(), table, row_id, change)
        return ""


for _things, _table in tables_of(Catalogued).items():
    _add_route(_things, _table)
