from flask import Blueprint, Response, render_template
from flask.typing import ResponseReturnValue

from demur.method.gates.base import GATES
from demur.profiles import profiles
from demur.runs import models, runs
from demur.runs.requests import ModelListing
from demur.runs.runs import ModelSummary
from demur.runs.tables import ModelRow
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import shows
from demur_web.responses import chart
from demur_web.runs import charts

blueprint = Blueprint("models", __name__, url_prefix="/models")


@blueprint.get("")
def index() -> ResponseReturnValue:
    listing = from_query(ModelListing)
    return list_page("models", ModelSummary, models.list_models, listing, gates=GATES.all())


@blueprint.get("/<int:model_id>")
@shows(ModelRow)
def show(model_id: int) -> str:
    model = models.get_model(caller(), model_id)
    return render_template(
        "models/show.html",
        model=model,
        run=runs.get_run_outline(caller(), model.run_id),
        profile=profiles.get_profile(caller(), model.profile_id),
    )


@blueprint.get("/<int:model_id>/charts/gain")
def gain_chart(model_id: int) -> Response:
    return chart(charts.gain_by_rejection_rate, models.get_model(caller(), model_id).report)


@blueprint.get("/<int:model_id>/charts/risk")
def risk_chart(model_id: int) -> Response:
    return chart(charts.risk_by_coverage, models.get_model(caller(), model_id).report)
