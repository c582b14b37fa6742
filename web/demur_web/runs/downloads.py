from flask import Response

from demur.experiment.report import ClassRejection
from demur.runs import evaluations, models, searches, splits
from demur.runs.evaluations import Evaluation
from demur.runs.requests import EvaluationListing
from demur_web.downloads import served_at
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.responses import csv_download, download


@served_at("/splits/<int:split_id>/rows.csv")
def split_rows(split_id: int) -> Response:
    """Each row's role and fold, with rows and folds counted from 1."""
    rows = splits.assignment(caller(), split_id)
    return csv_download(f"split-{split_id}", ["row", "role", "fold"], rows)


@served_at("/models/<int:model_id>/file")
def model_file(model_id: int) -> Response:
    """The classifier and its gate, as data with no pickle. Its name says if it holds rows."""
    return download(f"{_file_name(model_id)}.demur", models.get_model_file(caller(), model_id))


@served_at("/models/<int:model_id>/model.onnx")
def model_onnx(model_id: int) -> Response:
    """The same model as an ONNX graph. One that votes is refused."""
    return download(f"{_file_name(model_id)}.onnx", models.get_model_as_onnx(caller(), model_id))


def _file_name(model_id: int) -> str:
    held = models.get_model(caller(), model_id).training_rows_held
    return f"model-{model_id}-holds-{held}-training-rows" if held else f"model-{model_id}"


@served_at("/models/<int:model_id>/report.json")
def model_report(model_id: int) -> Response:
    """Every figure of the model's report, in full."""
    report = models.get_model(caller(), model_id).report.model_dump_json().encode()
    return download(f"model-{model_id}-report.json", report, "application/json")


@served_at("/models/<int:model_id>/cases.csv")
def model_cases(model_id: int) -> Response:
    """Each held-out row, counted from 1, with its class, the decision, the answer and its ids."""
    cases = models.scored_cases(caller(), model_id)
    rows = cases.itertuples(index=False)
    return csv_download(f"model-{model_id}-cases", list(cases.columns), rows)


@served_at("/models/<int:model_id>/confusion.csv")
def model_confusion(model_id: int) -> Response:
    """A row for each actual class: its accepted answers by predicted class, then its rejections."""
    matrix = models.get_model(caller(), model_id).report.confusion
    lines = zip(matrix.classes, matrix.accepted, matrix.rejected, strict=True)
    rows = ([name, *accepted, rejected] for name, accepted, rejected in lines)
    header = ["actual", *matrix.classes, "UNKNOWN (rejected)"]
    return csv_download(f"model-{model_id}-confusion", header, rows)


@served_at("/models/<int:model_id>/classes.csv")
def model_classes(model_id: int) -> Response:
    """Each class's held-out rows, wrong answers and rejections."""
    rows = (dict(each).values() for each in models.get_model(caller(), model_id).report.by_class)
    return csv_download(f"model-{model_id}-classes", list(ClassRejection.model_fields), rows)


@served_at("/searches/<int:search_id>/evaluations.csv")
def search_evaluations(search_id: int) -> Response:
    """Every stored evaluation. It takes `sort`, `size` and `feature` as the list does."""
    search = searches.get_search(caller(), search_id)
    found = evaluations.all_evaluations(caller(), search, from_query(EvaluationListing))
    rows = ((each | {"features": ", ".join(each["features"])}).values() for each in found)
    return csv_download(f"search-{search_id}", list(Evaluation.model_fields), rows)
