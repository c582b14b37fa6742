"""Bringing a deployment's figures and alerts up to date before a command reports them."""

import time
from contextlib import suppress
from functools import partial

from demur.accounts.caller import Caller
from demur.cli.output import console
from demur.cli.routing import AnyCaller, routed
from demur.cli.waiting import Waiter
from demur.errors import ForbiddenError
from demur.monitoring import alerts
from demur.monitoring.alerts import Alert
from demur.monitoring.refreshing import refresh_alerts
from demur.notifications.messages import has_untried
from demur.retraining import backlog
from demur.retraining.backlog import Waiting
from demur.serving import deployments
from demur.serving.tables import Log

_SECONDS_TO_SEND = 15

get_backlog = routed(backlog.get_backlog, "GET /deployments/{reference}/backlog")
get_deployment = routed(deployments.get_deployment, "GET /deployments/{reference}")
list_alerts = routed(alerts.list_alerts, "GET /alerts")
_refresh_alerts = routed(refresh_alerts, "POST /deployments/{reference}/alerts/refresh")


def await_settling(caller: AnyCaller, wait: Waiter, name: str, log: Log) -> None:
    """Wait for what is in the backlog now, and not for what others add meanwhile."""

    def look() -> Waiting | None:
        found = get_backlog(caller, name)
        return found.labels if log == "labels" else found.predictions

    if first := look():
        wait.catch_up(look, lambda left: not left or left.oldest > first.newest)


def look_for_alerts(caller: AnyCaller, wait: Waiter, name: str) -> int:
    """Open and close the deployment's alerts as of now, and return its id."""
    await_settling(caller, wait, name, "labels")
    with suppress(ForbiddenError):  # An auditor sees the alerts as the workers left them.
        _refresh_alerts(caller, name)
    await_sending(caller, wait)
    return get_deployment(caller, name).id


def await_sending(caller: AnyCaller, wait: Waiter) -> None:
    """With no other worker, give each message one try. Any that fails stays queued."""
    if isinstance(caller, Caller) and wait.is_alone:
        deadline = time.monotonic() + _SECONDS_TO_SEND
        untried = partial(has_untried, caller.db)
        wait.until(untried, lambda any_left: not any_left or time.monotonic() > deadline)


def print_alert(alert: Alert) -> None:
    say = console().print
    say(f"Alert {alert.id} of {alert.deployment}: {alert.kind} ({alert.status})", style="bold")
    say(alert.in_words().replace("\n\n", " "))
