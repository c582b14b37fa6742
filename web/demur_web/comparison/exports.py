from flask import Response

from demur.comparison import compare, matrix, rerank
from demur.comparison.requests import Selection
from demur.experiment.revaluing import GridPoint
from demur_web.guard import caller
from demur_web.responses import csv_download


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
