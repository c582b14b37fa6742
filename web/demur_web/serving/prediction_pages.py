from base64 import b64encode
from urllib.parse import unquote

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.errors import InputError
from demur.files.export import csv_lines
from demur.files.spec import ReadingSpec
from demur.serving import cases, deployments, labels, predictions
from demur.serving.labels import Receipt
from demur.serving.live import live_model
from demur.serving.predictions import ANSWER_COLUMNS
from demur.serving.requests import CaseFileSpec, CaseListing, CaseSpec, LabelsSpec
from demur.serving.tables import PredictionRow
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller
from demur_web.marks import shows, takes_file
from demur_web.serving.exports import predictions_csv

blueprint = Blueprint("predictions", __name__)


@blueprint.get("/deployments/<int:deployment_id>/predictions")
def index(deployment_id: int) -> ResponseReturnValue:
    page = None
    with showing_refusal():
        listing = from_query(CaseListing)
        if listing.id:
            listing = from_query(
                CaseListing, id=cases.id_as_sent(caller(), deployment_id, listing.id)
            )
        if request.args.get("format") == "csv":
            return predictions_csv(deployment_id, listing)
        page = cases.list_predictions(caller(), deployment_id, listing)
    return _tab("predictions", deployment_id, page=page, model=live_model(caller(), deployment_id))


@blueprint.route("/deployments/<int:deployment_id>/labels", methods=["GET", "POST"])
@takes_file
def unlabelled(deployment_id: int) -> ResponseReturnValue:
    if request.method == "POST":
        with showing_refusal():
            _say(_label(deployment_id))
            return redirect(request.script_root + request.full_path)
    listing = from_query(CaseListing, unlabelled=True)
    page = cases.list_predictions(caller(), deployment_id, listing)
    return _tab("labels", deployment_id, page=page, model=live_model(caller(), deployment_id))


@blueprint.route("/deployments/<int:deployment_id>/predict", methods=["GET", "POST"])
@takes_file
def new(deployment_id: int) -> ResponseReturnValue:
    model = live_model(caller(), deployment_id)
    if request.method == "POST":
        with showing_refusal():
            if "file" in request.files:
                return _answer_file(deployment_id)
            inputs = {c.name: request.form.get(f"input-{c.name}") for c in model.inputs}
            if not any(text and text.strip() for text in inputs.values()):
                raise InputError("No value was typed, so no case was logged.")
            spec = CaseSpec.parse({"id": request.form.get("case", "").strip(), "inputs": inputs})
            answer = predictions.predict(caller(), deployment_id, spec)
            return redirect(url_for(".show", prediction_id=answer.prediction_id))
    share = 1 / len(model.classes)
    stand_ins = {"categorical": "text", "numeric": 0, "probability": share}
    example = {column.name: stand_ins.get(column.kind, model.classes[0]) for column in model.inputs}
    return _tab("predict", deployment_id, model=model, example=example, file_spec=CaseFileSpec)


@blueprint.route("/predictions/<int:prediction_id>", methods=["GET", "POST"])
@shows(PredictionRow)
def show(prediction_id: int) -> ResponseReturnValue:
    def stored() -> Values:
        return {"label": cases.get_prediction(caller(), prediction_id).label}

    case = cases.get_prediction(caller(), prediction_id)
    if request.method == "POST":
        with showing_refusal(), unless_changed(stored):
            typed = {case.id: request.form.get("label", "")}
            _say(_label_typed(case.deployment_id, typed, correct=True))
            return redirect(url_for(".show", prediction_id=prediction_id))
    model = live_model(caller(), case.deployment_id)
    return _tab("prediction", case.deployment_id, case=case, model=model)


def _tab(name: str, deployment_id: int, **context: object) -> str:
    deployment = deployments.get_deployment(caller(), deployment_id)
    return render_template(
        f"deployments/{name}.html", deployment=deployment, reading_spec=ReadingSpec, **context
    )


def _answer_file(deployment_id: int) -> str:
    """Answer a file with a page, since a download could show no warning and clear no refusal."""
    spec, reading = from_form(CaseFileSpec), from_form(ReadingSpec)
    result = predictions.predict_table(
        caller(), deployment_id, _file(), spec, reading, one_request=True
    )
    lines = csv_lines(ANSWER_COLUMNS, (answer.cells() for answer in result.answers))
    content = b64encode("".join(lines).encode()).decode()
    return _tab("answers", deployment_id, result=result, file=f"data:text/csv;base64,{content}")


def _label(deployment_id: int) -> Receipt:
    if "file" in request.files:
        return labels.label_table(caller(), deployment_id, _file(), from_form(ReadingSpec))
    # Ids are quoted in the fields' names, since a browser would change a line break in one.
    typed = {name: text for name, text in request.form.items() if name.startswith("label-")}
    by_id = {unquote(name.removeprefix("label-")): text for name, text in typed.items()}
    return _label_typed(deployment_id, by_id, correct=False)


def _label_typed(deployment_id: int, typed: dict[str, str], *, correct: bool) -> Receipt:
    given = [{"id": case_id, "label": text} for case_id, text in typed.items() if text.strip()]
    if not given:
        raise InputError("No label was typed.")
    pairs = LabelsSpec.parse({"labels": given}).pairs()
    return labels.label(caller(), deployment_id, pairs, correct=correct)


def _file() -> bytes:
    if not request.files["file"].filename:
        raise InputError("Choose a file.")
    return request.files["file"].stream.read()


def _say(receipt: Receipt) -> None:
    flash(" ".join(receipt.sentences()))
