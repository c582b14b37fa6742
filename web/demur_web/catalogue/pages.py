from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from demur.catalogue import annotations
from demur.catalogue.requests import Annotation
from demur.store.rows import Catalogued, tables_of
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.guard import caller
from demur_web.marks import auditors_too
from demur_web.responses import back_to

blueprint = Blueprint("catalogue", __name__)

_TABLES = tables_of(Catalogued)


@blueprint.post(f"/<any({','.join(_TABLES)}):things>/<int:row_id>/annotation")
@auditors_too
def annotate(things: str, row_id: int) -> ResponseReturnValue:
    change: dict[str, object] = {name: request.form.get(name) for name in Annotation.model_fields}
    if "tags" in request.form:
        change["tags"] = [tag for tag in request.form["tags"].split(",") if tag.strip()]

    def stored() -> Values:
        return annotations.get_annotation(caller(), _TABLES[things], row_id).model_dump(
            include={"tags", "notes"}
        )

    with showing_refusal(), unless_changed(stored, Annotation):
        annotation = Annotation.parse(change, {"tags": "Tags", "notes": "Notes"})
        annotations.annotate(caller(), _TABLES[things], row_id, annotation)
        flash({None: "Saved.", True: "Archived.", False: "Restored."}[annotation.archived])
        return back_to(request.form.get("back", ""))
    return render_template("annotation.html", things=things, row_id=row_id, stored=stored())
