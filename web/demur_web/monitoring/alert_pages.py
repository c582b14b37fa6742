from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.errors import InputError
from demur.monitoring import alerts, settings
from demur.monitoring.requests import AcknowledgementSpec, AlertListing, MonitoringSpec
from demur.monitoring.tables import AlertRow
from demur.notifications.messages import reach
from demur.serving.deployments import get_deployment
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller
from demur_web.marks import shows

blueprint = Blueprint("alerts", __name__)


@blueprint.route("/deployments/<int:deployment_id>/alerts", methods=["GET", "POST"])
def index(deployment_id: int) -> ResponseReturnValue:
    def stored() -> Values:
        return settings.get_monitoring(caller(), deployment_id).model_dump()

    if request.method == "POST":
        with showing_refusal(), unless_changed(stored, MonitoringSpec):
            settings.set_monitoring(caller(), deployment_id, _typed_settings())
            flash("The settings are in force.")
            return redirect(url_for(".index", deployment_id=deployment_id))
    return render_template(
        "alerts/index.html",
        deployment=(deployment := get_deployment(caller(), deployment_id)),
        reach=reach(caller().db, deployment.team_id),
        page=alerts.list_alerts(caller(), from_query(AlertListing, deployment_id=deployment_id)),
        spec=settings.get_monitoring(caller(), deployment_id),
    )


@blueprint.get("/alerts/<int:alert_id>")
@shows(AlertRow)
def show(alert_id: int) -> str:
    alert = alerts.get_alert(caller(), alert_id)
    deployment = get_deployment(caller(), alert.deployment_id)
    return render_template("alerts/show.html", alert=alert, deployment=deployment)


@blueprint.post("/alerts/<int:alert_id>/acknowledge")
def acknowledge(alert_id: int) -> ResponseReturnValue:
    with showing_refusal():
        spec = from_form(AcknowledgementSpec)
        step = alerts.acknowledge(caller(), alert_id, spec).acknowledged
        if spec.note and (step is None or step.note != spec.note):
            flash(
                f"It needed no acknowledging any more, so this was not saved: {spec.note}", "warn"
            )
        return redirect(url_for(".show", alert_id=alert_id))
    return show(alert_id)


def _typed_settings() -> MonitoringSpec:
    """An empty pause is automatic. The share is shown in percent, so a bare 1 is ambiguous."""
    if not (share := request.form.get("spot_checks", "").strip()).endswith("%") and share != "0":
        raise InputError("Spot checks: give the share with its sign, as in 5%.")
    typed = from_form(MonitoringSpec)
    return typed.model_copy(update={"quiet_hours": typed.quiet_hours})
