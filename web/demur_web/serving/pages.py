from collections.abc import Iterable

from flask import Blueprint, Response, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.catalogue.requests import Listing
from demur.monitoring.alerts import count_open
from demur.monitoring.status import get_series, get_status
from demur.profiles import profiles
from demur.retraining import events
from demur.retraining.requests import EventPaging
from demur.runs import models
from demur.runs.requests import ModelListing
from demur.runs.runs import ModelSummary
from demur.serving import deployments
from demur.serving.compatibility import IncompatibleError
from demur.serving.deployments import DeploymentItem, DeploymentSummary, UnmetLimitsError
from demur.serving.requests import DeploymentSpec
from demur.serving.tables import DeploymentRow
from demur_web.edits import unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import in_navigation, shows
from demur_web.responses import chart
from demur_web.serving import charts

blueprint = Blueprint("deployments", __name__, url_prefix="/deployments")

_MODELS_OFFERED = 200


@blueprint.get("")
@in_navigation("Deployments", 30)
def index() -> ResponseReturnValue:
    listing, fetch = from_query(Listing), deployments.list_deployments
    return list_page("deployments", DeploymentItem, fetch, listing, alerts=count_open(caller()))


@blueprint.route("/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    caller().require_writer()
    if request.method == "POST":
        with showing_refusal(), unless_changed(_live_under_typed_name):
            made = deployments.deploy(caller(), from_form(DeploymentSpec))
            flash(f"Version {made.version} of {made.name} is live.")
            return redirect(url_for(".show", deployment_id=made.id))
    if model_id := request.args.get("model_id", type=int):
        offered: list[ModelSummary] = [models.get_model(caller(), model_id)]
    else:
        offered = models.list_models(
            caller(), from_query(ModelListing, per_page=_MODELS_OFFERED)
        ).items
    in_use = deployments.list_deployments(caller(), Listing(per_page=_MODELS_OFFERED)).items
    return render_template(
        "deployments/new.html",
        models=offered,
        in_use=in_use,
        live=_live_versions(in_use) | _live_under_typed_name(),
        spec=DeploymentSpec,
        consents=_consents_to_ask(),
    )


@blueprint.get("/<int:deployment_id>")
@shows(DeploymentRow)
def show(deployment_id: int) -> str:
    status = get_status(caller(), deployment_id)
    latest = events.list_events(caller(), deployment_id, EventPaging(per_page=1)).items
    return render_template(
        "deployments/show.html",
        deployment=status.deployment,
        status=status,
        profile=profiles.get_profile(caller(), status.deployment.versions[0].profile_id),
        pending=[event for event in latest if event.status == "pending"],
    )


@blueprint.get("/<int:deployment_id>/charts/error")
def error_chart(deployment_id: int) -> Response:
    series = get_series(caller(), deployment_id)
    return chart(charts.error_chart, series, deployments.get_deployment(caller(), deployment_id))


@blueprint.get("/<int:deployment_id>/charts/delivered")
def delivered_chart(deployment_id: int) -> Response:
    series = get_series(caller(), deployment_id)
    return chart(
        charts.delivered_chart, series, deployments.get_deployment(caller(), deployment_id)
    )


@blueprint.get("/<int:deployment_id>/charts/gain")
def gain_chart(deployment_id: int) -> Response:
    series = get_series(caller(), deployment_id)
    return chart(charts.gain_chart, series, deployments.get_deployment(caller(), deployment_id))


@blueprint.get("/<int:deployment_id>/charts/coverage")
def coverage_chart(deployment_id: int) -> Response:
    return chart(charts.coverage_chart, get_series(caller(), deployment_id))


def _consents_to_ask() -> list[str]:
    """A consent is offered once a refusal has said what it is for, and then stays on the form."""
    errors = {"allow_incompatible": IncompatibleError, "allow_unmet_limits": UnmetLimitsError}
    refusal = g.get("refusal")
    return [
        name for name, kind in errors.items() if isinstance(refusal, kind) or name in request.form
    ]


def _live_versions(found: Iterable[DeploymentSummary]) -> dict[str, object]:
    return {f"version of {each.name} in {each.team}": each.version for each in found}


def _live_under_typed_name() -> dict[str, object]:
    """Deploying under a name in use replaces its model, which the sender must have known of."""
    name = request.form.get("name", "").strip()
    if not name or "\0" in name:
        return {}
    alike = deployments.list_deployments(caller(), Listing(q=name, per_page=1000)).items
    return _live_versions(each for each in alike if each.name == name)
