"""Bringing a deployment's figures and alerts up to date before a command reports them."""

import time
from functools import partial

from demur.accounts.caller import Caller
from demur.cli.output import console
from demur.cli.waiting import Waiter
from demur.monitoring.alerts import Alert
from demur.monitoring.watching import watch
from demur.notifications.messages import has_untried
from demur.serving.deployments import get_deployment
from demur.serving.settling import backlog_span
from demur.serving.tables import Log
from demur.work.attempts import Job

_SECONDS_TO_SEND = 15


def await_settling(caller: Caller, wait: Waiter, name: str, log: Log) -> None:
    """Wait for what is in the backlog now, and not for what others add meanwhile."""
    look = partial(backlog_span, caller, name, log)
    end = look().stop
    wait.until(look, lambda span: not span or span.start >= end)


def look_for_alerts(caller: Caller, wait: Waiter, name: str) -> int:
    """Open and close the deployment's alerts as of now, and return its id."""
    await_settling(caller, wait, name, "labels")
    watch(Job(caller.db), deployment_id := get_deployment(caller, name).id)
    await_sending(caller, wait)
    return deployment_id


def await_sending(caller: Caller, wait: Waiter) -> None:
    """With no other worker, give each message one try. Any that fails stays queued."""
    if wait.is_alone:
        deadline = time.monotonic() + _SECONDS_TO_SEND
        untried = partial(has_untried, caller.db)
        wait.until(untried, lambda any_left: not any_left or time.monotonic() > deadline)


def print_alert(alert: Alert) -> None:
    say = console().print
    say(f"Alert {alert.id} of {alert.deployment}: {alert.kind} ({alert.status})", style="bold")
    say(alert.in_words().replace("\n\n", " "))
