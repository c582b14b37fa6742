"""Bringing a deployment's alerts up to date on request, ahead of the workers' next look."""

from demur.accounts.caller import Caller
from demur.monitoring.watching import watch
from demur.serving.deployments import Reference, find_deployment
from demur.work.attempts import Job


def refresh_alerts(caller: Caller, reference: Reference) -> None:
    with caller.writing() as session:
        deployment_id = find_deployment(session, caller, reference).id
    watch(Job(caller.db), deployment_id)
