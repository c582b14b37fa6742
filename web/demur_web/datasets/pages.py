from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.datasets import datasets, uploads
from demur.datasets.datasets import DatasetSummary
from demur.datasets.requests import DatasetListing
from demur.datasets.tables import DatasetRow
from demur.errors import InputError
from demur.experiment.study.spec import MAX_ROWS
from demur.runs import runs
from demur.runs.requests import RunListing
from demur_web.errors import showing_refusal
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import in_navigation, repeatable, shows, takes_file

blueprint = Blueprint("datasets", __name__, url_prefix="/datasets")


@blueprint.get("")
@in_navigation("Datasets", 40)
def index() -> ResponseReturnValue:
    return list_page("datasets", DatasetSummary, datasets.list_datasets, from_query(DatasetListing))


@blueprint.route("/new", methods=["GET", "POST"])
@repeatable
@takes_file
def new() -> ResponseReturnValue:
    caller().require_writer()
    if request.method == "POST":
        with showing_refusal():
            if not (file := request.files.get("file")):
                raise InputError("Choose a file to upload.")
            upload = uploads.stage(caller(), file.stream, file.filename or "")
            return redirect(
                url_for("uploads.show", upload_id=upload.id, then=request.args.get("then"))
            )
    return render_template("datasets/new.html")


@blueprint.get("/<int:dataset_id>")
@shows(DatasetRow)
def show(dataset_id: int) -> str:
    dataset = datasets.get_dataset(caller(), dataset_id)
    latest = runs.list_runs(caller(), RunListing(dataset_id=dataset_id, per_page=5))
    return render_template("datasets/show.html", dataset=dataset, runs=latest, study_rows=MAX_ROWS)


@blueprint.post("/<int:dataset_id>/clone")
@repeatable
def clone(dataset_id: int) -> ResponseReturnValue:
    upload = uploads.clone_dataset(caller(), dataset_id)
    return redirect(url_for("uploads.show", upload_id=upload.id))
