"""Models: their list, their pages and their curves."""

from flask import Blueprint, Response, render_template
from flask.typing import ResponseReturnValue

from demur.method.gates.base import GATES
from demur.services import models, profiles, runs
from demur.services.runs import ModelSummary
from demur.specs.listings import ModelListing
from demur_web.catalogue import list_page
from demur_web.charts import curves
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.responses import chart

blueprint = Blueprint("models", __name__, url_prefix="/models")


@blueprint.get("")
def index() -> ResponseReturnValue:
    listing = from_query(ModelListing)
    return list_page("models", ModelSummary, models.list_models, listing, gates=GATES.all())


@blueprint.get("/<int:model_id>")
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
    return chart(curves.gain_by_rejection_rate, models.get_model(caller(), model_id).report)


@blueprint.get("/<int:model_id>/charts/risk")
def risk_chart(model_id: int) -> Response:
    return chart(curves.risk_by_coverage, models.get_model(caller(), model_id).report)
