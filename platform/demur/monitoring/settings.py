"""A deployment's share of spot checks, and which alerts it raises."""

from demur.accounts.caller import Caller
from demur.monitoring.hooks import queue_watch
from demur.monitoring.requests import MonitoringSpec
from demur.serving.deployments import Reference, configure, find_deployment, lock_version
from demur.serving.tables import DeploymentRow


def get_monitoring(caller: Caller, reference: Reference) -> MonitoringSpec:
    with caller.reading() as session:
        return monitoring_of(find_deployment(session, caller, reference))


def set_monitoring(caller: Caller, reference: Reference, spec: MonitoringSpec) -> MonitoringSpec:
    """Change the settings that the spec was given, and keep the others."""
    with caller.writing() as session:
        deployment = find_deployment(session, caller, reference)
        lock_version(session, deployment)
        new = monitoring_of(deployment).model_copy(update=spec.model_dump(exclude_unset=True))
        alerting = new.model_dump(exclude={"spot_checks"}, exclude_defaults=True) or None
        configure(session, caller, deployment, spot_share=new.spot_checks, alerting=alerting)
        queue_watch(session, deployment.id)
        return new


def monitoring_of(deployment: DeploymentRow) -> MonitoringSpec:
    stored = {"spot_checks": deployment.spot_share, **(deployment.alerting or {})}
    return MonitoringSpec.model_validate(stored)
