"""The preview of an upload, where its owner corrects how it is read and then stores it."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from demur.datasets import uploads
from demur.datasets.requests import Confirmation
from demur.datasets.uploads import AlreadyStoredError, UploadView
from demur.files.spec import ReadingSpec
from demur.values import tidy
from demur_web.errors import showing_refusal
from demur_web.forms import forget, typed_values
from demur_web.guard import caller

blueprint = Blueprint("uploads", __name__, url_prefix="/uploads")

Choice = tuple[str, str]
"""A reading option, and the column that it is given."""

# The kinds that a column can be given, by the reading option that gives each.
_KINDS = {
    "numeric": "numeric",
    "categorical": "categorical",
    "score": "probability",
    "predicted": "predicted",
    "identifier": "identifier",
    "ignore": "ignored",
}


@blueprint.route("/<upload_id>", methods=["GET", "POST"])
def show(upload_id: str) -> ResponseReturnValue:
    """Show the preview. Choices for columns that a wrong separator hides are kept for later."""
    reading, chosen, waiting = None, _choices("kind"), _choices("waiting")
    if label := _typed_form().get("label", "").strip():
        chosen.append(("label", label))
        waiting = [choice for choice in waiting if choice[0] != "label"]
    if request.method == "POST":
        with showing_refusal():
            if waiting:
                found = uploads.preview(caller(), upload_id, _typed_reading([]))
                back, waiting = _present_and_absent(waiting, found)
                chosen += back
                if "label" in dict(back):
                    forget(["label"])
            reading = _typed_reading(chosen)
            if "store" in request.form:
                name = request.form.get("name", "").strip() or None
                asked = {"upload_id": upload_id, "name": name, "reading": reading}
                stored = uploads.confirm(caller(), Confirmation.parse(asked))
                flash(f"Stored as {stored.name}, version {stored.version}.")
                form = (
                    "new_sweep.form" if request.args.get("then") == "sweep" else "experiments.new"
                )
                return redirect(url_for(form, dataset_id=stored.id))
    upload = uploads.preview(caller(), upload_id, reading)
    if not request.form:
        chosen = [(option, name) for option in _KINDS for name in getattr(upload.reading, option)]
    elif reading and upload.preview and upload.problem:
        chosen, absent = _present_and_absent(chosen, upload)
        if absent:
            waiting += absent
            upload = uploads.preview(caller(), upload_id, _typed_reading(chosen))
    return render_template(
        "datasets/preview.html",
        upload=upload,
        options=ReadingSpec,
        kinds=_KINDS,
        given=[f"{option}:{name}" for option, name in chosen if option in _KINDS],
        waiting=waiting,
    )


@blueprint.post("/<upload_id>/discard")
def discard(upload_id: str) -> ResponseReturnValue:
    uploads.discard(caller(), upload_id)
    flash("The file was discarded, and nothing was stored.")
    return redirect(url_for("datasets.new"))


@blueprint.errorhandler(AlreadyStoredError)
def _already_stored(error: AlreadyStoredError) -> ResponseReturnValue:
    """Back, or a second tab, comes to the preview of an upload that has been stored."""
    flash(str(error), "warn")
    return redirect(url_for("datasets.show", dataset_id=error.dataset_id))


def _typed_form() -> MultiDict[str, str]:
    """A browser sends a line break in a column's name as two characters."""
    return MultiDict((key, text.replace("\r\n", "\n")) for key, text in request.form.items(True))


def _choices(field: str) -> list[Choice]:
    """Each column's control sends "option:name", or nothing to leave its kind to the reader."""
    return [text.partition(":")[::2] for text in _typed_form().getlist(field) if text]


def _present_and_absent(
    choices: list[Choice], upload: UploadView
) -> tuple[list[Choice], list[Choice]]:
    columns = [c.name.casefold() for c in upload.preview.columns] if upload.preview else []
    names = {*columns, *map(str, range(1, len(columns) + 1))}  # A position names a column too.
    absent = [(option, name) for option, name in choices if tidy(name).casefold() not in names]
    return [choice for choice in choices if choice not in absent], absent


def _typed_reading(choices: list[Choice]) -> ReadingSpec:
    label = dict(choices).get("label")
    values = typed_values(ReadingSpec, _typed_form()) | {"label": label}
    for option in _KINDS:
        values[option] = [name for kind, name in choices if kind == option and name != label]
    return ReadingSpec.parse(values)
