from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flask import Blueprint, Response, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.accounts.caller import Caller
from demur.errors import NotFoundError
from demur.retraining import decisions, events, policies
from demur.retraining.events import EventView
from demur.retraining.requests import (
    ApprovalSpec,
    EventPaging,
    MomentSpec,
    PolicySpec,
    ReasonSpec,
    RollbackSpec,
)
from demur.retraining.second_person import AwaitsSecondPersonError
from demur.retraining.shadowing import get_event_shadow
from demur.retraining.tables import EventRow, PolicyRow
from demur.runs import runs
from demur.serving.deployments import get_deployment
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import AnySpec, from_form, from_query
from demur_web.guard import caller
from demur_web.marks import shows
from demur_web.responses import chart
from demur_web.retraining.charts import before_and_after

blueprint = Blueprint("retraining", __name__)


@blueprint.get("/deployments/<int:deployment_id>/timeline")
def timeline(deployment_id: int) -> str:
    deployment = get_deployment(caller(), deployment_id)
    page = events.list_events(caller(), deployment_id, from_query(EventPaging))
    live = never_live = None
    if request.args.get("at"):
        with showing_refusal():
            try:
                live = events.live_at(caller(), deployment_id, from_query(MomentSpec).at)
            except NotFoundError as error:
                never_live = str(error)
    return render_template(
        "retraining/timeline.html",
        deployment=deployment,
        page=page,
        policy=policies.get_policy(caller(), deployment_id),
        previous=decisions.previous_version(deployment),
        requests=policies.list_requests(caller(), deployment_id),
        live=live,
        same_second=events.same_second(deployment, live) if live else [],
        never_live=never_live,
    )


@blueprint.get("/deployments/<int:deployment_id>/charts/events")
def gains(deployment_id: int) -> Response:
    page = events.list_events(caller(), deployment_id, from_query(EventPaging))
    return chart(before_and_after, page.items)


@blueprint.get("/deployments/<int:deployment_id>/policy")
@shows(within=[PolicyRow])
def policy(deployment_id: int) -> str:
    found = policies.get_policy(caller(), deployment_id)
    return render_template(
        "retraining/policy.html",
        deployment=get_deployment(caller(), deployment_id),
        policy=found,
        requests=policies.list_requests(caller(), deployment_id),
        spec=found.spec if found else PolicySpec(),
    )


@blueprint.post("/deployments/<int:deployment_id>/policy")
def set_policy(deployment_id: int) -> ResponseReturnValue:
    def stored() -> Values:
        found = policies.get_policy(caller(), deployment_id)
        return (found.spec if found else PolicySpec()).model_dump()

    with showing_refusal(), _showing_request(), unless_changed(stored, PolicySpec):
        saved = policies.set_policy(caller(), deployment_id, from_form(PolicySpec))
        flash(f"Version {saved.version} of the policy is in force.")
        return redirect(url_for(".timeline", deployment_id=deployment_id))
    return policy(deployment_id)


@blueprint.post("/deployments/<int:deployment_id>/retrain")
def retrain(deployment_id: int) -> ResponseReturnValue:
    with showing_refusal():
        event = decisions.retrain(caller(), deployment_id, from_form(ReasonSpec))
        return redirect(url_for(".show", event_id=event.id))
    return timeline(deployment_id)


@blueprint.post("/deployments/<int:deployment_id>/rollback")
def roll_back(deployment_id: int) -> ResponseReturnValue:
    with showing_refusal(), _showing_request():
        live = decisions.roll_back(caller(), deployment_id, from_form(RollbackSpec)).versions[0]
        flash(f"The model of run {live.run_id} is live again, as version {live.number}.")
        return redirect(url_for(".timeline", deployment_id=deployment_id))
    return timeline(deployment_id)


@blueprint.get("/events/<int:event_id>")
@shows(EventRow)
def show(event_id: int) -> str:
    event = events.get_event(caller(), event_id)
    run = runs.get_run_summary(caller(), event.run_id) if event.run_id else None
    return render_template(
        "retraining/show.html",
        event=event,
        run=run,
        spec=event.policy,
        approval=ApprovalSpec,
        shadow=get_event_shadow(caller(), event_id),
    )


@blueprint.post("/events/<int:event_id>/approve")
def approve(event_id: int) -> ResponseReturnValue:
    return _decide(decisions.approve, ApprovalSpec, event_id)


@blueprint.post("/events/<int:event_id>/decline")
def decline(event_id: int) -> ResponseReturnValue:
    return _decide(decisions.decline, ReasonSpec, event_id)


@contextmanager
def _showing_request() -> Iterator[None]:
    try:
        yield
    except AwaitsSecondPersonError as error:
        g.refusal = error


def _decide(
    decision: Callable[[Caller, int, AnySpec], EventView], spec: type[AnySpec], event_id: int
) -> ResponseReturnValue:
    with showing_refusal():
        decision(caller(), event_id, from_form(spec))
        return redirect(url_for(".show", event_id=event_id))
    return show(event_id)
