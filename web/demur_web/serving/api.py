"""Deployments, their predictions and their labels. A path names a deployment, or gives its id."""

from apiflask.fields import UploadFile
from flask import Response
from pydantic import BaseModel, Json

from demur.catalogue.requests import Listing
from demur.files.spec import ReadingSpec
from demur.monitoring import status
from demur.monitoring.status import Series, Status
from demur.serving import cases, deployments, labels, predictions, requests
from demur.serving.cases import PredictionRecord, Predictions
from demur.serving.deployments import DeploymentItem, DeploymentView, Reference
from demur.serving.labels import Receipt
from demur.serving.predictions import Answer, AnswerBatch
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import confirms_caller, limited_tokens_too, takes_batch, takes_file
from demur_web.openapi import Api
from demur_web.responses import json_lines
from demur_web.serving.exports import predictions_csv

blueprint = Api("deployments")

add_list(blueprint, "deployments", Listing, DeploymentItem, deployments.list_deployments)


class TableFile(BaseModel):
    file: UploadFile


class TableWithReading(TableFile):
    reading: Json[ReadingSpec] | None = None


def reference(deployment: str) -> Reference:
    """No deployment's name is a bare number, so digits are an id."""
    return int(deployment) if deployment.isdecimal() and len(deployment) < 19 else deployment


@blueprint.post("/deployments", status=201)
def deploy(spec: requests.DeploymentSpec) -> DeploymentView:
    """Serve a model under a name. If the name is in use, the model becomes its next version."""
    return deployments.deploy(caller(), spec)


@blueprint.get("/deployments/<deployment>")
def get_deployment(deployment: str) -> DeploymentView:
    """A deployment, by name or id, with the history of its versions."""
    return deployments.get_deployment(caller(), reference(deployment))


@blueprint.get("/deployments/<deployment>/status")
def get_status(deployment: str) -> Status:
    """A deployment's realised and expected figures, its drift and its open alerts."""
    return status.get_status(caller(), reference(deployment))


@blueprint.get("/deployments/<deployment>/series")
def get_series(deployment: str) -> Series:
    """A deployment's realised and expected figures, over time."""
    return status.get_series(caller(), reference(deployment))


@blueprint.post("/deployments/<deployment>/predict")
@limited_tokens_too("predictions")
@confirms_caller
def predict(deployment: str, spec: requests.CaseSpec) -> Answer:
    """Answer one case.

    The prediction is logged before it is answered. The same id with the same inputs gets the
    stored answer, so a request can safely be sent again; with other inputs it gets status 409.
    """
    return predictions.predict(caller(), reference(deployment), spec)


@blueprint.post("/deployments/<deployment>/predictions")
@limited_tokens_too("predictions")
@takes_batch("cases")
def predict_many(deployment: str, spec: requests.CasesSpec) -> AnswerBatch:
    """Answer a batch of cases: all of them, or none."""
    return AnswerBatch(
        answers=predictions.predict_many(caller(), reference(deployment), spec.cases)
    )


@blueprint.post("/deployments/<deployment>/predictions/file")
@limited_tokens_too("predictions")
@takes_file
def predict_file(deployment: str, sent: TableFile, spec: requests.PostedCasesSpec) -> AnswerBatch:
    """Answer each row of a file, in any format that a dataset may have."""
    content, reading = sent.file.read(), ReadingSpec(scale=spec.scale)
    return predictions.predict_table(
        caller(), reference(deployment), content, spec, reading, one_request=True
    )


@blueprint.post("/deployments/<deployment>/batches/file")
@limited_tokens_too("predictions")
@takes_file
def predict_batches(
    deployment: str, sent: TableWithReading, spec: requests.CaseFileSpec
) -> Response:
    """Answer a file of more cases than one request may hold, with a line of JSON for each batch.

    Each line has `answers` and `warnings`. The last is `{"done": true}`, or else the `message` of
    a refusal. The same file can safely be sent again. `reading` holds reading options as JSON.
    """
    content, named = sent.file.read(), reference(deployment)
    return json_lines(predictions.predict_batches(caller(), named, content, spec, sent.reading))


@blueprint.get("/deployments/<deployment>/predictions.csv")
def export(deployment: str, listing: requests.CaseListing) -> Response:
    """Export the filtered predictions. Fill in the `label` column to send it back as labels."""
    return predictions_csv(reference(deployment), listing)


@blueprint.get("/deployments/<deployment>/predictions")
def list_predictions(deployment: str, listing: requests.CaseListing) -> Predictions:
    """Logged predictions with their labels, newest first."""
    return cases.list_predictions(caller(), reference(deployment), listing)


@blueprint.get("/predictions/<int:prediction_id>")
def get_prediction(prediction_id: int) -> PredictionRecord:
    """One prediction, with its inputs and the history of its label."""
    return cases.get_prediction(caller(), prediction_id)


@blueprint.post("/deployments/<deployment>/labels")
@limited_tokens_too("labels")
@takes_batch("labels")
def label(deployment: str, spec: requests.LabelsSpec) -> Receipt:
    """Give the true labels of cases. A worker then brings the figures up to date."""
    return labels.label(caller(), reference(deployment), spec.pairs())


@blueprint.post("/deployments/<deployment>/labels/file")
@limited_tokens_too("labels")
@takes_file
def label_file(deployment: str, sent: TableWithReading) -> Receipt:
    """Give the true labels of cases, in the columns `id` and `label` of a file."""
    return labels.label_table(caller(), reference(deployment), sent.file.read(), sent.reading)
