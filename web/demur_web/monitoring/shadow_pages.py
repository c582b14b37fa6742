from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.monitoring import shadows
from demur.monitoring.requests import ShadowSpec
from demur.monitoring.tables import ShadowRow
from demur.retraining import events
from demur.retraining.requests import EventPaging
from demur.retraining.shadowing import get_event_shadow
from demur.runs.models import list_models
from demur.runs.requests import ModelListing
from demur.serving.deployments import get_deployment
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_form
from demur_web.guard import caller
from demur_web.marks import shows

blueprint = Blueprint("shadows", __name__)

_MODELS_OFFERED = 200


@blueprint.route("/deployments/<int:deployment_id>/shadow", methods=["GET", "POST"])
@shows(within=[ShadowRow])
def show(deployment_id: int) -> ResponseReturnValue:
    def stored() -> Values:
        found = shadows.get_shadow(caller(), deployment_id)
        return {"run in shadow": found and found.run_id}

    if request.method == "POST":
        with showing_refusal(), unless_changed(stored):
            if "stop" in request.form:
                shadows.stop_shadow(caller(), deployment_id)
            else:
                shadows.start_shadow(caller(), deployment_id, from_form(ShadowSpec))
            return redirect(url_for(".show", deployment_id=deployment_id))
    deployment = get_deployment(caller(), deployment_id)
    models = list_models(caller(), ModelListing(team=deployment.team_id, per_page=_MODELS_OFFERED))
    latest = events.list_events(caller(), deployment_id, EventPaging(per_page=1)).items
    return render_template(
        "shadows/show.html",
        deployment=deployment,
        shadow=shadows.get_shadow(caller(), deployment_id),
        models=[model for model in models.items if model.id != deployment.versions[0].model_id],
        pending={e.id: found for e in latest if (found := get_event_shadow(caller(), e.id))},
    )
