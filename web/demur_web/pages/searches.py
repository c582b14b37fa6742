"""A search's address, which leads to its part of the run's page, and its charts."""

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue

from demur.services import searches
from demur_web.charts import scores
from demur_web.guard import caller
from demur_web.responses import chart

blueprint = Blueprint("searches", __name__, url_prefix="/searches")


@blueprint.get("/<int:search_id>")
def show(search_id: int) -> ResponseReturnValue:
    found = searches.get_search(caller(), search_id)
    page = url_for("runs.show", run_id=found.run_id, model=found.model_id, search=found.id)
    return redirect(f"{page}#searches")


@blueprint.get("/<int:search_id>/charts/sizes")
def sizes_chart(search_id: int) -> Response:
    return chart(scores.best_by_size, searches.get_search(caller(), search_id))


@blueprint.get("/<int:search_id>/charts/distribution")
def distribution_chart(search_id: int) -> Response:
    return chart(scores.distribution, searches.get_search(caller(), search_id))
