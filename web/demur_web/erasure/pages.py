"""Erasing in two steps, and the record of erasures."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.datasets.datasets import get_dataset
from demur.erasure import erasing, erasures
from demur.erasure.requests import ErasureListing, ErasureSpec
from demur.erasure.tables import ErasureRow
from demur.errors import InputError, NotFoundError
from demur.serving.cases import get_prediction
from demur.serving.deployments import get_deployment
from demur.wording import listed
from demur_web.errors import showing_refusal
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.marks import repeatable, shows

blueprint = Blueprint("erasures", __name__)


@blueprint.app_template_global()
def erasure_behind(model_id: int) -> int | None:
    return erasures.erasure_behind(caller(), model_id)


@blueprint.get("/erasures")
def index() -> str:
    listing = from_query(ErasureListing)
    page = erasures.list_erasures(caller(), listing)
    return render_template("erasures/index.html", page=page, listing=listing)


@blueprint.get("/erasures/<int:erasure_id>")
@shows(ErasureRow)
def show(erasure_id: int) -> str:
    return render_template("erasures/show.html", erasure=erasures.get_erasure(caller(), erasure_id))


# A kept copy of the preview would hold the ids, and a second erasure finds nothing left.
@blueprint.route("/deployments/<int:deployment_id>/erase", methods=["GET", "POST"])
@repeatable
def erase_cases(deployment_id: int) -> ResponseReturnValue:
    caller().require_administrator()
    deployment, ids = get_deployment(caller(), deployment_id), ""
    if prediction_id := request.args.get("prediction_id", type=int):
        case = get_prediction(caller(), prediction_id)
        ids = case.id if case.deployment_id == deployment_id and case.erased != "all" else ""
    return _erase({"deployment": deployment_id}, deployment=deployment, dataset=None, ids=ids)


@blueprint.route("/datasets/<int:dataset_id>/erase", methods=["GET", "POST"])
@repeatable
def erase_rows(dataset_id: int) -> ResponseReturnValue:
    caller().require_administrator()
    dataset = get_dataset(caller(), dataset_id)
    return _erase({"dataset_id": dataset_id}, deployment=None, dataset=dataset, ids="")


def _erase(named: dict[str, object], **context: object) -> ResponseReturnValue:
    preview = None
    if request.method == "POST":
        with showing_refusal():
            spec = _typed(named)
            try:
                if "confirmed" in request.form:
                    return _carry_out(spec)
                preview = erasures.preview_erasure(caller(), spec.target)
            except NotFoundError as error:
                raise InputError(str(error)) from None
    return render_template("erasures/new.html", preview=preview, **context)


def _typed(named: dict[str, object]) -> ErasureSpec:
    ids = [line for line in request.form.get("ids", "").splitlines() if line.strip()]
    rows, whole = request.form.get("rows", "").strip(), "true" in request.form.getlist("whole")
    if "dataset_id" in named and whole == bool(ids or rows):
        raise InputError(f"Name some rows, or tick the whole dataset{', but not both' * whole}.")
    typed = {"ids": ids or None, "rows": rows or None, "reason": request.form.get("reason", "")}
    return ErasureSpec.parse(named | typed, {"ids": "Ids", "rows": "Rows", "reason": "Reason"})


def _carry_out(spec: ErasureSpec) -> ResponseReturnValue:
    try:
        done = erasing.erase(caller(), spec)
    except NotFoundError:
        flash("Nothing was left to erase, so it had been done already.")
        return redirect(url_for(".index"))
    if done.unknown:
        flash(f"Nothing had the id {listed(done.unknown)}.", "warn")
    return redirect(url_for(".show", erasure_id=done.id))
