"""Alerts, the settings of monitoring, and challengers in shadow."""

from demur.errors import NotFoundError
from demur.monitoring import alerts, settings, shadows
from demur.monitoring.alerts import Alert
from demur.monitoring.refreshing import refresh_alerts
from demur.monitoring.requests import AcknowledgementSpec, AlertListing, MonitoringSpec, ShadowSpec
from demur.monitoring.shadows import Shadow
from demur.store.views import Page
from demur_web.guard import caller
from demur_web.openapi import Api
from demur_web.serving.api import reference

blueprint = Api("monitoring")


@blueprint.get("/alerts")
def list_alerts(listing: AlertListing) -> Page[Alert]:
    """Alerts: the open ones first, and then the newest."""
    return alerts.list_alerts(caller(), listing)


@blueprint.get("/alerts/<int:alert_id>")
def get_alert(alert_id: int) -> Alert:
    """An alert: what changed, since when, and what to do."""
    return alerts.get_alert(caller(), alert_id)


@blueprint.post("/alerts/<int:alert_id>/acknowledge")
def acknowledge(alert_id: int, spec: AcknowledgementSpec) -> Alert:
    """Say that you are on it. The alert stays open until its trouble has passed."""
    return alerts.acknowledge(caller(), alert_id, spec)


@blueprint.post("/deployments/<deployment>/alerts/refresh")
def refresh(deployment: str) -> str:
    """Open and close the deployment's alerts as of now, as workers do every five minutes."""
    refresh_alerts(caller(), reference(deployment))
    return ""


@blueprint.get("/deployments/<deployment>/monitoring")
def get_monitoring(deployment: str) -> MonitoringSpec:
    """The share of spot checks, and which alerts are on."""
    return settings.get_monitoring(caller(), reference(deployment))


@blueprint.patch("/deployments/<deployment>/monitoring")
def set_monitoring(deployment: str, spec: MonitoringSpec) -> MonitoringSpec:
    """Change these settings. Fields that are left out keep their values."""
    return settings.set_monitoring(caller(), reference(deployment), spec)


@blueprint.get("/deployments/<deployment>/shadow")
def get_shadow(deployment: str) -> Shadow:
    """The model in shadow, compared with the live one; status 404 if there is none."""
    if shadow := shadows.get_shadow(caller(), reference(deployment)):
        return shadow
    raise NotFoundError("The deployment has no model in shadow.")


@blueprint.put("/deployments/<deployment>/shadow")
def start_shadow(deployment: str, spec: ShadowSpec) -> Shadow:
    """Have a model answer the live cases from now on, without serving its answers."""
    return shadows.start_shadow(caller(), reference(deployment), spec)


@blueprint.delete("/deployments/<deployment>/shadow")
def stop_shadow(deployment: str) -> str:
    """Take the model out of shadow."""
    shadows.stop_shadow(caller(), reference(deployment))
    return ""
