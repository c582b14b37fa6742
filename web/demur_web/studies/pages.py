from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.catalogue.requests import Listing
from demur.datasets import datasets
from demur.estimation.presets import PRESETS
from demur.experiment.study.selection import check_size
from demur.experiment.study.spec import MAX_ROWS, StudySpec
from demur.studies import studies
from demur.studies.requests import StudySubmission
from demur.studies.tables import CalibrationRow, StudyRow
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import in_navigation, shows
from demur_web.responses import chart
from demur_web.studies.charts import calibration_chart

blueprint = Blueprint("studies", __name__, url_prefix="/studies")


@blueprint.get("")
@in_navigation("Studies", 60)
def index() -> ResponseReturnValue:
    listing = from_query(Listing)
    return list_page(
        "studies", studies.StudySummary, studies.list_studies, listing, presets=PRESETS
    )


@blueprint.route("/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    """First the dataset; then the rest, filled in from the study `like` if one is given."""
    caller().require_writer()
    if (dataset_id := request.args.get("dataset_id", type=int)) is None:
        page = studies.list_small_datasets(caller(), from_query(Listing))
        return render_template("studies/choose.html", page=page, max_rows=MAX_ROWS)
    dataset = datasets.get_dataset(caller(), dataset_id)
    check_size(dataset.rows)
    if request.method == "POST":
        with showing_refusal():
            name, spec = request.form.get("name", "").strip() or None, from_form(StudySpec)
            submission = StudySubmission.parse(
                {"dataset_id": dataset_id, "name": name, "spec": spec}
            )
            return redirect(url_for(".show", study_id=studies.submit_study(caller(), submission)))
    like = request.args.get("like", type=int)
    source = studies.get_study(caller(), like) if like else None
    values = dict(source.spec, name=source.name) if source else dict(StudySpec())
    return render_template(
        "studies/new.html", dataset=dataset, values=values, presets=PRESETS, spec=StudySpec
    )


@blueprint.get("/<int:study_id>")
@shows(StudyRow, within=[CalibrationRow])
def show(study_id: int) -> str:
    study = studies.get_study(caller(), study_id)
    return render_template(
        "studies/show.html",
        study=study,
        plotted=study.report and study.result(request.args.get("estimator")),
        command=studies.repeat_command(caller(), study),
    )


@blueprint.get("/<int:study_id>/charts/<estimator>")
def calibration(study_id: int, estimator: str) -> Response:
    study = studies.get_study(caller(), study_id)
    return chart(calibration_chart, study.result(estimator), study.quantity)


@blueprint.post("/<int:study_id>/cancel")
def cancel(study_id: int) -> ResponseReturnValue:
    studies.cancel_study(caller(), study_id)
    return redirect(url_for(".show", study_id=study_id))
