"""What workers have still to do for a deployment, for a caller who wants to wait for it."""

from pydantic import Field

from demur.accounts.caller import Caller
from demur.retraining.events import is_at_rest
from demur.serving.deployments import Reference
from demur.serving.settling import backlog_span
from demur.serving.tables import Log
from demur.store.views import View


class Waiting(View):
    """The ids of the first and the last row that the figures do not count yet."""

    oldest: int
    newest: int


class Backlog(View):
    predictions: Waiting | None
    labels: Waiting | None
    at_rest: bool = Field(description="Whether workers have done all they can for retraining.")


def get_backlog(caller: Caller, reference: Reference) -> Backlog:
    def waiting(log: Log) -> Waiting | None:
        span = backlog_span(caller, reference, log)
        return Waiting(oldest=span[0], newest=span[-1]) if span else None

    return Backlog(
        predictions=waiting("predictions"),
        labels=waiting("labels"),
        at_rest=is_at_rest(caller, reference),
    )
