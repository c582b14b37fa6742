"""A search's address, which leads to its part of the run's page, and its charts."""

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue

from demur.runs import searches
from demur.runs.tables import SearchRow
from demur_web.guard import caller
from demur_web.marks import shows
from demur_web.responses import chart
from demur_web.runs import charts

blueprint = Blueprint("searches", __name__, url_prefix="/searches")


@blueprint.get("/<int:search_id>")
@shows(SearchRow)
def show(search_id: int) -> ResponseReturnValue:
    found = searches.get_search(caller(), search_id)
    page = url_for("runs.show", run_id=found.run_id, model=found.model_id, search=found.id)
    return redirect(f"{page}#searches")


@blueprint.get("/<int:search_id>/charts/sizes")
def sizes_chart(search_id: int) -> Response:
    return chart(charts.best_by_size, searches.get_search(caller(), search_id))


@blueprint.get("/<int:search_id>/charts/distribution")
def distribution_chart(search_id: int) -> Response:
    return chart(charts.distribution, searches.get_search(caller(), search_id))
