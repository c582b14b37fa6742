"""The preview of an upload, where its owner corrects how it is read and then stores it."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from demur.services import uploads
from demur.specs.reading import ReadingSpec
from demur.specs.uploads import Confirmation
from demur_web.errors import showing_refusal
from demur_web.forms import typed_values
from demur_web.guard import caller

blueprint = Blueprint("uploads", __name__, url_prefix="/uploads")

# The kinds that a column can be given, by the reading option that gives each.
_KINDS = {
    "numeric": "numeric",
    "categorical": "categorical",
    "identifier": "identifier",
    "ignore": "ignored",
}


@blueprint.route("/<upload_id>", methods=["GET", "POST"])
def show(upload_id: str) -> ResponseReturnValue:
    reading = None
    if request.method == "POST":
        with showing_refusal():
            reading = _typed_reading()
            if "store" in request.form:
                name = request.form.get("name", "").strip() or None
                asked = {"upload_id": upload_id, "name": name, "reading": reading}
                stored = uploads.confirm(caller(), Confirmation.parse(asked))
                flash(f"Stored as {stored.name}, version {stored.version}.")
                return redirect(url_for("experiments.new", dataset_id=stored.id))
    upload = uploads.preview(caller(), upload_id, reading)
    given = [f"{option}:{name}" for option in _KINDS for name in getattr(upload.reading, option)]
    return render_template(
        "datasets/preview.html",
        upload=upload,
        options=ReadingSpec,
        kinds=_KINDS,
        given=set(request.form.getlist("kind") if request.form else given) - {""},
    )


@blueprint.post("/<upload_id>/discard")
def discard(upload_id: str) -> ResponseReturnValue:
    uploads.discard(caller(), upload_id)
    flash("The file was discarded, and nothing was stored.")
    return redirect(url_for("datasets.new"))


def _typed_reading() -> ReadingSpec:
    """Each column's control sends "option:name", or nothing to leave its kind to the reader."""
    # A browser sends a line break in a column's name as two characters.
    form = MultiDict((key, text.replace("\r\n", "\n")) for key, text in request.form.items(True))
    values = typed_values(ReadingSpec, form)
    chosen = [text.partition(":") for text in form.getlist("kind")]
    for option in _KINDS:
        names = [name for kind, _, name in chosen if kind == option]
        values[option] = [name for name in names if name != values.get("label")]
    return ReadingSpec.parse(values)
