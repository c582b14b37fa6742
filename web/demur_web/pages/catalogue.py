"""Tagging, annotating and archiving any stored thing."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from demur.services import catalogue
from demur.specs.catalogue import Annotation
from demur_web.catalogue import TABLES
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.guard import auditors_too, caller
from demur_web.responses import back_to

blueprint = Blueprint("catalogue", __name__)


@blueprint.post(f"/<any({','.join(TABLES)}):things>/<int:row_id>/annotation")
@auditors_too
def annotate(things: str, row_id: int) -> ResponseReturnValue:
    change: dict[str, object] = {name: request.form.get(name) for name in Annotation.model_fields}
    if "tags" in request.form:
        change["tags"] = [tag for tag in request.form["tags"].split(",") if tag.strip()]

    def stored() -> Values:
        return catalogue.get_annotation(caller(), TABLES[things], row_id).model_dump(
            include={"tags", "notes"}
        )

    with showing_refusal(), unless_changed(stored, Annotation):
        annotation = Annotation.parse(change, {"tags": "Tags", "notes": "Notes"})
        catalogue.annotate(caller(), TABLES[things], row_id, annotation)
        flash({None: "Saved.", True: "Archived.", False: "Restored."}[annotation.archived])
        return back_to(request.form.get("back", ""))
    return render_template("annotation.html", things=things, row_id=row_id, stored=stored())
