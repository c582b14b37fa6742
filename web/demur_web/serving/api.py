"""Deployments, their predictions and their labels. A path names a deployment, or gives its id."""

from apiflask.fields import UploadFile
from flask import Response
from pydantic import BaseModel

from demur.catalogue.requests import Listing
from demur.files.spec import ReadingSpec
from demur.serving import cases, deployments, figures, labels, predictions
from demur.serving.cases import PredictionRecord, Predictions
from demur.serving.deployments import DeploymentItem, DeploymentView, Reference
from demur.serving.figures import Series, Status
from demur.serving.labels import Receipt
from demur.serving.predictions import Answer, Answers
from demur.serving.requests import (
    CaseListing,
    CaseSpec,
    CasesSpec,
    DeploymentSpec,
    LabelsSpec,
    PostedCasesSpec,
)
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import takes_batch, takes_file
from demur_web.openapi import api_blueprint, file_response
from demur_web.serving.exports import predictions_csv

blueprint = api_blueprint("deployments", __name__)

add_list(blueprint, "deployments", Listing, DeploymentItem, deployments.list_deployments)


class TableFile(BaseModel):
    file: UploadFile


def reference(deployment: str) -> Reference:
    """No deployment's name is a bare number, so digits are an id."""
    return int(deployment) if deployment.isdecimal() and len(deployment) < 19 else deployment


@blueprint.post("/deployments")
@blueprint.input(DeploymentSpec, arg_name="spec")
@blueprint.output(DeploymentView, status_code=201)
def deploy(spec: DeploymentSpec) -> DeploymentView:
    """Serve a model under a name. If the name is in use, the model becomes its next version."""
    return deployments.deploy(caller(), spec)


@blueprint.get("/deployments/<deployment>")
@blueprint.output(DeploymentView)
def get_deployment(deployment: str) -> DeploymentView:
    """A deployment, by name or id, with the history of its versions."""
    return deployments.get_deployment(caller(), reference(deployment))


@blueprint.get("/deployments/<deployment>/status")
@blueprint.output(Status)
def get_status(deployment: str) -> Status:
    """Realised delivered utility, net gain and label coverage, in all and by version."""
    return figures.get_status(caller(), reference(deployment))


@blueprint.get("/deployments/<deployment>/series")
@blueprint.output(Series)
def get_series(deployment: str) -> Series:
    """The same figures over time."""
    return figures.get_series(caller(), reference(deployment))


@blueprint.post("/deployments/<deployment>/predict")
@blueprint.input(CaseSpec, arg_name="spec")
@blueprint.output(Answer)
def predict(deployment: str, spec: CaseSpec) -> Answer:
    """Answer one case.

    The prediction is logged before it is answered. The same id with the same inputs gets the
    stored answer, so a request can safely be sent again; with other inputs it gets status 409.
    """
    return predictions.predict(caller(), reference(deployment), spec)


@blueprint.post("/deployments/<deployment>/predictions")
@blueprint.input(CasesSpec, arg_name="spec")
@blueprint.output(Answers)
@takes_batch("cases")
def predict_many(deployment: str, spec: CasesSpec) -> Answers:
    """Answer a batch of cases: all of them, or none."""
    return Answers(answers=predictions.predict_many(caller(), reference(deployment), spec.cases))


@blueprint.post("/deployments/<deployment>/predictions/file")
@blueprint.input(TableFile, location="files", arg_name="sent")
@blueprint.input(PostedCasesSpec, location="query", arg_name="spec")
@blueprint.output(Answers)
@takes_file
def predict_file(deployment: str, sent: TableFile, spec: PostedCasesSpec) -> Answers:
    """Answer each row of a file, in any format that a dataset may have."""
    content, reading = sent.file.read(), ReadingSpec(scale=spec.scale)
    return predictions.predict_table(
        caller(), reference(deployment), content, spec, reading, one_request=True
    )


@blueprint.get("/deployments/<deployment>/predictions.csv")
@blueprint.input(CaseListing, location="query", arg_name="listing")
@blueprint.doc(responses=file_response("predictions.csv"))
def export(deployment: str, listing: CaseListing) -> Response:
    """The whole filtered list of predictions. With its labels filled in, it is a file of labels."""
    return predictions_csv(reference(deployment), listing)


@blueprint.get("/deployments/<deployment>/predictions")
@blueprint.input(CaseListing, location="query", arg_name="listing")
@blueprint.output(Predictions)
def list_predictions(deployment: str, listing: CaseListing) -> Predictions:
    """Logged predictions with their labels, newest first."""
    return cases.list_predictions(caller(), reference(deployment), listing)


@blueprint.get("/predictions/<int:prediction_id>")
@blueprint.output(PredictionRecord)
def get_prediction(prediction_id: int) -> PredictionRecord:
    """One prediction, with its inputs and the history of its label."""
    return cases.get_prediction(caller(), prediction_id)


@blueprint.post("/deployments/<deployment>/labels")
@blueprint.input(LabelsSpec, arg_name="spec")
@blueprint.output(Receipt)
@takes_batch("labels")
def label(deployment: str, spec: LabelsSpec) -> Receipt:
    """Give the true labels of cases. A worker then brings the figures up to date."""
    return labels.label(caller(), reference(deployment), spec.pairs())


@blueprint.post("/deployments/<deployment>/labels/file")
@blueprint.input(TableFile, location="files", arg_name="sent")
@blueprint.output(Receipt)
@takes_file
def label_file(deployment: str, sent: TableFile) -> Receipt:
    """The same, from the columns `id` and `label` of a file."""
    return labels.label_table(caller(), reference(deployment), sent.file.read())
