from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.errors import InputError
from demur.experiment.trade_off import points
from demur.method.gates.base import GATES
from demur.method.limits.terms import Limits
from demur.profiles import profiles
from demur.runs import experiments, models, runs
from demur.runs.requests import ModelListing
from demur.runs.runs import ModelSummary
from demur.runs.tables import ModelRow
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import shows
from demur_web.responses import chart
from demur_web.runs import charts, trade_off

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


@blueprint.get("/<int:model_id>/charts/trade-off")
def trade_off_chart(model_id: int) -> Response:
    model = models.get_model(caller(), model_id)
    found = points(model.report, runs.get_run_outline(caller(), model.run_id).spec)
    scale = profiles.get_profile(caller(), model.profile_id).scale
    return chart(trade_off.trade_off_chart, model.report, found, scale)


@blueprint.post("/<int:model_id>/runs")
def run_with_limit(model_id: int) -> ResponseReturnValue:
    """Run the model's experiment again, with the one limit that was picked in place of its own."""
    model = models.get_model(caller(), model_id)
    name, _, share = request.form.get("limit", "").partition("=")
    if name not in ("max_rejected", "max_error"):
        raise InputError("Pick a point on the chart, or from the list below it.")
    experiment_id = runs.get_run_summary(caller(), model.run_id).experiment_id
    limits = Limits.parse({name: share})
    run_id = experiments.run_with_limits(caller(), experiment_id, model.profile_id, limits)
    return redirect(url_for("runs.show", run_id=run_id))


@blueprint.get("/<int:model_id>/charts/risk")
def risk_chart(model_id: int) -> Response:
    return chart(charts.risk_by_coverage, models.get_model(caller(), model_id).report)
