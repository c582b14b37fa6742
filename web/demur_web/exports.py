"""The CSV files of comparisons and predictions, which the pages and the API both offer."""

from flask import Response
from pydantic_core import to_json

from demur.experiment.revaluing import GridPoint
from demur.services.comparison import compare, matrix, rerank
from demur.services.serving import cases, deployments
from demur.services.serving.deployments import Reference
from demur.services.serving.predictions import ANSWER_COLUMNS
from demur.specs.comparison import Selection
from demur.specs.predictions import CaseListing
from demur_web.guard import caller
from demur_web.responses import csv_download

_LOGGED_COLUMNS = ("created_at", "case_time", "stream", "upstream_version", "outcome", "label")


def comparison_csv(selection: Selection) -> Response:
    return csv_download("comparison", *compare.table_of(compare.compare(caller(), selection)))


def sensitivity_csv(model_id: int) -> Response:
    grid = matrix.sensitivity(caller(), model_id).grid
    rows = (dict(point).values() for point in grid)
    return csv_download(f"model-{model_id}-sensitivity", list(GridPoint.model_fields), rows)


def reranking_csv(search_id: int, profile_id: int) -> Response:
    header = ["rank", "revalued_selection_score", "selection_score", "tp", "fn", "fp", "tn"]
    rows = (
        [e.rank, e.revalued, e.score, e.tp, e.fn, e.fp, e.tn, e.size, ", ".join(e.features)]
        for e in rerank.rerank_all(caller(), search_id, profile_id)
    )
    return csv_download(f"search-{search_id}-reranked", [*header, "size", "features"], rows)


def predictions_csv(reference: Reference, listing: CaseListing) -> Response:
    """Every prediction that matches. With its `label` column filled in, it is a file of labels."""
    deployment = deployments.get_deployment(caller(), reference)
    rows = (
        [
            *case.cells(),
            *(getattr(case, name) for name in _LOGGED_COLUMNS),
            to_json(case.inputs).decode(),
        ]
        for case in cases.every_prediction(caller(), deployment.id, listing)
    )
    header = (*ANSWER_COLUMNS, *_LOGGED_COLUMNS, "inputs")
    return csv_download(f"{deployment.name}-predictions", header, rows)
