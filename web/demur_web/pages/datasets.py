"""Datasets: their list, their pages, and the form that uploads one."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.errors import InputError
from demur.experiment.study.spec import MAX_ROWS
from demur.services import datasets, runs, uploads
from demur.services.datasets import DatasetSummary
from demur.specs.listings import DatasetListing, RunListing
from demur_web.catalogue import list_page
from demur_web.errors import showing_refusal
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.repeats import repeatable

blueprint = Blueprint("datasets", __name__, url_prefix="/datasets")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return list_page("datasets", DatasetSummary, datasets.list_datasets, from_query(DatasetListing))


@blueprint.route("/new", methods=["GET", "POST"])
@repeatable
def new() -> ResponseReturnValue:
    caller().require_writer()
    if request.method == "POST":
        with showing_refusal():
            if not (file := request.files.get("file")):
                raise InputError("Choose a file to upload.")
            upload = uploads.stage(caller(), file.stream, file.filename or "")
            return redirect(url_for("uploads.show", upload_id=upload.id))
    return render_template("datasets/new.html")


@blueprint.get("/<int:dataset_id>")
def show(dataset_id: int) -> str:
    dataset = datasets.get_dataset(caller(), dataset_id)
    latest = runs.list_runs(caller(), RunListing(dataset_id=dataset_id, per_page=5))
    return render_template("datasets/show.html", dataset=dataset, runs=latest, study_rows=MAX_ROWS)


@blueprint.post("/<int:dataset_id>/clone")
@repeatable
def clone(dataset_id: int) -> ResponseReturnValue:
    upload = uploads.clone_dataset(caller(), dataset_id)
    return redirect(url_for("uploads.show", upload_id=upload.id))
