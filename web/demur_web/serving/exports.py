from flask import Response
from pydantic_core import to_json

from demur.serving import cases, deployments
from demur.serving.deployments import Reference
from demur.serving.predictions import ANSWER_COLUMNS
from demur.serving.requests import CaseListing
from demur_web.guard import caller
from demur_web.responses import csv_download

_LOGGED_COLUMNS = ("created_at", "case_time", "stream", "upstream_version", "outcome", "label")


def predictions_csv(reference: Reference, listing: CaseListing) -> Response:
    """Every prediction that matches. With its `label` column filled in, it is a file of labels."""
    deployment = deployments.get_deployment(caller(), reference)
    rows = (
        [
            *case.cells()[:-1],
            *(getattr(case, name) for name in _LOGGED_COLUMNS),
            to_json(case.inputs).decode(),
            case.reason,
        ]
        for case in cases.every_prediction(caller(), deployment.id, listing)
    )
    header = (*ANSWER_COLUMNS[:-1], *_LOGGED_COLUMNS, "inputs", "reason")
    return csv_download(f"{deployment.name}-predictions", header, rows)
